"""Marks which folders of manifests have changed, so that the library's index need read no others."""

import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from retentate.core.errors import StorageError, UnavailableError
from retentate.core.ports import ObjectInfo, ObjectStore

_MARK = re.compile(r"library/changes/(\w+)-([0-9a-f]{32})-[0-9a-f]{32}\.(begun|ended)")
_ABANDONED_S = 600.0  # after this, the writer of a change that never ended was killed


@dataclass(frozen=True)
class Change:
    """Until it `is_over`, its folder must be read again at every look."""

    key: str
    folder: str
    is_over: bool


@contextmanager
def changing(objects: ObjectStore, folder: str) -> Iterator[None]:
    """The first mark goes before the write, so a kill can hide nothing. Empty marks fit on a full disk."""
    _, word, name, _ = folder.split("/")
    mark = f"library/changes/{word}-{name}-{uuid.uuid4().hex}"
    objects.put(f"{mark}.begun", b"")
    yield
    with suppress(StorageError, UnavailableError):  # the first mark is enough
        objects.put(f"{mark}.ended", b"")
        objects.delete(f"{mark}.begun")


def changes_among(entries: list[ObjectInfo]) -> list[Change]:
    abandoned_s = time.time() - _ABANDONED_S
    return [
        Change(e.key, f"items/{m[1]}/{m[2]}/", m[3] == "ended" or e.modified_s < abandoned_s)
        for e in entries
        if (m := _MARK.fullmatch(e.key))
    ]
