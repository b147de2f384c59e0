"""Flux from a balance or a totaliser, through spikes and emptied vessels."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from retentate.core.arrays import Flags, Floats, Integers
from retentate.membrane._kinds import Numeric, same_kind
from retentate.membrane.series import spells
from retentate.membrane.water import density_kg_m3


@same_kind
def flux_from_mass(
    time_min: Numeric,
    mass_g: Numeric,
    area_m2: float,
    temperature_c: float = 20.0,
    window_min: float = 1.0,
) -> Numeric:
    """Returns the flux in LMH at each reading of a balance, or NaN where the balance was disturbed.

    J = (dm/dt) / (ρ A) (Gaudio, 2023, equation 1). The slope is fitted in windows, with a free offset
    after each jump, so the vessel may be emptied. In each window, the reading should rise by at least
    five drops, or five steps of its last digit.

    Args:
        time_min: Rising times.
        mass_g: The balance's readings, m.
        area_m2: The membrane's area, A.
        temperature_c: The water's temperature, which sets its density, ρ.
        window_min: The length of a window.

    >>> flux_from_mass([0, 1, 2, 3], [0, 2, 4, 6], 0.001).round().tolist()
    [120.0, 120.0, 120.0, 120.0]
    """
    windows = window_rates(time_min, mass_g / density_kg_m3(temperature_c) / area_m2, window_min)
    return (
        60 * np.r_[windows.rate_per_min, np.nan][np.searchsorted(windows.end_min, time_min - 1e-9)]
    )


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
    # A total never goes back, so a running median passes drips and emptying, and removes only spikes.
    smooth, moves = median_filter(amount, size=7, mode="nearest"), np.abs(np.diff(amount))
    spikes = np.abs(amount - smooth) > (8 * np.median(moves[moves > 0]) if moves.any() else 0)
    amount = np.where(spikes, smooth, amount)
    slot = np.floor(time_min / window_min + 1e-6)
    bounds = np.unique([0, *(np.flatnonzero(np.diff(slot)) + 1), len(slot) - 1])
    window = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))

    gains, steps_min = np.diff(amount), np.diff(time_min)
    jumps = _jumps(gains, steps_min, bounds)
    # The balance settles for two readings beside a jump, which a window of twelve can spare.
    clean = ~(jumps | (maximum_filter1d(jumps, 5) & (np.diff(bounds)[window] >= 12)))

    # Least squares on a run of readings weights each gain by a parabola over the run.
    firsts, ends = spells(2 * window + clean)
    run_start, run_end = (np.repeat(time_min[rows], ends - firsts) for rows in (firsts, ends))
    middle = time_min[:-1] + steps_min / 2
    weights = clean * (middle - run_start) * (run_end - middle)
    total = np.bincount(window, weights * steps_min)
    rates = np.bincount(window, weights * gains) / np.where(total > 0, total, np.nan)

    edges = time_min[bounds]
    nominal = np.round(edges / window_min) * window_min
    on_edge = np.abs(edges - nominal) <= 0.1 * window_min
    # A rate needs half a window of undisturbed readings.
    rates[np.bincount(window, clean * steps_min) < np.diff(edges) / 2] = np.nan
    whole = np.diff(edges) >= window_min / 2
    edges = np.where(on_edge, nominal, edges)
    disturbed = np.bincount(window, jumps) > 0
    return Windows(
        edges[:-1][whole], edges[1:][whole], rates[whole], disturbed[whole], int(spikes.sum())
    )


def _jumps(gains: Floats, steps_min: Floats, bounds: Integers) -> Flags:
    """Marks gains three times the largest that nearby windows usually hold, drips included."""
    expected = median_filter(gains / steps_min, size=15, mode="nearest") * steps_min
    residual = np.abs(gains - expected)
    # Falls are left out of the usual residual, so that emptying in every window still shows.
    largest = np.maximum.reduceat(np.where(gains < 0, 0, residual), bounds[:-1])
    usual = median_filter(largest, size=11, mode="mirror")
    return np.asarray(
        residual > np.maximum(3 * np.repeat(usual, np.diff(bounds)), 2 * np.abs(expected))
    )
