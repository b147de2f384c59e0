"""A positive quantity that fouling raises, such as a resistance, over a plant's log."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.stats import theilslopes

from retentate.core.arrays import Floats

DAY_MIN = 1440.0
_MAD_TO_SD = 1.4826  # for normal noise
# The rest were chosen by judgement.
LEAST_NOISE = 2e-4  # no gauge is steadier than this share of its reading
_SPIKE_SDS = 4.0
_JUMP_SDS, _LEAST_JUMP = 8.0, 0.05
_EDGE_POINTS = 16  # the level at an end of a run comes from a line through this many points


def scatter(values: Floats) -> float:
    """Returns the standard deviation of values (n,) from their median absolute deviation.

    Rounded readings can make that zero, and the 90th percentile then stands in.
    """
    deviations = np.abs(values - np.median(values))
    return max(
        _MAD_TO_SD * float(np.median(deviations)) or float(np.quantile(deviations, 0.9)),
        LEAST_NOISE,
    )


def block_medians(values: Floats, size: int) -> Floats:
    """Returns the medians of blocks of `size` values, counted from the end. The first may be short."""
    spare = len(values) % size
    whole = np.median(values[spare:].reshape(-1, size), axis=1)
    return np.r_[np.median(values[:spare]), whole] if spare else np.asarray(whole)


@dataclass(frozen=True)
class Levels:
    """Values (n,) at rising times (n,), in days from the start of the log.

    `resolution` is the step of a coarse gauge, as a share of the values.
    """

    days: Floats
    values: Floats
    resolution: float = 0.0

    def __len__(self) -> int:
        return len(self.days)

    @property
    def noise(self) -> float:
        """The scatter from one point to the next, as a share of the values."""
        return scatter(np.diff(np.log(self.values))) / np.sqrt(2) if len(self) > 1 else 0.0

    def last_jump(self) -> int:
        """Returns how many points at the end, if only one or two, follow a sudden large step."""
        if len(self) < _EDGE_POINTS:
            return 0
        steps = np.diff(np.log(self.values[-_EDGE_POINTS:]))
        least = max(
            _JUMP_SDS * self.noise, _LEAST_JUMP, 1.5 * self.resolution, 3 * np.abs(steps[:-2]).max()
        )
        return next(
            (n for n in (2, 1) if abs(steps[-n]) > least and abs(steps[-n:].sum()) > least), 0
        )

    def between(self, start_day: float, end_day: float = np.inf) -> "Levels":
        rows = slice(*np.searchsorted(self.days, [start_day, end_day]))
        return Levels(self.days[rows], self.values[rows], self.resolution)

    def thinned(self, most: int) -> "Levels":
        if len(self) <= most:
            return self
        size = -(-len(self) // most)
        return Levels(
            block_medians(self.days, size), block_medians(self.values, size), self.resolution
        )

    def despiked(self) -> "Levels":
        """Hampel's filter, on the series less its usual rise, so that the teeth of a saw survive it."""
        if len(self) < 8:
            return self
        logs = np.log(self.values)
        steps = np.diff(logs)
        rise = np.r_[0, np.cumsum(median_filter(steps, size=9, mode="reflect"))]
        usual = median_filter(logs - rise, size=5, mode="mirror") + rise
        spikes = np.abs(logs - usual) > _SPIKE_SDS * self.noise
        return Levels(self.days, np.where(spikes, np.exp(usual), self.values), self.resolution)

    def level_at(self, end: int) -> float:
        """Returns the level at the first (0) or last (-1) point, from a Theil-Sen line (Sen, 1968)."""
        points = self.thinned(15 * _EDGE_POINTS)
        count = min(max(len(points) // 4, 3), _EDGE_POINTS)
        near = slice(-count, None) if end else slice(count)
        days, logs = points.days[near] - self.days[end], np.log(points.values[near])
        slope = theilslopes(logs, days).slope if len(days) > 3 else 0.0
        return float(np.exp(np.median(logs - slope * days)))
