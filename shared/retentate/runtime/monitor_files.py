"""Where monitors are kept, and how they are checked, copied and cleaned.

A monitor changes all day, so it is no item. Its definitions are numbered and never change. Its readings
are in pieces, which may be merged in any order. The rest can be worked out again from those two.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from retentate.core.errors import DamagedError, NotFoundError
from retentate.core.formats import FORMAT_VERSION, require_known_format
from retentate.core.ports import ObjectInfo, ObjectStore
from retentate.runtime.copied import Copied
from retentate.v1.monitors_pb2 import MonitorDefinition, MonitorStatus

Stored = TypeVar("Stored", bound=Message)
DEFINITIONS, DATA = "monitors/", "monitor-data/"
_DEFINITION = re.compile(r"monitors/[0-9a-f]{32}/\d{8}")
# A piece's name has when it was made, its first and last time, and its count of rows.
PIECE = re.compile(r"monitor-data/[0-9a-f]{32}/pieces/\d{20}_(-?\d+)_(-?\d+)_(\d+)_[0-9a-f]{8}")
_DATA = re.compile(
    rf"{PIECE.pattern}|monitor-data/[0-9a-f]{{32}}/(status|analysis|history|taken|aside/\w+)"
)


def folder_of(name: str) -> str:
    return f"{DEFINITIONS}{hashlib.sha256(name.encode()).hexdigest()[:32]}/"


def data_folder(definition: MonitorDefinition) -> str:
    return f"{DATA}{definition.id}/"


def sealed(content: bytes | Message) -> bytes:
    """Puts the format's version and a checksum before the bytes, or before a message as JSON."""
    if isinstance(content, Message):
        content = json_format.MessageToJson(
            content, preserving_proto_field_name=True, indent=None
        ).encode()
    return (
        f"retentate-monitor {FORMAT_VERSION} {hashlib.sha256(content).hexdigest()}\n".encode()
        + content
    )


def opened(objects: ObjectStore, key: str) -> bytes:
    header, _, content = b"".join(objects.read(key)).partition(b"\n")
    if found := re.fullmatch(rb"retentate-monitor (\d+) (\w+)", header):
        require_known_format(int(found[1]), f"The stored file {key}")
        if found[2].decode() == hashlib.sha256(content).hexdigest():
            return content
    raise DamagedError(f"The stored file {key} is damaged. Restore a backup.")


def message_at(objects: ObjectStore, key: str, kind: type[Stored]) -> Stored:
    return json_format.Parse(opened(objects, key), kind(), ignore_unknown_fields=True)


def definition_keys(objects: ObjectStore, prefix: str = DEFINITIONS) -> list[list[str]]:
    """Returns each monitor's versions, oldest first."""
    found: dict[str, list[str]] = {}
    for entry in objects.entries(prefix):
        if _DEFINITION.fullmatch(entry.key):
            found.setdefault(entry.key[:-8], []).append(entry.key)
    return list(found.values())


def settled_entries(objects: ObjectStore, prefix: str) -> list[ObjectInfo]:
    """A listing that meets a merge may miss both the old pieces and the new, so two must agree."""
    earlier = objects.entries(prefix)
    for _ in range(3):  # appends that never pause must not keep it from ending
        if _keys(later := objects.entries(prefix)) == _keys(earlier):
            break
        earlier = later
    return [entry for entry in later if _DATA.fullmatch(entry.key)]


def _keys(entries: list[ObjectInfo]) -> list[str]:
    return [entry.key for entry in entries]


def _monitors(
    objects: ObjectStore, damaged: list[str]
) -> Iterator[tuple[MonitorDefinition, list[str]]]:
    for keys in definition_keys(objects):
        try:
            yield message_at(objects, keys[-1], MonitorDefinition), keys
        except DamagedError:
            damaged.append(f"monitor {keys[-1]}")
        except NotFoundError:  # removed since it was listed
            continue


def damaged_monitors(objects: ObjectStore) -> tuple[int, list[str]]:
    """Returns how many there are, and the titles of those that are not whole."""
    count, damaged = 0, list[str]()
    for definition, keys in _monitors(objects, damaged):
        count, folder, analysed = count + 1, data_folder(definition), 0
        try:
            with suppress(NotFoundError):
                analysed = message_at(objects, f"{folder}status", MonitorStatus).monitor.readings
            data = [entry.key for entry in settled_entries(objects, folder)]
            for key in (*keys, *data):
                with suppress(NotFoundError):
                    opened(objects, key)
        except DamagedError:
            damaged.append(f"monitor {definition.name}")
            continue
        if sum(int(piece[3]) for key in data if (piece := PIECE.fullmatch(key))) < max(analysed, 1):
            damaged.append(f"monitor {definition.name} (readings are missing)")
    return count, damaged


def clashing_monitors(source: ObjectStore, target: ObjectStore) -> list[str]:
    ids = {own.name: own.id for own, _ in _monitors(target, [])}
    return [
        f"monitor {own.name}"
        for own, _ in _monitors(source, [])
        if ids.get(own.name, own.id) != own.id
    ]


def copy_monitors(source: ObjectStore, target: ObjectStore, done: Copied) -> None:
    """Adds what the target lacks and mends what it has. Definitions go last, so a part copy is no monitor."""
    for definition, keys in _monitors(source, done.damaged):
        if (title := f"monitor {definition.name}") in done.skipped:
            continue
        folder, size_bytes = data_folder(definition), done.size_bytes
        held = {e.key: e for prefix in (folder, keys[0][:-8]) for e in target.entries(prefix)}
        # The side that was analysed later knows which alerts were sent.
        is_ahead = _analysed_s(source, folder) >= _analysed_s(target, folder)
        is_whole = False
        while not is_whole:  # a piece that is merged meanwhile is found again under another name
            is_whole = True
            for key in (*(entry.key for entry in settled_entries(source, folder)), *keys):
                is_fixed = bool(PIECE.fullmatch(key)) or key in keys
                had = _content(target, key) if key in held else None
                if had is not None and (is_fixed or not is_ahead):
                    continue
                try:
                    content = opened(source, key)
                except NotFoundError:
                    is_whole = is_whole and not PIECE.fullmatch(key)
                except DamagedError:
                    done.damaged += [] if title in done.damaged else [title]
                else:
                    if content != had:
                        target.put(key, sealed(content))
                        done.size_bytes += len(content)
                        done.mended += [title] if key in held and had is None else []
        done.items += done.size_bytes > size_bytes and title not in done.mended
    done.unmended += [t for t in damaged_monitors(target)[1] if t not in done.damaged]


def _content(objects: ObjectStore, key: str) -> bytes | None:
    with suppress(NotFoundError, DamagedError):
        return opened(objects, key)
    return None


def _analysed_s(objects: ObjectStore, folder: str) -> int:
    with suppress(NotFoundError, DamagedError):
        return message_at(objects, f"{folder}status", MonitorStatus).monitor.analysis_time.seconds
    return 0


def leftovers(objects: ObjectStore) -> list[ObjectInfo]:
    """Returns the files of no monitor, which a kill left while one was being added or removed."""
    entries, damaged = objects.entries(DATA), list[str]()
    folders = tuple(data_folder(definition) for definition, _ in _monitors(objects, damaged))
    return (
        []
        if damaged
        else [e for e in entries if _DATA.fullmatch(e.key) and not e.key.startswith(folders)]
    )
