"""Permeate that arrives in lots: drops, slugs from a tube, or the digits of a coarse scale."""

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.membrane.series import deviation, resolution, spells


def is_dripping(flux: Floats) -> bool:
    """Whether a logged flux (n,) is drops that were counted: brief flows, with none between them."""
    flowing = flux > np.quantile(flux, 0.95) / 20
    starts, ends = spells(flowing)
    lengths = (ends - starts)[flowing[starts]]
    return len(lengths) >= 20 and bool(np.median(lengths) <= 3)


def misread(time_min: Floats, total: Floats) -> Integers:
    """Returns the totals (n,) that add to one interval what they take from the next, by their rows."""
    if not 8 <= len(total) <= 200:  # a longer log is averaged over windows
        return np.zeros(0, dtype=int)
    rates = np.diff(total) / np.diff(time_min)
    across = (total[2:] - total[:-2]) / (time_min[2:] - time_min[:-2])
    sides = np.array([np.r_[rates[2], rates[:-2]], np.r_[rates[2:], rates[-3]]])
    suits = (
        (across > 0.7 * sides.min(axis=0))
        & (across < 1.5 * sides.max(axis=0))
        & (sides > 0).all(axis=0)
    )
    is_split = np.abs(np.diff(rates)) > np.maximum(0.8 * across, 8 * deviation(np.diff(rates)))
    is_split &= np.minimum(rates[:-1], rates[1:]) < 0.7 * sides.min(axis=0)
    is_split &= np.maximum(rates[:-1], rates[1:]) > 1.2 * sides.max(axis=0)
    return np.flatnonzero(suits & is_split) + 1


def telling_rows(time_min: Floats, total: Floats) -> Integers:
    """Returns the rows at which a total (n,) is up to date. Between drops or slugs, it reads too low."""
    rows, gains = np.arange(len(total)), np.diff(total)
    is_lot = gains > 8 * deviation(gains) + 1e-12
    if len(gains) < 4 or not is_lot.any():
        is_lot = gains > 0
    ends = np.flatnonzero(is_lot & ~np.r_[is_lot[1:], False]) + 1
    is_coarse = len(ends) >= 8 and np.median(np.diff(time_min[ends])) > 0.25
    if (
        is_coarse
        and is_lot.mean() < 1 / 3
        and 0.8 < gains[is_lot].sum() / (np.ptp(total) or 1) < 1.2
    ):
        # A far longer wait at the end is a stop, which the last row shows.
        has_stopped = time_min[-1] - time_min[ends[-1]] > 3 * np.diff(time_min[ends]).max()
        return np.concatenate([rows[:1], ends, rows[-1:] if has_stopped else rows[:0]])
    # A filter that has nearly plugged gains a digit now and then, and has not stopped in between.
    digit, moved = resolution(total), np.flatnonzero(gains)
    if not digit or not len(moved) or (gains < 0).any():
        return rows
    around = gains[
        moved[np.clip(np.searchsorted(moved, rows[:-1]) + np.array([[-1], [0]]), 0, len(moved) - 1)]
    ]
    is_slow = (gains == 0) & (around < 2.5 * digit).all(axis=0) & (np.diff(time_min) > 0.25)
    return np.flatnonzero(~np.r_[False, is_slow & (rows[:-1] > moved[0])])
