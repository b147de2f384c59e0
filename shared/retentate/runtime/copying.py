"""Copies one store to another, mending it too, and checks a store. All are safe while it is used."""

import re
from collections.abc import Iterator
from contextlib import suppress

from retentate.core.errors import DamagedError, InputError, NotFoundError
from retentate.core.names import Reference, listed
from retentate.core.options import option
from retentate.core.ports import Backend
from retentate.core.progress import Progress
from retentate.runtime import monitor_files
from retentate.runtime.copied import Copied
from retentate.runtime.labels import thing_of
from retentate.runtime.library import Library
from retentate.runtime.manifests import EMPTY_MARKER, Unreadable, title_of
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_LABEL, Item

_OWN_KEY = re.compile(r"\w+/\w+/[0-9a-f]{32}\b")


def is_store(backend: Backend) -> bool:
    """Whether anything was ever stored or run in it."""
    stored = (
        e.key for prefix in ("items/", "latest/") for e in backend.objects.entries(prefix, "", 50)
    )
    return any(map(_OWN_KEY.match, stored)) or any(backend.state.scan(""))


def copy_store(
    source: Backend, target: Backend, progress: Progress, *, skip_conflicts: bool = False
) -> Copied:
    """Adds what the target lacks, mends what it has, and takes nothing from it. What it deleted comes back.

    A name and version that mean different things in the two stores is a conflict. Each item's files go
    before its manifest, so a copy that was cut off is whole as far as it got, and can be run again.
    """
    origin, copy = (Repository(backend.objects, backend.events) for backend in (source, target))
    (held, broken), (offered, lost) = _contents(copy), _contents(origin)
    # Labels go last, so that the name in one always resolves.
    offered = dict(sorted(offered.items(), key=lambda pair: pair[1].kind == KIND_LABEL))
    done = Copied(
        skipped=_conflicts(offered, held)
        + monitor_files.clashing_monitors(source.objects, target.objects)
    )
    if done.skipped and not skip_conflicts:
        raise InputError(
            f"The two stores hold different things as {listed(done.skipped)}, so nothing was copied. "
            f"{option('skip_conflicts')} copies the rest."
        )
    for entry in source.objects.entries("items/"):
        if entry.key.endswith(EMPTY_MARKER):  # without it, that version would seem to be lost
            target.objects.put(entry.key, b"")
    files, faulty = _Files(origin, copy, done), []
    for title, item in _each(held, progress, "Checking"):
        before = files.copied
        if not item.deleted and not files.complete(item, check=True):
            faulty.append(title)
        elif files.copied > before:
            done.mended.append(title)
    for title, item in _each(offered, progress, "Copying"):
        other = held.get(title)
        if title in done.skipped or (
            other and (item.deleted or not (other.deleted or title in faulty))
        ):
            continue
        if item.deleted:
            item.ClearField("files")
        if not files.complete(item, check=False):
            done.damaged += [] if other and not other.deleted else [title]
        elif other:
            copy.rewrite(item)
            done.items += other.deleted
            done.mended += [title] * (not other.deleted)
        elif copy.adopt(item):
            done.items += _is_counted(item)
        else:
            done.skipped.append(title)
    done.damaged += [entry.title for entry in lost]
    done.unmended = [t for t in faulty if t not in done.mended and _is_stored(copy, held[t])]
    done.unmended += [entry.title for entry in _contents(copy)[1]] if broken else []
    monitor_files.copy_monitors(source.objects, target.objects, done)
    Library(target.objects).save()
    return done


def damaged_items(backend: Backend, progress: Progress) -> tuple[int, list[str]]:
    """Reads every file against its checksum. Returns the number of items, and those that are not whole.

    It also brings the library's index into line with the manifests.
    """
    repository = Repository(backend.objects, backend.events)
    held, broken = _contents(repository)
    live = {t: item for t, item in held.items() if _is_counted(item)}
    Library(backend.objects).save(afresh=True)
    files = _Files(None, repository, Copied())
    monitors, damaged = monitor_files.damaged_monitors(backend.objects)
    return len(live) + monitors, damaged + [
        f"{entry.title} (missing)" if entry.is_missing else entry.title for entry in broken
    ] + [
        title
        for title, item in _each(live, progress, "Checking")
        if not files.complete(item, check=True) and _is_stored(repository, item)
    ]


class _Files:
    """Sees to it that the target has an item's files."""

    def __init__(self, origin: Repository | None, target: Repository, done: Copied) -> None:
        self._origin, self._target, self._done = origin, target, done
        self._whole, self.copied = set[str](), 0

    def complete(self, item: Item, *, check: bool) -> bool:
        """Only a live item's files are worth a `check`, as others may be cleaned away at any moment."""
        # One lost file does not keep the others from being mended.
        supplied = [self._supply(file.sha256, check) for file in item.files.values()]
        with suppress(NotFoundError, DamagedError):
            supplied += [self._supply(at, check) for at in self._target.bulk(item).values()]
        return all(supplied)

    def _supply(self, sha256: str, check: bool) -> bool:
        if sha256 not in self._whole and not (check and _read(self._target, sha256) is not None):
            if self._origin is None or (data := _read(self._origin, sha256)) is None:
                return False
            self._target.put_blob(data)
            self.copied += 1
            self._done.size_bytes += len(data)
        self._whole.add(sha256)
        return True


def _read(repository: Repository, sha256: str) -> bytes | None:
    """A store that refuses the read raises, since that says nothing of the file."""
    with suppress(NotFoundError, DamagedError):
        return repository.read_blob(sha256)
    return None


def _contents(repository: Repository) -> tuple[dict[str, Item], list[Unreadable]]:
    unreadable = list[Unreadable]()
    items = {title_of(item): item for item in repository.manifests(unreadable)}
    for entry in unreadable:
        if entry.refusal:
            raise entry.refusal
    return items, unreadable


def _is_counted(item: Item) -> bool:
    return not item.deleted and item.kind != KIND_LABEL


def _conflicts(offered: dict[str, Item], held: dict[str, Item]) -> list[str]:
    """With a thing that clashes go its label and its other names, which would fall to the target's thing."""
    aliases = {(item.kind, item.name): item.alias_of for item in held.values() if item.alias_of}
    clashing = {
        title
        for title, item in offered.items()
        if _clash(item, held.get(title))
        or aliases.get((item.kind, item.name), item.alias_of) != item.alias_of
        or (item.alias_of and held.get(title, item).alias_of != item.alias_of)
    }
    things = {thing_of(offered[title]) for title in clashing}
    return [
        title
        for title, item in offered.items()
        if title in clashing
        or ((item.alias_of or item.kind == KIND_LABEL) and thing_of(item) in things)
    ]


def _clash(item: Item, other: Item | None) -> bool:
    """The marker of a damaged item that was deleted has no time, and yields to anything."""
    if other is None or item.deleted or not other.HasField("create_time"):
        return False
    return other.create_time != item.create_time and (
        other.deleted or (other.files, other.label) != (item.files, item.label)
    )


def _is_stored(repository: Repository, item: Item) -> bool:
    """It may have been deleted, and cleaned away, since it was listed."""
    return any(repository.versions(item.kind, Reference(item.name, item.version)))


def _each(items: dict[str, Item], progress: Progress, doing: str) -> Iterator[tuple[str, Item]]:
    for number, (title, item) in enumerate(items.items()):
        progress(number / len(items), f"{doing} {title}")
        yield title, item
