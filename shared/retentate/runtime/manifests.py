"""Where an item's manifest is kept, and its bytes."""

import hashlib
import json
import re
from dataclasses import dataclass

from google.protobuf import json_format

from retentate.core.errors import DamagedError, InputError, StorageError
from retentate.core.formats import require_known_format
from retentate.core.names import Reference
from retentate.core.ports import ObjectStore
from retentate.v1.catalog_pb2 import Item, Kind

# An empty object with this suffix keeps a version's number taken, where a full disk can hold no more.
EMPTY_MARKER = ".deleted"
# Anything else is what a file browser left.
_KEY = re.compile(rf"items/(\w+)/([0-9a-f]{{32}})/(\d{{8}})(\.json|\{EMPTY_MARKER})")


def kind_word(kind: Kind.ValueType) -> str:
    if not kind or kind not in Kind.values():
        raise InputError("Say which kind of stored thing is meant.")
    return Kind.Name(kind).removeprefix("KIND_").lower()


def reference_to(item: Item) -> str:
    return str(Reference(item.name, item.version))


def title_of(item: Item) -> str:
    return f"{kind_word(item.kind)} {reference_to(item)}"


def folder_of(kind: Kind.ValueType, name: str) -> str:
    # Hashed, so that no name is too long for a key or clashes on a case-blind disk.
    return f"items/{kind_word(kind)}/{hashlib.sha256(name.encode()).hexdigest()[:32]}/"


def key_of(kind: Kind.ValueType, name: str, version: int) -> str:
    return key_in(folder_of(kind, name), version)


def key_in(folder: str, version: int) -> str:
    return f"{folder}{version:08d}.json"


def folder_at(key: str) -> str:
    return key.rpartition("/")[0] + "/"


def version_at(key: str) -> int:
    """Returns 0 for a key that is no version's."""
    return int(match[3]) if (match := _KEY.fullmatch(key)) else 0


def is_manifest(key: str) -> bool:
    return key.endswith(".json") and bool(version_at(key))


def to_bytes(item: Item) -> bytes:
    return json_format.MessageToJson(
        item, preserving_proto_field_name=True, sort_keys=True, ensure_ascii=False
    ).encode()


def from_bytes(key: str, data: bytes) -> Item:
    try:
        fields = json.loads(data)
        require_known_format(fields["format_version"], f"The stored item {key}")
        item = json_format.ParseDict(fields, Item(), ignore_unknown_fields=True)
        if item.deleted or key_of(item.kind, item.name, item.version) == key:
            return item
    except (ValueError, KeyError, TypeError, InputError, json_format.ParseError):
        pass
    raise DamagedError(Unreadable(key, data).sentence)


def read(objects: ObjectStore, key: str) -> Item:
    return from_bytes(key, b"".join(objects.read(key)))


def brief(item: Item, *, with_files: bool = False) -> Item:
    """Returns a copy without what can be large enough to overflow a page."""
    copy = Item()
    copy.CopyFrom(item)
    copy.ClearField("columns")
    copy.ClearField("notes")
    copy.ClearField("settings")
    copy.ClearField("signature")
    if not with_files:
        copy.ClearField("files")
    return copy


@dataclass(frozen=True)
class Unreadable:
    """A manifest that is damaged or missing, or else cannot be read for the reason in `refusal`.

    `data` is what is left of it, or of a missing one anything that has its name.
    """

    key: str
    data: bytes
    refusal: StorageError | None = None
    is_missing: bool = False

    @property
    def title(self) -> str:
        """Where its name is lost, the name of its folder stands in, and serves to delete it."""
        _, word, name, _ = self.key.split("/")
        for found in re.findall(r'"name": "([^"]+)"', self.data.decode(errors="replace")):
            if hashlib.sha256(found.encode()).hexdigest().startswith(name):
                return f"{word} {found}@{version_at(self.key)}"
        return f"{word} {name}@{version_at(self.key)}"

    @property
    def sentence(self) -> str:
        if self.refusal:
            return f"The {self.title} cannot be read. {self.refusal}"
        fault = "missing" if self.is_missing else "damaged"
        return f"The manifest of {self.title} is {fault}. Restore a backup, or delete that version."
