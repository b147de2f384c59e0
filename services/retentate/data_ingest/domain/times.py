"""Columns of timestamps and clock times."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Flags, Floats
from retentate.core.encoding import MAX_LEVELS
from retentate.core.names import split_suffix
from retentate.core.options import option, options_in
from retentate.core.table import Column, Table
from retentate.core.units import convertible
from retentate.data_ingest.domain.cells import DAY_US, Cells, as_microseconds, from_microseconds
from retentate.data_ingest.domain.clock_changes import zoned
from retentate.data_ingest.domain.dates import DATE, days_since_1970
from retentate.data_ingest.domain.numbers import plain_numbers
from retentate.data_ingest.domain.shapes import Shapes
from retentate.data_ingest.domain.text_bytes import matching, parsed_as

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
    r"(?:(?P<zone_sign>[-+])(?P<zone_hours>\d{1,2}):?(?P<zone_minutes>\d{2})?)?"
)
_MOMENT = rf"(?i)^(?P<date>{DATE})?(?:[t_,]| -)? *(?:{_CLOCK})?$"


def is_moment(cell: str) -> bool:
    return bool(re.search(r"\d", cell) and re.match(_MOMENT, cell[:100]))


def read_times(cells: Cells, date_order: str, unit: str) -> Column | None:
    """Returns a timestamp or clock column, or None if the cells are not mostly times.

    `unit` may be `hh:mm` or `mm:ss`, to settle what 05:30 means.
    """
    sample = cells.sample()
    if parsed_as(sample, pa.float64()) is not None:
        return None
    if 2 * sum(map(is_moment, sample.to_pylist())) <= len(sample):
        return None
    if (plain := parsed_as(cells.text, pa.timestamp("us"))) is not None:  # ISO 8601, with no zone
        return Column(plain)
    shapes = Shapes.of(cells.text)
    parts = shapes.groups(_MOMENT)
    dated, timed = parts["date"].present, parts["first"].present
    has_dates = cells.mostly(dated)
    if (unreadable := cells.present & ~(dated if has_dates else timed & ~dated)).any():
        what = "date" if has_dates else "time"
        raise cells.fault(unreadable, f"which is not a {what} like those in the other rows.")

    if has_dates and (counted_days := parts["days"].present).any():
        raise cells.fault(counted_days, "which is not a time of day.")
    first, second, third = (parts[name].whole_numbers for name in ("first", "second", "third"))
    fraction, ticks = parts["fraction"], parts["ticks"]
    two_fields = timed & ~parts["third"].present
    if not has_dates and _means_minutes(cells, two_fields, first, fraction.present, unit):
        first, second, third = (
            np.where(two_fields, shifted, kept)
            for shifted, kept in ((first // 60, first), (first % 60, second), (second, third))
        )
    twelve_hour, afternoon = parts["half"].present, matching(parts["half"].of_shapes, "[pP]")
    too_late = (twelve_hour & (first > 12)) | (has_dates & (first > 24))
    if (impossible := too_late | (second > 59) | (third > 60)).any():
        raise cells.fault(impossible, "which is not a time of day.")
    if twelve_hour.any():
        first = np.where(twelve_hour, first % 12 + 12 * shapes.each(afternoon), first)
    seconds = (first * 3600 + second * 60 + third).astype(float)
    if fraction.sizes.any():
        seconds += fraction.whole_numbers / shapes.each((10**fraction.sizes).astype(float))
    # After a space comes a count of hundredths or thousandths, which may lack its leading zeros.
    if digits := ticks.sizes.max():
        seconds += ticks.whole_numbers / 10**digits
    if not has_dates:
        seconds += parts["days"].whole_numbers * 86_400
        return Column(from_microseconds(np.where(timed, seconds * 1e6, np.nan), "clock"))

    wall_us = days_since_1970(cells, parts["date"].text, date_order) * DAY_US
    wall_us += np.round(seconds * 1e6)
    has_zone = parts["zone"].present | parts["zone_hours"].present
    if not has_zone.any():
        return Column(from_microseconds(wall_us, "timestamp"))
    if not cells.mostly(has_zone):
        raise cells.fault(has_zone, "which has a time zone, though other rows have none.")
    if (unzoned := cells.present & ~has_zone).any():
        raise cells.fault(unzoned, "which has no time zone, though other rows have one.")
    named = pc.index_in(pc.ascii_lower(parts["zone"].of_shapes), pa.array(list(_ZONES)))
    named_hours = np.array(list(_ZONES.values()))[named.fill_null(0).to_numpy()]
    sign = np.where(matching(parts["zone_sign"].of_shapes, "-"), -1.0, 1.0)
    own_min = 60 * parts["zone_hours"].whole_numbers + parts["zone_minutes"].whole_numbers
    offset_min = shapes.each(60 * named_hours) + shapes.each(sign) * own_min
    if (impossible := np.abs(offset_min) > 14 * 60).any():
        raise cells.fault(impossible, "whose time zone does not exist.")
    return zoned(wall_us - offset_min * 60e6, offset_min)


def _means_minutes(
    cells: Cells,
    two_fields: Flags,
    first: np.typing.NDArray[np.int32],
    has_fraction: Flags,
    unit: str,
) -> bool:
    """Whether 05:30 is minutes and seconds. A stopwatch and a clock can look alike."""
    if not two_fields.any() or unit.lower().startswith("h"):
        return False
    if unit.lower() in ("mm:ss", "m:ss", "min:s", "min:sec") or has_fraction.any():
        return True
    like_a_stopwatch = first.max() > 24 or first[two_fields.argmax()] == 0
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
        notes.append(
            f"{' and '.join(joined)} were joined. The columns {name} and {clock} now "
            "both hold the timestamp."
        )
    return replace(table, columns=columns, notes=[*table.notes, *notes])


def is_clock(table: Table, name: str) -> bool:
    """Whether a column is a log's time, which unlike a time in a table of runs goes on rising."""
    column = table.columns[name]
    if column.type in ("timestamp", "clock"):
        return True
    if not (column.unit and convertible(column.unit, "s")):
        return False
    times = plain_numbers(table, name)
    return times is not None and len(times) > MAX_LEVELS and _mostly_rises(times)


def _mostly_rises(times: Floats) -> bool:
    return bool(2 * np.count_nonzero(np.diff(times) > 0) >= len(times) - 1)
