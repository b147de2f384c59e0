"""Takes readings into monitors, whichever way they came."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from retentate.core.errors import InputError, UnavailableError
from retentate.core.formats import CHUNK_BYTES
from retentate.core.table import Table
from retentate.flux_model.monitors.intake import Arrival, readings_in
from retentate.flux_model.monitors.readings import Readings
from retentate.flux_model.monitors.store import StoredMonitor
from retentate.flux_model.monitors.telegraf import Metric, metrics_in, readings_of
from retentate.runtime.channels import TRANSFER_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1.data_ingest_pb2 import ReadOptions, TableHeader, UploadTableRequest
from retentate.v1.data_ingest_pb2_grpc import DataIngestServiceStub
from retentate.v1.monitors_pb2 import MonitorStatus

MAX_FILE_BYTES = 128 << 20  # years of a reading a minute
_MAX_JSON_BYTES = 16 << 20  # since each of its values becomes an object in memory
MAX_ROWS, _MAX_CELLS = 6_000_000, 100_000_000  # in a monitor: over ten years of a reading a minute
_MAX_APPENDS = (
    1200  # to a monitor in a minute, in one process, since each is a file until it is merged
)


class Appender:
    def __init__(self, peers: Channels) -> None:
        self._peers = peers
        self._minute, self._appends, self._lock = 0, Counter[str](), threading.Lock()

    def parse(self, data: bytes, file_name: str, options: ReadOptions, columns: list[str]) -> Table:
        """Has data-ingest read a file, as it does every table."""

        def messages() -> Iterator[UploadTableRequest]:
            header = TableHeader(
                file_name=file_name,
                options=options,
                preferred_columns=columns,
                size_bytes=len(data),
            )
            yield UploadTableRequest(header=header)
            for start in range(0, len(data), CHUNK_BYTES):
                yield UploadTableRequest(data=data[start : start + CHUNK_BYTES])

        with typed_errors():
            chunks = DataIngestServiceStub(self._peers.to("data-ingest")).ParseTable(
                messages(), timeout=TRANSFER_TIMEOUT_S
            )
            return Table.from_parquet(b"".join(chunk.data for chunk in chunks))

    def take_file(
        self,
        monitor: StoredMonitor,
        data: bytes,
        arrival: Arrival,
        given: ReadOptions | None = None,
    ) -> int:
        """Returns how many rows were stored. Raises InputError if the file as a whole cannot be taken."""
        if arrival.source.lower().endswith((".json", ".jsonl", ".ndjson")):
            if len(data) > _MAX_JSON_BYTES:
                raise InputError(
                    f"A file of JSON may be {_MAX_JSON_BYTES >> 20} MiB. Split it, or send CSV."
                )
            return self.take_metrics(monitor, list(metrics_in(data, arrival.received_ns)), arrival)
        self._count(monitor)
        (options := ReadOptions()).CopyFrom(monitor.definition.reading)
        options.MergeFrom(given or ReadOptions())
        table = self.parse(
            data, arrival.source, options, [own.name for own in monitor.definition.columns]
        )
        return self.store(monitor, readings_in(table, monitor.definition, arrival), arrival)

    def take_metrics(
        self, monitor: StoredMonitor, metrics: Sequence[Metric], arrival: Arrival
    ) -> int:
        self._count(monitor)
        return self.store(monitor, readings_of(metrics, monitor.definition, arrival), arrival)

    def store(self, monitor: StoredMonitor, readings: Readings | None, arrival: Arrival) -> int:
        if readings:
            most = min(MAX_ROWS, _MAX_CELLS // len(monitor.definition.columns))
            if (
                max(monitor.message("status", MonitorStatus).monitor.readings, len(readings))
                >= most
            ):
                raise InputError(
                    f"This monitor may hold {most:,} rows. Start a new one from its later readings."
                )
            monitor.append(readings)
        monitor.set_aside(list(arrival.lots.values()))
        return len(readings or ())

    def _count(self, monitor: StoredMonitor) -> None:
        with self._lock:
            if self._minute != (minute := int(time.monotonic() // 60)):
                self._minute, self._appends = minute, Counter()
            self._appends[monitor.definition.id] += 1
            if self._appends[monitor.definition.id] > _MAX_APPENDS:
                raise UnavailableError(
                    f"A monitor takes {_MAX_APPENDS:,} appends a minute. Send more rows in each."
                )
