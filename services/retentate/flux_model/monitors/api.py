"""The calls that make, feed and show monitors."""

import io
import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from retentate.core.errors import DamagedError, InputError, NotFoundError
from retentate.core.formats import CHUNK_BYTES
from retentate.core.names import checked_name, printable, quoted
from retentate.core.options import option
from retentate.core.settings import load_settings
from retentate.flux_model.monitors import analysis
from retentate.flux_model.monitors.appending import MAX_FILE_BYTES, Appender
from retentate.flux_model.monitors.definitions import apply_changes, new_definition
from retentate.flux_model.monitors.history import with_outcomes
from retentate.flux_model.monitors.intake import Arrival, readings_in
from retentate.flux_model.monitors.store import Monitors, StoredMonitor
from retentate.flux_model.monitors.upkeep import Upkeep, lease_key, standing
from retentate.flux_model.monitors.verdict import STALE, URGENCY
from retentate.runtime.platform import Platform
from retentate.v1.catalog_pb2 import FileChunk
from retentate.v1.monitors_pb2 import (
    AppendedReadings,
    AppendReadingsRequest,
    DownloadMonitorRequest,
    ListMonitorsRequest,
    ListMonitorsResponse,
    Monitor,
    MonitorDefinition,
    MonitorDetails,
    MonitorHistory,
    MonitorRequest,
    MonitorStatus,
    SetMonitorRequest,
)


class MonitorApi:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._monitors = platform, Monitors(platform.objects)
        self._appender, self._upkeep = Appender(platform.peers), Upkeep(platform, load_settings())

    def add_monitor(self, request: SetMonitorRequest) -> Monitor:
        request.name = checked_name(request.name)
        self._monitors.require_room_for(request.name)
        definition, log = new_definition(request, self._platform.repository, self._appender.parse)
        monitor, arrival = (
            StoredMonitor(self._platform.objects, definition),
            Arrival(log.source, time.time_ns()),
        )
        readings = readings_in(log, definition, arrival)
        untaken = sum(lot.count for lot in arrival.lots.values() if "time" in lot.reason)
        if not readings or len(readings) + untaken < len(log.rows) / 2:
            raise InputError(
                f"A monitor needs a different time for each reading, but most rows of {log.source} "
                "repeat a time. Check its column of times."
            )
        self._appender.store(monitor, readings, arrival)
        self._monitors.create(monitor)
        return self._updated(monitor)

    def change_monitor(self, request: SetMonitorRequest) -> Monitor:
        """Settings are tried first, so that a mistake does not raise an alarm."""
        if request.time_zone:
            raise InputError(f"{option('time_zone')} can be given only when a monitor is added.")

        def edit(definition: MonitorDefinition) -> None:
            apply_changes(definition, request, self._platform.repository)
            if request.like or request.options:
                analysis.analysed(
                    StoredMonitor(self._platform.objects, definition).readings()[0], definition
                )

        return self._updated(self._monitors.change(request.name, edit))

    def update_monitor(self, request: MonitorRequest) -> Monitor:
        return self._updated(self._monitors.get(request.name))

    def append_readings(self, requests: Iterator[AppendReadingsRequest]) -> AppendedReadings:
        first = next(requests, AppendReadingsRequest())
        monitor, data = self._monitors.get(first.name), io.BytesIO()
        source = printable(first.file_name.replace("\\", "/").rpartition("/")[2][-200:]) or "table"
        for request in itertools.chain([first], requests):
            data.write(request.data)
            if max(data.tell(), first.size_bytes) > MAX_FILE_BYTES:
                raise InputError(f"{source} is over {MAX_FILE_BYTES >> 20} MiB. Split it.")
        if first.size_bytes not in (0, data.tell()):
            raise InputError(
                f"Only {data.tell():,} of {first.size_bytes:,} bytes of the file arrived."
            )
        arrival = Arrival(source, time.time_ns())
        rows = self._appender.take_file(monitor, data.getvalue(), arrival, first.options)
        if not rows and (lot := next(iter(arrival.lots.values()), None)):
            raise InputError(f"No reading of {source} could be taken. {lot.example}: {lot.reason}")
        return AppendedReadings(rows=rows, set_aside=arrival.lots.values())

    def list_monitors(self, request: ListMonitorsRequest) -> ListMonitorsResponse:
        def now(monitor: StoredMonitor) -> Monitor:
            return standing(monitor, monitor.message("status", MonitorStatus))

        damaged = list[str]()
        with ThreadPoolExecutor(1 if self._platform.objects.is_local else 6) as pool:
            found = list(pool.map(now, self._monitors.all(damaged)))
        found += (
            Monitor(name=key, state=STALE, error="Its settings are damaged. Restore a backup.")
            for key in damaged
        )
        return ListMonitorsResponse(monitors=sorted(found, key=_most_urgent_first))

    def get_monitor(self, request: MonitorRequest) -> MonitorDetails:
        monitor = self._monitors.get(request.name)
        status = monitor.message("status", MonitorStatus)
        return MonitorDetails(
            monitor=standing(monitor, status),
            definition=monitor.definition,
            changes=status.changes,
            forecasts=with_outcomes(monitor.message("history", MonitorHistory)),
            set_aside=monitor.were_set_aside(),
        )

    def download_monitor(self, request: DownloadMonitorRequest) -> Iterator[FileChunk]:
        monitor = self._monitors.get(request.name)
        if request.file == "readings.parquet":
            data = monitor.readings()[0].table(monitor.definition).to_parquet()
        elif request.file == "analysis.zip":
            try:
                data = monitor.read("analysis")
            except NotFoundError:
                raise NotFoundError(
                    f"No analysis of {quoted(monitor.name)} has succeeded yet."
                ) from None
        else:
            raise InputError("A monitor has the files analysis.zip and readings.parquet.")
        for start in range(0, len(data), CHUNK_BYTES):
            yield FileChunk(data=data[start : start + CHUNK_BYTES])

    def remove_monitor(self, request: MonitorRequest) -> MonitorRequest:
        with suppress(DamagedError):
            self._platform.state.delete(lease_key(self._monitors.get(request.name).definition))
        self._monitors.remove(request.name)
        return request

    def _updated(self, monitor: StoredMonitor) -> Monitor:
        return standing(monitor, self._upkeep.update(monitor, at_once=True))


def _most_urgent_first(monitor: Monitor) -> tuple[int, int, float, str]:
    days = monitor.days_left.value if monitor.HasField("days_left") else np.inf
    return -URGENCY[monitor.state], -URGENCY.get(monitor.outlook, 0), days, monitor.name.casefold()
