"""Puts local times that pass through a change of the clocks on the clock that the log began with."""

import datetime
import functools
import zoneinfo
from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Column, Table
from retentate.core.zones import offset_name
from retentate.data_ingest.domain.cells import as_microseconds, from_microseconds

_MINUTE_US = 60e6  # microseconds in a minute
_EPOCH = datetime.datetime(1970, 1, 1)
_YEARS = range(1970, 2100)
# One zone for each widely used rule of when the clocks change.
_USUAL_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "Australia/Sydney"),
    *("Pacific/Auckland", "America/Santiago"),
)


@dataclass(frozen=True, order=True)
class _Change:
    """The local times from `start_min` to `end_min` are skipped if `forward`, or else repeated."""

    start_min: float
    end_min: float
    forward: bool

    @property
    def length_min(self) -> float:
        return self.end_min - self.start_min


def zoned(utc_us: Floats, offset_min: Floats) -> Column:
    """Returns timestamps in the offset of the earliest, from each one's own offset."""
    order = np.argsort(utc_us)[: np.count_nonzero(np.isfinite(utc_us))]
    home_min = offset_min[order[0]] if len(order) else 0.0
    column = Column(from_microseconds(utc_us, "timestamp", offset_name(home_min)))
    changed = order[1:][np.diff(offset_min[order]) != 0][:1000]
    moments_min = utc_us[changed] / _MINUTE_US + home_min
    shifts_min = offset_min[changed] - home_min
    return replace(column, clock_changes=list(zip(moments_min, shifts_min, strict=True)))


