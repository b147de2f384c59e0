"""A table's time column as minutes, and the moments that users type."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow.lib

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.calendar import DAY_MIN
from retentate.core.encoding import encode
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import convert, split_quantity
from retentate.flux_model.domain.logs.overlaps import refuse_parallel_runs

if TYPE_CHECKING:
    import pandas as pd

_MOMENT_MIN = 1e-6  # under a millisecond, and over the rounding of minutes since 1970
_CLOCK = re.compile(r"(?i)(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? *(?:([ap])m)?")


class Clock(Protocol):
    """The options that every log has."""

    @property
    def time(self) -> str: ...
    @property
    def start(self) -> str: ...
    @property
    def until(self) -> str: ...


@dataclass(frozen=True)
class Timeline:
    """The time of each row.

    Attributes:
        minutes: Since 1970 on the log's own clock, since its first midnight, or since its zero.
        kind: `timestamp`, `clock` or `number`, respectively.
        unit: The column's unit, which for a clock may be `mm:ss`.
        zone: The time zone of timestamps that have one.
        clock_changes: As in a Column. Times that a user types are local.
    """

    minutes: Floats
    kind: str
    unit: str = ""
    zone: datetime.tzinfo | None = None
    clock_changes: Sequence[tuple[float, float]] = ()

    @classmethod
    def of(cls, table: Table, name: str) -> "Timeline":
        column = table.column(name)
        if column.type not in ("timestamp", "clock"):
            if column.type == "text" and column.values.null_count < len(column.values):
                first = column.values.is_valid().index(True).as_py()
                raise InputError(
                    f"{table.describe(name)} should hold times, but has "
                    f"{quoted(str(column.values[first]))} in row {table.locate(first)[1]}. If that "
                    f"is a time, give its format with {option('time_format')}."
                )
            if column.type == "number" and not column.unit:
                raise InputError(
                    f"{table.describe(name)} has no unit. Give one, as in "
                    f"{option('units', f'{name}=min')}. For a spreadsheet's date numbers the unit "
                    "is d, and for Unix times it is s."
                )
            return cls(table.numbers(name, "min"), "number", column.unit)
        zone = getattr(column.values.type, "tz", None)
        return cls(
            encode(table, name).values,
            column.type,
            column.unit,
            pyarrow.lib.string_to_tzinfo(zone) if zone else None,
            column.clock_changes,
        )

    @classmethod
    def counting(cls, rows: int) -> "Timeline":
        return cls(np.arange(float(rows)), "number")

    def rows_from(self, ends_min: Floats) -> Integers:
        """Returns the rows from the first of two times to the second, in time order."""
        rows = np.flatnonzero(
            np.abs(self.minutes - ends_min.mean()) <= np.ptp(ends_min) / 2 + _MOMENT_MIN
        )
        return rows[np.argsort(self.minutes[rows], kind="stable")]

    def locate(self, text: str, what: str, not_before: float | None = None) -> float:
        """Reads a timestamp, a clock time or an elapsed time as minutes on this timeline."""
        first = float(np.nanmin(self.minutes))
        if (clock := _CLOCK.fullmatch(text.strip())) and self.kind != "number":
            if self.unit.lower().startswith("m") and not clock[3]:
                return int(clock[1]) + int(clock[2]) / 60
            hours = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
            minutes = hours * 60 + int(clock[2]) + float(clock[3] or 0) / 60
            is_elapsed = hours >= 24 and self.kind == "clock"
            return minutes if is_elapsed else self._from_local(self.on_clock(minutes, not_before))
        if re.match(r"\s*\d{4}[-/]\d\d?[-/]\d", text) and self.kind == "timestamp":
            return self._timestamp(text, what)
        if re.search(r"\d[-/:]\d|\d\.\d+\.", text):
            forms = {"timestamp": '"2024-06-20 13:44", 13:44 or ', "clock": "13:44 or "}
            raise InputError(
                f"{what} {quoted(text)} does not suit this time column. "
                f'Write it like {forms.get(self.kind, "")}"10 min".'
            )
        number, unit = split_quantity(text, what)
        if not unit and not self.unit:
            raise InputError(f'{what} {quoted(text)} needs a unit, as in "{number:g} min".')
        elapsed = convert(number, unit or self.unit, "min", f"{what} {quoted(text)}")
        # Unix times and spreadsheet dates are numbers too, but nobody means minutes since 1970.
        span = float(np.nanmax(self.minutes)) - first
        on_own_scale = self.kind == "number" and not (elapsed <= span and first > 100 * span)
        return elapsed if on_own_scale else first + elapsed

    def between(self, start: str, until: str) -> Flags:
        """Marks the rows (n,) that have a time, within the ends that are given."""
        wanted: Flags = np.isfinite(self.minutes)
        if not wanted.any():
            return wanted
        first = self.locate(start, option("start")) if start else None
        last = self.stretch(until, option("until"), first)[1] if until else np.inf
        after_first = first is None or self.minutes >= first - _MOMENT_MIN
        return wanted & after_first & (self.minutes <= last + _MOMENT_MIN)

    def stretch(self, text: str, what: str, not_before: float | None = None) -> tuple[float, float]:
        """Returns the first and last minute that a user's text means. A bare date is a whole day."""
        first = self.locate(text, what, not_before)
        if not re.fullmatch(r"\s*\d{4}[-/]\d\d?[-/]\d\d?\s*", text):
            return first, first
        next_day = _parsed(text, what) + datetime.timedelta(days=1)
        return first, self._timestamp(str(next_day), what) - 2 * _MOMENT_MIN

    def on_clock(self, since_midnight_min: float, not_before: float | None = None) -> float:
        """Returns when the clock first shows this: during the log, or else nearest to it."""
        first, last = np.nanmin(self.minutes), np.nanmax(self.minutes)
        earliest = first if not_before is None else not_before
        moment = earliest + (since_midnight_min - earliest) % DAY_MIN
        if moment - last > earliest - (moment - DAY_MIN):
            moment -= DAY_MIN
        return float(moment)

    def describe(self, minutes: float) -> str:
        if self.kind == "number":
            return f"{minutes:.10g} min"
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(minutes * 60))
        return moment.strftime("%Y-%m-%d %H:%M:%S" if self.kind == "timestamp" else "%H:%M:%S")

    def _timestamp(self, text: str, what: str) -> float:
        moment = _parsed(text, what)
        if moment.tzinfo and not self.zone:
            raise InputError(
                f"{what} has a time zone, but the log's times have none. Leave the time zone out."
            )
        if moment.tzinfo:
            return moment.tz_convert(self.zone).tz_localize(None).timestamp() / 60
        return self._from_local(moment.timestamp() / 60)

    def _from_local(self, local_min: float) -> float:
        """Converts a local time, taking the first if a clock change made it occur twice."""
        ahead_min = 0.0
        for moment_min, then_ahead_min in self.clock_changes:
            if local_min - ahead_min >= moment_min:
                ahead_min = then_ahead_min
        return local_min - ahead_min


