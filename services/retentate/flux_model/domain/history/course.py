"""One run between cleanings, reduced to the points that show its course."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation

from retentate.core.arrays import Floats
from retentate.flux_model.domain.history.levels import Levels

MIN_POINTS = 6  # twice the terms of a bent trend
DENSE_POINTS = 20_000  # two an hour for a year: medians of more readings show the same course
_POINTS = 120  # medians of a run, in which its shape shows and its noise does not


@dataclass(frozen=True)
class Course:
    """The logarithms (m,) of a run's levels, at its ages (m,) in days. Age counts from `start_day`."""

    start_day: float
    ages: Floats
    logs: Floats

    def __len__(self) -> int:
        return len(self.ages)

    def first(self, count: int) -> "Course":
        return Course(self.start_day, self.ages[:count], self.logs[:count])

    @classmethod
    def of(cls, run: Levels) -> "Course":
        """Takes a run that is `calm`."""
        points = run.thinned(_POINTS)
        start_day = float(run.days[0] - np.median(np.diff(run.days))) if len(run) > 1 else -1.0
        return cls(start_day, points.days - start_day, np.log(points.values))


def calm(run: Levels) -> Levels:
    """Takes out what is no fouling: a start-up, spikes, the daily cycle and upsets that passed."""
    run = run.thinned(DENSE_POINTS)
    # After a long gap, nobody knows what was done, so the run starts afresh.
    gaps = np.diff(run.days)
    if len(run) > 2 * MIN_POINTS:
        is_long = gaps[:-MIN_POINTS] > max(7, np.ptp(run.days) / 4, 10 * np.median(gaps))
        run = run.between(run.days[np.max(np.flatnonzero(is_long), initial=-1) + 1])
    best = int(run.values[: max(min(len(run) // 3, 5), 1)].argmin())
    run = run.between(run.days[best]).despiked()
    return _without_stairs(_without_upsets(_without_daily_cycle(run)))


def _without_daily_cycle(run: Levels) -> Levels:
    days, logs = run.days, np.log(run.values)
    if np.ptp(days) < 3 or np.median(np.diff(days)) > 0.3:
        return run
    # Each point is set against the mean of the day around it.
    rest = logs - np.polyval(np.polyfit(days, logs, 1), days)
    totals = np.r_[0, np.cumsum(rest)]
    first, last = np.searchsorted(days, [days - 0.5 - 1e-9, days + 0.5 - 1e-9])
    inner = (days > days[0] + 0.5) & (days < days[-1] - 0.5)
    swings = (rest - (totals[last] - totals[first]) / (last - first))[inner]
    waves = np.column_stack([f(2 * np.pi * n * days) for f in (np.sin, np.cos) for n in (1, 2)])
    cycle = waves @ np.linalg.lstsq(waves[inner], swings, rcond=1e-3)[0]
    return Levels(days, np.exp(logs - cycle), run.resolution)


def _without_upsets(run: Levels) -> Levels:
    """Drops stretches that rose by 4% or more and came down again by themselves, as after a storm."""
    if len(run) < 4 * MIN_POINTS:
        return run
    coarse = run.thinned(_POINTS)
    above = np.log(coarse.values / np.minimum.accumulate(coarse.values[::-1])[::-1])
    upset = above > max(6 * coarse.noise, 0.04, 1.3 * run.resolution)
    upset = binary_dilation(upset, iterations=2)
    if not 0 < upset.mean() <= 0.4 or upset[-2:].any():
        return run
    kept = np.interp(run.days, coarse.days, upset) < 0.5
    return Levels(run.days[kept], run.values[kept], run.resolution)


def _without_stairs(run: Levels) -> Levels:
    """A coarse gauge climbs in stairs, and the level is known only where it changes its reading."""
    if run.noise >= run.resolution / 4:
        return run
    risers = np.flatnonzero(np.abs(np.diff(np.log(run.values))) > run.resolution / 2)
    if len(risers) < 3 or len(run) - risers[-1] > 2 * np.diff(risers).max():
        return run
    days, values = ((v[risers] + v[risers + 1]) / 2 for v in (run.days, run.values))
    pace = np.polyfit(days, values, 1)[0]
    return Levels(run.days, np.interp(run.days, days, values - pace * days) + pace * run.days)
