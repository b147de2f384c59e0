"""Finds which way a gauge reads, and where its zero is when a head of water stands on it."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.encoding import Encoded
from retentate.core.options import option
from retentate.flux_model.domain.logs.spells import RELAXING, STOPPED, named, spells_of, within

# All were chosen by judgement.
_IDLE_SHARE, _FLOWING_SHARE, _MIN_READINGS = 0.05, 0.25, 10
_LONGEST_BACKWASH_MIN = 3.0
# Between these shares of the working reading, an offset is small enough for the cycles to find.
_SMALL_HEAD, _SMALL_LIFT = 0.25, 0.4
_UNMOVED = 0.15  # of the working reading's change over the log
_HELD = 0.7  # a vacuum that stays above this share of the working one is held by a valve


@dataclass(frozen=True)
class Gauge:
    """TMP is the reading less `zero`, or the opposite if `is_suction`."""

    is_suction: bool
    zero: float = 0.0
    note: str = ""


def gauge_of(time_min: Floats, flux: Floats, reading: Floats, status: Encoded | None) -> Gauge:
    is_suction = bool(np.average(np.sign(reading), weights=np.maximum(flux, 0)) < 0)
    top = np.quantile(flux[flux > 0], 0.9)
    flowing, idle = flux > _FLOWING_SHARE * top, np.abs(flux) < _IDLE_SHARE * top
    if idle.sum() < _MIN_READINGS:
        return Gauge(is_suction)
    # A meter may read nothing in a backwash too, so a long or named pause shows the zero best.
    first, last = spells_of(idle)
    resting = within(idle, time_min[last] - time_min[first] > _LONGEST_BACKWASH_MIN)
    if status is not None:
        resting |= idle & named(status, RELAXING + STOPPED)
    is_sure = resting.sum() >= _MIN_READINGS
    working, rest = (
        float(np.median(reading[rows])) for rows in (flowing, resting if is_sure else idle)
    )
    if working < 0:
        is_offset = rest > -_SMALL_HEAD * working or _HELD * working < rest < _SMALL_LIFT * working
    else:
        is_offset = rest > working and _sinks(reading, flowing)
    if not is_offset:
        return Gauge(is_suction)
    if is_sure or working > 0 or _ignores_fouling(reading[idle], reading[flowing]):
        note = "The gauge falls under suction from a reading far from zero, so TMP was measured from that."
        return Gauge(is_suction=True, zero=rest, note=note)
    return Gauge(
        is_suction,
        note="In the short pauses the gauge is far from zero, as in a backwash. If that is a head of water "
        f"instead, give it as {option('feed_pressure')} and the gauge as {option('permeate_pressure')}.",
    )


def _ignores_fouling(idle: Floats, working: Floats) -> bool:
    """A head of water stays as it is, while a backwash needs more pressure as the membrane fouls."""
    moved = [np.ptp([np.median(part) for part in np.array_split(v, 5)]) for v in (idle, working)]
    return bool(moved[0] < _UNMOVED * moved[1])


def _sinks(reading: Floats, flowing: Flags) -> bool:
    """Whether the reading mostly falls in a spell of flow, as suction does while a membrane fouls."""
    first, last = spells_of(flowing)
    quarter = (last - first) // 4
    changes = (reading[last - quarter] - reading[first + quarter])[quarter > 0]
    return bool(len(changes) > 2 and np.mean(np.sign(changes)) < -3 / np.sqrt(len(changes)))
