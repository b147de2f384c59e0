"""Turns a table into a monitor's readings, and says what it could not take."""

import datetime
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from retentate.core import units
from retentate.core.arrays import Flags, Floats
from retentate.core.encoding import labels
from retentate.core.errors import InputError
from retentate.core.names import listed, matching_columns, quoted, split_suffix
from retentate.core.table import Column, Table
from retentate.flux_model.monitors.clock import DAY_US, Clock, Jumps
from retentate.flux_model.monitors.readings import MARKED, TYPES, Readings, merged
from retentate.v1.catalog_pb2 import TableColumn
from retentate.v1.monitors_pb2 import MonitorDefinition, SetAsideReadings

_EARLIEST_US = 3653 * DAY_US  # 1980: an earlier time is a clock that was never set


@dataclass
class Arrival:
    """One file or lot of messages, and what was set aside from it."""

    source: str
    received_ns: int
    lots: dict[str, SetAsideReadings] = field(default_factory=dict)

    def set_aside(self, reason: str, example: str = "", count: int = 1) -> None:
        if reason not in self.lots:
            lot = SetAsideReadings(
                source=self.source[-200:], reason=reason[:500], example=example[:500]
            )
            lot.time.FromNanoseconds(self.received_ns)
            self.lots[reason] = lot
        self.lots[reason].count += count

    def timely(self, times_us: Floats, clock: Clock, place: Callable[[int], str]) -> Flags:
        """Marks the times (n,) that can be those of readings, and sets the others aside."""
        latest_us = clock.of_epoch(self.received_ns // 1000) + DAY_US
        faults = {
            "It has no time that can be read.": np.isnan(times_us),
            "Its time is before 1980.": times_us < _EARLIEST_US,
            "Its time is over a day in the future.": times_us > latest_us,
        }
        for reason, rows in faults.items():
            if rows.any():
                self.set_aside(reason, place(int(rows.argmax())), int(rows.sum()))
        return np.asarray(~np.any(list(faults.values()), axis=0))


def own_name(wanted: str, names: list[str]) -> str:
    """Returns the one of `names` that is meant, with whatever unit, or nothing."""
    found = matching_columns(wanted, names) or matching_columns(split_suffix(wanted)[0], names)
    return found[0] if len(found) == 1 else ""


def readings_in(table: Table, definition: MonitorDefinition, arrival: Arrival) -> Readings | None:
    """Raises InputError for a table that is not this train's. Returns None if no row can be taken."""
    time, *kept = definition.columns
    ours = [column.name for column in definition.columns]
    spare = [name for name in table.columns if name not in ours]
    theirs = {name: name if name in table.columns else own_name(name, spare) for name in ours}
    if not theirs[time.name] or not any(theirs[c.name] for c in kept if c.type == "number"):
        raise InputError(
            f"{table.source} needs the column {quoted(time.name)}, and some of {listed(ours[1:])}. "
            f"Its columns are {listed(list(table.columns))}."
        )
    clock = Clock.named(definition.reading.time_zone)
    times_us, jumps = _times(table, theirs[time.name], clock)
    columns = [_values(table, theirs[column.name], column, arrival) for column in kept]
    rows = np.flatnonzero(arrival.timely(times_us, clock, table.place))
    if not len(rows):
        return None
    received_ns = np.full(len(times_us), arrival.received_ns)
    whole = Readings(np.nan_to_num(times_us).astype(np.int64), received_ns, columns, jumps)
    return merged([whole if len(rows) == len(whole) else whole.take(rows)])


def _times(table: Table, name: str, clock: Clock) -> tuple[Floats, Jumps]:
    """One garbled time leaves its column as text, and must not cost the other rows."""
    if (column := table.columns[name]).type == "timestamp":
        return clock.kept_us(column)
    times_us = np.full(len(table.rows), np.nan)
    for row, text in enumerate(column.values.to_pylist() if column.type == "text" else ()):
        with suppress(ValueError, OverflowError, OSError):
            times_us[row] = clock.of_moment(datetime.datetime.fromisoformat(text or ""))
    if np.isfinite(times_us).sum() < max(column.values.is_valid().true_count / 2, 1):
        raise InputError(column.problem or f"{table.describe(name)} should hold dates.")
    return times_us, ()


def _values(table: Table, name: str, declared: TableColumn, arrival: Arrival) -> pa.Array:
    if not name:
        return pa.nulls(len(table.rows), TYPES[declared.type])
    column = table.columns[name]
    if declared.type == "text":
        return labels(column)
    if declared.type == "boolean":
        with suppress(pa.ArrowException):
            return column.values.cast(pa.bool_())
        arrival.set_aside(
            f"{quoted(declared.name)} should be true or false.", count=len(table.rows)
        )
        return pa.nulls(len(table.rows), pa.bool_())
    values, is_marked = _numbers(column)
    if column.unit and declared.unit:
        values = units.convert(values, column.unit, declared.unit, table.describe(name))
    if is_marked.any():
        row = int(is_marked.argmax())
        example = f"{quoted(str(labels(column)[row]))} in {table.place(row, name)}"
        arrival.set_aside(f"{quoted(declared.name)} has no number.", example, int(is_marked.sum()))
    return pa.array(np.where(is_marked, MARKED, values), mask=np.isnan(values) & ~is_marked)


def _numbers(column: Column) -> tuple[Floats, Flags]:
    """Returns the values (n,), and marks the cells that hold something else."""
    if column.type in ("number", "boolean"):
        return column.values.cast(pa.float64()).to_numpy(zero_copy_only=False), column.marked
    if "decimal" in column.problem:  # every cell is in doubt
        raise InputError(column.problem)
    values, texts = np.full(len(column.values), np.nan), labels(column).to_pylist()
    for row, text in enumerate(texts):
        with suppress(InputError):
            number, unit = units.split_quantity(text or "", "")
            values[row] = np.nan if unit else number
    return values, np.isnan(values) & np.array([bool(text) for text in texts])
