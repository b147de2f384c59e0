"""One monitor's files: its definition, the pieces that hold its readings, and what was worked out."""

import functools
import hashlib
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import Message

from retentate.core.errors import DamagedError, InputError, NotFoundError
from retentate.core.names import quoted, suggestion
from retentate.core.ports import ObjectStore
from retentate.flux_model.monitors.clock import DAY_US, Clock
from retentate.flux_model.monitors.readings import Readings, merged
from retentate.runtime import monitor_files as files
from retentate.runtime.monitor_files import PIECE, Stored, message_at, opened, sealed
from retentate.v1.monitors_pb2 import MonitorDefinition, SetAsideReadings

MAX_MONITORS = 2000  # in one store, so that their list fits in a gRPC message
_PERIOD_US = 32 * DAY_US  # in a merged piece, which bounds what one late reading makes rewritten
_KEPT_ASIDE = 20  # lots of readings that were not taken


@dataclass(frozen=True, order=True)
class Piece:
    first_us: int
    last_us: int
    rows: int
    key: str

    @classmethod
    def at(cls, key: str) -> "Piece":
        found = PIECE.fullmatch(key)
        assert found
        return cls(int(found[1]), int(found[2]), int(found[3]), key)

    @property
    def periods(self) -> range:
        return range(self.first_us // _PERIOD_US, self.last_us // _PERIOD_US + 1)


class StoredMonitor:
    def __init__(self, objects: ObjectStore, definition: MonitorDefinition) -> None:
        self.objects, self.definition, self.name = objects, definition, definition.name
        self.clock = Clock.named(definition.reading.time_zone)
        self._folder = files.data_folder(definition)

    def read(self, file: str) -> bytes:
        return opened(self.objects, self._folder + file)

    def message(self, file: str, kind: type[Stored]) -> Stored:
        """Returns an empty one if there is none that is whole, since it can be worked out again."""
        with suppress(NotFoundError, DamagedError):
            return message_at(self.objects, self._folder + file, kind)
        return kind()

    def write(self, file: str, content: bytes | Message) -> None:
        self.objects.put(self._folder + file, sealed(content))

    def append(self, readings: Readings) -> Piece:
        """One write, whatever the monitor holds. `readings` have been merged."""
        first, last = readings.times_us[[0, -1]]
        file = f"pieces/{time.time_ns():020d}_{first}_{last}_{len(readings)}_{uuid.uuid4().hex[:8]}"
        self.write(file, readings.to_bytes())
        return Piece.at(self._folder + file)

    def pieces(self) -> list[Piece]:
        entries = files.settled_entries(self.objects, f"{self._folder}pieces/")
        return sorted(Piece.at(entry.key) for entry in entries)

    def readings(self) -> tuple[Readings, list[Piece]]:
        """Returns all of them, and the pieces that they are from."""
        while pieces := self.pieces():
            with suppress(NotFoundError):  # merged into another since it was listed
                return merged([self._piece(piece.key) for piece in pieces]), pieces
        raise DamagedError(
            f"The readings of {self.name} are missing. Restore a backup, or append them."
        )

    def tidy(self, readings: Readings, pieces: list[Piece]) -> list[Piece]:
        """Rewrites pieces as one for each period, and returns those that then hold the same readings.

        The new ones are written first, and repeats merge away, so a kill at any moment loses nothing.
        """
        counts = Counter(period for piece in pieces for period in piece.periods)
        loose = [p for p in pieces if len(p.periods) > 1 or counts[p.periods[0]] > 1]
        periods, made = readings.times_us // _PERIOD_US, []
        for period in sorted({period for piece in loose for period in piece.periods}):
            if len(rows := np.arange(*np.searchsorted(periods, [period, period + 1]))):
                made.append(self.append(readings.take(rows)))
        for piece in loose:
            self.objects.delete(piece.key)
        return sorted([*{*pieces} - {*loose}, *made])

    def count(self, pieces: Sequence[Piece]) -> int:
        """Only pieces that overlap are read, since a piece's name says how many rows it has."""
        groups, reached_us = list[list[Piece]](), -np.inf
        for piece in pieces:
            if piece.first_us > reached_us:
                groups.append([])
            groups[-1].append(piece)
            reached_us = max(reached_us, piece.last_us)
        store: Any = self.objects  # its identity is part of the cache's key
        return sum(own[0].rows if len(own) == 1 else _distinct(store, tuple(own)) for own in groups)

    def set_aside(self, lots: Sequence[SetAsideReadings]) -> None:
        for lot in lots:
            own = hashlib.sha256(lot.SerializeToString()).hexdigest()[:8]
            self.write(f"aside/{lot.time.ToNanoseconds():020d}_{own}", lot)
        for entry in self.objects.entries(f"{self._folder}aside/")[:-_KEPT_ASIDE] if lots else ():
            self.objects.delete(entry.key)

    def were_set_aside(self) -> list[SetAsideReadings]:
        names = (
            e.key.removeprefix(self._folder) for e in self.objects.entries(f"{self._folder}aside/")
        )
        return [lot for name in names if (lot := self.message(name, SetAsideReadings)).count]

    def _piece(self, key: str) -> Readings:
        try:
            return Readings.from_bytes(opened(self.objects, key))
        except DamagedError as error:
            first, last = (
                self.clock.iso(at)[:10] for at in (Piece.at(key).first_us, Piece.at(key).last_us)
            )
            raise DamagedError(
                f"{error} If no backup has the file, delete it, "
                f"and append the readings from {first} to {last} again."
            ) from None


@functools.lru_cache(1024)
def _distinct(objects: ObjectStore, pieces: tuple[Piece, ...]) -> int:
    times = [
        [piece.first_us]
        if piece.rows == 1
        else Readings.from_bytes(opened(objects, piece.key)).times_us
        for piece in pieces
    ]
    return len(np.unique(np.concatenate(times)))


class Monitors:
    """All the monitors of a store."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects

    def all(self, damaged: list[str] | None = None) -> Iterator[StoredMonitor]:
        """`damaged` gets the keys of the definitions that cannot be read."""
        for keys in files.definition_keys(self._objects):
            try:
                yield self._at(keys[-1])
            except DamagedError:
                (damaged if damaged is not None else []).append(keys[-1])
            except NotFoundError:  # removed since it was listed
                continue

    def get(self, name: str, *, with_hint: bool = True) -> StoredMonitor:
        for keys in files.definition_keys(self._objects, files.folder_of(name)):
            return self._at(keys[-1])
        hint = suggestion(name, [own.name for own in self.all()]) if with_hint else ""
        raise NotFoundError(f"There is no monitor {quoted(name)}.", hint)

    def require_room_for(self, name: str) -> None:
        versions = files.definition_keys(self._objects)
        if any(keys[0].startswith(files.folder_of(name)) for keys in versions):
            raise _taken(name)
        if len(versions) >= MAX_MONITORS:
            raise InputError(f"A store may have {MAX_MONITORS:,} monitors. Remove one first.")

    def create(self, monitor: StoredMonitor) -> None:
        """Its readings are stored already, so it is whole as soon as it can be found."""
        if not self._objects.create(
            f"{files.folder_of(monitor.name)}{1:08d}", sealed(monitor.definition)
        ):
            self._delete_data(monitor.definition)
            raise _taken(monitor.name)

    def change(self, name: str, edit: Callable[[MonitorDefinition], None]) -> StoredMonitor:
        """Of two changes at once, the later is made again on the earlier's outcome."""
        while True:
            self.get(name)
            key = files.definition_keys(self._objects, files.folder_of(name))[0][-1]
            edit(definition := message_at(self._objects, key, MonitorDefinition))
            if self._objects.create(f"{key[:-8]}{int(key[-8:]) + 1:08d}", sealed(definition)):
                return StoredMonitor(self._objects, definition)

    def remove(self, name: str) -> None:
        """The latest definition goes last of them, so a kill leaves the monitor whole or gone."""
        definition = None
        with suppress(DamagedError):
            definition = self.get(name).definition
        for entry in self._objects.entries(files.folder_of(name)):
            self._objects.delete(entry.key)
        if definition:
            self._delete_data(definition)

    def _at(self, key: str) -> StoredMonitor:
        return StoredMonitor(self._objects, message_at(self._objects, key, MonitorDefinition))

    def _delete_data(self, definition: MonitorDefinition) -> None:
        for entry in files.settled_entries(self._objects, files.data_folder(definition)):
            self._objects.delete(entry.key)


def _taken(name: str) -> InputError:
    return InputError(
        f"There is a monitor {quoted(name)} already. Remove it first, or choose another name."
    )
