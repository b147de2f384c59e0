"""Readings that no membrane, pump or balance can have given."""

import numpy as np
from scipy.ndimage import median_filter

from retentate.core.arrays import Flags, Floats

# All were chosen by judgement.
_MIN_READINGS = 8
# These are distances beyond the range of the running median, in multiples of its largest value.
# A backwash runs at up to about three times the flux, whereas a glitch can have any size.
_UNUSUAL, _IMPOSSIBLE = 2, 10
_MAX_GLITCH_SHARE = 0.1  # more than this share are a state of the plant, however short
_STEEPEST_START = 8  # a flux may fall this many times between its first two readings
_MIN_CHANGES, _FROZEN = (
    50,
    12,
)  # a gauge has frozen if it rests this many times as long as it often does
_RECURRING_COUNT, _RECURRING_SPREAD = 4, 0.3  # this many spikes, this alike, are also a state


def impossible_readings(values: Floats) -> Flags:
    """Marks spikes far outside the running median's range in one run (n,), in order, none missing."""
    nothing = np.zeros(len(values), dtype=bool)
    if len(values) < _MIN_READINGS:
        return nothing
    lasting = median_filter(values, size=5, mode="mirror")
    low, high = lasting.min(), lasting.max()
    if not (size := max(high, -low)):
        return nothing
    beyond = np.maximum(values - high, low - values) / size
    for end in (slice(None), slice(None, None, -1)):
        beyond[end][:2] *= not _is_steep(values[end][:3])
    beyond[0] *= not 0 < values[0] < _STEEPEST_START * values[1]
    unusual = beyond > _UNUSUAL
    for side in (unusual & (values > high), unusual & (values < low)):
        if (short_state := side & (beyond <= _IMPOSSIBLE)).sum() >= _RECURRING_COUNT:
            deviation = np.abs(values / np.median(values[short_state]) - 1)
            alike = short_state & (deviation < _RECURRING_SPREAD)
            unusual &= ~alike | (alike.sum() < max(_RECURRING_COUNT, short_state.sum() / 2))
    return unusual if unusual.sum() <= max(_MAX_GLITCH_SHARE * len(values), 1) else nothing


def frozen_readings(values: Floats) -> Flags:
    """Marks long stretches of one value (n,), from a gauge that otherwise changes at most readings."""
    lengths = np.diff(np.flatnonzero(np.r_[True, values[1:] != values[:-1], True]))
    if len(lengths) < _MIN_CHANGES or np.median(lengths) > 1:
        return np.zeros(len(values), dtype=bool)
    frozen: Flags = np.repeat(lengths > _FROZEN * np.quantile(lengths, 0.95), lengths)
    frozen &= values != 0
    return frozen


def _is_steep(outermost: Floats) -> bool:
    """Whether a run's first or last readings continue a curve, as a flux that falls sharply does."""
    if outermost.min() <= 0:
        return False
    outer, inner = -np.diff(np.log(outermost))
    return bool(0 < outer <= 10 * inner and inner <= 10 * outer)
