"""What every analysis does to a log first: it takes out repeats, marks and impossible readings."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter

from retentate.core import units
from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.errors import InputError
from retentate.core.marks import emptied, recorded, without_marks
from retentate.core.options import option
from retentate.core.table import Column, Table
from retentate.core.wording import counted
from retentate.flux_model.domain.logs.alignment import is_rising
from retentate.flux_model.domain.logs.overlaps import repeated_readings
from retentate.flux_model.domain.logs.screening import STEEPEST_START
from retentate.flux_model.domain.logs.timeline import Clock, Timeline

_COUNTED_TIME = " time"  # no user's column can have this name, since headers are stripped
_LARGEST = {"bar": 1e3, "LMH": 1e7}  # no membrane plant reaches these


def with_clock(table: Table, clock: Clock) -> tuple[Table, str]:
    """Returns the table and its time column, which an interval adds if the log has none."""
    time, interval_min = clock.time, getattr(clock, "interval_min", None)
    if not interval_min:
        return table, time
    if time:
        raise InputError(
            f"Give {option('time')}, or {option('interval')} for a log that has no times, but not both."
        )
    lines = np.diff(table.rows)
    if len(lines) and np.mean(odd := lines != np.median(lines)) > 0.02:
        raise InputError(
            f"There are empty or skipped lines after {table.place(odd.argmax())} and elsewhere. "
            f"With {option('interval')}, each missed reading would shift all later times. Write NA "
            "on each line that is a missed reading, and delete the other empty lines."
        )
    counted_time = Column(pa.array(interval_min * np.arange(len(table.rows))), "min")
    return table.with_columns({_COUNTED_TIME: counted_time}), _COUNTED_TIME


def cleaned(table: Table, time: str, readings: Sequence[str], thermometer: str | None) -> Table:
    """Returns one run's log, with a record of what was set aside from the `readings` columns.

    Without `time` the rows are separate points, and only marks are taken out. `thermometer` is the
    column that is the temperature of liquid water.
    """
    names = list(dict.fromkeys(map(table.find, readings)))
    for name in names:
        table.numbers(name)
    if not time:
        return without_marks(table, names)
    table = without_marks(without_overlaps(table, time, names), names)
    if thermometer:
        celsius = table.numbers(thermometer, "degC")
        # A thermometer that has dropped out reads zero, unless the water is near freezing.
        zero_is_a_fault = not ((celsius > 0) & (celsius < 2)).any()
        frozen_or_boiling = (celsius < 0) | (celsius >= 100) | ((celsius == 0) & zero_is_a_fault)
        if frozen_or_boiling.sum() < np.isfinite(celsius).sum() / 2:
            table = _set_aside(table, thermometer, frozen_or_boiling, "outside 0 to 100 °C")
    return without_spikes(table, names, Timeline.of(table, time).minutes)


def without_spikes(
    table: Table, names: Sequence[str], time_min: Floats, runs: Floats | None = None
) -> Table:
    """Judges each run on its own: each of `runs`, and each stretch in which time goes one way."""
    for name in names:
        values, unit = table.numbers(name), table.columns[name].unit
        rows = np.flatnonzero(np.isfinite(values) & np.isfinite(time_min))
        impossible = np.zeros(len(values), dtype=bool)
        for target, largest in _LARGEST.items():
            if unit and units.convertible(unit, target):
                impossible |= np.abs(table.numbers(name, target)) > largest
        impossible &= impossible.sum() < len(rows) / 2  # if most are, the unit is wrong
        for run in _runs(rows[~impossible[rows]], time_min, runs):
            impossible[run] = _glitches(values[run])
        table = _set_aside(table, name, impossible, "far beyond all the others")
    return table


def _glitches(values: Floats) -> Flags:
    """Marks spikes of one or two readings (n,) that lie far outside the range of the lasting levels.

    Far means by over twice the largest of those levels, which a backwash never is.
    """
    if len(values) < 8:
        return np.zeros(len(values), dtype=bool)
    # Some of the levels that last are enough to clear most long logs.
    some = np.sort(sliding_window_view(values, 5)[:: len(values) // 1000 + 1])[:, 2]
    if some.any() and _beyond(np.array([values.min(), values.max()]), some).max() <= 2:
        return np.zeros(len(values), dtype=bool)
    beyond = _beyond(values, median_filter(values, size=5, mode="mirror"))
    # A flux starts steeply, and a pressure ends so.
    for end in (slice(None), slice(None, None, -1)):
        outer = values[end][:3]
        beyond[end][:2] *= not outer[2] <= outer[1] < outer[0] < STEEPEST_START * outer[1]
    wild = beyond > 2
    for side in (wild & (beyond < 10) & (values * sign > 0) for sign in (1, -1)):
        if side.sum() >= 4:  # those that recur at one level are a short state of the plant
            wild &= np.abs(values / np.median(values[side]) - 1) > 0.3
    return np.asarray(wild & (wild.sum() <= max(len(values) / 10, 1)))


def _beyond(values: Floats, lasting: Floats) -> Floats:
    distances = np.abs(values - np.clip(values, lasting.min(), lasting.max()))
    return np.asarray(distances / (np.abs(lasting).max() or np.inf))


def _runs(rows: Integers, time_min: Floats, runs: Floats | None) -> list[Integers]:
    if runs is not None:
        rows = rows[np.lexsort((time_min[rows], runs[rows]))]
        return np.split(rows, np.flatnonzero(np.diff(runs[rows])) + 1)
    if is_rising(time_min):
        return [rows]
    steps = np.diff(time_min[rows])
    turns = min(np.flatnonzero(steps < 0), np.flatnonzero(steps > 0), key=len)
    if len(turns) > len(rows) / 5:
        return [rows[np.argsort(time_min[rows], kind="stable")]]
    return np.split(rows, turns + 1)


def _set_aside(table: Table, name: str, where: Flags, reason: str) -> Table:
    return emptied(recorded(table, name, where, reason), name, where)


def without_overlaps(table: Table, time: str, names: Sequence[str]) -> Table:
    """Makes one log of parts that overlap or are out of order. Returns any other table as it is."""
    timeline = Timeline.of(table, time)
    if is_rising(minutes := timeline.minutes):
        return table
    repeats, needed = {}, np.zeros(len(minutes), dtype=bool)
    turns = False
    for name in names:
        values = table.numbers(name)
        rows = np.flatnonzero(np.isfinite(values + minutes))
        found = repeated_readings(minutes[rows], values[rows], dated=timeline.kind == "timestamp")
        if found is None:
            return table
        steps = np.diff(minutes[rows])
        turns |= bool((steps < 0).any() and (steps > 0).any())
        repeats[name], needed[rows[~found]] = rows[found], True
    if not turns:
        return table
    dropped = np.zeros(len(minutes), dtype=bool)
    dropped[np.concatenate(list(repeats.values()))] = True
    dropped &= ~needed
    kept = np.flatnonzero(~dropped)
    kept = kept[np.argsort(minutes[kept], kind="stable")]
    if dropped.any():
        firsts = kept[np.minimum(np.searchsorted(minutes[kept], minutes[dropped]), len(kept) - 1)]
        changes = [
            np.abs(table.numbers(name)[firsts] - table.numbers(name)[dropped]) for name in names
        ]
        count = (np.array(changes) > 0).any(axis=0).sum()
        differing = f" In {count:,} of them the readings differ, and the first reading in the file was kept."
        table = table.noting(
            "Part of the log is repeated, as happens when exports overlap. "
            f"{counted(dropped.sum(), 'row')} counted only once, starting with "
            f"{table.place(int(dropped.argmax()))}.{differing if count else ''}"
        )
    return table.take(kept)
