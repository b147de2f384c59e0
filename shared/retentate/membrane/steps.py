"""Steps and steady stretches, all from one finder of change points."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from retentate.core.arrays import Floats, Integers
from retentate.membrane._kinds import Numeric, same_kind
from retentate.membrane.series import (
    deviation,
    find_outliers,
    local_noise,
    noise,
    running_level,
    spells,
)


def _changes(
    values: Floats, scatter: Floats | float, *, sloped: bool, deviations: float
) -> dict[int, int]:
    """Finds where the means on the two sides of a row differ by more than the noise `scatter` explains.

    Returns the first row after each change, and the span of its means. Each is taken from the
    narrowest window that shows it. If the values (n,) are `sloped`, the local trend and the drift must
    not explain it either.
    """
    count, totals = len(values), np.r_[0, np.cumsum(values - values[0])]
    noises = np.broadcast_to(np.maximum(scatter, 1e-9 * np.abs(values).max() + 1e-300), count)
    spans = np.zeros(count + 1, dtype=int)
    for span in (
        2**power for power in range(7) if 2**power <= max(count // (8 if sloped else 4), 1)
    ):
        rows = np.arange(span, count - span + 1)
        moves = (totals[rows + span] - 2 * totals[rows] + totals[rows - span]) / span
        found = np.cumsum(spans > 0)
        is_free = found[rows + span - 1] == found[rows - span]
        usual = noises[rows] * np.sqrt(2 / span)
        if sloped and is_free.any():
            moves[is_free] -= median_filter(
                moves[is_free], min(12 * span + 9, is_free.sum()), mode="reflect"
            )
            usual = np.maximum(usual, deviation(moves[is_free]))
        sizes = np.abs(moves) * is_free
        is_peak = (sizes > deviations * usual) & (sizes == maximum_filter1d(sizes, 4 * span - 3))
        spans[rows[is_peak]] = span
    return {row: int(spans[row]) for row in np.flatnonzero(spans).tolist()}


def _step(values: Floats, row: int, span: int) -> float:
    """Returns the move at `row` less the slope, unless either side's slope explains half of it."""
    span = min(max(span, 3), row // 2, (len(values) - row) // 2)
    before, across, after = np.diff(
        np.median(values[row - 2 * span : row + 2 * span].reshape(4, span), axis=1)
    )
    unexplained = across - np.clip(across, min(before, after), max(before, after))
    return float(across - (before + after) / 2) if abs(unexplained) > abs(across) / 2 else 0.0


@same_kind
def find_steps(
    values: Numeric, *, least: float = 0.0, longest: int = 2, deviations: float = 5.0
) -> Numeric:
    """Returns the size of each sudden, lasting step at the first value after it, and zero elsewhere.

    A step is a move that the slopes on its two sides do not explain (Baranowski, 2019). It needs three
    values on each side. For a flux or a resistance, give the logarithm.

    Args:
        values: Evenly spaced readings.
        least: Smaller steps are ignored.
        longest: A jump that comes back within this many readings counts as an outlier, not as two steps.
        deviations: How far a break must stand out from the noise.

    >>> find_steps([20, 19, 18, 17, 16, 25, 24, 23, 22, 21]).tolist()
    [0.0, 0.0, 0.0, 0.0, 0.0, 10.0, 0.0, 0.0, 0.0, 0.0]
    """
    sizes = np.zeros(len(values))
    if len(values) >= 6:
        wild = find_outliers(values, longest=longest, deviations=3.5)
        calm: Numeric = np.where(wild, running_level(values, longest=longest), values)
        scatter = np.maximum(local_noise(values), least / 20)
        changes = _changes(calm, scatter, sloped=True, deviations=deviations)
        for row in sorted(changes, key=lambda row: -abs(calm[row] - calm[row - 1])):
            # A step may be spread over a few readings, and counts once.
            if 3 <= row <= len(values) - 3 and not sizes[row - 2 : row + 3].any():
                sizes[row] = step if abs(step := _step(calm, row, changes[row])) > least else 0.0
    return sizes


@same_kind
def steady_stretches(values: Numeric, *, same: float = 0.01, deviations: float = 5.0) -> Numeric:
    """Numbers the stretches in which a setting was held, from 0. Readings on the way between are −1.

    A stretch ends where the level changes (Baranowski, 2019). If most stretches are one reading long, as in
    a table of steady points, a single reading counts as a stretch.

    Args:
        values: A pressure, a flux or the like, which is held and stepped.
        same: Levels that are closer than this share are one setting.
        deviations: How far a break must stand out from the noise.

    >>> steady_stretches([1, 1, 1, 1, 1.4, 2, 2, 2, 2]).tolist()
    [0, 0, 0, 0, -1, 1, 1, 1, 1]
    """
    # With one row a step, the steps would pass for noise.
    scatter = min(noise(values), 0.025 * np.ptp(values))
    floor = same * np.abs(values) / deviations / 2
    changes = _changes(values, np.maximum(scatter, floor), sloped=False, deviations=deviations)
    edges = np.array([0, *changes, len(values)])
    usual = np.median(np.repeat(np.diff(edges), np.diff(edges)))
    labels, number, last = np.full(len(values), -1), -1, np.nan
    for start, end in pairwise(edges):
        if usual < 3 or end - start >= max(2, min(usual / 20, 10)):
            level = np.median(values[start:end])
            number += not abs(level - last) <= max(2 * scatter, same * abs(level))
            labels[start:end], last = number, level
    return labels


def rows_of(labels: Integers) -> list[Integers]:
    """Returns the rows of each stretch that `steady_stretches` has numbered."""
    rows = np.flatnonzero(labels >= 0)
    return np.split(rows, spells(labels[rows])[0][1:]) if len(rows) else []
