"""Keeps acknowledged readings that name no monitor, until a monitor of that name is added.

They wait in the object store. In the stream, they would use up the room of other monitors' readings.
"""

import json
import math
import re
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress

from retentate.core.errors import DamagedError, NotFoundError
from retentate.core.ports import ObjectInfo, ObjectStore
from retentate.flux_model.monitors.telegraf import Metric
from retentate.runtime.monitor_files import DEFINITIONS, folder_of, opened, sealed

KEPT_DAYS = 7  # long enough to notice a wrong name after a holiday
_FOLDER = "monitor-unmatched/"
# A file's name has the time at which its readings arrived, in nanoseconds, and their count.
_KEY = re.compile(rf"{_FOLDER}[0-9a-f]{{32}}/(\d{{20}})_(\d+)_[0-9a-f]{{8}}")
_MAX_BYTES = 1 << 30  # in all, so that a sender with a wrong name cannot fill the store
_LEAST_FILE_BYTES = 10 << 10  # a small file counts as this much, which limits the number of files
_AT_ONCE_BYTES = 1 << 20  # since each value becomes an object in memory
_EXPIRE_EVERY_S = 3600  # since expiry lists every file


class UnmatchedReadings:
    """Every replica may use it. Readings that two replicas hand over merge away as repeats."""

    def __init__(self, objects: ObjectStore, max_bytes: int = _MAX_BYTES) -> None:
        self._objects, self._max_bytes = objects, max_bytes
        self._expired_s, self._new_bytes = -math.inf, 0

    def keep(self, name: str, metrics: Sequence[Metric]) -> None:
        data = sealed(json.dumps([vars(metric) for metric in metrics]).encode())
        file = f"{metrics[0].received_ns:020d}_{len(metrics)}_{uuid.uuid4().hex[:8]}"
        self._objects.put(_folder_of(name) + file, data)
        self._new_bytes += max(len(data), _LEAST_FILE_BYTES)

    def is_empty(self) -> bool:
        return not self._objects.entries(_FOLDER, limit=1)

    def hand_over(self, name: str, take: Callable[[list[Metric]], None]) -> None:
        """Passes the readings for this name to `take`. A file is deleted only after `take` has returned."""
        entries = self._entries(_folder_of(name))
        metrics, keys, size_bytes = list[Metric](), list[str](), 0
        for entry in entries:
            # Another replica may have taken the file. A damaged file stays until it expires.
            with suppress(NotFoundError, DamagedError):
                metrics += [Metric(**own) for own in json.loads(opened(self._objects, entry.key))]
                keys.append(entry.key)
                size_bytes += entry.size_bytes
            if metrics and (size_bytes >= _AT_ONCE_BYTES or entry is entries[-1]):
                take(metrics)
                for key in keys:
                    self._objects.delete(key)
                metrics, keys, size_bytes = [], [], 0

    def expire(self) -> int:
        """Deletes readings that are too old, and the oldest past the size limit. Returns their count."""
        is_recent = time.monotonic() < self._expired_s + _EXPIRE_EVERY_S
        if is_recent and self._new_bytes < self._max_bytes / 16:
            return 0
        self._expired_s, self._new_bytes = time.monotonic(), 0
        oldest_ns = time.time_ns() - KEPT_DAYS * 86_400 * 10**9
        size_bytes = dropped = 0
        for entry in sorted(self._entries(_FOLDER), key=_arrival, reverse=True):
            received_ns, count = _arrival(entry)
            size_bytes += max(entry.size_bytes, _LEAST_FILE_BYTES)
            if received_ns < oldest_ns or size_bytes > self._max_bytes:
                self._objects.delete(entry.key)
                dropped += count
        return dropped

    def _entries(self, folder: str) -> list[ObjectInfo]:
        return [entry for entry in self._objects.entries(folder) if _KEY.fullmatch(entry.key)]


def _folder_of(name: str) -> str:
    return _FOLDER + folder_of(name).removeprefix(DEFINITIONS)


def _arrival(entry: ObjectInfo) -> tuple[int, int]:
    """Returns when a file's readings arrived, in nanoseconds, and how many they are."""
    received_ns, count, _ = entry.key.rpartition("/")[2].split("_")
    return int(received_ns), int(count)