def in_zone(utc_us: Floats, zone: datetime.tzinfo) -> Column:
    known = np.clip(np.nan_to_num(utc_us), 0, 4e15)
    quarters, index = np.unique(known // (15 * _MINUTE_US), return_inverse=True)
    offsets = (datetime.datetime.fromtimestamp(q * 900, zone).utcoffset() for q in quarters)
    return zoned(utc_us, np.array([o.total_seconds() / 60 if o else 0.0 for o in offsets])[index])


def on_one_clock(table: Table, name: str, zone: datetime.tzinfo | None) -> tuple[Column, str]:
    """Returns a timestamp column, and a note if the clocks changed during it.

    With no zone, a change is taken only where some usual zone has one and the log shows it.
    """
    column = table.columns[name]
    wall_us = as_microseconds(column)
    rows = np.flatnonzero(np.isfinite(wall_us))
    if not len(rows) or (column.values.type.tz and not zone):
        return column, ""
    if zone and column.values.type.tz:
        return _like(column, in_zone(wall_us, zone)), ""
    wall_min = wall_us / _MINUTE_US
    times_min = wall_min if len(rows) == len(wall_min) else wall_min[rows]
    steps_min = np.diff(times_min)
    if not zone and (len(rows) == 1 or np.ptp(steps_min) < 1e-3):
        return column, ""  # evenly spaced readings show no change
    if np.count_nonzero(steps_min < 0) > np.count_nonzero(steps_min > 0):
        rows, times_min = rows[::-1], times_min[::-1]
    changes = _changes_during(times_min, zone)
    if not changes and not zone:
        return column, ""

    shift_min, moments = np.zeros(len(wall_min)), list[tuple[float, float]]()
    for change in changes:
        inside = np.flatnonzero((times_min >= change.start_min) & (times_min < change.end_min))
        if change.forward and len(inside):
            raise InputError(
                f"The time in {table.place(rows[inside[0]], name)} does not exist in {zone}, "
                "because the clocks went forward then. If the logger's clock did not change, leave "
                f"out {option('time_zone')}."
            )
        after = times_min >= change.end_min
        after[_second_pass(times_min, inside, change)] = True
        before_min = moments[-1][1] if moments else 0.0
        step_min = change.length_min if change.forward else -change.length_min
        shift_min[rows[after]] += step_min
        moment_min = change.start_min if change.forward else change.end_min
        moments.append((moment_min - before_min, before_min + step_min))
    steady_us = wall_us - shift_min * _MINUTE_US
    if zone:
        home_min = _offset_min(zone, float(times_min.min()))
        values = from_microseconds(
            steady_us - home_min * _MINUTE_US, "timestamp", offset_name(home_min)
        )
    else:
        values = from_microseconds(steady_us, "timestamp")
    return replace(column, values=values, clock_changes=moments), _note(changes, inferred=not zone)


def _like(column: Column, times: Column) -> Column:
    return replace(column, values=times.values, clock_changes=times.clock_changes)


def _note(changes: list[_Change], *, inferred: bool) -> str:
    if not changes:
        return ""
    told = ", and ".join(
        f"{'forward' if change.forward else 'back'} on "
        f"{_EPOCH + datetime.timedelta(minutes=change.start_min):%Y-%m-%d}"
        for change in changes[:4]
    )
    return (
        f"The clocks went {told}{' and more' * (len(changes) > 4)}. Later times are given on the "
        "clock that the log began with."
        + f" If they did not change, add {option('time_zone', 'UTC')}."
        * inferred
    )


def _offset_min(zone: datetime.tzinfo, wall_min: float) -> float:
    moment = _EPOCH + datetime.timedelta(minutes=float(min(max(wall_min, -3e7), 3e9)))
    return (zone.utcoffset(moment) or datetime.timedelta()).total_seconds() / 60


@functools.lru_cache(4096)
def _changes_in(zone: datetime.tzinfo, year: int) -> list[_Change]:
    first_min = (datetime.datetime(year, 1, 1) - _EPOCH).days * 1440
    days_min = range(first_min, first_min + 367 * 1440, 1440)
    changes = []
    for day_min in np.array(days_min)[:-1][np.diff([_offset_min(zone, d) for d in days_min]) != 0]:
        before = _offset_min(zone, day_min)
        # A skipped or repeated local time still has the earlier offset.
        end = next(m for m in day_min + np.arange(0, 1441, 15) if _offset_min(zone, m) != before)
        step = _offset_min(zone, end) - before
        changes.append(_Change(float(end - abs(step)), float(end), step > 0))
    return changes


def _changes_during(times_min: Floats, zone: datetime.tzinfo | None) -> list[_Change]:
    start_min, end_min = times_min.min(), times_min.max()
    first, last = (
        1970 + int((moment_min + days * 1440) // (365.25 * 1440))
        for moment_min, days in ((start_min, -3), (end_min, 3))
    )
    candidates = {
        change
        for each in ([zone] if zone else map(zoneinfo.ZoneInfo, _USUAL_ZONES))
        for year in range(max(first, _YEARS.start), min(last + 1, _YEARS.stop))
        for change in _changes_in(each, year)
        if start_min < change.end_min and change.start_min <= end_min
    }
    if not candidates:
        return []
    ordered = np.sort(times_min)
    by_day: dict[float, _Change] = {}
    for change in sorted(candidates):
        if zone or (
            _skips(ordered, change) if change.forward else _repeats(times_min, ordered, change)
        ):
            by_day.setdefault((change.start_min + 720) // 1440, change)
    return list(by_day.values())


def _skips(ordered: Floats, change: _Change, *, neighbours: int = 20) -> bool:
    """Whether the log has a gap of just that hour, beyond its usual step.

    Args:
        neighbours: The readings on each side that show the usual step.
    """
    before, after = np.searchsorted(ordered, [change.start_min, change.end_min])
    if before != after or not 0 < after < len(ordered):
        return False
    near = ordered[slice(*np.searchsorted(ordered, ordered[after] + np.array([-1440, 1440])))]
    earlier = np.unique(near[near < change.start_min])
    later = np.unique(near[near >= change.end_min])
    steps = np.r_[np.diff(earlier[-neighbours:]), np.diff(later[:neighbours])]
    if len(steps) < 3:
        return False
    gap, usual = ordered[after] - ordered[after - 1], np.quantile(steps, 0.9)
    return bool(
        usual <= 1.02 * change.length_min and 1.4 * usual < gap <= change.length_min + 1.5 * usual
    )


def _is_doubled(ordered: Floats, change: _Change) -> bool:
    """Whether the hour holds about twice as many readings as those beside it."""
    counts = np.diff(
        np.searchsorted(ordered, change.start_min + change.length_min * np.arange(-1, 3))
    )
    return bool(min(counts[0], counts[2]) and counts[1] >= 1.7 * max(counts[0], counts[2]))


def _jitter_min(count: int, change: _Change) -> float:
    """How far apart two readings may be, and still have the same place in their hours."""
    return min(0.2 * change.length_min / max(count, 1), 0.25)


def _repeats(times_min: Floats, ordered: Floats, change: _Change) -> bool:
    """Whether the log goes through that hour twice."""
    first, last = np.searchsorted(ordered, [change.start_min, change.end_min])
    if last - first < 2:
        return False
    inside = np.flatnonzero((times_min >= change.start_min) & (times_min < change.end_min))
    steps = np.diff(times_min[inside])[np.diff(inside) == 1]
    if not len(steps):
        return False
    in_pairs = (steps <= 0).any() or np.mean(steps <= _jitter_min(len(inside), change)) > 0.45
    goes_back = (steps <= -change.length_min / 2).any()
    return bool(goes_back or (in_pairs and _is_doubled(ordered, change)))


def _second_pass(times_min: Floats, inside: Integers, change: _Change) -> Integers:
    """Of the readings in a repeated hour, returns those from after the clocks went back."""
    second = [inside[:0]]
    doubled = len(inside) and _is_doubled(np.sort(times_min), change)
    # Each tag, and each of two exports that overlap, may visit the hour on its own rows.
    for visit in np.split(inside, np.flatnonzero(np.diff(inside) > 1) + 1):
        steps = np.diff(times_min[visit])
        if (steps < 0).any():
            second.append(visit[steps.argmin() + 1 :])
        elif doubled:  # sorted by local time, so that each time comes twice in a row
            for equal in np.split(
                visit, np.flatnonzero(steps > _jitter_min(len(visit), change)) + 1
            ):
                second.append(equal[(len(equal) + 1) // 2 :])
    return np.concatenate(second)
