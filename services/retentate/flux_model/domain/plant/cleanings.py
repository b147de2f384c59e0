"""Sudden, lasting falls in a resistance: cleanings, and backflushes that were not logged."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, percentile_filter
from scipy.stats import norm

from retentate.core.arrays import Floats, Integers
from retentate.flux_model.domain.plant.levels import Levels, scatter

# These were tuned on the simulated plants of `benchmarks/plant.py`.
_WIDTHS = (1, 2, 4, 8)  # points that are averaged on each side of a fall
_FALSE_PER_YEAR, _FALSE_PER_LOG = 0.15, 0.005
_LASTING_POINTS, _LASTING_SHARE = 5, 0.5  # half of a fall must show in the medians of five points
# These were chosen by judgement.
_LEAST_FALL = 0.005
_ROUNDS = 4
_RESTLESS_POINTS, _RESTLESS_SHARE = 49, 0.8
_TAIL_QUANTILE, _HEAVIEST_TAIL = 0.995, 1.5
_LEAST_CLEANING, _LEAST_CLEANING_SDS = 0.015, 2.5
_GRADUAL_SHARE = 0.3
_HOUR = 1 / 24
_MIN_HOURS = 72  # a longer log is searched hour by hour, since a cleaning outlasts that


def find_falls(series: Levels) -> Integers:
    """Returns the first point after each fall.

    This is a scan statistic: the difference of means on the two sides, at several widths. Its noise
    is measured on the log itself, so drift and daily cycles raise the bar.
    """
    if len(series) < 10:
        return np.array([], dtype=int)
    logs = np.log(series.despiked().values)
    steps = np.diff(series.days)
    skipped = np.rint(steps / np.median(steps)).astype(int) - 1
    widths = [width for width in _WIDTHS if width <= len(logs) // 10]
    # Noise that is measured on few points is itself uncertain.
    # A false cleaning cuts a trend short, which a short log can least afford.
    years = steps.sum() / 365
    allowed = np.clip(_FALSE_PER_YEAR * years * min(years, 1), _FALSE_PER_LOG, 1)
    bar = norm.isf(allowed / len(logs)) * (1 + 1.5 / np.sqrt(len(logs)))
    found: set[int] = set()
    for round_ in range(_ROUNDS):
        # Frequent falls hide each other at large widths, so the plainest are taken out first.
        used = widths if round_ else widths[:1]
        falls = [_falls(logs, width) for width in used]
        scores = np.array([fall / _noise(fall) for fall in falls])
        best, added = scores.max(axis=0), np.zeros(len(logs))
        peaks = (best > bar) & (best == maximum_filter1d(best, 2 * used[-1] + 1))
        for gap in np.flatnonzero(peaks).tolist():
            width = used[scores[:, gap].argmax()]
            fall = falls[used.index(width)][gap]
            # Drift moves further across a gap in the log than between neighbours.
            apart = min(skipped[max(gap - width + 1, 0) : gap + width].max(), len(logs) // 4)
            if apart > 1 and fall < bar * scatter(_falls(logs, width, apart)):
                continue
            if fall > _LEAST_FALL and _lasts(logs, gap + 1, fall):
                added[gap + 1] = fall
                if found.isdisjoint(range(gap - 1, gap + 4)):  # else it is the rest of that one
                    found.add(gap + 1)
        if round_ and not added.any():
            break
        logs = logs + np.cumsum(added)
    return np.array(sorted(found), dtype=int)


def _falls(logs: Floats, width: int, apart: int = 0) -> Floats:
    """Returns the fall after each point but the last, less what the trend there gives."""
    totals = np.r_[0, np.cumsum(logs - logs[0])]
    means = (totals[width:] - totals[:-width]) / width
    falls = means[: -width - apart] - means[width + apart :]
    trend = median_filter(falls, size=min(12 * (width + apart) + 9, len(falls)), mode="reflect")
    return np.pad(falls - trend, width - 1)


def _noise(falls: Floats) -> Floats:
    """Returns the noise at each point: that of the whole log, or more in a restless stretch."""
    size = min(_RESTLESS_POINTS, len(falls))
    # No cleaning raises a resistance, so the rises show the noise even among frequent falls.
    rises = -percentile_filter(falls, 100 * norm.cdf(-1), size=size, mode="reflect")
    tail = -np.quantile(falls, 1 - _TAIL_QUANTILE) / norm.ppf(_TAIL_QUANTILE)
    usual = np.clip(tail, scatter(falls), _HEAVIEST_TAIL * scatter(falls))
    return np.asarray(np.maximum(usual, _RESTLESS_SHARE * rises))


def _lasts(logs: Floats, after: int, fall: float) -> bool:
    if not 3 <= after <= len(logs) - 2:
        return False
    # Two points a side are all that a short cycle has.
    if logs[after - 2 : after].mean() - logs[after : after + 2].mean() < 0:
        return False
    start = max(after - _LASTING_POINTS, 0)
    near = logs[start : after + _LASTING_POINTS]
    level = near - max(np.median(np.diff(near)), 0) * np.arange(len(near))
    before, since = np.split(level, [after - start])
    return bool(np.median(before) - np.median(since) > _LASTING_SHARE * fall)


def _is_gradual(series: Levels, after: int) -> bool:
    """An upset that passes goes on falling on both sides of its steepest part. A cleaning is a step."""
    for width in _WIDTHS[1:]:
        if 2 * width <= after <= len(series) - 2 * width:
            near = np.log(series.values[after - 2 * width : after + 2 * width])
            earlier, fall, later = -np.diff(near.reshape(4, width).mean(axis=1))
            if min(earlier, later) > max(_GRADUAL_SHARE * fall, 2 * series.noise / np.sqrt(width)):
                return True
    return False


def _lasting_falls(series: Levels) -> list[float]:
    """Returns the day of the first point after each fall."""
    hours = int(len(series) * np.median(np.diff(series.days)) / _HOUR)
    coarse = series.thinned(max(hours, _MIN_HOURS) if hours > _MIN_HOURS else len(series))
    found = []
    for after in find_falls(coarse):
        if _is_gradual(coarse, after):
            continue
        # The best split of the points around it into high and low.
        near = series.between(coarse.days[max(after - 2, 0)], coarse.days[after + 1])
        middle = (coarse.values[after - 1] + coarse.values[after]) / 2
        split = int(np.cumsum(np.sign(near.values - middle))[:-1].argmax()) + 1
        found.append(float(coarse.days[after] if coarse is series else near.days[split]))
    if (count := series.last_jump()) and series.values[-1] < series.values[-count - 1]:
        found.append(float(series.days[-count]))
    # The runs on its two sides must bear a fall out.
    least = max(_LEAST_CLEANING, _LEAST_CLEANING_SDS * coarse.noise, 1.3 * series.resolution)
    sides = pairwise(runs_between(series, found := sorted(set(found))))
    falls = (np.log(old.level_at(-1) / new.level_at(0)) for old, new in sides)
    return [day for day, fall in zip(found, falls, strict=True) if fall > least]


def cleaning_days(
    series: Sequence[Levels], given: Sequence[tuple[float, float]]
) -> dict[float, bool]:
    """Returns when each run after a cleaning begins, and whether the user gave that cleaning.

    `given` has the first and last day in which each may lie. A fall in any of the series counts, and
    all share their times.
    """
    days = series[0].days
    near = 2.5 * max(
        float(np.median(np.diff(days))), _HOUR if np.ptp(days) > _MIN_HOURS * _HOUR else 0
    )
    found: list[float] = []
    for day in sorted(day for one in series for day in _lasting_falls(one)):
        if not found or day - found[-1] > near:
            found.append(float(day))
    cleanings = dict.fromkeys(found, False)
    for first, last in given:
        start, end = np.searchsorted(days, [first, last])
        if end > 0 and start < len(days):
            start, end = max(start, 1), min(end, len(days) - 1)
            window = (days[start] - near, days[end] + near)
            steepest = days[start + np.diff(series[0].values[start - 1 : end + 1]).argmin()]
            matches = (day for day in found if window[0] <= day <= window[1])
            cleanings[next(matches, float(steepest))] = True
    return dict(sorted(cleanings.items()))


def runs_between(series: Levels, cleanings: Sequence[float]) -> list[Levels]:
    """Returns the run before each cleaning, and the present one."""
    return [series.between(*ends) for ends in pairwise([-np.inf, *cleanings, np.inf])]
