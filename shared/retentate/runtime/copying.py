"""Copies every stored thing from one store to another, and checks a store. Both are safe while it is used."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from retentate.core.errors import DamagedError, InputError, NotFoundError, StorageError
from retentate.core.names import listed
from retentate.core.options import option
from retentate.core.ports import Backend
from retentate.core.progress import Progress
from retentate.runtime.repository import Repository, kind_word, reference_to
from retentate.v1.catalog_pb2 import Item


@dataclass(frozen=True)
class Copied:
    items: int
    size_bytes: int
    skipped: list[str]
    damaged: list[str]


def copy_store(
    source: Backend, target: Backend, progress: Progress, *, skip_conflicts: bool = False
) -> Copied:
    """Adds what the target lacks, and takes nothing from it. What it has deleted since comes back.

    A name and version that mean different things in the two stores is a conflict. Each item's files go
    before its manifest, so a copy that was cut off is whole as far as it got, and can be run again.
    """
    origin, copy = (Repository(backend.objects, backend.events) for backend in (source, target))
    held = {_title(item): item for item in copy.manifests([])}
    wanted, conflicts, damaged = [], [], list[str]()
    for item in origin.manifests(damaged):
        other = held.get(_title(item))
        if (
            other
            and not item.deleted
            and other.create_time != item.create_time
            and (other.deleted or other.files != item.files)
        ):
            conflicts.append(_title(item))
        elif not other or (other.deleted and not item.deleted):
            wanted.append(item)
    if conflicts and not skip_conflicts:
        raise InputError(
            f"The two stores hold different things as {listed(conflicts)}, so nothing was copied. "
            f"{option('skip_conflicts')} copies the rest."
        )
    # Only what a live item names is sure to stay while the target is being cleaned.
    present, size_bytes, count = set[str](), 0, 0
    for item in held.values():
        with suppress(NotFoundError, StorageError):
            present |= set() if item.deleted else copy.addresses(item)
    for number, item in enumerate(wanted):
        if item.deleted:
            item.ClearField("files")
        for data in _files(origin, item, present):
            if data is None:
                damaged.append(_title(item))
                break
            progress(number / len(wanted), f"Copying {_title(item)}")
            present.add(copy.put_blob(data))
            size_bytes += len(data)
        else:
            if _title(item) in held:
                copy.rewrite(item)
            elif not copy.adopt(item):
                conflicts.append(_title(item))
                continue
            count += not item.deleted
    return Copied(count, size_bytes, conflicts, damaged)


def damaged_items(backend: Backend, progress: Progress) -> tuple[int, list[str]]:
    """Reads every file against its checksum. Returns the number of items, and those that are not whole."""
    repository, damaged = Repository(backend.objects, backend.events), list[str]()
    items = [item for item in repository.manifests(damaged) if not item.deleted]
    for number, item in enumerate(items):
        progress(number / len(items), f"Checking {_title(item)}")
        if any(data is None for data in _files(repository, item, set())):
            damaged.append(_title(item))
    return len(items), damaged


def _files(repository: Repository, item: Item, skipped: set[str]) -> Iterator[bytes | None]:
    """Ends with None if a file is missing or damaged."""
    try:
        yield from map(repository.read_blob, repository.addresses(item) - skipped)
    except (NotFoundError, DamagedError):
        yield None


def _title(item: Item) -> str:
    return f"{kind_word(item.kind)} {reference_to(item)}"
