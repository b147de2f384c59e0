"""Decides which flux values describe the membrane, and which a pause or a disturbance."""

import numpy as np
from scipy.ndimage import median_filter

from retentate.core.arrays import Flags, Floats

_NEIGHBOURS = 8
_OUTLIER_DEVIATIONS = 4.5
_MIN_OUTLIER = 0.025
_PAUSED_SHARE = 0.15
_STOPPED_SHARE = 0.04
_LONG_SERIES = 400
_BLOCK = 20_000


def flow_level(flux: Floats) -> float:
    """Returns the flux at which half of the permeate passed, however long the log stood idle."""
    levels = np.sort(np.maximum(median_filter(flux, size=3, mode="mirror"), 0))
    totals = np.cumsum(levels)
    return float(levels[np.searchsorted(totals, totals[-1] / 2)])


def find_pauses(flux: Floats) -> Flags:
    """Marks values at which the flow had stopped.

    A membrane may foul to almost nothing, so a low value is a pause only if the flow comes back
    later, or if it fell at a stroke and never came back.
    """
    level = median_filter(np.nan_to_num(flux), size=5, mode="nearest")
    level[-2:] = np.median(level[-5:])
    # Flow counts as back only where it holds for three values.
    sustained = np.minimum.reduce([np.roll(level, -shift) for shift in range(3)])
    sustained[-2:] = level[-1]
    later = np.maximum.accumulate(sustained[::-1])[::-1]
    paused = (flux < _PAUSED_SHARE * later) | (flux <= 0)

    remaining = np.maximum(later, flux)
    before, earlier = (np.r_[np.full(lag, flux[0]), flux[:-lag]][: len(flux)] for lag in (2, 4))
    at_a_stroke = (remaining < _STOPPED_SHARE * before) & (before > 0.6 * earlier)
    # What is left after a slow end is the balance's noise, which goes both ways.
    only_noise = (later < _STOPPED_SHARE * flow_level(flux)) & (flux <= 0)
    stopped = (at_a_stroke & (np.arange(len(flux)) > 3)) | only_noise
    if stopped.any():
        paused[stopped.argmax() :] = True
    return np.asarray(paused & ~np.isnan(flux))


def find_outliers(time_min: Floats, flux: Floats, suspect: Flags) -> Flags:
    """Marks positive fluxes that stand apart from their neighbours.

    `suspect` marks those already known to have been touched, which get less benefit of the doubt.
    """
    outliers = np.zeros(len(flux), dtype=bool)
    log_flux = np.log(flux)
    gaps = np.diff(np.unique(flux))
    # Readings with few digits scatter by one digit while their median scatter is zero.
    digit = (gaps.min() if 0 < len(gaps) < len(flux) / 2 else 0.0) / flux
    for _ in range(2):  # the first pass uncovers outliers that larger ones were hiding
        kept = np.flatnonzero(~outliers)
        outliers[kept] = _stand_apart(time_min[kept], log_flux[kept], suspect[kept], digit[kept])
    kept = np.flatnonzero(~outliers)
    if len(kept) > _LONG_SERIES:
        # In a dense log a disturbance lasts for many readings, so judge stretches as well.
        stretches = np.array_split(kept, _LONG_SERIES // 4)
        times, levels, digits = (
            np.array([np.median(values[rows]) for rows in stretches])
            for values in (time_min, log_flux, digit)
        )
        odd = _stand_apart(times, levels, np.zeros(len(times), dtype=bool), digits)
        for index in np.flatnonzero(odd):
            outliers[stretches[index]] = True
    return outliers


def _stand_apart(times: Floats, values: Floats, suspect: Flags, digit: Floats) -> Flags:
    count = len(values)
    if count <= _NEIGHBOURS:  # too few for a line, so only a gross break in order counts
        breaks = np.abs(values - median_filter(values, size=3, mode="nearest"))
        usual = np.median(np.abs(np.diff(values))) if count > 4 else np.inf
        return np.asarray(breaks > max(0.25, 5 * usual))
    residuals = values - _neighbours_line(times, values)
    sizes = np.abs(residuals)
    local = median_filter(sizes, size=min(31, count), mode="mirror")
    deviation = 1.4826 * np.maximum(local, np.median(sizes))
    limit = np.maximum(_OUTLIER_DEVIATIONS * deviation, _MIN_OUTLIER) + 1.5 * digit
    limit = np.where(suspect, limit / 2, limit)
    # On a sharp bend the line misses too, but there the values stay in order.
    out_of_order = np.abs(values - median_filter(values, size=5, mode="nearest")) > limit / 3
    out_of_order[-1] = True
    # A first value may be far above the rest, as flux can fall steeply. It is not far below.
    first_step, second_step = values[0] - values[1], abs(values[1] - values[2])
    out_of_order[0] = first_step < 0 or first_step > max(10 * second_step, np.log(8))
    return np.asarray((sizes > limit) & out_of_order)


def _neighbours_line(times: Floats, values: Floats) -> Floats:
    """Predicts each value from a median line through its neighbours, in log time."""
    count, half = len(values), _NEIGHBOURS // 2
    x = np.log(times - times[0] + 0.02 * (times[-1] - times[0]) + 1e-12)
    predictions = []
    for own in np.array_split(np.arange(count)[:, None], count // _BLOCK + 1):
        others = np.clip(own - half, 0, count - _NEIGHBOURS - 1) + np.arange(_NEIGHBOURS)
        others += others >= own
        near_x, near_y = x[others] - x[own], values[others]
        runs = np.maximum(near_x[:, half:] - near_x[:, :half], 1e-12)
        slopes = np.median((near_y[:, half:] - near_y[:, :half]) / runs, axis=1)
        predictions.append(np.median(near_y - slopes[:, None] * near_x, axis=1))
    return np.concatenate(predictions)


def find_ramp(flux: Floats) -> Flags:
    """Marks a short opening stretch in which flux climbs to its peak as the pressure comes up."""
    ramp = np.zeros(len(flux), dtype=bool)
    level = median_filter(flux, size=3, mode="nearest")
    peak = int(level.argmax())
    noise = float(np.median(np.abs(np.diff(flux)))) if len(flux) > 1 else 0.0
    if peak <= len(flux) // 5 and level[0] < 0.97 * level[peak] - 4 * noise:
        ramp[:peak] = True
        ramp[int(np.argmax(flux >= 0.97 * level[peak])) :] = False
    return ramp


def find_steps(time_min: Floats, flux: Floats) -> list[tuple[float, float]]:
    """Returns the time and relative size of lasting jumps, which no fouling law makes."""
    side = max(4, len(flux) // 100)
    if len(flux) < 4 * side:
        return []
    level = median_filter(np.log(flux), size=side + 1 - side % 2, mode="nearest")[:: side // 4]
    times = time_min[:: side // 4]
    changes = np.diff(level)
    rates = np.abs(changes) / np.maximum(np.diff(times), 1e-12)
    usual = median_filter(rates, size=9, mode="nearest") * np.diff(times)
    noise = np.median(np.abs(np.diff(np.log(flux))))
    jumps = np.flatnonzero(np.abs(changes) > 0.08 + 3 * usual + 4 * noise)
    return [(float(times[i + 1]), float(np.expm1(changes[i]))) for i in jumps if i > 3]
