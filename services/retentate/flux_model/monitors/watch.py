"""A server's background work: it takes readings from the bus and the inbox, and updates each monitor."""

import functools
import json
import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress

from retentate.core.batch_files import is_clutter
from retentate.core.errors import (
    DamagedError,
    InputError,
    NotFoundError,
    RetentateError,
    UnavailableError,
)
from retentate.core.formats import MONITORS_INBOX
from retentate.core.ports import FeedMessage, ObjectInfo, ReadingsFeed
from retentate.core.records import plain
from retentate.core.settings import Settings
from retentate.flux_model.monitors.appending import MAX_FILE_BYTES, Appender
from retentate.flux_model.monitors.intake import Arrival
from retentate.flux_model.monitors.lease import Busy
from retentate.flux_model.monitors.metrics import MonitorMetrics
from retentate.flux_model.monitors.store import Monitors, StoredMonitor
from retentate.flux_model.monitors.telegraf import Metric, metrics_in
from retentate.flux_model.monitors.unmatched import KEPT_DAYS, UnmatchedReadings
from retentate.flux_model.monitors.upkeep import Upkeep
from retentate.runtime.platform import Platform
from retentate.v1.monitors_pb2 import MonitorStatus

_log = logging.getLogger(__name__)
_AT_ONCE = 500  # messages, which become one piece for each monitor among them
_AT_ONCE_BYTES = 1 << 20  # of those messages, since each value becomes an object in memory
_RETRY_S = 5.0  # before messages are offered again, after a store's outage


