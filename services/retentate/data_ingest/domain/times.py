"""Columns of timestamps and clock times."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Floats
from retentate.core.names import split_suffix
from retentate.core.table import Column
from retentate.data_ingest.domain.cells import Cells, flags, matching
from retentate.data_ingest.domain.dates import DATE, days_since_1970

_CLOCK = (
    r"(?P<first>\d{1,4}):(?P<second>\d{1,2})(?::(?P<third>\d{1,2}))?(?:[.,:](?P<fraction>\d{1,9}))?"
    r" *(?:(?P<half>[ap])\.? ?m\.?)? *(?P<zone>z|utc|gmt)?"
    r"(?:(?P<zone_hours>[-+]\d{1,2}):?(?P<zone_minutes>\d{2})?)?"
)
_MOMENT = rf"(?i)^(?P<date>{DATE})?(?:[t_,]| -)? *(?:{_CLOCK})?$"
_DAY_US = 86_400e6


def is_moment(cell: str) -> bool:
    return bool(re.search(r"\d", cell) and re.match(_MOMENT, cell[:100]))


def read_times(cells: Cells, date_order: str, unit: str) -> Column | None:
    """Returns a timestamp or clock column, or None if the cells are not mostly times.

    `unit` may be `hh:mm` or `mm:ss`, to settle what 05:30 means.
    """
    present = cells.text.drop_null()
    sample = present.take(np.linspace(0, len(present) - 1, min(len(present), 101)).astype(int))
    if 2 * sum(map(is_moment, sample.to_pylist())) <= len(sample):
        return None
    with suppress(pa.ArrowInvalid):  # plain ISO 8601, which Arrow reads far faster
        return Column(pc.cast(cells.text, pa.timestamp("us")))
    extracted = pc.extract_regex(cells.text, _MOMENT)

    def part(name: str) -> pa.Array:
        text = pc.struct_field(extracted, name)
        return pc.if_else(pc.equal(text, ""), None, text)

    dated, timed = flags(part("date").is_valid()), flags(part("first").is_valid())
    has_dates = cells.mostly(dated)
    if (unreadable := cells.present & ~(dated if has_dates else timed & ~dated)).any():
        what = "date" if has_dates else "time"
        raise cells.fault(unreadable, f"which is not a {what} like those in the other rows.")

    first, second, third = (_numbers(part(name)) for name in ("first", "second", "third"))
    fraction = pc.binary_join_element_wise("0.", part("fraction").cast(pa.string()), "")
    two_fields = timed & np.isnan(third)
    if not has_dates and _means_minutes(cells, two_fields, first, part("fraction"), unit):
        first, second, third = (
            np.where(two_fields, shifted, kept)
            for shifted, kept in ((first // 60, first), (first % 60, second), (second, third))
        )
    twelve_hour, afternoon = flags(part("half").is_valid()), matching(part("half"), "[pP]")
    too_late = (twelve_hour & (first > 12)) | (has_dates & (first > 24))
    if (impossible := too_late | (second > 59) | (third > 60)).any():
        raise cells.fault(impossible, "which is not a time of day.")
    hours = np.where(twelve_hour, first % 12 + 12 * afternoon, first)
    seconds = hours * 3600 + second * 60 + np.nan_to_num(third) + np.nan_to_num(_numbers(fraction))
    if not has_dates:
        return Column(_microseconds(seconds * 1e6, pa.duration("us")))

    wall_us = days_since_1970(cells, part("date"), date_order) * _DAY_US
    wall_us += np.round(np.nan_to_num(seconds) * 1e6)
    zoned = flags(part("zone").is_valid()) | flags(part("zone_hours").is_valid())
    if not zoned.any():
        return Column(_microseconds(wall_us, pa.timestamp("us")))
    if (unzoned := cells.present & ~zoned).any():
        raise cells.fault(unzoned, "which has no time zone, though other rows have one.")
    zone_hours = np.nan_to_num(_numbers(pc.utf8_ltrim(part("zone_hours"), "+")))
    zone_minutes = np.nan_to_num(_numbers(part("zone_minutes")))
    offset_min = zone_hours * 60 + np.copysign(zone_minutes, zone_hours)
    if (impossible := np.abs(offset_min) > 14 * 60).any():
        raise cells.fault(impossible, "whose time zone does not exist.")
    home = int(offset_min[zoned.argmax()])
    zone = f"{'-' if home < 0 else '+'}{abs(home) // 60:02d}:{abs(home) % 60:02d}"
    return Column(_microseconds(wall_us - offset_min * 60e6, pa.timestamp("us", zone)))


def _means_minutes(
    cells: Cells,
    two_fields: np.typing.NDArray[np.bool_],
    first: Floats,
    fraction: pa.Array,
    unit: str,
) -> bool:
    """Whether 05:30 is minutes and seconds. A stopwatch and a clock can look alike."""
    if not two_fields.any() or unit.lower().startswith("h"):
        return False
    if unit.lower() in ("mm:ss", "m:ss", "min:s", "min:sec") or fraction.null_count < len(fraction):
        return True
    like_a_stopwatch = np.nanmax(first) > 24 or first[two_fields.argmax()] == 0
    if like_a_stopwatch and two_fields.sum() == cells.present.sum():
        stem = split_suffix(cells.name)[0]
        raise cells.fault(
            two_fields,
            "which could be hours and minutes, or minutes and seconds. "
            f"Say which with --unit {f'{stem}=hh:mm'!r} or --unit {f'{stem}=mm:ss'!r}.",
        )
    return False


def join_date_and_clock(columns: dict[str, Column]) -> list[str]:
    """Makes a date column and its clock column both hold full timestamps, and returns notes."""
    names, notes = list(columns), []
    clocks = [name for name in names if columns[name].type == "clock"]
    for position, name in enumerate(names):
        date = columns[name]
        beside = [*names[position + 1 : position + 2], *names[max(position - 1, 0) : position]]
        clock = next((other for other in beside if other in clocks), None)
        clock = clock or (clocks[0] if len(clocks) == 1 else None)
        if clock is None:
            continue
        if "--date-order" in date.problem:
            columns[clock] = replace(columns[clock], problem=date.problem)
        if date.type != "timestamp" or np.nansum(_as_microseconds(date) % _DAY_US):
            continue
        clock_us = _as_microseconds(columns[clock])
        if np.nanmax(clock_us) > _DAY_US:
            continue
        # People write the date once, and forget to change it at midnight.
        day_us = _as_microseconds(Column(pc.fill_null_forward(date.values)))
        same_day = np.diff(day_us, prepend=np.nan) == 0
        midnights = np.cumsum(same_day & (np.diff(clock_us, prepend=np.nan) < -0.9 * _DAY_US))
        midnights -= np.maximum.accumulate(np.where(same_day, 0, midnights))
        total_us = day_us + midnights * _DAY_US + clock_us
        joined = [name, clock]
        for other in names:
            if re.fullmatch(r"(?i)milli_?sec(ond)?s?|millitm", other):
                total_us += np.nan_to_num(_as_microseconds(columns[other])) * 1e3
                joined.append(other)
        columns[name] = columns[clock] = Column(_microseconds(total_us, date.values.type))
        clocks.remove(clock)
        notes.append(f"{' and '.join(joined)} were joined; the first two both hold the timestamp.")
    return notes


def _numbers(text: pa.Array) -> Floats:
    return np.asarray(pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False))


def _microseconds(values_us: Floats, type_: pa.DataType) -> pa.Array:
    whole = np.round(np.nan_to_num(values_us)).astype(np.int64)
    return pa.array(whole, type_, mask=np.isnan(values_us))


def _as_microseconds(column: Column) -> Floats:
    if column.type == "text":
        return np.zeros(len(column.values))
    whole = column.values if column.type == "number" else column.values.cast(pa.int64())
    return np.array(whole.to_numpy(zero_copy_only=False), dtype=float)
