"""Turns a cumulative reading into mean rates over windows, through spikes and emptied vessels."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from retentate.core.arrays import Flags, Floats, Integers

# All were chosen by judgement.
_MIN_CLEAN_SHARE = 0.5  # a window needs this share of its length undisturbed
_SETTLING_READINGS, _DENSE_READINGS = 2, 12  # readings dropped beside a jump, in a window this full
_SPIKE_MOVES = 8  # a spike is this many median moves from the running median
_JUMP_TO_USUAL, _JUMP_TO_EXPECTED = 3, 2  # a jump exceeds the usual residual and the expected gain


@dataclass(frozen=True)
class Windows:
    """Mean rates of a cumulative reading.

    Attributes:
        start_min, end_min: Each window's edges.
        rate_per_min: NaN where too little of the window was undisturbed.
        disturbed: Whether the reading jumped in the window, as when a vessel is emptied.
        spike_count: How many single readings were replaced by their neighbours' median.
    """

    start_min: Floats
    end_min: Floats
    rate_per_min: Floats
    disturbed: Flags
    spike_count: int


def window_rates(time_min: Floats, amount: Floats, window_min: float) -> Windows:
    """Returns the slope of `amount` (n,) in consecutive windows that count from time zero.

    Each slope is a least-squares fit with a free offset after every jump. Where readings are
    further apart than a window, a window runs from one reading to the next.
    """
    amount, spike_count = _without_spikes(amount)
    slot = np.floor(time_min / window_min + 1e-6)
    bounds = np.unique([0, *(np.flatnonzero(np.diff(slot)) + 1), len(slot) - 1])
    window = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))

    gains, steps_min = np.diff(amount), np.diff(time_min)
    jumps = _jumps(gains, steps_min, bounds)
    dense = np.diff(bounds)[window] >= _DENSE_READINGS
    clean = ~(jumps | (maximum_filter1d(jumps, 2 * _SETTLING_READINGS + 1) & dense))

    # Least squares on a run of readings weights each gain by a parabola over the run.
    opens_run = np.r_[True, (np.diff(window) != 0) | (clean[1:] != clean[:-1])]
    firsts, run = np.flatnonzero(opens_run), np.cumsum(opens_run) - 1
    run_start, run_end = time_min[firsts][run], time_min[np.r_[firsts[1:], len(gains)]][run]
    middle = time_min[:-1] + steps_min / 2
    weights = clean * (middle - run_start) * (run_end - middle)
    total = np.bincount(window, weights * steps_min)
    rates = np.bincount(window, weights * gains) / np.where(total > 0, total, np.nan)

    edges = time_min[bounds]
    nominal = np.round(edges / window_min) * window_min
    on_edge = np.abs(edges - nominal) <= 0.1 * window_min
    rates[np.bincount(window, clean * steps_min) < _MIN_CLEAN_SHARE * np.diff(edges)] = np.nan
    whole = np.diff(edges) >= _MIN_CLEAN_SHARE * window_min
    edges = np.where(on_edge, nominal, edges)
    disturbed = np.bincount(window, jumps) > 0
    return Windows(edges[:-1][whole], edges[1:][whole], rates[whole], disturbed[whole], spike_count)


def _without_spikes(amount: Floats) -> tuple[Floats, int]:
    """A running median passes ramps, drips and emptying unchanged, and removes only spikes."""
    moves = np.abs(np.diff(amount))
    moves = moves[moves > 0]
    if not len(moves):
        return amount, 0
    smooth = median_filter(amount, size=7, mode="nearest")
    spikes = np.abs(amount - smooth) > _SPIKE_MOVES * np.median(moves)
    return np.where(spikes, smooth, amount), int(spikes.sum())


def _jumps(gains: Floats, steps_min: Floats, bounds: Integers) -> Flags:
    """Marks gains far beyond the largest that nearby windows usually hold, drips included."""
    expected = median_filter(gains / steps_min, size=15, mode="nearest") * steps_min
    residual = np.abs(gains - expected)
    # Falls are left out of the usual residual, so that emptying in every window still shows.
    largest = np.maximum.reduceat(np.where(gains < 0, 0, residual), bounds[:-1])
    usual = median_filter(largest, size=11, mode="mirror")
    limit = _JUMP_TO_USUAL * np.repeat(usual, np.diff(bounds))
    return np.asarray(residual > np.maximum(limit, _JUMP_TO_EXPECTED * np.abs(expected)))
