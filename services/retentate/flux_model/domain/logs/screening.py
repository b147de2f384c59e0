"""Decides which flux values describe the membrane, and which a pause or a disturbance."""

import numpy as np
from scipy.ndimage import median_filter

from retentate.core.arrays import Flags, Floats
from retentate.flux_model.domain.scatter import MAD_TO_SIGMA

# Every threshold here was chosen by judgement, and checked on simulated logs.
# A pause is under this share of a later flux. A final stop is under the second share of the flux
# just before it, which must itself be over the third share of the flux before that.
_PAUSED_SHARE, _STOPPED_SHARE, _STEADY_SHARE = 0.15, 0.04, 0.6
# An outlier misses the line through its neighbours by this many robust deviations or by this much
# log flux, whichever is more, plus this many steps of the last digit.
_OUTLIER_DEVIATIONS, _MIN_OUTLIER, _OUTLIER_DIGITS = 4.5, 0.025, 1.5
_NEIGHBOURS, _NOISE_WINDOW = 8, 31  # values that give the line, and the local deviation
_GROSS_OUTLIER, _GROSS_STEPS = 0.25, 5  # a short series' limit, in log flux and in median steps
_MAX_FIRST_RATIO, _MAX_FIRST_STEPS = 8, 10  # the first fall's limit, as a ratio and in second steps
_LONG_SERIES = 400  # a longer series is also screened in stretches
_RAMP_END = 0.97  # the start-up ends at this share of the peak flux
_MIN_STEP, _STEP_TRENDS = 0.08, 3  # a step exceeds this log flux plus this many usual changes
_NOISE_MARGIN = 4  # a ramp or step must also clear this many median differences
_BLOCK = 2000  # values handled at once, which bounds the memory


def median_flux(flux: Floats) -> float:
    """Returns the volume-weighted median of flux (n,), which idle time does not affect."""
    levels = np.sort(np.maximum(median_filter(flux, size=3, mode="mirror"), 0))
    totals = np.cumsum(levels)
    return float(levels[np.searchsorted(totals, totals[-1] / 2)])


