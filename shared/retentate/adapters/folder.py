"""The object store as a folder, safe to share between processes."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retentate.core.errors import NotFoundError, StorageError
from retentate.core.files import files_under
from retentate.core.formats import CHUNK_BYTES
from retentate.core.ports import ObjectInfo


class FolderStore:
    """Writes each object aside, flushes it to disk, and only then gives it its name."""

    def __init__(self, root: Path) -> None:
        self._root = root
        with self._disk_errors():
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (root / "partial").mkdir(exist_ok=True)

    def put(self, key: str, data: bytes) -> None:
        with self._staged(key, data) as (partial, target):
            partial.replace(target)

    def create(self, key: str, data: bytes) -> bool:
        with self._staged(key, data) as (partial, target):
            try:
                os.link(partial, target)
            except FileExistsError:
                return False
        return True

    def read(self, key: str) -> Iterator[bytes]:
        with self._disk_errors():
            try:
                file = (self._root / key).open("rb")
            except FileNotFoundError:
                raise NotFoundError(f"The store has no object {key}.") from None
            with file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk

    def entries(self, prefix: str) -> list[ObjectInfo]:
        with self._disk_errors():
            return files_under(self._root / prefix, prefix)

    def delete(self, key: str) -> None:
        with self._disk_errors():
            (self._root / key).unlink(missing_ok=True)

    def announce_uploads(self, prefix: str) -> None:
        """A folder sends no events, so only the sweep finds what is put in it."""

    @contextmanager
    def _staged(self, key: str, data: bytes) -> Iterator[tuple[Path, Path]]:
        partial, target = self._root / "partial" / uuid.uuid4().hex, self._root / key
        with self._disk_errors():
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                target.parent.mkdir(parents=True, exist_ok=True)
                yield partial, target
                _flush_folder(target.parent)
            finally:
                partial.unlink(missing_ok=True)

    @contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"Cannot use the store in {self._root}: {error.strerror}.") from None


def _flush_folder(folder: Path) -> None:
    """Keeps a manifest from outliving, after a power cut, the blobs that it names."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
