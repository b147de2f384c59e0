"""Batches of micrographs: uploading them, and turning whatever a user passes into a stored one."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from google.longrunning.operations_pb2 import Operation

from retentate.client.catalog import Results, pinned
from retentate.client.datasets import Datasets
from retentate.client.jobs import Jobs
from retentate.client.requests import build
from retentate.core.batch_files import FileFinder, file_column, role_of, sidecar_paths, tidy_path
from retentate.core.encoding import labels
from retentate.core.errors import InputError, NotFoundError
from retentate.core.files import files_under
from retentate.core.folders import origin_of, own_files
from retentate.core.formats import CHUNK_BYTES, MAX_IMAGE_BYTES
from retentate.core.names import checked_name, name_from_text, quoted
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.declared.methods import BatchOptions
from retentate.runtime.channels import TRANSFER_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1 import data_ingest_pb2
from retentate.v1.catalog_pb2 import KIND_BATCH, Item
from retentate.v1.data_ingest_pb2 import BatchFile, BatchHeader, UploadImagesRequest
from retentate.v1.data_ingest_pb2_grpc import DataIngestServiceStub
from retentate.v1.jobs_pb2 import JobOptions

# An image, a folder, a zip, a batch.csv, or a stored batch's name. A path wins over a batch.
Images: TypeAlias = "str | os.PathLike[str] | Item"


class Batches(Results):
    def __init__(
        self, channels: Channels, datasets: Datasets, jobs: Jobs, progress: Progress
    ) -> None:
        super().__init__(channels, KIND_BATCH)
        self._datasets = datasets
        self._jobs = jobs
        self._progress = progress

    def upload(
        self,
        images: str | os.PathLike[str],
        *,
        name: str = "",
        simulated: bool = False,
        **options: Unpack[BatchOptions],
    ) -> Item:
        """Stores micrographs without analysing them."""
        path = Path(images)
        if not os.access(path, os.R_OK):
            raise InputError(f"Cannot read {path}.")
        is_sheet = path.is_file() and path.suffix.lower() in (
            ".csv",
            ".tsv",
            ".xlsx",
            ".xls",
            ".ods",
        )
        named = path.resolve().parent if is_sheet and role_of(path.name) else path.resolve()
        derived = name_from_text(named.name if named.is_dir() else named.stem) or "batch"
        if is_sheet:
            files = self._listed_in(path, options)
        elif path.is_dir():
            files = {file: path / file for file in own_files(path)}
        elif role_of(path.name) in ("image", "zip"):
            files = _with_sidecars({path.name: path})
        else:
            raise InputError(
                f"{path} is not a TIFF, PNG, JPEG or BMP image, a folder, a zip or a batch.csv."
            )
        started = self.send_files(
            files,
            name or derived,
            simulated=simulated,
            name_is_derived=not name,
            origin=origin_of(named),
            **options,
        )
        return self._jobs.follow(started).item

    def upload_files(
        self,
        files: Mapping[str, Path],
        name: str,
        *,
        simulated: bool = False,
        **options: Unpack[BatchOptions],
    ) -> Item:
        """`files` maps each path within the batch to the file."""
        return self._jobs.follow(self.send_files(files, name, simulated=simulated, **options)).item

    def send_files(
        self,
        files: Mapping[str, Path],
        name: str,
        *,
        simulated: bool = False,
        name_is_derived: bool = False,
        origin: str = "",
        **options: Unpack[BatchOptions],
    ) -> Operation:
        """As `upload_files`, without waiting for them to be read. BatchHeader describes the rest."""
        header = build(
            BatchHeader,
            job=JobOptions(name=checked_name(name)),
            file_count=len(files),
            store_only=True,
            name_is_derived=name_is_derived,
            origin=origin,
            simulated=simulated,
            info_bar_px=options.pop("info_bar_px", None),
            options=build(data_ingest_pb2.ReadOptions, **options),
        )
        stub = DataIngestServiceStub(self._channels.to("data-ingest"))
        with typed_errors():
            return stub.UploadImages(self._messages(header, files), timeout=TRANSFER_TIMEOUT_S)

    def reference(self, images: Images, options: BatchOptions, name: str = "") -> str:
        """Returns the stored batch that `images` means, uploading it first if need be."""
        if isinstance(images, Item):
            item = images
        elif not isinstance(images, str) or os.access(images, os.F_OK):
            item = self.upload(images, name=name, **options)
        else:
            try:
                item = self.get(images)
            except InputError as error:
                missing = f"There is no file, folder or batch {quoted(images, 300)}."
                raise NotFoundError(missing, error.hint) from None
            if options.get("info_bar_px") is not None:
                raise InputError(
                    f"A stored batch has already been cropped. To use {option('info_bar_px')}, give the "
                    "original image files."
                )
        return pinned(item, images)

    def _listed_in(self, sheet: Path, options: BatchOptions) -> dict[str, Path]:
        """The service reports the rows whose files are missing."""
        read: Any = {key: value for key, value in options.items() if key != "info_bar_px"}
        table = self._datasets.table(sheet, (), read)
        wanted = [tidy_path(f) for f in labels(table.columns[file_column(table)]).to_pylist() if f]
        files = {
            file: sheet.parent / file for file in wanted if os.access(sheet.parent / file, os.F_OK)
        }
        if missing := set(wanted) - set(files):
            present = [
                entry.key for entry in files_under(sheet.parent) if role_of(entry.key) == "image"
            ]
            finder = FileFinder(present)
            files |= {
                present[n]: sheet.parent / present[n]
                for file in sorted(missing)
                for n in finder.find(file)
            }
        return _with_sidecars(files) | {
            f"batch{sheet.suffix.lower()}"
            if role_of(f"batch{sheet.suffix}")
            else "batch.csv": sheet
        }

    def _messages(
        self, header: BatchHeader, files: Mapping[str, Path]
    ) -> Iterator[UploadImagesRequest]:
        yield UploadImagesRequest(header=header)
        for number, (name, path) in enumerate(files.items()):
            self._progress(number / len(files), "Uploading images")
            file = BatchFile(path=tidy_path(name))
            if not role_of(file.path):  # only its name is sent, to be noted
                yield UploadImagesRequest(file=file)
                continue
            try:
                file.size_bytes, source = path.stat().st_size, path.open("rb")
            except OSError as error:
                file.problem = f"cannot be read: {error.strerror}."
                yield UploadImagesRequest(file=file)
                continue
            with source:
                yield UploadImagesRequest(file=file)
                wanted = file.size_bytes <= MAX_IMAGE_BYTES or role_of(name) == "zip"
                while wanted and (chunk := source.read(CHUNK_BYTES)):
                    yield UploadImagesRequest(data=chunk)


def _with_sidecars(images: dict[str, Path]) -> dict[str, Path]:
    files, beside = dict(images), {}
    for name, path in images.items():
        if path.parent not in beside:
            beside[path.parent] = {other.name.lower(): other for other in path.parent.glob("*")}
        for sidecar in filter(None, map(beside[path.parent].get, sidecar_paths(path.name))):
            files[name.removesuffix(path.name) + sidecar.name] = sidecar
    return files
