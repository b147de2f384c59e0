"""Monitors: trains whose readings are analysed as they arrive."""

import io
import zipfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Unpack, cast

from google.protobuf import json_format

from retentate.client.datasets import Data, contents_of
from retentate.client.requests import build
from retentate.client.result import Result
from retentate.core.records import plain
from retentate.core.table import Table
from retentate.declared.methods import ReadOptions
from retentate.runtime.channels import TRANSFER_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1 import data_ingest_pb2
from retentate.v1.catalog_pb2 import Item
from retentate.v1.flux_model_pb2_grpc import FluxModelServiceStub
from retentate.v1.monitors_pb2 import (
    AppendedReadings,
    AppendReadingsRequest,
    DownloadMonitorRequest,
    ListMonitorsRequest,
    Monitor,
    MonitorDetails,
    MonitorEvent,
    MonitorRequest,
    SetMonitorRequest,
)

if TYPE_CHECKING:
    import pandas as pd


class Monitors:
    def __init__(self, channels: Channels, *, is_embedded: bool) -> None:
        self._channels, self._is_embedded = channels, is_embedded

    def add(
        self,
        name: str,
        like: str | Result,
        *,
        warn_within: str = "",
        every: str = "",
        time_zone: str = "",
        **options: object,
    ) -> Monitor:
        """Starts a monitor from the log and the settings of a result.

        Args:
            name: The train's name.
            like: A result of `flux plant` or `flux ro`, or its name.
            warn_within: It is due soon within this time of a limit, `14 d` by default.
            every: A server analyses it at most this often, `15 min` by default.
            time_zone: The zone of the plant's clock, if the log does not say.
            options: Single options of the analysis that replace the result's, such as `tmp_limit`.
        """
        return self._set(
            "AddMonitor",
            name,
            like,
            options,
            warn_within=warn_within,
            every=every,
            time_zone=time_zone,
        )

    def set(
        self,
        name: str,
        like: str | Result = "",
        *,
        warn_within: str = "",
        every: str = "",
        **options: object,
    ) -> Monitor:
        """Changes settings, which are as in `add`, and keeps the readings. An empty option is taken away."""
        return self._set("ChangeMonitor", name, like, options, warn_within=warn_within, every=every)

    def record(
        self, name: str, event: str, *, time: object = "", stage: int = 0, retract: bool = False
    ) -> Monitor:
        """Records a `cleaning`, a `replacement`, a `new baseline` or any note.

        Args:
            name: The monitor's name.
            event: What happened.
            time: A date, or a date and a time, on the plant's clock. By default it is now.
            stage: The RO stage, if it concerned only one.
            retract: Takes back the event that was recorded like this.
        """
        events = [build(MonitorEvent, time=str(time), event=event, stage=stage)]
        return self._set(
            "ChangeMonitor", name, "", {}, **{"retract" if retract else "record": events}
        )

    def append(
        self, name: str, data: Data, *, wait: bool = False, **options: Unpack[ReadOptions]
    ) -> AppendedReadings:
        """Adds readings from a file, a folder or a DataFrame, and returns when they are safely stored.

        With no server, or with `wait`, it returns when they have been analysed too.
        """
        file = contents_of(data)

        def messages() -> Iterator[AppendReadingsRequest]:
            yield first
            yield from (AppendReadingsRequest(data=chunk) for chunk in chunks)

        first = build(AppendReadingsRequest, name=name, file_name=file.file_name)
        first.options.CopyFrom(build(data_ingest_pb2.ReadOptions, **options))
        with file.opened() as (first.size_bytes, chunks):
            appended: AppendedReadings = self._call("AppendReadings", messages())
        if wait or self._is_embedded:
            self.update(name)
        return appended

    def update(self, name: str) -> Monitor:
        """Analyses any new readings now, and sends the alerts that are due."""
        return cast(Monitor, self._call("UpdateMonitor", build(MonitorRequest, name=name)))

    def all(self) -> list[Monitor]:
        """Returns them with the most urgent first."""
        return list(self._call("ListMonitors", ListMonitorsRequest()).monitors)

    def get(self, name: str) -> MonitorDetails:
        """Returns its state, settings, events, changes, earlier forecasts and what was set aside."""
        return cast(MonitorDetails, self._call("GetMonitor", build(MonitorRequest, name=name)))

    def analysis(self, name: str) -> Result:
        """Returns its last analysis that succeeded. A long table of it is thinned."""
        archive = zipfile.ZipFile(io.BytesIO(self._download(name, "analysis.zip")))
        item = json_format.Parse(archive.read("item.json"), Item(), ignore_unknown_fields=True)
        return Result(item, archive.read, lambda result: {})

    def readings(self, name: str) -> "pd.DataFrame":
        """Returns all its readings, in time order."""
        import pandas as pd

        table = Table.from_parquet(self._download(name, "readings.parquet"))
        return pd.DataFrame(
            {own: column.values.to_pandas() for own, column in table.columns.items()}
        )

    def remove(self, name: str) -> None:
        """Deletes it with all its readings."""
        self._call("RemoveMonitor", build(MonitorRequest, name=name))

    def _set(
        self, rpc: str, name: str, like: str | Result, options: dict[str, object], **fields: Any
    ) -> Monitor:
        texts = {keyword: "" if value is None else str(value) for keyword, value in options.items()}
        reference = like.reference if isinstance(like, Result) else like
        return cast(
            Monitor,
            self._call(
                rpc, build(SetMonitorRequest, name=name, like=reference, options=texts, **fields)
            ),
        )

    def _download(self, name: str, file: str) -> bytes:
        with typed_errors():
            chunks = self._call(
                "DownloadMonitor", build(DownloadMonitorRequest, name=name, file=file)
            )
            return b"".join(chunk.data for chunk in chunks)

    def _call(self, rpc: str, request: object) -> Any:
        with typed_errors():
            stub = FluxModelServiceStub(self._channels.to("flux-model"))
            return getattr(stub, rpc)(request, timeout=TRANSFER_TIMEOUT_S)


def as_json(message: Any) -> dict[str, Any]:
    """Returns a reply with every field, and with null for what is absent or not finite."""

    def converted(field: Any, value: Any) -> Any:
        if not field.message_type:
            return plain(value)
        is_standard = (
            field.message_type.full_name.startswith("google.")
            or field.message_type.name == "ReadOptions"
        )
        return (
            json_format.MessageToDict(value, preserving_proto_field_name=True)
            if is_standard
            else as_json(value)
        )

    return {
        field.name: [converted(field, entry) for entry in getattr(message, field.name)]
        if field.is_repeated
        else None
        if field.has_presence and not message.HasField(field.name)
        else converted(field, getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
    }
