"""Finds stored things at a cost that does not grow with the store.

The index is saved in the store as numbered snapshots. One listing shows the latest snapshot and the
changes since, and only the manifests that those changes name are read.
"""

import hashlib
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from retentate.core.errors import InputError, NotFoundError, StorageError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.names import checked_name, printable
from retentate.core.ports import ObjectInfo, ObjectStore
from retentate.runtime import manifests
from retentate.runtime.changes import changes_among
from retentate.runtime.labels import LIBRARY_KINDS
from retentate.runtime.library_index import LibraryIndex
from retentate.v1.catalog_pb2 import KIND_LABEL, FindItemsRequest, FindItemsResponse, Item

_SNAPSHOT = re.compile(r"library/index/(\d{10})")
_HEADER = f"Retentate library index, format {FORMAT_VERSION}\n".encode()
_PREFIXES = tuple(f"items/{manifests.kind_word(kind)}/" for kind in (KIND_LABEL, *LIBRARY_KINDS))
_SAVE_AFTER = 100  # changes, or manifests read, that are worth a new snapshot
_USUAL_PAGE = 50  # items
_MAX_PAGE = 200  # items, so that a reply fits in a gRPC message
_MAX_SEARCH = 200  # characters
_MAX_TYPES = 100  # above the number that there are
_MAX_PROBLEMS = 10  # sentences in a reply
_READERS = 8  # threads, which hide a network's delay
_READ_AT_ONCE = 1000  # manifests, which bounds the memory


class Library:
    def __init__(self, objects: ObjectStore) -> None:
        self._objects, self._lock = objects, threading.Lock()
        self._index: LibraryIndex | None = None
        self._number = 0  # of the snapshot that the index started from
        self._applied = set[str]()  # the marks of the changes that it has taken in since
        self._unsaved = 0  # manifests

    def find(self, request: FindItemsRequest) -> FindItemsResponse:
        if not set(request.kinds) <= set(LIBRARY_KINDS):
            raise InputError("The library has only datasets, batches, models and results.")
        if not re.fullmatch("[0-9]{0,18}", request.page_token):
            raise InputError("That page_token is not one that this server gave.")
        if len(request.search) > _MAX_SEARCH or len(request.types) > _MAX_TYPES:
            raise InputError(
                f"A search may have at most {_MAX_SEARCH} characters and {_MAX_TYPES} types."
            )
        request.search = printable(request.search)
        request.project = request.project and checked_name(request.project)
        size = min(request.page_size or _USUAL_PAGE, _MAX_PAGE)
        with self._lock:
            index = self._current()
            found = index.find(request, int(request.page_token or 0), size + 1)
            return FindItemsResponse(
                items=[item for _, item in found[:size]],
                next_page_token=str(found[size - 1][0]) if len(found) > size else "",
                projects=index.projects(),
                unreadable=index.problems(_MAX_PROBLEMS),
            )

    def labelled(self, items: list[Item]) -> list[Item]:
        with self._lock:
            return list(map(self._current().labelled, items))

    def save(self, *, afresh: bool = False) -> None:
        """Takes every change into a snapshot. `afresh` also finds what was changed by hand, or is damaged."""
        with self._lock:
            index = self._current()
            if afresh:
                for prefix in _PREFIXES:
                    self._read(index, prefix)
            if self._applied or self._unsaved:
                self._save(index)

    def _current(self) -> LibraryIndex:
        entries = self._objects.entries("library/")
        if self._index is None or _latest(entries) != self._number:
            try:
                self._index = self._loaded(_latest(entries))
            except NotFoundError:  # a newer snapshot has just replaced it
                return self._current()
        changes = [change for change in changes_among(entries) if change.key not in self._applied]
        for folder in {change.folder for change in changes if change.folder.startswith(_PREFIXES)}:
            self._read(self._index, folder)
        self._applied.update(change.key for change in changes if change.is_over)
        if max(len(self._applied), self._unsaved) >= _SAVE_AFTER:
            self._save(self._index)
        return self._index

    def _loaded(self, number: int) -> LibraryIndex:
        """A snapshot that is absent, damaged or of another format is made again."""
        saved = b"".join(self._objects.read(_key(number))) if number else b""
        self._index, self._number, self._applied, self._unsaved = None, number, set(), 0
        body = saved[len(_sealed(b"")) :]
        if body and saved.startswith(_sealed(body)):
            return LibraryIndex(body)
        index = LibraryIndex()
        for prefix in _PREFIXES:
            self._read(index, prefix)
        return index

    def _read(self, index: LibraryIndex, prefix: str) -> None:
        """Reads those manifests under a prefix that are not as the index knows them."""
        known = index.tags(prefix)
        entries = self._objects.entries(prefix)
        tags = {e.key: f"{e.tag} {e.modified_s}" for e in entries if manifests.is_manifest(e.key)}
        gone, changed = known.keys() - tags, [k for k in tags if tags[k] != known.get(k)]
        self._unsaved += len(gone) + len(changed)
        for key in gone:
            index.remove(key)
        with ThreadPoolExecutor(_READERS) as pool:
            each = map if self._objects.is_local else pool.map
            for start in range(0, len(changed), _READ_AT_ONCE):
                keys = changed[start : start + _READ_AT_ONCE]
                for key, (item, problem) in zip(keys, each(self._manifest, keys), strict=True):
                    # With no tag, one that could not be read is tried again at its next change or check.
                    index.add(key, tags[key] if item else "", item, problem)

    def _manifest(self, key: str) -> tuple[Item | None, str]:
        try:
            return manifests.read(self._objects, key), ""
        except NotFoundError:
            return None, ""
        except StorageError as error:
            return None, str(error)

    def _save(self, index: LibraryIndex) -> None:
        """Marks are dropped only once the latest snapshot, from which all later ones come, holds them."""
        body, number = index.to_bytes(), self._number + 1
        self._unsaved = 0
        with suppress(StorageError):  # a store that is full or read-only can still be searched
            if not self._objects.create(_key(number), _sealed(body) + body):
                return
            snapshots = self._objects.entries("library/index/")
            if _latest(snapshots) == number:
                spent, self._number, self._applied = self._applied, number, set()
                older = {e.key for e in snapshots if _SNAPSHOT.fullmatch(e.key)} - {_key(number)}
                for key in spent | older:
                    self._objects.delete(key)


def _sealed(body: bytes) -> bytes:
    return _HEADER + hashlib.sha256(body).digest()


def _key(number: int) -> str:
    return f"library/index/{number:010d}"


def _latest(entries: list[ObjectInfo]) -> int:
    return max((int(m[1]) for e in entries if (m := _SNAPSHOT.fullmatch(e.key))), default=0)
