"""Noise, outliers, trends and intervals. Values are in time order, with none missing."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import stdtrit

from retentate.core.arrays import Floats, Integers
from retentate.membrane._kinds import Numeric, same_kind

_MAD_TO_SD = 1.4826  # a normal distribution's standard deviation, over its median absolute one


@same_kind
def deviation(values: Numeric) -> Numeric:
    """Returns a robust standard deviation. Up to half of the values may be outliers.

    s = 1.4826 median|x − median x| (SciPy's `median_abs_deviation`). If rounding makes that zero, the
    upper quartile of the distances stands in.

    Args:
        values: The values, x.

    >>> round(deviation([9, 10, 11, 10.5, 9.5, 500]), 2)
    1.11
    """
    if np.isnan(values).any():
        raise ValueError("Some values are missing. Drop them first.")
    distances = np.abs(values - np.median(values)) if len(values) else np.zeros(1)
    return _MAD_TO_SD * np.median(distances) or np.quantile(distances, 0.75, method="lower")


def wobbles(values: Floats, time: Floats | None = None) -> Floats:
    """Returns each inner value's distance (n - 2,) from the line through its neighbours, as one's noise."""
    time = np.arange(len(values), dtype=float) if time is None else time
    share = (time[1:-1] - time[:-2]) / np.maximum(time[2:] - time[:-2], 1e-300)
    line = values[:-2] + share * (values[2:] - values[:-2])
    return (values[1:-1] - line) / np.sqrt(1 + share**2 + (1 - share) ** 2)


@same_kind
def noise(values: Numeric, time: Numeric = None) -> Numeric:
    """Returns the standard deviation of single readings about a trend that bends slowly.

    It is the `deviation` of each value from the line through its two neighbours, scaled to one reading
    (Gasser, 1986). Neighbours' errors must be independent.

    Args:
        values: Three or more readings.
        time: Their times, if those are uneven.

    >>> round(noise(np.arange(2000) + np.random.default_rng(0).normal(0, 0.5, 2000)), 1)
    0.5
    """
    return deviation(wobbles(values, time))


def local_noise(values: Floats, time: Floats | None = None, rows: int = 31) -> Floats:
    """Returns the noise (n,) of the whole series, or that of the `rows` around a value if it is more."""
    sizes = np.pad(np.abs(wobbles(values, time)), 1, mode="edge")
    nearby = median_filter(sizes, size=min(rows, len(values)), mode="mirror")
    return np.asarray(np.maximum(_MAD_TO_SD * nearby, noise(values, time)))


@same_kind
def running_level(values: Numeric, time: Numeric = None, longest: int = 2) -> Numeric:
    """Estimates each of three or more values from its neighbours. Steps and ramps stay unchanged.

    It is the running median of the values less their local slope, with that slope put back (pvanalytics).

    Args:
        values: The readings.
        time: Their times, if those are uneven.
        longest: How many outliers in a row it can ignore.

    >>> running_level([1, 2, 3, 40, 5, 6, 7]).tolist()
    [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]
    """
    gaps = 1.0 if time is None else np.maximum(np.diff(time), 1e-300)
    slopes = median_filter(np.diff(values) / gaps, size=min(9, len(values) - 1), mode="reflect")
    rise = np.r_[0, np.cumsum(slopes * gaps)]
    return (
        median_filter(values - rise, size=min(2 * longest + 1, len(values)), mode="mirror") + rise
    )


@same_kind
def find_outliers(
    values: Numeric,
    time: Numeric = None,
    *,
    longest: int = 2,
    deviations: float = 4.5,
    least: Numeric = 0.0,
) -> Numeric:
    """Marks the outliers among five or more readings. A sharp bend in the trend is not an outlier.

    This is Hampel's test (pvanalytics): |x − `running_level`| > max(`deviations` × `noise`, `least`).

    Args:
        values: The readings, x.
        time: Their times, if those are uneven.
        longest: How many outliers may come in a row.
        deviations: The limit, in standard deviations. Normal noise exceeds 4.5 a few times in 100,000.
        least: A smaller distance is never an outlier.

    >>> find_outliers([50, 48, 47, 90, 44, 43, 41, 40, 39]).nonzero()[0].tolist()
    [3]
    """
    if len(values) < 5:
        return np.zeros(len(values), dtype=bool)
    # One outlier spoils three distances from a line, which is too many in a short series.
    scatter = deviation(np.diff(values)) if len(values) < 12 else local_noise(values, time)
    limit = np.maximum(deviations * scatter, least)
    is_far = np.abs(values - running_level(values, time, longest)) > limit + 1e-9 * np.ptp(values)
    in_order = np.abs(values - median_filter(values, 2 * longest + 1, mode="nearest")) <= limit / 3
    in_order[[0, -1]] = False  # which nothing can show of an end
    return is_far & ~in_order


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def interval(
    value: float, standard_error: float, freedom: float = np.inf, level: float = 0.95
) -> Interval:
    """Returns an estimate with Student's interval, for errors that are near normal.

    value ± t × standard error (SciPy's `stats.t`). With no degree of freedom the ends are NaN.

    Args:
        value: The estimate.
        standard_error: Its standard error.
        freedom: The degrees of freedom of that error.
        level: The share of such intervals that hold the truth.

    >>> [round(end, 1) for end in interval(10, 1, freedom=4)]
    [10.0, 7.2, 12.8]
    """
    margin = float(stdtrit(freedom, (1 + level) / 2) * standard_error)
    return Interval(float(value), float(value - margin), float(value + margin))


class Line(NamedTuple):
    slope: float
    intercept: float
    slope_error: float
    freedom: int
    r2: float


@same_kind
def fit_line(x: Numeric, y: Numeric) -> Line:
    """Fits y = intercept + slope × x by least squares, to points at two or more x.

    The slope's standard error takes the points' errors as independent (SciPy's `linregress`).

    Args:
        x: Times, pressures or the like.
        y: What was measured there.

    >>> round(fit_line([1, 2, 3], [98, 203, 299]).slope, 1)
    100.5
    """
    slope = float(np.mean((x - x.mean()) * (y - y.mean())) / np.var(x))
    misfit, freedom = float(np.var(y - slope * x)), len(x) - 2
    error = float(np.sqrt(misfit / np.var(x) / freedom)) if freedom else np.nan
    r2 = 1 - misfit / float(np.var(y) or np.inf)
    return Line(slope, float(y.mean() - slope * x.mean()), error, freedom, r2)


@same_kind
def trend(time: Numeric, values: Numeric, most: int = 200) -> Numeric:
    """Returns the slope of a series, in which up to 29% of the values may be outliers.

    It is the median of the slopes between all pairs of points (SciPy's `theilslopes`).

    Args:
        time: Two or more distinct times, as numbers.
        values: The readings.
        most: A longer series is first reduced to this many medians.

    >>> trend([0, 1, 2, 3, 4], [10, 12, 90, 16, 18])
    2.0
    """
    time, values = (block_medians(v, -(-len(time) // most)) for v in (time, values))
    early, late = np.nonzero(time[:, None] < time)
    return np.median((values[late] - values[early]) / (time[late] - time[early]))


def first_crossing(along: Floats, values: Floats, level: Floats | float) -> Floats:
    """Returns `along` (..., m) where `values` (..., m) first rise to a level, or else infinity."""
    excess, along = np.broadcast_arrays(values - level, along)
    after = (excess >= 0).argmax(axis=-1, keepdims=True)
    pair = np.concatenate([np.maximum(after - 1, 0), after], axis=-1)
    (under, over), (start, end) = (np.take_along_axis(v, pair, -1).T for v in (excess, along))
    share = np.clip(-under / np.maximum(over - under, 1e-300), 0, 1)
    return np.where(over >= 0, start + share * (end - start), np.inf)


def block_medians(values: Floats, size: int) -> Floats:
    """Returns the medians of blocks of `size` values, counted from the end. The first may be short."""
    spare = len(values) % size
    whole = np.median(values[spare:].reshape(-1, size), axis=1)
    return np.r_[np.median(values[:spare]), whole] if spare else np.asarray(whole)


def resolution(values: Floats) -> float:
    """Returns the step to which values were rounded, or zero if none shows."""
    gaps = np.diff(np.unique(values))
    if not len(gaps := gaps[gaps > 1e-9 * np.abs(values).max(initial=0)]):
        return 0.0
    multiples = gaps / gaps.min()
    # A single gap is a digit only if the lower value is no reading at all.
    is_shown = len(gaps) > 1 or not values.min()
    return (
        float(gaps.min())
        if is_shown and np.abs(multiples - multiples.round()).max() < 0.05
        else 0.0
    )


def lag_correlation(values: Floats) -> float:
    """Returns the correlation of each value (n,) with the next."""
    centred = values - values.mean()
    return float(centred[1:] @ centred[:-1] / (centred @ centred + 1e-300))


def spells(labels: Numeric) -> tuple[Integers, Integers]:
    """Returns the first row (k,) of each spell of equal labels (n,), and the row after its last."""
    starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]][: len(labels)])
    return starts, np.r_[starts[1:], len(labels)][: len(starts)]
