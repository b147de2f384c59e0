"""Immutable, versioned items on an object store: content-addressed blobs and a manifest each."""

import functools
import hashlib
import json
import logging
from collections.abc import Iterator, Mapping
from importlib.metadata import version as installed_version

from google.protobuf import json_format

from retentate.core.errors import InputError, NotFoundError, StorageError, UnavailableError
from retentate.core.formats import BULK_FILE, FORMAT_VERSION, require_known_format
from retentate.core.names import Reference, quoted, suggestion
from retentate.core.ports import EventBus, ObjectStore
from retentate.v1.catalog_pb2 import KIND_BATCH, KIND_DATASET, Item, ItemStored, Kind

_log = logging.getLogger(__name__)
_PAGE_SIZE = 200


def kind_word(kind: Kind.ValueType) -> str:
    if not kind or kind not in Kind.values():
        raise InputError("Say which kind of stored thing is meant.")
    return Kind.Name(kind).removeprefix("KIND_").lower()


def reference_to(item: Item) -> str:
    return str(Reference(item.name, item.version))


class Repository:
    def __init__(self, objects: ObjectStore, events: EventBus) -> None:
        self._objects = objects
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
        self._objects.put(_blob_key(sha256), data)
        return sha256

    def read_blob(self, sha256: str) -> bytes:
        return b"".join(self._checked(sha256, sha256[:12]))

    def next_version(self, kind: Kind.ValueType, name: str) -> int:
        keys = self._keys(_folder(kind, name))
        return int(keys[-1].rpartition("/")[2].removesuffix(".json")) + 1 if keys else 1

    def versions(self, kind: Kind.ValueType, reference: Reference) -> Iterator[Item]:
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
            if not item.deleted:
                yield item

    def get(self, kind: Kind.ValueType, reference: str) -> Item:
        parsed = Reference.parse(reference)
        item = next(self.versions(kind, parsed), None)
        if item is None:
            others = [known.name for known in self.page(kind)[0] if known.name != parsed.name]
            raise NotFoundError(
                f"There is no {kind_word(kind)} {quoted(reference)}."
                + suggestion(parsed.name, others)
            )
        return item

    def page(self, kind: Kind.ValueType, token: str = "") -> tuple[list[Item], str]:
        """Returns a page of items, and the token of the next page if there is one."""
        keys = [key for key in self._keys(f"items/{kind_word(kind)}/") if key > token]
        items = [self._manifest(key) for key in keys[:_PAGE_SIZE]]
        next_token = keys[_PAGE_SIZE - 1] if len(keys) > _PAGE_SIZE else ""
        return [item for item in items if not item.deleted], next_token

    def delete(self, item: Item) -> None:
        """Leaves a marker, so that `name@3` can never come to mean something else."""
        marker = Item(
            format_version=FORMAT_VERSION,
            kind=item.kind,
            name=item.name,
            version=item.version,
            operation=item.operation,
            deleted=True,
        )
        self._objects.put(_manifest_key(item), _manifest_bytes(marker))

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

    def _keys(self, prefix: str) -> list[str]:
        return [entry.key for entry in self._objects.entries(prefix)]

    def _checked(self, sha256: str, what: str) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for chunk in self._objects.read(_blob_key(sha256)):
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != sha256:
            raise StorageError(f"The stored file {what} is damaged.")

    def _read_bulk(self, sha256: str) -> dict[str, str]:
        return dict(json.loads(self.read_blob(sha256))["files"])

    def _manifest(self, key: str) -> Item:
        try:
            fields = json.loads(b"".join(self._objects.read(key)))
            require_known_format(fields["format_version"], f"The stored item {key}")
            return json_format.ParseDict(fields, Item(), ignore_unknown_fields=True)
        except (ValueError, KeyError, json_format.ParseError):
            raise StorageError(f"The manifest {key} is damaged.") from None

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


def _blob_key(sha256: str) -> str:
    return f"blobs/{sha256[:2]}/{sha256}"


def _manifest_bytes(item: Item) -> bytes:
    return json_format.MessageToJson(
        item, preserving_proto_field_name=True, sort_keys=True, ensure_ascii=False
    ).encode()
