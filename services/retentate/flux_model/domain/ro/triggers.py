"""When an RO stage's normalised measures have called for a cleaning, and when they next will."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.ndimage import median_filter

from retentate.core.arrays import Floats
from retentate.core.calendar import DAY_MIN, Calendar
from retentate.declared.results import Estimate, RoMeasure
from retentate.flux_model.domain.history.cleanings import runs_between
from retentate.flux_model.domain.history.course import calm
from retentate.flux_model.domain.history.levels import Levels
from retentate.flux_model.domain.history.outlook import Outlook, earlier_courses, outlook_of
from retentate.flux_model.domain.history.record import backtests, line_days
from retentate.membrane import water

_ACCURACY = 0.03  # as a share: a smaller drift may be the normalisation's own


@dataclass(frozen=True)
class Measure:
    """One measure of one stage, at the rows (n,) that have it.

    Attributes:
        values, baseline: The measure, and what it is compared with at each row.
        trigger: The ratio of the two that calls for a cleaning.
        error: How far the normalisation may have moved the last ratio.
        cleanings: The days on which this stage's runs began.
    """

    name: str
    days: Floats
    values: Floats
    baseline: Floats
    trigger: float
    error: float
    cleanings: Sequence[float]

    @property
    def power(self) -> int:
        """Turns the measure into one that fouling raises."""
        return -1 if self.name == "flow" else 1


@dataclass(frozen=True)
class Judged:
    """`runs` are of the measure raised to its power. `odd_rows` at the end were passed over."""

    result: RoMeasure
    power: int
    runs: list[Levels]
    outlook: Outlook | None
    odd_rows: int


def judged(measure: Measure, calendar: Calendar, *, has_temperature: bool) -> Judged:
    power, level = measure.power, measure.trigger**measure.power
    # As a share of the present baseline, so that a new baseline makes no step in a run.
    whole = Levels(measure.days, (measure.values / measure.baseline[-1]) ** power)
    *runs, present = runs_between(whole, measure.cleanings)
    runs.append(run := present.without_odd_end())
    earlier = earlier_courses(runs)
    outlook, last = outlook_of(run, earlier), next(own for own in reversed(runs) if len(own))
    now = outlook.now if outlook else float(np.median(last.values[-3:]))

    rows = slice(len(whole) - len(present) + len(run))
    ratios = Levels(whole.days[rows], (measure.values / measure.baseline)[rows] ** power)
    smooth = [_smoothed(own, level) for own in runs_between(ratios, measure.cleanings) if len(own)]
    if now < level <= smooth[-1].values[-1]:  # the readings outrank their trend
        now = float(smooth[-1].values[-1])
    is_crossed = now >= level and len(run) > 0
    crossings = _crossings(smooth, level, last.thinned(400).noise)
    if is_crossed and (
        not crossings or smooth[-1].values[-1] < 0.98 * level
    ):  # too recent for the medians to show
        beyond = np.logical_and.accumulate(ratios.values[::-1] >= level).sum()
        crossings.append(float(ratios.days[-max(beyond, 1)]))

    days, when, by_line = None, None, None
    if is_crossed:
        days, when = Estimate(0.0, 0.0, 0.0), crossings[-1]
    elif outlook:
        found = outlook.days_to(level, np.hypot(measure.error, last.noise) / 2)
        risen = np.log(now / calm(run).level_at(0))
        least = min(max(_ACCURACY, measure.error), np.log(level / now) / 2)
        if not earlier and risen < max(least, 2 * outlook.scatter):
            found = Estimate(np.inf, found.low, np.inf)
        silent_days = calendar.span_days - outlook.end_day
        days = Estimate(*(max(left - silent_days, 0.0) for left in astuple(found)))
        when = outlook.end_day + found.value if np.isfinite(found.value) else None
        by_line = (
            None if (left := line_days(run, level, power)) is None else max(left - silent_days, 0)
        )
    result = RoMeasure(
        measure.name,
        now**power,
        measure.trigger,
        crossings_min=[day * DAY_MIN for day in crossings[-200:]],
        days_to_trigger=days,
        trigger_time=None if when is None else calendar.said(when),
        regime=(outlook and outlook.regime) or None,
        method_error=measure.error,
        line_days=by_line,
        backtests=backtests(runs, power) if measure.name == "flow" else [],
        beyond_season=None if has_temperature else _is_beyond_season(smooth[-1], now),
    )
    return Judged(result, power, runs, outlook, len(present) - len(run))


def _smoothed(run: Levels, level: float) -> Levels:
    """Takes medians of five, or of as many as keep noise from reaching the level."""
    points = run.thinned(400)
    size = int(np.clip((6 * points.noise / np.log(level)) ** 2, 5, 21)) // 2 * 2 + 1
    return Levels(
        points.days, median_filter(points.values, size=min(size, len(points)), mode="mirror")
    )


def _crossings(runs: Sequence[Levels], level: float, noise: float) -> list[float]:
    """Returns each day on which the level was passed. To pass it anew, a measure must come well back."""
    days, values = (
        np.concatenate([getattr(run, key) for run in runs]) for key in ("days", "values")
    )
    sides = (values >= level).astype(int) - (values < level * (1 - max(2 * noise, 0.02)))
    rows = np.flatnonzero(sides)
    return [float(day) for day in days[rows[np.diff(sides[rows], prepend=-1) > 0]]]


def _is_beyond_season(run: Levels, now: float) -> bool:
    """Water cools by at most 22 °C in half a year, along a sine, and by 3 °C more with the weather."""
    apart_days = np.r_[run.days[-1] - run.days, 183]
    cooled_c = 3 + 22 * np.sin(np.pi * np.minimum(apart_days, 183) / 365)
    most = 1 / water.temperature_factor(25 - cooled_c, 2750)
    return bool((now / np.r_[run.values, 1] > most).any())
