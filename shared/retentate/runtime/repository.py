"""Immutable, versioned items on an object store: content-addressed blobs and a manifest each."""

import functools
import hashlib
import json
import logging
import time
from collections.abc import Iterator, Mapping
from importlib.metadata import version as installed_version
from typing import Any

from google.protobuf import json_format

from retentate.core.errors import DamagedError, InputError, NotFoundError, UnavailableError
from retentate.core.formats import BULK_FILE, FORMAT_VERSION, bulk_files, require_known_format
from retentate.core.names import Reference, quoted, suggestion
from retentate.core.ports import EventBus, ObjectStore
from retentate.core.records import upgraded
from retentate.imaging.batch import INDEX_FILE, Batch
from retentate.v1.catalog_pb2 import KIND_BATCH, KIND_DATASET, Item, ItemStored, Kind

_log = logging.getLogger(__name__)
_PAGE_SIZE = 200
# After this long, a clean-up that has not marked its end is taken to have died.
CLEANING_LAPSES_S = 120.0
# A clean-up marks ANY_SHELF this long before it starts, so that most writes need not look for one.
ANY_SHELF, CLEANING_NOTICE_S = "any", 1.0
_CLOCK_SKEW_S = 1.0


def kind_word(kind: Kind.ValueType) -> str:
    if not kind or kind not in Kind.values():
        raise InputError("Say which kind of stored thing is meant.")
    return Kind.Name(kind).removeprefix("KIND_").lower()


def reference_to(item: Item) -> str:
    return str(Reference(item.name, item.version))


