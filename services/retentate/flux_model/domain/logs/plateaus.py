"""Splits a stepped setting, such as pressure or flux, into the stretches where it was held."""

import numpy as np

from retentate.core.arrays import Floats

# All were chosen by judgement.
MAX_PLATEAUS = 1000
_SAME_LEVEL = 0.01  # levels closer than this share of their size are one setting
_MIN_CUSUM = 5  # a cut needs a CUSUM statistic of this many noise deviations
_MAX_NOISE_SHARE = 0.025  # the noise is at most this share of the range


def find_plateaus(values: Floats) -> list[slice]:
    """Splits values (n,) by binary segmentation, and drops the readings between plateaus."""
    if len(values) < 2:
        return [slice(0, 1)] * len(values)
    # In a table with one row a step, the differences are the steps and not the noise.
    max_noise = _MAX_NOISE_SHARE * float(np.ptp(values))
    noise = min(1.05 * float(np.median(np.abs(np.diff(values)))), max_noise)
    edges, pending = [0, len(values)], [(0, len(values))]
    while pending and len(edges) <= MAX_PLATEAUS:
        start, end = pending.pop(0)
        if cut := _best_cut(values[start:end], noise):
            edges.append(start + cut)
            pending += [(start, start + cut), (start + cut, end)]

    plateaus: list[slice] = []
    edges.sort()
    lengths = np.diff(edges)
    usual = np.median(np.repeat(lengths, lengths))
    shortest = 1 if usual < 3 else max(2, min(usual / 20, 10))
    for start, length in zip(edges, lengths.tolist(), strict=False):
        if length < shortest:
            continue
        rows = slice(start, start + length)
        if plateaus and _same(values[plateaus[-1]], values[rows], noise):
            rows = slice(plateaus.pop().start, rows.stop)
        plateaus.append(rows)
    return plateaus


def _best_cut(values: Floats, noise: float) -> int:
    """Returns where two levels describe the values best, or 0 if one will do."""
    if len(values) < 2:
        return 0
    before = np.arange(1, len(values))
    sums = np.cumsum(values - values.mean())[:-1]
    gains = np.abs(sums) / np.sqrt(before * before[::-1] / len(values))
    cut = int(gains.argmax()) + 1
    flat = _same(values[:cut], values[cut:], noise) and np.std(values) < 2 * noise + 1e-12
    spread_is_small = np.ptp(values) <= _SAME_LEVEL * abs(values.mean())
    return 0 if flat or spread_is_small or gains.max() <= _MIN_CUSUM * noise else cut


def _same(left: Floats, right: Floats, noise: float) -> bool:
    gap = abs(float(np.median(left) - np.median(right)))
    return gap <= max(2 * noise, _SAME_LEVEL * abs(float(np.median(left))))
