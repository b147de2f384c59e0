"""Fouling in a constant-flux plant: each cycle, the long-term trend, and the time to a limit.

Resistance here is TMP / flux at 20 °C, which a change of flux or temperature leaves alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.stats import theilslopes

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.errors import InputError
from retentate.declared.results import Estimate, Trend
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.plant.states import (
    FILTRATION,
    FLOWING_SHARE,
    RELAXATION,
    STOP,
    segments,
    typical_flux,
)

_DAY_MIN = 1440.0
# The rest were chosen by judgement.
_TREND_BLOCKS = 24  # a trend is fitted to this many block medians
_CLEANING_DROP = 0.2  # a lasting fall in resistance by this share is taken for a cleaning
_MIN_CYCLES = 6  # with fewer, the filtration is taken as continuous
# The gauge's offset needs this many idle readings. Above this share of the TMP it is held pressure.
_MIN_IDLE_READINGS, _MAX_OFFSET_SHARE = 10, 0.4
# Readings are settled after this share of a cycle, if their flux is this close to its mean.
_SETTLING_SHARE, _FLUX_TOLERANCE = 0.1, 0.15


@dataclass(frozen=True)
class PlantAnalysis:
    """Rates are shares of the clean resistance, which is the lowest that lasted.

    Attributes:
        cycles: One row for each stretch of filtration that has three settled readings.
        idle_tmp: The gauge's reading at no flow, which was subtracted.
        baseline, peak: The trends of resistance at the start and at the end of cycles.
        reversible_share: Of the resistance that built up within cycles, what the pauses removed.
    """

    cycles: dict[str, Floats]
    idle_tmp: float
    clean_resistance: float
    cleanings_min: list[float]
    baseline: Trend
    peak: Trend
    reversible_share: float | None


def analyse_plant(log: PressureLog, states: Integers) -> PlantAnalysis:
    """Fits a line to each cycle's resistance, and Theil-Sen trends (Sen, 1968), given `states` (n,)."""
    filtering = (states == FILTRATION) & (log.flux > FLOWING_SHARE * typical_flux(log.flux))
    if filtering.sum() < 6:
        raise InputError(
            "The log has fewer than six readings during filtration, with flow and pressure."
        )
    idle = np.isin(states, (RELAXATION, STOP))
    idle_tmp = float(np.median(log.tmp[idle])) if idle.sum() >= _MIN_IDLE_READINGS else 0.0
    if abs(idle_tmp) > _MAX_OFFSET_SHARE * np.median(log.tmp[filtering]):
        idle_tmp = 0.0
    resistance = (log.tmp - idle_tmp) / np.where(filtering, log.flux * log.to_20c, np.nan)
    cycles = _cycles(log, filtering & (resistance > 0), resistance)

    if len(cycles["start_min"]) >= _MIN_CYCLES:
        times, low, high = cycles["start_min"], cycles["start_resistance"], cycles["end_resistance"]
    else:  # in continuous filtration, every reading is a point of the trend
        times, low = log.time_min[resistance > 0], resistance[resistance > 0]
        high = low
    cleanings = _cleanings(times, low)
    since = cleanings[-1] if cleanings else 0.0
    end_min = float(log.time_min[-1])
    built = (cycles["end_resistance"] - cycles["start_resistance"])[:-1]
    removed = cycles["end_resistance"][:-1] - cycles["start_resistance"][1:]
    ordinary = ~np.isin(np.arange(len(built)), np.searchsorted(cycles["start_min"], cleanings) - 1)
    measurable = len(built) >= _MIN_CYCLES - 1 and built[ordinary].sum() > 0
    return PlantAnalysis(
        cycles=cycles,
        idle_tmp=idle_tmp,
        clean_resistance=float(_block_medians(times, low, 100)[1].min()),
        cleanings_min=cleanings,
        baseline=_trend(times, low, since, end_min),
        peak=_trend(times, high, since, end_min),
        reversible_share=float(np.clip(removed[ordinary].sum() / built[ordinary].sum(), 0, 1))
        if measurable
        else None,
    )


