"""What a plant was doing at each reading."""

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.encoding import Encoded
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.membrane.series import spells

STATES = ("filtration", "relaxation", "backwash", "stop")
FILTRATION, RELAXATION, BACKWASH, STOP = range(4)
_STATUS_WORDS = {RELAXATION: ("relax",), BACKWASH: ("back", "bw"), STOP: ("stop", "standby", "off")}
FLOWING_SHARE = 0.25  # of the usual flux or pressure: less is a meter's noise, or a pump stopping
_LONGEST_RELAXATION_MIN = 5.0  # plants relax for a minute or two, so a longer pause is a stop


def typical_flux(flux: Floats, share: float = 0.25) -> float:
    """Returns the flux (n,) under which this `share` of the permeate passed. Idle time does not affect it."""
    levels = np.sort(np.maximum(flux, 0))
    totals = (
        np.cumsum(np.minimum(levels, 3 * np.quantile(levels[levels > 0], 0.99)))
        if levels[-1]
        else levels
    )
    return float(levels[np.searchsorted(totals, share * totals[-1])])


def lasting(flags: Flags, time_min: Floats, longer_than_min: float) -> Flags:
    """Keeps the flags (n,) of spells that last longer than this."""
    starts, ends = spells(flags)
    return flags & np.repeat(time_min[ends - 1] - time_min[starts] > longer_than_min, ends - starts)


def named_as(status: Encoded | None, *states: int) -> Flags | bool:
    """Marks the rows whose status starts with a word for one of these states."""
    words = tuple(word for state in states for word in _STATUS_WORDS[state])
    codes = [
        n
        for n, text in enumerate(status.levels if status else ())
        if text.casefold().startswith(words)
    ]
    return np.isin(status.values, codes) if status else False


def segments(time_min: Floats, kinds: Flags | Integers) -> tuple[Integers, Integers]:
    """Returns the start and end rows (k,) of stretches of equal `kinds` (n,). A gap ends a stretch."""
    steps = np.diff(time_min, prepend=time_min[0])
    if steps.max() <= _LONGEST_RELAXATION_MIN:
        return spells(kinds)
    return spells(
        len(STATES) * np.cumsum(steps > max(5 * np.median(steps), _LONGEST_RELAXATION_MIN)) + kinds
    )


def find_states(
    time_min: Floats, flux: Floats, tmp: Floats, status: Encoded | None, filtering: str
) -> Integers:
    """Classifies each reading (n,) as one of STATES. `filtering` may name the status of filtration."""
    least_flux = FLOWING_SHARE * typical_flux(flux)
    flowing = flux > least_flux
    least_tmp = FLOWING_SHARE * float(np.median(tmp[flowing]))
    # Many flow meters read a backwash as positive, but the pressure then turns or falls away.
    is_filtering = (
        flowing & (tmp > least_tmp) if status is None else _filtering(status, flowing, filtering)
    )
    is_reversed = (flux < -least_flux) | (tmp < -least_tmp)
    states = np.select([is_filtering, is_reversed | flowing], [FILTRATION, BACKWASH], RELAXATION)

    starts, ends = segments(time_min, states)
    length_min, working = time_min[ends - 1] - time_min[starts], states[starts] == FILTRATION
    longest_min = max(
        _LONGEST_RELAXATION_MIN, np.median(length_min[working]) / 3 if working.any() else 0
    )
    states[np.repeat(~working & (length_min > longest_min), ends - starts) & ~is_reversed] = STOP
    for state in _STATUS_WORDS:
        states[named_as(status, state) & ~is_filtering] = state
    return states


def _filtering(status: Encoded, flowing: Flags, named: str) -> Flags:
    """Unless it is named, filtration is any status that has flow in most of its readings."""
    codes, forward = status.values, flowing & ~np.asarray(named_as(status, *_STATUS_WORDS))
    present = np.unique(codes[np.isfinite(codes)])
    levels = (
        status.numbers_of([named])
        if named
        else [n for n in present if forward[codes == n].mean() > 0.6]
    )
    if not len(levels):
        raise InputError(
            f"No value of {option('status')} has flow in most of its rows. Give the value that "
            f"means filtration with {option('filtering')}."
        )
    return np.isin(codes, levels)