class Watch:
    """Every replica may run one. A lease decides which analyses a monitor, and repeats merge away."""

    def __init__(self, platform: Platform, settings: Settings, stopping: threading.Event) -> None:
        self._platform, self._settings, self._stopping = platform, settings, stopping
        self._monitors, self._upkeep = Monitors(platform.objects), Upkeep(platform, settings)
        self._appender, self._metrics = Appender(platform.peers), MonitorMetrics()
        self._unmatched = UnmatchedReadings(platform.objects)

    def run(self) -> None:
        """Readings are taken on threads of their own, so that a long round of analyses keeps none waiting."""
        chores: list[tuple[Callable[[], None], float]] = [
            (self._sweep_inbox, self._settings.inbox_sweep_s)
        ]
        if feed := self._platform.readings:
            chores.append((lambda: self._take_messages(feed), 0.1))
            chores.append((self._match_readings, self._settings.inbox_sweep_s))
        threads = [
            threading.Thread(target=self._repeat, args=own, name="readings", daemon=True)
            for own in chores
        ]
        for thread in threads:
            thread.start()
        with closing(self._metrics):
            self._repeat(self._update_all, self._settings.inbox_sweep_s)
        for thread in threads:
            thread.join(10)

    def _repeat(self, chore: Callable[[], None], rest_s: float) -> None:
        while not self._stopping.is_set():
            is_done = _tried(chore, "Monitors must wait")
            self._stopping.wait(rest_s if is_done else min(_RETRY_S, self._settings.inbox_sweep_s))

    def _update_all(self) -> None:
        def update(monitor: StoredMonitor) -> None:
            try:
                self._metrics.statuses[monitor.name] = self._upkeep.update(monitor)
            except (Busy, NotFoundError):
                self._metrics.statuses[monitor.name] = monitor.message("status", MonitorStatus)

        monitors = list(self._monitors.all())
        for name in self._metrics.statuses.keys() - {monitor.name for monitor in monitors}:
            del self._metrics.statuses[name]
        for monitor in monitors:
            if not self._stopping.is_set():
                _tried(
                    functools.partial(update, monitor), f"The monitor {monitor.name!r} must wait"
                )

    def _take_messages(self, feed: ReadingsFeed) -> None:
        lots, size_bytes = defaultdict[int, list[FeedMessage]](list), 0
        for message in feed.take(_AT_ONCE, 2.0):
            size_bytes += len(message.payload)
            lots[size_bytes // _AT_ONCE_BYTES].append(message)
        for messages in lots.values():
            self._take_lot(feed, messages)

    def _take_lot(self, feed: ReadingsFeed, messages: list[FeedMessage]) -> None:
        """A message is settled only when all its readings are stored, set aside or kept for later."""
        metrics, carriers = defaultdict[str, list[Metric]](list), defaultdict[str, set[int]](set)
        for number, message in enumerate(messages):
            for metric in metrics_in(message.payload, message.received_ns):
                metrics[name := metric.monitor or message.name].append(metric)
                carriers[name].add(number)
        failed = {
            number
            for name, own in metrics.items()
            if not _tried(functools.partial(self._take_metrics, name, own), "Readings must wait")
            for number in carriers[name]
        }
        feed.settle(
            [own for n, own in enumerate(messages) if n not in failed],
            [messages[n] for n in failed],
            _RETRY_S,
        )

    def _take_metrics(self, name: str, metrics: list[Metric]) -> None:
        name = name.encode(errors="replace").decode()
        try:
            monitor = self._monitors.get(name, with_hint=False)
        except NotFoundError:
            self._unmatched.keep(name, metrics)
            self._metrics.unmatched_readings += len(metrics)
            _log.warning(
                "There is no monitor %r, so %d readings are kept for %d days. Add that monitor.",
                name[:100],
                len(metrics),
                KEPT_DAYS,
            )
            return
        arrival = Arrival("the bus", metrics[0].received_ns)
        try:
            self._appender.take_metrics(monitor, metrics, arrival)
        except InputError as error:
            _refuse(monitor, arrival, error, len(metrics))

    def _match_readings(self) -> None:
        """Gives each monitor the readings that arrived before it was added."""
        if self._unmatched.is_empty():
            return
        for monitor in self._monitors.all():
            take = functools.partial(self._take_metrics, monitor.name)
            hand_over = functools.partial(self._unmatched.hand_over, monitor.name, take)
            _tried(hand_over, "Readings must wait")
        if dropped := self._unmatched.expire():
            _log.warning("%d readings were dropped, since their monitor was never added.", dropped)
            self._metrics.dropped_readings += dropped

    def _sweep_inbox(self) -> None:
        folders = defaultdict[str, list[ObjectInfo]](list)
        for entry in self._platform.objects.entries(MONITORS_INBOX):
            name, _, file = entry.key.removeprefix(MONITORS_INBOX).partition("/")
            if file and not (is_clutter(file) or file.endswith("/")):
                folders[name].append(entry)
        for name, entries in folders.items():
            _tried(functools.partial(self._take_files, name, entries), "The inbox must wait")

    def _take_files(self, name: str, entries: list[ObjectInfo]) -> None:
        """Files stay where they are. A note of their tags says which have been taken."""
        try:
            monitor = self._monitors.get(name, with_hint=False)
        except NotFoundError:  # they wait until it has been added
            return
        taken: dict[str, str] = {}
        with suppress(NotFoundError, DamagedError):
            taken = json.loads(monitor.read("taken"))
        taken = {entry.key: taken[entry.key] for entry in entries if entry.key in taken}
        # A file in a folder can be seen while it is being written.
        quiet_s = self._settings.inbox_quiet_s if self._platform.objects.is_local else -math.inf
        for entry in sorted(entries, key=lambda entry: entry.modified_s):
            if taken.get(entry.key) == entry.tag or time.time() - entry.modified_s < quiet_s:
                continue
            try:
                self._take_file(monitor, entry)
            except UnavailableError:
                raise
            except Exception:  # it is tried again, and must not keep later files waiting
                _log.exception("The file %r must wait", entry.key)
                continue
            taken[entry.key] = entry.tag
            monitor.write("taken", json.dumps(taken).encode())

    def _take_file(self, monitor: StoredMonitor, entry: ObjectInfo) -> None:
        # By the time of its upload, a file that two replicas take never undoes a later correction.
        # In a folder, a copy may keep the time of its original.
        objects = self._platform.objects
        received_ns = time.time_ns() if objects.is_local else round(entry.modified_s * 1e9)
        arrival = Arrival(entry.key.rpartition("/")[2], received_ns)
        try:
            if entry.size_bytes > MAX_FILE_BYTES:
                raise InputError(f"It is over {MAX_FILE_BYTES >> 20} MiB. Split it.")
            self._appender.take_file(monitor, b"".join(objects.read(entry.key)), arrival)
        except InputError as error:
            _refuse(monitor, arrival, error)


def _refuse(monitor: StoredMonitor, arrival: Arrival, error: InputError, count: int = 1) -> None:
    arrival.lots.clear()
    arrival.set_aside(plain(error.template), count=count)
    monitor.set_aside(list(arrival.lots.values()))


def _tried(chore: Callable[[], None], said: str) -> bool:
    try:
        chore()
    except RetentateError as error:
        _log.warning("%s: %s", said, error)
    except Exception:
        _log.exception(said)
    else:
        return True
    return False
