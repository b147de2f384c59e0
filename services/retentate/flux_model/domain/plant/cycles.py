"""A plant's filtration cycles, and the resistance within each.

Resistance here is TMP / flux at 20 °C, which a change of flux or temperature leaves alone.
"""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.calendar import DAY_MIN
from retentate.core.errors import InputError
from retentate.flux_model.domain.history.cleanings import find_falls
from retentate.flux_model.domain.history.levels import Levels
from retentate.flux_model.domain.logs.controller import timer_restarts
from retentate.flux_model.domain.logs.description import Description
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.logs.states import (
    FILTRATION,
    FLOWING_SHARE,
    segments,
    typical_flux,
)

MIN_CYCLES = 6  # with fewer, cycles cannot give a trend, and the filtration is taken as continuous
LONGEST_CYCLE_MIN = 6 * 60.0  # no plant cleans this often, so such falls are backflushes


@dataclass(frozen=True)
class Filtration:
    """What the readings during filtration show.

    Attributes:
        resistance: At each reading (n,), and NaN outside filtration.
        idle_tmp: The gauge's reading at no flow, which was subtracted.
        held: `flux` or `pressure`.
        cycles: One row for each stretch of filtration that has three settled readings.
    """

    resistance: Floats
    idle_tmp: float
    held: str
    unlogged_backflushes: int
    cycles: dict[str, Floats]


def filtration_of(log: PressureLog, states: Integers) -> Filtration:
    """Fits a line to each cycle's resistance, given `states` (n,)."""
    filtering = states == FILTRATION
    held = Description(log.flux[filtering], log.tmp[filtering]).held or "flux"
    least_flux = FLOWING_SHARE * typical_flux(log.flux) if held == "flux" else 0
    filtering &= (log.flux > least_flux) & (log.tmp > (idle_tmp := log.gauge.offset))
    if filtering.sum() < 6:
        raise InputError(
            "The log has fewer than six readings during filtration, with flow and pressure. "
            "Check the columns of flux and pressure, or give a longer log."
        )
    resistance = (log.tmp - idle_tmp) / np.where(filtering, log.flux * log.to_20c, np.nan)
    starts, ends = segments(log.time_min, filtering)
    spells_min = (log.time_min[ends - 1] - log.time_min[starts])[filtering[starts]]
    if (flushes := timer_restarts(log, filtering, LONGEST_CYCLE_MIN)) is None:
        flushes = _unlogged_backflushes(log, resistance, starts, spells_min)
    flushes = _after_start_up(flushes, starts, len(filtering))
    starts = np.union1d(starts, flushes)
    steady = log.flux if held == "flux" else log.tmp
    cycles = _cycles(log, starts, filtering, steady, resistance)
    return Filtration(resistance, idle_tmp, held, len(flushes), cycles)


def _after_start_up(rows: Integers, starts: Integers, count: int) -> Integers:
    """Keeps the rows that would begin a cycle. What comes much sooner after a pause is its start-up."""
    edges = np.union1d(starts, rows)
    usual = np.median(np.repeat(lengths := np.diff(np.r_[edges, count]), lengths))
    ages = rows - starts[np.searchsorted(starts, rows, "right") - 1]
    return np.asarray(rows[ages > usual / 5])


def _unlogged_backflushes(
    log: PressureLog, resistance: Floats, starts: Integers, spells_min: Floats
) -> Integers:
    """Returns the rows that follow them. Rarer falls are left to be found as cleanings."""
    rows = np.flatnonzero(resistance > 0)
    if len(spells_min) >= MIN_CYCLES and np.median(spells_min) < 45:  # too short to hide any
        return rows[:0]
    readings = Levels(log.time_min[rows] / DAY_MIN, resistance[rows])
    points = readings.thinned(250_000)
    falls = find_falls(points)
    found = rows[np.searchsorted(readings.days, (points.days[falls - 1] + points.days[falls]) / 2)]
    found = _after_start_up(found, starts, len(resistance))
    if len(found) < max(MIN_CYCLES - 1, len(spells_min) + 1):
        return rows[:0]
    return found if np.median(np.diff(log.time_min[found])) <= LONGEST_CYCLE_MIN else rows[:0]


def _cycles(
    log: PressureLog, starts: Integers, filtering: Flags, steady: Floats, resistance: Floats
) -> dict[str, Floats]:
    """Leaves out readings while the flow settles. `steady` (n,) is whichever is held."""
    ends = np.r_[starts[1:], len(filtering)]
    lengths = ends - starts
    # The pressure lags the pump for a tenth of a cycle, and the last reading may catch it stopping.
    lags = np.ceil(lengths / 10).astype(np.int64) * (lengths > 3)
    settled = filtering & (np.arange(len(filtering)) >= np.repeat(starts + lags, lengths))
    levels = np.where(filtering[starts], np.add.reduceat(steady, starts) / lengths, 1)
    settled &= np.abs(steady / np.repeat(levels, lengths) - 1) < 0.15
    counts = np.add.reduceat(settled, starts, dtype=np.int64)
    settled &= np.repeat(counts >= 3, lengths)
    counts = counts[kept := np.flatnonzero(counts >= 3)]
    firsts, resistance = np.cumsum(counts) - counts, resistance[settled]
    weights = 1 / resistance**2  # noise grows with the level

    def mean(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, firsts) / counts)

    age_min = log.time_min[settled] - np.repeat(log.time_min[starts[kept]], counts)
    middle_min = mean(weights * age_min) / mean(weights)
    age_min -= np.repeat(middle_min, counts)
    level = mean(weights * resistance) / mean(weights)
    weights *= age_min
    slope = mean(weights * resistance) / mean(weights * age_min)
    duration_min = log.time_min[ends[kept] - 1] - log.time_min[starts[kept]]
    flux = mean(log.flux[settled])
    return {
        "start_min": log.time_min[starts[kept]],
        "duration_min": duration_min,
        "flux": flux,
        "tmp": mean(log.tmp[settled]),
        "permeability_20c": 1 / mean(resistance),
        "tmp_rise_20c_per_min": slope * flux,
        "start_resistance": level - slope * middle_min,
        "end_resistance": level + slope * (duration_min - middle_min),
    }