def find_pauses(flux: Floats) -> Flags:
    """Marks the values (n,) at which the flow had stopped.

    A membrane may foul to almost nothing, so a low value is a pause only if the flow comes back
    later, or if it fell abruptly and never came back.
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
    abrupt = (remaining < _STOPPED_SHARE * before) & (before > _STEADY_SHARE * earlier)
    # What is left after a slow end is the balance's noise, which goes both ways.
    only_noise = (later < _STOPPED_SHARE * median_flux(flux)) & (flux <= 0)
    stopped = (abrupt & (np.arange(len(flux)) > 3)) | only_noise
    if stopped.any():
        paused[stopped.argmax() :] = True
    return np.asarray(paused & ~np.isnan(flux))


def find_outliers(time_min: Floats, flux: Floats, suspect: Flags) -> Flags:
    """Marks outliers among positive fluxes (n,), by a Hampel-type test about a local median line.

    The limit is halved where `suspect` (n,) marks a known disturbance.
    """
    outliers = np.zeros(len(flux), dtype=bool)
    log_flux = np.log(flux)
    gaps = np.diff(np.unique(flux))
    # Readings with few digits scatter by one digit while their median scatter is zero.
    digit = (gaps.min() if 0 < len(gaps) < len(flux) / 2 else 0.0) / flux
    for _ in range(2):  # the first pass uncovers outliers that larger ones were hiding
        kept = np.flatnonzero(~outliers)
        outliers[kept] = _local_outliers(time_min[kept], log_flux[kept], suspect[kept], digit[kept])
    kept = np.flatnonzero(~outliers)
    if len(kept) > _LONG_SERIES:
        # In a dense log a disturbance lasts for many readings, so judge stretches as well.
        stretches = np.array_split(kept, _LONG_SERIES // 4)
        times, levels, digits = (
            np.array([np.median(values[rows]) for rows in stretches])
            for values in (time_min, log_flux, digit)
        )
        odd = _local_outliers(times, levels, np.zeros(len(times), dtype=bool), digits)
        for index in np.flatnonzero(odd):
            outliers[stretches[index]] = True
    return outliers


def _local_outliers(times: Floats, values: Floats, suspect: Flags, digit: Floats) -> Flags:
    count = len(values)
    if count <= _NEIGHBOURS:  # too few for a line, so only a gross break in order counts
        breaks = np.abs(values - median_filter(values, size=3, mode="nearest"))
        usual = np.median(np.abs(np.diff(values))) if count > 4 else np.inf
        return np.asarray(breaks > max(_GROSS_OUTLIER, _GROSS_STEPS * usual))
    residuals = values - _neighbours_line(times, values)
    sizes = np.abs(residuals)
    local = median_filter(sizes, size=min(_NOISE_WINDOW, count), mode="mirror")
    deviation = MAD_TO_SIGMA * np.maximum(local, np.median(sizes))
    limit = np.maximum(_OUTLIER_DEVIATIONS * deviation, _MIN_OUTLIER) + _OUTLIER_DIGITS * digit
    limit = np.where(suspect, limit / 2, limit)
    # On a sharp bend the line misses too, but there the values stay in order.
    out_of_order = np.abs(values - median_filter(values, size=5, mode="nearest")) > limit / 3
    out_of_order[-1] = True
    # A first value may be far above the rest, as flux can fall steeply. It is not far below.
    first_step, second_step = values[0] - values[1], abs(values[1] - values[2])
    steepest = max(_MAX_FIRST_STEPS * second_step, np.log(_MAX_FIRST_RATIO))
    out_of_order[0] = first_step < 0 or first_step > steepest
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
        slopes = _row_medians((near_y[:, half:] - near_y[:, :half]) / runs)
        predictions.append(_row_medians(near_y - slopes[:, None] * near_x))
    return np.concatenate(predictions)


def _row_medians(values: Floats) -> Floats:
    """For short rows of an even length, sorting is several times as quick as np.median."""
    ordered, half = np.sort(values, axis=1), values.shape[1] // 2
    return (ordered[:, half - 1] + ordered[:, half]) / 2


def find_ramp(flux: Floats) -> Flags:
    """Marks the start-up, in which flux (n,) climbs to its peak as the pressure comes up."""
    ramp = np.zeros(len(flux), dtype=bool)
    level = median_filter(flux, size=3, mode="nearest")
    peak = int(level.argmax())
    noise = float(np.median(np.abs(np.diff(flux)))) if len(flux) > 1 else 0.0
    if peak <= len(flux) // 5 and level[0] < _RAMP_END * level[peak] - _NOISE_MARGIN * noise:
        ramp[:peak] = True
        ramp[int(np.argmax(flux >= _RAMP_END * level[peak])) :] = False
    return ramp


def find_steps(time_min: Floats, flux: Floats) -> list[tuple[float, float]]:
    """Returns the minute and relative size of each lasting jump in flux (n,), by a median filter."""
    side = max(4, len(flux) // 100)
    if len(flux) < 4 * side:
        return []
    level = median_filter(np.log(flux), size=side + 1 - side % 2, mode="nearest")[:: side // 4]
    times = time_min[:: side // 4]
    changes = np.diff(level)
    rates = np.abs(changes) / np.maximum(np.diff(times), 1e-12)
    usual = median_filter(rates, size=9, mode="nearest") * np.diff(times)
    noise = np.median(np.abs(np.diff(np.log(flux))))
    jumps = np.flatnonzero(
        np.abs(changes) > _MIN_STEP + _STEP_TRENDS * usual + _NOISE_MARGIN * noise
    )
    return [(float(times[i + 1]), float(np.expm1(changes[i]))) for i in jumps if i > 3]