class Repository:
    def __init__(self, objects: ObjectStore, events: EventBus) -> None:
        self._objects = objects
        self._calm_until_s = 0.0
        self._events = events
        self._bulk = functools.lru_cache(4)(self._read_bulk)

    def commit(self, draft: Item, files: Mapping[str, bytes], first_version: int = 0) -> Item:
        """Stores the files, then the manifest, so that an item is either whole or absent.

        A dataset or batch that is the same as the latest of its name is not stored again.

        Args:
            draft: The manifest, less its version, files and stamps.
            files: The item's files by name.
            first_version: Where to start looking for a free version. Every attempt of an
                operation starts at the same one, so a repeat meets the first attempt's manifest
                and returns it.
        """
        item = Item()
        item.CopyFrom(draft)
        item.format_version = FORMAT_VERSION
        item.product_version = installed_version("retentate")
        item.create_time.GetCurrentTime()
        for name, data in files.items():
            item.files[name].sha256, item.files[name].size_bytes = self.put_blob(data), len(data)
        if item.kind in (KIND_DATASET, KIND_BATCH):
            latest = next(self.versions(item.kind, Reference(item.name)), None)
            if latest and (latest.files, latest.simulated) == (item.files, item.simulated):
                return latest
        item.version = first_version or self.next_version(item.kind, item.name)
        while not self._objects.create(_manifest_key(item), _manifest_bytes(item)):
            rival = self._manifest(_manifest_key(item))
            if item.operation and rival.operation == item.operation:
                item = rival
                break
            item.version += 1
        self._announce(item)
        return item

    def put_blob(self, data: bytes) -> str:
        """Stores bytes that an item may later list, and returns their address."""
        sha256 = hashlib.sha256(data).hexdigest()
        while True:
            start_s, ticks_s = time.time(), time.monotonic()
            if ticks_s > self._calm_until_s - CLEANING_NOTICE_S / 2:
                is_calm = not self._cleaned_since(ANY_SHELF, start_s)
                self._calm_until_s = ticks_s + CLEANING_NOTICE_S * is_calm
            self._objects.put(_blob_key(sha256), data)
            # A clean-up may have listed these same bytes as unused, and deleted them just now.
            if time.monotonic() < self._calm_until_s or not self._cleaned_since(
                sha256[:2], start_s
            ):
                return sha256
            time.sleep(0.2)

    def read_blob(self, sha256: str) -> bytes:
        return b"".join(self._checked(sha256, sha256[:12]))

    def next_version(self, kind: Kind.ValueType, name: str) -> int:
        keys = self._keys(_folder(kind, name))
        return int(keys[-1].rpartition("/")[2].removesuffix(".json")) + 1 if keys else 1

    def versions(
        self, kind: Kind.ValueType, reference: Reference, *, pinned: bool = False
    ) -> Iterator[Item]:
        """Yields the versions that a reference covers, newest first."""
        if reference.version is None:
            keys = self._keys(_folder(kind, reference.name))
        else:
            keys = [_manifest_key(Item(kind=kind, name=reference.name, version=reference.version))]
        for key in reversed(keys):
            try:
                item = self._manifest(key)
            except NotFoundError:
                continue
            if not item.deleted or (pinned and reference.version and item.files):
                yield item

    def get(self, kind: Kind.ValueType, reference: str, *, pinned: bool = False) -> Item:
        """`pinned` is for a job's own inputs, which it may still read if they were deleted since."""
        parsed = Reference.parse(reference)
        item = next(self.versions(kind, parsed, pinned=pinned), None)
        if item is None:
            others = [known.name for known in self.page(kind)[0] if known.name != parsed.name]
            raise NotFoundError(
                f"There is no {kind_word(kind)} {quoted(reference)}.",
                suggestion(parsed.name, others),
            )
        return item

    def batch(self, item: Item) -> Batch:
        return Batch.from_json(self.read(item, INDEX_FILE))

    def result(self, item: Item) -> dict[str, Any]:
        """Returns an item's result.json, upgraded."""
        return upgraded(item.type, item.type_version, json.loads(self.read(item, "result.json")))

    def page(self, kind: Kind.ValueType, token: str = "") -> tuple[list[Item], str]:
        """Returns a page of items, and the token of the next page if there is one."""
        keys = [key for key in self._keys(f"items/{kind_word(kind)}/") if key > token]
        items = [self._manifest(key) for key in keys[:_PAGE_SIZE]]
        next_token = keys[_PAGE_SIZE - 1] if len(keys) > _PAGE_SIZE else ""
        return [item for item in items if not item.deleted], next_token

    def delete(self, item: Item) -> None:
        """Only marks the manifest, so that `name@3` can never come to mean something else."""
        item.deleted = True
        item.delete_time.GetCurrentTime()
        self.rewrite(item)

    def rewrite(self, item: Item) -> None:
        self._objects.put(_manifest_key(item), _manifest_bytes(item))

    def adopt(self, item: Item) -> bool:
        """Stores another store's manifest as it is, unless a readable one has its version."""
        if self._objects.create(_manifest_key(item), _manifest_bytes(item)):
            return True
        try:
            json.loads(b"".join(self._objects.read(_manifest_key(item))))
        except ValueError:
            self.rewrite(item)
            return True
        return False

    def manifests(self, unreadable: list[str] | None = None) -> Iterator[Item]:
        """Yields every one, the deleted too. Given a list, it notes the damaged there and goes on."""
        for key in self._keys("items/"):
            try:
                yield self._manifest(key)
            except DamagedError:
                if unreadable is None:
                    raise
                unreadable.append(key)

    def addresses(self, item: Item) -> set[str]:
        """Returns those of all of an item's files."""
        return {file.sha256 for file in item.files.values()} | set(self.bulk(item).values())

    def stream(self, item: Item, file: str) -> Iterator[bytes]:
        """Yields a file's bytes, and raises StorageError at the end if they are damaged."""
        sha256 = item.files[file].sha256 if file in item.files else self.bulk(item).get(file)
        if not sha256:
            raise NotFoundError(f"{reference_to(item)} has no file {quoted(file)}.")
        return self._checked(sha256, f"{file} of {reference_to(item)}")

    def bulk(self, item: Item) -> Mapping[str, str]:
        """Returns the address of each file that would make the manifest too long."""
        return self._bulk(item.files[BULK_FILE].sha256) if BULK_FILE in item.files else {}

    def read(self, item: Item, file: str) -> bytes:
        return b"".join(self.stream(item, file))

    def _cleaned_since(self, shelf: str, start_s: float) -> bool:
        try:
            began_s, *ended_s = map(
                float, b"".join(self._objects.read(cleaning_key(shelf))).split()
            )
        except NotFoundError:
            return False
        return start_s < (ended_s[0] + _CLOCK_SKEW_S if ended_s else began_s + CLEANING_LAPSES_S)

    def _keys(self, prefix: str) -> list[str]:
        return [entry.key for entry in self._objects.entries(prefix)]

    def _checked(self, sha256: str, what: str) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for chunk in self._objects.read(_blob_key(sha256)):
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != sha256:
            raise DamagedError(f"The stored file {what} is damaged.")

    def _read_bulk(self, sha256: str) -> dict[str, str]:
        return bulk_files(self.read_blob(sha256))

    def _manifest(self, key: str) -> Item:
        try:
            fields = json.loads(b"".join(self._objects.read(key)))
            require_known_format(fields["format_version"], f"The stored item {key}")
            return json_format.ParseDict(fields, Item(), ignore_unknown_fields=True)
        except (ValueError, KeyError, json_format.ParseError):
            raise DamagedError(f"The manifest {key} is damaged.") from None

    def _announce(self, item: Item) -> None:
        event = ItemStored(
            kind=item.kind, name=item.name, version=item.version, operation=item.operation
        )
        subject = f"retentate.{kind_word(item.kind)}.stored"
        try:
            self._events.publish(subject, event.SerializeToString())
        except UnavailableError as error:
            _log.warning("%s is stored but was not announced: %s", reference_to(item), error)


def _folder(kind: Kind.ValueType, name: str) -> str:
    # Hashed, so that no name is too long for a key or clashes on a case-blind disk.
    return f"items/{kind_word(kind)}/{hashlib.sha256(name.encode()).hexdigest()[:32]}/"


def _manifest_key(item: Item) -> str:
    return f"{_folder(item.kind, item.name)}{item.version:08d}.json"


def cleaning_key(shelf: str) -> str:
    """Says when the blobs whose addresses start with these two characters were last cleaned."""
    return f"cleaning/{shelf}"


def _blob_key(sha256: str) -> str:
    return f"blobs/{sha256[:2]}/{sha256}"


def _manifest_bytes(item: Item) -> bytes:
    return json_format.MessageToJson(
        item, preserving_proto_field_name=True, sort_keys=True, ensure_ascii=False
    ).encode()