def _cycles(log: PressureLog, filtering: Flags, resistance: Floats) -> dict[str, Floats]:
    """Fits a line to each cycle's resistance, leaving out readings while the flow settles."""
    starts, ends = segments(log, filtering)
    segment = np.repeat(np.arange(len(starts)), ends - starts)
    position, length = np.arange(len(segment)) - starts[segment], (ends - starts)[segment]
    flux_level = np.bincount(segment, log.flux) / (ends - starts)
    # The pressure lags the pump at the start, and the last reading may catch it stopping.
    settled = filtering & (position >= np.ceil(_SETTLING_SHARE * length) * (length > 3))
    settled &= np.abs(log.flux / np.where(filtering, flux_level[segment], 1) - 1) < _FLUX_TOLERANCE
    counts = np.bincount(segment, settled)
    settled &= counts[segment] >= 3
    kept, group = np.unique(segment[settled], return_inverse=True)

    def mean(values: Floats) -> Floats:
        return np.bincount(group, values) / counts[kept]

    age_min = log.time_min[settled] - log.time_min[starts[kept]][group]
    centred, level = age_min - mean(age_min)[group], mean(resistance[settled])
    slope = mean(centred * resistance[settled]) / mean(centred**2)
    duration_min = log.time_min[ends[kept] - 1] - log.time_min[starts[kept]]
    flux = mean(log.flux[settled])
    return {
        "start_min": log.time_min[starts[kept]],
        "duration_min": duration_min,
        "flux": flux,
        "tmp": mean(log.tmp[settled]),
        "permeability_20c": 1 / level,
        "tmp_rise_20c_per_min": slope * flux,
        "start_resistance": level - slope * mean(age_min),
        "end_resistance": level + slope * (duration_min - mean(age_min)),
    }


def _block_medians(times: Floats, values: Floats, blocks: int) -> tuple[Floats, Floats]:
    parts = np.array_split(np.arange(len(times)), max(min(blocks, len(times) // 3), 1))
    x, y = (np.array([np.median(column[p]) for p in parts]) for column in (times, values))
    return x, y


def _cleanings(times: Floats, resistance: Floats) -> list[float]:
    side = int(np.clip(len(times) // 100, 3, 50))
    if len(times) < 4 * side:
        return []
    level = median_filter(resistance, size=2 * side + 1, mode="nearest")
    lag = max(side // 3, 1)
    dropped = np.flatnonzero(level[lag:] < (1 - _CLEANING_DROP) * level[:-lag])
    # Each drop shows at several neighbouring places, and the steepest of them is the cleaning.
    found = []
    groups = np.split(dropped, np.flatnonzero(np.diff(dropped) > side) + 1)
    for near in filter(len, groups):
        after = near[0] + 1 + int(np.diff(resistance[near[0] : near[-1] + lag + 1]).argmin())
        if len(times) - after >= 3:
            found.append(float(times[after]))
    return found


def _trend(times: Floats, resistance: Floats, since_min: float, end_min: float) -> Trend:
    """The interval also spans the slope of the latest third, since fouling often speeds up."""
    recent = times >= since_min
    x, y = _block_medians(times[recent], resistance[recent], _TREND_BLOCKS)
    if len(x) < 3:
        return Trend(since_min, float(y[-1]), Estimate(np.nan, np.nan, np.nan))
    line, latest = theilslopes(y, x), slice(-max(len(x) // 3, 3), None)
    late_slope = theilslopes(y[latest], x[latest]).slope
    now = np.median((y + line.slope * (end_min - x))[-3:])
    slopes = (line.slope, min(line.low_slope, late_slope), max(line.high_slope, late_slope))
    return Trend(since_min, float(now), Estimate(*(float(slope) * _DAY_MIN for slope in slopes)))


def days_to_limit(
    log: PressureLog, states: Integers, analysis: PlantAnalysis, limit: float
) -> Estimate:
    """Extrapolates the peak resistance to `limit`, in the log's TMP unit. Infinity means never.

    Days count from the end of the log, at its latest flux and temperature.
    """
    rows = np.flatnonzero(states == FILTRATION)
    latest = rows[-max(len(rows) // 10, 1) :]
    # The limit is met first at the highest flux in regular use.
    load = np.quantile(log.flux[latest], 0.9) * np.quantile(log.to_20c[latest], 0.5)
    margin = max((limit - analysis.idle_tmp) / load - analysis.peak.now, 0.0)
    rise = analysis.peak.per_day
    days = (
        0.0 if not margin else margin / rate if rate > 0 else np.inf
        for rate in (rise.value, rise.high, rise.low)
    )
    return Estimate(*(max(float(left) - log.silent_min / _DAY_MIN, 0.0) for left in days))
