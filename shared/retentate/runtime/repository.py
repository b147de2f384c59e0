"""Immutable, versioned items on an object store: content-addressed blobs and a manifest each."""

import functools
import io
import itertools
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version as installed_version
from typing import Any

from retentate.core.errors import (
    DamagedError,
    FullError,
    NotFoundError,
    StorageError,
    UnavailableError,
)
from retentate.core.formats import BULK_FILE, FORMAT_VERSION, bulk_files
from retentate.core.names import Reference, quoted
from retentate.core.ports import EventBus, ObjectStore
from retentate.core.records import upgraded
from retentate.imaging.batch import INDEX_FILE, Batch
from retentate.runtime import manifests
from retentate.runtime.blobs import Blobs
from retentate.runtime.changes import changing
from retentate.runtime.history import History, every_history, history_of, record_version
from retentate.runtime.labels import Labels, with_label
from retentate.runtime.lookups import KnownNames, RecentItems
from retentate.runtime.manifests import Unreadable, folder_of, key_of, kind_word, reference_to
from retentate.v1.catalog_pb2 import KIND_BATCH, KIND_DATASET, Item, ItemStored, Kind, Label

_log = logging.getLogger(__name__)
_PAGE_SIZE = 200  # items, so that a reply fits in a gRPC message


class Repository:
    """`recent` is `get` for calls that come often. The items that it returns must not be changed.

    Any name that a thing has had finds it. Items have the name that they are stored under, but for
    those of `commit` and `labelled`, which are for users.
    """

    def __init__(self, objects: ObjectStore, events: EventBus) -> None:
        self._objects, self._events, self._blobs = objects, events, Blobs(objects)
        self.labels = Labels(objects)
        self._bulk = functools.lru_cache(4)(self._read_bulk)
        self._names = KnownNames(events, lambda kind: (item.name for item in self.page(kind)[0]))
        self.recent = RecentItems(objects, events, self.get).get

    def commit(
        self, draft: Item, files: Mapping[str, bytes], first_version: int = 0, project: str = ""
    ) -> Item:
        """Stores the files, then the manifest, so that an item is either whole or absent.

        A dataset or batch that is the same as the latest of its name is not stored again.

        Args:
            draft: The manifest, less its version, files and stamps.
            files: The item's files by name.
            first_version: Where to start looking for a free version. Every attempt of an
                operation starts at the same one, so a repeat meets the first attempt's manifest
                and returns it.
            project: The project that it joins, unless it is in one.
        """
        item = Item()
        item.CopyFrom(draft)
        item.ClearField("label")
        item.format_version = FORMAT_VERSION
        item.product_version = installed_version("retentate")
        item.create_time.GetCurrentTime()
        for name, data in files.items():
            item.files[name].sha256, item.files[name].size_bytes = self.put_blob(data), len(data)
        if item.kind in (KIND_DATASET, KIND_BATCH):
            with suppress(DamagedError):
                latest = next(self.versions(item.kind, Reference(item.name)), None)
                if latest and (latest.files, latest.simulated) == (item.files, item.simulated):
                    return self.labelled(latest)
        # In this order, a rename that comes in between can only make the version too low.
        item.version = first_version or self.next_version(item.kind, item.name)
        item.name = self.labels.stored_name(item.kind, item.name)
        label = self._label_for(item, draft.name)
        while not (stored := self._create(item)) or stored.alias_of:
            if stored:
                item.name, label = stored.alias_of, self.labels.of(stored)
            else:
                item.version += 1
        if project:
            label = self.labels.join(stored, project)
        self._announce(stored, "stored")
        return with_label(stored, label)

    def labelled(self, item: Item) -> Item:
        return with_label(item, self.labels.of(item))

    def put_blob(self, data: bytes) -> str:
        """Stores bytes that an item may later list, and returns their address."""
        return self._blobs.put(data)

    def read_blob(self, sha256: str) -> bytes:
        return _joined(self._blobs.stream(sha256, sha256[:12]))

    def next_version(self, kind: Kind.ValueType, name: str) -> int:
        latest = history_of(self._objects, folder_of(kind, name)).latest
        if latest == 1 and (stored := self.labels.stored_name(kind, name)) != name:
            latest = history_of(self._objects, folder_of(kind, stored)).latest
        return latest + 1

    def versions(
        self, kind: Kind.ValueType, reference: Reference, *, pinned: bool = False
    ) -> Iterator[Item]:
        """Yields the versions that a reference covers, newest first."""
        for key in reversed(self._keys_of(folder_of(kind, reference.name), reference.version)):
            try:
                item = self._manifest(key)
            except NotFoundError:
                for lost in self._missing_at(key):
                    raise DamagedError(lost.sentence) from None
                item = Item(deleted=True)
                if (stored := self.labels.stored_name(kind, reference.name)) != reference.name:
                    item.alias_of = stored
            if item.alias_of:
                yield from self.versions(
                    kind, Reference(item.alias_of, reference.version), pinned=pinned
                )
            elif not item.deleted or (pinned and reference.version and item.files):
                yield item

    def get(self, kind: Kind.ValueType, reference: str, *, pinned: bool = False) -> Item:
        """`pinned` is for a job's own inputs, which it may still read if they were deleted since."""
        parsed = Reference.parse(reference)
        item = next(self.versions(kind, parsed, pinned=pinned), None)
        if item is None:
            raise NotFoundError(
                f"There is no {kind_word(kind)} {quoted(reference)}.",
                self._names.hint(kind, parsed.name),
            )
        return item

    def batch(self, item: Item) -> Batch:
        return Batch.from_json(self.read(item, INDEX_FILE))

    def result(self, item: Item) -> dict[str, Any]:
        """Returns an item's result.json, upgraded."""
        return upgraded(item.type, item.type_version, json.loads(self.read(item, "result.json")))

    def page(
        self, kind: Kind.ValueType, token: str = ""
    ) -> tuple[list[Item], list[Unreadable], str]:
        """Returns a page of items, those that cannot be read, and the token of any next page."""
        keys = [
            e.key for e in self._objects.entries(f"items/{kind_word(kind)}/", token, _PAGE_SIZE)
        ]
        unreadable = list[Unreadable]()
        items = list(self._read_all(filter(manifests.is_manifest, keys), unreadable).values())
        if (
            not items
            and unreadable
            and (refusal := unreadable[0].refusal)
            and not unreadable[0].data
        ):
            raise refusal
        next_token = keys[-1] if len(keys) == _PAGE_SIZE else ""
        return [item for item in items if not item.deleted], unreadable, next_token

    def manifests(self, unreadable: list[Unreadable]) -> Iterator[Item]:
        """Yields every one, the deleted too, and notes those that are missing or cannot be read."""
        for history in every_history(self._objects):
            unreadable += self._missing(history)
            yield from self._read_all(history.stored, unreadable).values()

    def all(self, kind: Kind.ValueType) -> Iterator[Item]:
        """Yields every item of a kind that can be read."""
        items, _, token = self.page(kind)
        yield from items
        while token:
            items, _, token = self.page(kind, token)
            yield from items

    def latest_among(self, kind: Kind.ValueType, names: Iterable[str]) -> Iterator[Item]:
        """Yields the latest version of each name that has one. One listing serves many that have none."""
        entries = self._objects.entries(f"items/{kind_word(kind)}/")
        folders = {manifests.folder_at(entry.key) for entry in entries}
        for name in dict.fromkeys(names):
            if folder_of(kind, name) in folders:
                yield from itertools.islice(self.versions(kind, Reference(name)), 1)

    def deletable(self, kind: Kind.ValueType, reference: Reference) -> dict[str, Item]:
        """Returns, by key, the marker that would delete each version, even a damaged one. Newest first."""
        reference = Reference(self.labels.stored_name(kind, reference.name), reference.version)
        keys = self._keys_of(folder_of(kind, reference.name), reference.version)
        unreadable = list[Unreadable]()
        found = {
            key: item for key, item in self._read_all(keys, unreadable).items() if not item.deleted
        }
        if (
            not (found or unreadable) and reference.name.isalnum()
        ):  # the folder of one whose name is lost
            folder = f"items/{kind_word(kind)}/{reference.name[:33]}/"
            self._read_all(self._keys_of(folder, reference.version), unreadable)
        for lost in unreadable:
            if lost.refusal:
                raise lost.refusal
            version = manifests.version_at(lost.key)
            found[lost.key] = Item(
                format_version=FORMAT_VERSION, kind=kind, name=reference.name, version=version
            )
        for item in found.values():
            item.deleted = True
            item.delete_time.GetCurrentTime()
        return dict(sorted(found.items(), reverse=True))

    def delete(self, key: str, marker: Item) -> None:
        """Only marks the manifest, so that `name@3` can never come to mean something else."""
        with changing(self._objects, manifests.folder_at(key)):
            try:
                self._objects.put(key, manifests.to_bytes(marker))
            except FullError:
                self._objects.put(key.removesuffix(".json") + manifests.EMPTY_MARKER, b"")
                self._objects.delete(key)
        self._announce(marker, "deleted")

    def rewrite(self, item: Item) -> None:
        with changing(self._objects, folder_of(item.kind, item.name)):
            self._objects.put(_key(item), manifests.to_bytes(item))

    def adopt(self, item: Item) -> bool:
        """Stores another store's manifest as it is, unless one that is whole has its version."""
        with changing(self._objects, folder := folder_of(item.kind, item.name)):
            is_new = self._objects.create(_key(item), manifests.to_bytes(item))
        if not is_new:
            with suppress(DamagedError):
                self._manifest(_key(item))
                return False
            self.rewrite(item)
        record_version(self._objects, folder, item.name, history_of(self._objects, folder).latest)
        return True

    def addresses(self, item: Item) -> set[str]:
        """Returns those of all of an item's files."""
        return {file.sha256 for file in item.files.values()} | set(self.bulk(item).values())

    def stream(self, item: Item, file: str) -> Iterator[bytes]:
        """Yields a file's bytes, and raises DamagedError at the end if they are not whole."""
        sha256 = item.files[file].sha256 if file in item.files else self.bulk(item).get(file)
        if not sha256:
            raise NotFoundError(f"{reference_to(item)} has no file {quoted(file)}.")
        what = f"{file} of {reference_to(item)}"
        try:
            yield from self._blobs.stream(sha256, what)
        except NotFoundError:
            raise DamagedError(f"The stored file {what} is missing. Restore a backup.") from None

    def bulk(self, item: Item) -> Mapping[str, str]:
        """Returns the address of each file that would make the manifest too long."""
        return self._bulk(item.files[BULK_FILE].sha256) if BULK_FILE in item.files else {}

    def read(self, item: Item, file: str) -> bytes:
        return _joined(self.stream(item, file))

    def _create(self, item: Item) -> Item | None:
        """Returns what holds the item's version: itself, an earlier attempt at it, or a rename's marker."""
        with changing(self._objects, folder := folder_of(item.kind, item.name)):
            is_new = self._objects.create(_key(item), manifests.to_bytes(item))
        try:
            held = item if is_new else self._manifest(_key(item))
        except DamagedError:
            return None
        if is_new or held.alias_of or (item.operation and held.operation == item.operation):
            record_version(self._objects, folder, held.name, held.version)
            return held
        return None

    def _label_for(self, item: Item, name: str) -> Label:
        """What takes the name of a thing that was wholly deleted does not inherit its label."""

        def reset(label: Label) -> None:
            label.name, label.project, label.note = name, "", ""

        label = self.labels.of(item)
        with suppress(DamagedError):
            if label.name and not any(self.versions(item.kind, Reference(item.name))):
                return self.labels.change(item, reset)
        return label

    def _keys_of(self, folder: str, version: int | None) -> list[str]:
        if version:
            return [manifests.key_in(folder, version)]
        history = history_of(self._objects, folder)
        return sorted([*history.stored, *history.missing])

    def _missing(self, history: History) -> list[Unreadable]:
        if not (keys := history.missing):
            return []
        # An older store has no records, so there another version gives the name.
        others = self._read_all(history.stored[:1], []).values()
        named = history.record or b"".join(manifests.to_bytes(Item(name=i.name)) for i in others)
        return [Unreadable(key, named, is_missing=True) for key in keys]

    def _missing_at(self, key: str) -> list[Unreadable]:
        history = history_of(self._objects, manifests.folder_at(key))
        return [lost for lost in self._missing(history) if lost.key == key]

    def _read_bulk(self, sha256: str) -> dict[str, str]:
        return bulk_files(self.read_blob(sha256))

    def _manifest(self, key: str) -> Item:
        return manifests.read(self._objects, key)

    def _read_all(self, keys: Iterable[str], unreadable: list[Unreadable]) -> dict[str, Item]:
        items = {}
        for key in keys:
            data = b""
            try:
                items[key] = manifests.from_bytes(key, data := b"".join(self._objects.read(key)))
            except NotFoundError:
                unreadable += self._missing_at(key)
            except StorageError as error:
                unreadable.append(
                    Unreadable(key, data, None if isinstance(error, DamagedError) else error)
                )
        return items

    def _announce(self, item: Item, what: str) -> None:
        event = ItemStored(
            kind=item.kind, name=item.name, version=item.version, operation=item.operation
        )
        try:
            self._events.publish(
                f"retentate.{kind_word(item.kind)}.{what}", event.SerializeToString()
            )
        except UnavailableError as error:
            _log.warning("%s is %s but was not announced: %s", reference_to(item), what, error)


def _joined(chunks: Iterable[bytes]) -> bytes:
    """Unlike `bytes.join`, never holds them twice."""
    (whole := io.BytesIO()).writelines(chunks)
    return whole.getvalue()


def _key(item: Item) -> str:
    return key_of(item.kind, item.name, item.version)
