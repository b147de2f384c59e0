"""Readings as Telegraf's JSON serializer writes them: one metric, one on each line, or a batch."""

import datetime
import functools
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.names import quoted, split_suffix
from retentate.core.records import plain
from retentate.flux_model.monitors.clock import Clock
from retentate.flux_model.monitors.intake import Arrival, own_name
from retentate.flux_model.monitors.readings import MARKED, TYPES, Readings, merged
from retentate.v1.catalog_pb2 import TableColumn
from retentate.v1.monitors_pb2 import MonitorDefinition

MONITOR_TAG = "monitor"
# OPC UA's quality. The description of a doubtful one may hold the word "good" too.
_GOOD = re.compile(r"(?i)^good|^ok|\bStatusGood")


@dataclass(frozen=True)
class Metric:
    """`content` is None for text that is no metric."""

    content: dict[str, Any] | None
    text: str
    received_ns: int

    @property
    def monitor(self) -> str:
        tags = (self.content or {}).get("tags")
        return str(tags.get(MONITOR_TAG, "")) if isinstance(tags, dict) else ""


def metrics_in(payload: bytes, received_ns: int) -> Iterator[Metric]:
    text = payload.decode("utf-8-sig", "replace")
    whole = _parsed(text)
    for line, found in (
        [(text, whole)] if whole else [(own, _parsed(own)) for own in text.splitlines() or [""]]
    ):
        batch = found.get("metrics", [found]) if isinstance(found, dict) else found
        for entry in (
            batch if isinstance(batch, list) else [None] if line.strip() or not text.strip() else []
        ):
            is_metric = isinstance(entry, dict) and isinstance(entry.get("fields"), dict)
            yield Metric(entry if is_metric else None, ascii(line[:300])[1:-1], received_ns)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def readings_of(
    metrics: Sequence[Metric], definition: MonitorDefinition, arrival: Arrival
) -> Readings | None:
    """A field is the column of its name, in that column's unit unless it states another.

    Other fields are passed over.
    """
    clock, kept = Clock.named(definition.reading.time_zone), definition.columns[1:]
    names = [column.name for column in kept]
    column_for = functools.cache(lambda field: own_name(field, names))
    taken, rows = [], list[dict[str, tuple[str, object]]]()
    for metric in metrics:
        if metric.content is None:
            arrival.set_aside("It is not a metric in Telegraf's JSON.", metric.text)
            continue
        fields = metric.content["fields"]
        row = {name: (field, own) for field, own in fields.items() if (name := column_for(field))}
        if not _GOOD.search(str(fields.get("Quality", "good"))):
            arrival.set_aside("Its quality is not good.", metric.text)
        elif not row:
            arrival.set_aside("None of its fields is a column of this monitor.", metric.text)
        else:
            taken.append(metric)
            rows.append(row)
    if not rows:
        return None
    times_us = np.array(
        [_time_us((metric.content or {}).get("timestamp"), clock) for metric in taken]
    )
    columns = [
        pa.array([_cell(*row.get(c.name, ("", None)), c, arrival) for row in rows], TYPES[c.type])
        for c in kept
    ]
    timely = np.flatnonzero(arrival.timely(times_us, clock, lambda row: taken[row].text))
    received_ns = np.array([metric.received_ns for metric in taken])
    whole = Readings(np.nan_to_num(times_us).astype(np.int64), received_ns, columns)
    return merged([whole.take(timely)]) if len(timely) else None


def _time_us(stamp: object, clock: Clock) -> float:
    """A number's size tells seconds from milliseconds, microseconds and nanoseconds."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(stamp, str):
            return float(clock.of_moment(datetime.datetime.fromisoformat(stamp)))
        if isinstance(stamp, int | float) and not isinstance(stamp, bool):
            scale = next(
                (scale for scale in (1, 10**3, 10**6) if abs(stamp) < 10**11 * scale), 10**9
            )
            return float(clock.of_epoch(round(stamp * 10**6 // scale)))
    return math.nan


def _cell(field: str, value: object, column: TableColumn, arrival: Arrival) -> object:
    kind, name = column.type, column.name
    if value is None:
        return None
    if kind == "text":
        return str(value)[:200].encode(errors="replace").decode()
    if kind == "boolean" and value in (0, 1):
        return bool(value)
    with suppress(ValueError, OverflowError):
        if (
            kind == "number"
            and isinstance(value, int | float | str)
            and math.isfinite(float(value))
        ):
            return _converted(float(value), field, column, arrival)
    arrival.set_aside(
        f"{quoted(name)} has no {'number' if kind == 'number' else 'true or false'}.", ascii(value)
    )
    return MARKED if kind == "number" else None


def _converted(number: float, field: str, column: TableColumn, arrival: Arrival) -> float:
    unit = split_suffix(field)[1]
    if not (unit and column.unit) or field == column.name:
        return number
    try:
        return units.convert(number, unit, column.unit, ascii(field))
    except InputError as error:
        arrival.set_aside(plain(error.template))
        return MARKED
