"""A positive quantity that fouling raises, such as a resistance, over a plant's log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retentate.core.arrays import Floats
from retentate.membrane.series import block_medians, find_outliers, noise, running_level, trend

LEAST_NOISE = 2e-4  # as a share: no gauge is steadier than this
_EDGE_POINTS = 16  # enough for a line at an end of a run, and too few for the run's bend to matter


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

    @cached_property
    def noise(self) -> float:
        """As a share of the values."""
        return float(max(noise(np.log(self.values)), LEAST_NOISE))

    def last_jump(self) -> int:
        """Returns how many points at the end, if only one or two, lie over 5% and 8 noises from the rest."""
        if len(self) < _EDGE_POINTS:
            return 0
        steps = np.diff(np.log(self.values[-_EDGE_POINTS:]))
        least = max(8 * self.noise, 0.05, 1.5 * self.resolution, 3 * np.abs(steps[:-2]).max())
        return next((n for n in (2, 1) if min(abs(steps[-n]), abs(steps[-n:].sum())) > least), 0)

    def without_odd_end(self) -> "Levels":
        """Drops a step in the last one or two points, which may be an instrument's."""
        return self.between(-np.inf, self.days[-count]) if (count := self.last_jump()) else self

    def between(self, start_day: float, end_day: float = np.inf) -> "Levels":
        rows = slice(*np.searchsorted(self.days, [start_day, end_day]))
        return Levels(self.days[rows], self.values[rows], self.resolution)

    def thinned(self, most: int) -> "Levels":
        if (size := -(-len(self) // most)) < 2:
            return self
        return Levels(
            block_medians(self.days, size), block_medians(self.values, size), self.resolution
        )

    def despiked(self) -> "Levels":
        if not (wild := find_outliers(logs := np.log(self.values), least=4 * LEAST_NOISE)).any():
            return self
        return Levels(
            self.days, np.where(wild, np.exp(running_level(logs)), self.values), self.resolution
        )

    def level_at(self, end: int) -> float:
        """Returns the level at the first (0) or last (-1) point."""
        points = self.thinned(15 * _EDGE_POINTS)
        count = min(max(len(points) // 4, 3), _EDGE_POINTS)
        near = slice(-count, None) if end else slice(count)
        days, logs = points.days[near] - self.days[end], np.log(points.values[near])
        return float(np.exp(np.median(logs - (trend(days, logs) if len(days) > 3 else 0.0) * days)))