def require_one_clock(table: Table, minutes: Floats, rows: Integers, used: list[str]) -> None:
    """Refuses rows that are several runs, have a clock that was reset, or a time that must be mistyped.

    `used` names the columns that the analysis reads, starting with the one that `rows` index.
    """
    refuse_parallel_runs(table, minutes, rows, used)
    gaps = steps = np.diff(minutes[rows])
    if (steps < 0).sum() > (steps > 0).sum():
        rows = rows[::-1]
        gaps = steps = -steps[::-1]
    backward = np.flatnonzero(steps < 0)
    if len(backward):
        order = np.argsort(minutes[rows], kind="stable")
        # Single rows out of place, or a fully shuffled table, sort harmlessly. Whole blocks do not.
        moved = np.count_nonzero(np.abs(order - np.arange(len(rows))) > len(backward))
        if len(backward) < moved and len(backward) <= len(rows) / 5:
            raise InputError(
                f"Time goes back at {table.place(rows[backward[0] + 1], used[0])}. The file holds "
                "several runs, or the clock was reset. Keep one run in a file. To compare several "
                "bench runs, use `flux compare`. For phases of water and a foulant, name them in a "
                "column and use `flux recovery`."
            )
        rows = rows[order]
        gaps = np.diff(minutes[rows])
    if len(gaps) > 4 and gaps.max() > 50 * (gaps.sum() - gaps.max()):  # far longer than the rest
        stray = rows[gaps.argmax() + (gaps.argmax() >= len(gaps) / 2)]
        raise InputError(
            f"The time in {table.place(stray, used[0])} is far from most others. "
            f"Correct it, or choose a stretch with {option('start')} and {option('until')}."
        )


def _parsed(text: str, what: str) -> "pd.Timestamp":
    import pandas as pd  # slow to import, and needed only for a typed date

    try:
        return pd.Timestamp(text)
    except ValueError:
        raise InputError(
            f'{what} {quoted(text)} is not a valid time. Write it like "2024-06-20 13:44".'
        ) from None
