"""Takes a batch's files into the object store, unpacking zips within limits."""

import io
import posixpath
import re
import tempfile
import zipfile
from collections.abc import Iterable
from typing import IO

from retentate.core.batch_files import is_clutter, role_of, tidy_path
from retentate.core.errors import InputError
from retentate.core.formats import (
    FORMAT_VERSION,
    MAX_BATCH_BYTES,
    MAX_BATCH_FILES,
    MAX_IMAGE_BYTES,
    MAX_ZIP_BYTES,
)
from retentate.core.progress import Progress, ignore_progress
from retentate.runtime.repository import Repository
from retentate.v1.data_ingest_pb2 import BatchFile, BatchListing

MAX_UNPACKED_BYTES = 16 << 30  # of one zip, against zip bombs
_MAX_PATH_LENGTH = 1024  # characters, as in an S3 key
TOO_LARGE = f"is over {MAX_IMAGE_BYTES >> 20} MiB."
NO_IMAGE = "is not a TIFF, PNG, JPEG or BMP image, and holds no metadata for an image."


class Intake:
    """Gathers BatchFiles. A fault in one file is noted in it, and a fault of the whole raises."""

    def __init__(self, repository: Repository, progress: Progress = ignore_progress) -> None:
        self.files: list[BatchFile] = []
        self._repository = repository
        self._progress = progress
        self._total_bytes = 0

    def add(
        self, file: BatchFile, chunks: Iterable[bytes], *, zip_folder: str | None = None
    ) -> None:
        """A zip's entries go under `zip_folder`, which by default is named after the zip."""
        path = tidy_path(file.path)[-_MAX_PATH_LENGTH:]
        role = role_of(path)
        if not (role or is_clutter(path)):
            self._record(BatchFile(path=path, problem=NO_IMAGE))
        elif role and file.problem:
            self._record(BatchFile(path=path, problem=file.problem[:200]))
        elif role == "zip":
            folder = posixpath.splitext(path)[0] if zip_folder is None else zip_folder
            self._add_zip(BatchFile(path=path, size_bytes=file.size_bytes), chunks, folder)
        elif role:
            content = io.BytesIO()
            if self._received(
                BatchFile(path=path, size_bytes=file.size_bytes), chunks, content, MAX_IMAGE_BYTES
            ):
                self._store(path, content.getvalue())

    def _received(
        self, file: BatchFile, chunks: Iterable[bytes], target: IO[bytes], limit: int
    ) -> bool:
        for chunk in () if file.size_bytes > limit else chunks:
            if target.write(chunk) and target.tell() > limit:
                break
        if max(target.tell(), file.size_bytes) > limit:
            self._record(BatchFile(path=file.path, problem=f"is over {limit >> 20:,} MiB."))
            return False
        if file.size_bytes and file.size_bytes != target.tell():
            raise InputError(
                f"Only {target.tell():,} of {file.size_bytes:,} bytes of {file.path} arrived."
            )
        return True

    def _add_zip(self, file: BatchFile, chunks: Iterable[bytes], folder: str) -> None:
        with tempfile.TemporaryFile() as spool:
            if not self._received(file, chunks, spool, MAX_ZIP_BYTES):
                return
            try:
                archive = zipfile.ZipFile(spool)
            except (zipfile.BadZipFile, ValueError, NotImplementedError):
                self._record(BatchFile(path=file.path, problem="is damaged, or is not a zip."))
                return
            entries = [
                e
                for e in archive.infolist()
                if not (e.is_dir() or is_clutter(tidy_path(e.filename)))
            ]
            if (
                len(entries) > MAX_BATCH_FILES
                or sum(e.file_size for e in entries) > MAX_UNPACKED_BYTES
            ):
                problem = (
                    f"unpacks to over {MAX_BATCH_FILES:,} files or {MAX_UNPACKED_BYTES >> 30} GiB."
                )
                self._record(BatchFile(path=file.path, problem=problem))
                return
            for number, entry in enumerate(entries):
                self._progress(number / len(entries), f"Unpacking {file.path}")
                self._add_entry(archive, entry, folder)

    def _add_entry(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo, folder: str) -> None:
        name = tidy_path(entry.filename)[-_MAX_PATH_LENGTH:]
        problem, data = "", b""
        if re.search(r"^/|^\w:|(^|/)\.\.(/|$)", name):
            problem = "would be unpacked outside the zip's folder."
        elif not role_of(name):
            problem = NO_IMAGE
        elif role_of(name) == "zip":
            problem = "is a zip inside a zip. Unpack it first."
        elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Python unpacks the others with no bound on memory, or not at all.
            problem = "is compressed in an unusual way. Zip it with Deflate, or upload the folder."
        elif entry.file_size > MAX_IMAGE_BYTES:
            problem = TOO_LARGE
        else:
            try:
                with archive.open(entry) as member:
                    data = member.read(entry.file_size + 1)
            except Exception:  # zipfile and zlib raise many types
                problem = "is damaged or encrypted in the zip."
        path = f"{folder}/{name}" if folder else name
        if problem:
            self._record(BatchFile(path=path, problem=problem))
        else:
            self._store(path, data)

    def _store(self, path: str, data: bytes) -> None:
        self._total_bytes += len(data)
        file = BatchFile(path=path, size_bytes=len(data))
        self._record(file)  # checks the limits before anything is written
        file.sha256 = self._repository.put_blob(data)

    def _record(self, file: BatchFile) -> None:
        self.files.append(file)
        check_limits(len(self.files), self._total_bytes)


def check_limits(files: int, size_bytes: int) -> None:
    if files > MAX_BATCH_FILES or size_bytes > MAX_BATCH_BYTES:
        raise InputError(
            f"A batch can have at most {MAX_BATCH_FILES:,} files and {MAX_BATCH_BYTES >> 30} GiB. "
            "Split it into smaller batches."
        )


def store_listing(repository: Repository, files: Iterable[BatchFile]) -> str:
    listing = BatchListing(format_version=FORMAT_VERSION, files=files)
    return repository.put_blob(listing.SerializeToString(deterministic=True))


def read_listing(repository: Repository, sha256: str) -> list[BatchFile]:
    return list(BatchListing.FromString(repository.read_blob(sha256)).files)
