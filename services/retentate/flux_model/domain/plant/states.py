"""What a plant was doing at each reading."""

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.encoding import Encoded
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.logs.spells import BACKWASHING, RELAXING, STOPPED, named

STATES = ("filtration", "relaxation", "backwash", "stop")
FILTRATION, RELAXATION, BACKWASH, STOP = range(4)
# All were chosen by judgement.
FLOWING_SHARE = 0.25  # a flux or pressure counts as present from this share of its typical value
_LONGEST_RELAXATION_MIN = 5.0  # a longer pause is a stop, unless it is short beside the cycles
_FILTERING_SHARE = 0.6  # a status means filtration if this share of its readings have flow
_STATUS_WORDS = {RELAXATION: RELAXING, BACKWASH: BACKWASHING, STOP: STOPPED}


def typical_flux(flux: Floats) -> float:
    """Returns the volume-weighted lower quartile of flux (n,), which idle time does not affect."""
    levels = np.sort(np.maximum(flux, 0))
    totals = np.cumsum(np.minimum(levels, 3 * np.quantile(levels[levels > 0], 0.99)))
    return float(levels[np.searchsorted(totals, totals[-1] / 4)])


def segments(log: PressureLog, kinds: Flags | Integers) -> tuple[Integers, Integers]:
    """Returns the start and end rows (k,) of stretches of equal `kinds` (n,). A gap ends a stretch."""
    steps = np.diff(log.time_min)
    gap = steps > max(5 * np.median(steps), _LONGEST_RELAXATION_MIN)
    starts = np.flatnonzero(np.r_[True, (kinds[1:] != kinds[:-1]) | gap])
    return starts, np.r_[starts[1:], len(kinds)]


def find_states(log: PressureLog, filtering: str = "") -> Integers:
    """Classifies each reading (n,) as one of STATES, by thresholds on flux and TMP and by the status."""
    level = typical_flux(log.flux)
    flowing = log.flux > FLOWING_SHARE * level
    working_tmp = float(np.median(log.tmp[flowing]))
    if (status := log.status) is None:
        # Many flow meters read a backwash as positive, but the pressure then turns or falls away.
        idle_tmp = float(np.median(log.tmp[~flowing])) if (~flowing).any() else 0.0
        base = float(np.clip(idle_tmp, -working_tmp, working_tmp / 2))
        is_filtering = flowing & (log.tmp > base + FLOWING_SHARE * (working_tmp - base))
    else:
        is_filtering = np.isin(status.values, _filtering_levels(status, flowing, filtering))
    reversed_flow = (log.flux < -FLOWING_SHARE * level) | (log.tmp < -FLOWING_SHARE * working_tmp)
    states = np.where(
        is_filtering, FILTRATION, np.where(reversed_flow | flowing, BACKWASH, RELAXATION)
    )

    starts, ends = segments(log, states)
    length_min = log.time_min[ends - 1] - log.time_min[starts]
    working = states[starts] == FILTRATION
    usual_cycle_min = float(np.median(length_min[working])) if working.any() else 0.0
    longest_min = max(_LONGEST_RELAXATION_MIN, usual_cycle_min / 3)
    states[np.repeat(~working & (length_min > longest_min), ends - starts) & ~reversed_flow] = STOP
    if status is not None:
        for state, words in _STATUS_WORDS.items():
            states[named(status, words) & ~is_filtering] = state
    return states


def _filtering_levels(status: Encoded, flowing: Flags, named: str) -> list[int]:
    if named:
        return [int(status.numbers_of([named])[0])]
    codes = status.values
    present = np.unique(codes[np.isfinite(codes)]).astype(int).tolist()
    levels = [
        level
        for level in present
        if flowing[codes == level].mean() > _FILTERING_SHARE
        and not status.levels[level].casefold().startswith(BACKWASHING)
    ]
    if not levels:
        raise InputError(
            f"No value of {option('status')} goes with flow. Name the one that does with "
            f"{option('filtering')}."
        )
    return levels
