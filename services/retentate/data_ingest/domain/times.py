"""Columns of timestamps and clock times."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Floats
from retentate.core.encoding import MAX_LEVELS
from retentate.core.names import split_suffix
from retentate.core.options import option, options_in
from retentate.core.table import Column, Table
from retentate.core.units import convertible
from retentate.data_ingest.domain.cells import DAY_US, Cells, as_microseconds, from_microseconds
from retentate.data_ingest.domain.clock_changes import zoned
from retentate.data_ingest.domain.dates import DATE, days_since_1970
from retentate.data_ingest.domain.numbers import as_floats, plain_numbers
from retentate.data_ingest.domain.text_bytes import flags, matching

TIME_NAME = r"(?i)time|date|stamp|zeit|datum|fecha|hora|heure|tijd|^ts?$|дата|время|时间|時間|時刻|日期|日付"
# Hours ahead of UTC. CST is America's; China's never changes, so its intervals are right too.
_ZONE_NAMES = {
    0: "z utc gmt wet",
    1: "west bst cet mez",
    2: "cest mesz eet",
    3: "eest",
    9: "jst kst",
    10: "aest",
    11: "aedt",
    -4: "edt",
    -5: "est cdt",
    -6: "cst mdt",
    -7: "mst pdt",
    -8: "pst",
}
_ZONES = {name: hours for hours, names in _ZONE_NAMES.items() for name in names.split()}
_CLOCK = (
    r"(?:(?P<days>\d{1,4})(?: ?d(?:ays?)?,? *|\.))??(?P<first>\d{1,5}):(?P<second>\d{1,2})"
    r"(?::(?P<third>\d{1,2})(?: (?P<ticks>\d{1,3}))?)?(?:[.,:](?P<fraction>\d{1,9}))?"
    rf" *(?:(?P<half>[ap])\.? ?m\.?)? *(?P<zone>{'|'.join(_ZONES)})?"
    r"(?:(?P<zone_hours>[-+]\d{1,2}):?(?P<zone_minutes>\d{2})?)?"
)
_MOMENT = rf"(?i)^(?P<date>{DATE})?(?:[t_,]| -)? *(?:{_CLOCK})?$"


def is_moment(cell: str) -> bool:
    return bool(re.search(r"\d", cell) and re.match(_MOMENT, cell[:100]))


def read_times(cells: Cells, date_order: str, unit: str) -> Column | None:
    """Returns a timestamp or clock column, or None if the cells are not mostly times.

    `unit` may be `hh:mm` or `mm:ss`, to settle what 05:30 means.
    """
    sample = cells.sample()
    if as_floats(sample) is not None or 2 * sum(map(is_moment, sample.to_pylist())) <= len(sample):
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

    if has_dates and (counted_days := flags(part("days").is_valid())).any():
        raise cells.fault(counted_days, "which is not a time of day.")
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
    # After a space comes a count of hundredths or thousandths, which may lack its leading zeros.
    if digits := pc.max(pc.binary_length(part("ticks"))).as_py():
        seconds += np.nan_to_num(_numbers(part("ticks"))) / 10**digits
    if not has_dates:
        seconds += np.nan_to_num(_numbers(part("days"))) * 86_400
        return Column(from_microseconds(seconds * 1e6, "clock"))

    wall_us = days_since_1970(cells, part("date"), date_order) * DAY_US
    wall_us += np.round(np.nan_to_num(seconds) * 1e6)
    has_zone = flags(part("zone").is_valid()) | flags(part("zone_hours").is_valid())
    if not has_zone.any():
        return Column(from_microseconds(wall_us, "timestamp"))
    if not cells.mostly(has_zone):
        raise cells.fault(has_zone, "which has a time zone, though other rows have none.")
    if (unzoned := cells.present & ~has_zone).any():
        raise cells.fault(unzoned, "which has no time zone, though other rows have one.")
    named = pc.index_in(pc.ascii_lower(part("zone")), pa.array(list(_ZONES))).fill_null(0)
    zone_hours = np.nan_to_num(_numbers(pc.utf8_ltrim(part("zone_hours"), "+")))
    offset_min = 60 * (zone_hours + np.array(list(_ZONES.values()))[named.to_numpy()])
    offset_min += np.copysign(np.nan_to_num(_numbers(part("zone_minutes"))), zone_hours)
    if (impossible := np.abs(offset_min) > 14 * 60).any():
        raise cells.fault(impossible, "whose time zone does not exist.")
    return zoned(wall_us - offset_min * 60e6, offset_min)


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
    # Few people would read a cylinder by hand from the small hours until noon.
    known = first[two_fields]
    like_a_stopwatch |= (
        len(known) <= 100 and known[0] < 4 and known[-1] >= 10 and np.diff(known).min() >= 0
    )
    if like_a_stopwatch and two_fields.sum() == cells.present.sum():
        stem = split_suffix(cells.name)[0]
        raise cells.fault(
            two_fields,
            "which could be hours and minutes, or minutes and seconds. "
            f"Say which with {option('units', f'{stem}=hh:mm')} or {option('units', f'{stem}=mm:ss')}.",
        )
    return False


def join_date_and_clock(table: Table) -> Table:
    """Makes a date column and its clock column both hold full timestamps."""
    columns, names, notes = dict(table.columns), list(table.columns), []
    clocks = [name for name in names if columns[name].type == "clock"]
    for position, name in enumerate(names):
        date = columns[name]
        beside = [*names[position + 1 : position + 2], *names[max(position - 1, 0) : position]]
        clock = next((other for other in beside if other in clocks), None)
        clock = clock or (clocks[0] if len(clocks) == 1 else None)
        if clock is None:
            continue
        if "date_order" in options_in(date.problem):
            columns[clock] = replace(columns[clock], problem=date.problem)
        if date.type != "timestamp" or np.nansum(as_microseconds(date) % DAY_US):
            continue
        clock_us = as_microseconds(columns[clock])
        if np.nanmax(clock_us) > DAY_US:
            continue
        # People write the date once, and forget to change it at midnight.
        day_us = as_microseconds(Column(pc.fill_null_forward(date.values)))
        same_day = np.diff(day_us, prepend=np.nan) == 0
        midnights = np.cumsum(same_day & (np.diff(clock_us, prepend=np.nan) < -0.9 * DAY_US))
        midnights -= np.maximum.accumulate(np.where(same_day, 0, midnights))
        total_us = day_us + midnights * DAY_US + clock_us
        joined = [name, clock]
        for other in names:
            is_milliseconds = re.fullmatch(r"(?i)milli_?sec(ond)?s?|millitm", other)
            if is_milliseconds and (milliseconds := plain_numbers(table, other)) is not None:
                total_us += np.nan_to_num(milliseconds) * 1e3
                joined.append(other)
        columns[name] = columns[clock] = Column(
            from_microseconds(total_us, "timestamp", date.values.type.tz)
        )
        clocks.remove(clock)
        notes.append(f"{' and '.join(joined)} were joined; the first two both hold the timestamp.")
    return replace(table, columns=columns, notes=[*table.notes, *notes])


def _numbers(text: pa.Array) -> Floats:
    return np.asarray(pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False))


def is_clock(table: Table, name: str) -> bool:
    """Whether a column is a log's time, which unlike a time in a table of runs goes on rising."""
    column = table.columns[name]
    if column.type in ("timestamp", "clock"):
        return True
    if not (column.unit and convertible(column.unit, "s")):
        return False
    times = plain_numbers(table, name)
    return times is not None and len(times) > MAX_LEVELS and bool(np.median(np.diff(times) > 0))
