"""The settings that may be chosen, mapped from the unit cube."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from retentate.core.arrays import Flags, Floats

# From settings (points, inputs) to columns by name: the inputs, and X, X_low, X_high for each output.
Evaluate = Callable[[Floats], Mapping[str, np.ndarray[Any, Any]]]


@dataclass(frozen=True)
class Setting:
    """One input. A category is an integer that indexes `levels`."""

    name: str
    low: float
    high: float
    unit: str = ""
    integer: bool = False
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Space:
    settings: tuple[Setting, ...]

    @property
    def low(self) -> Floats:
        return np.array([setting.low for setting in self.settings], dtype=float)

    @property
    def widths(self) -> Floats:
        return np.array([setting.high - setting.low for setting in self.settings], dtype=float)

    @property
    def discrete(self) -> Flags:
        return np.array([setting.integer for setting in self.settings])

    @property
    def continuous(self) -> Flags:
        return ~self.discrete & (self.widths > 0)

    def decode(self, unit: Floats) -> Floats:
        """Gives each whole number an equal share of its axis."""
        unit = np.clip(unit, 0, 1)
        whole = np.minimum(np.floor(unit * (self.widths + 1)), self.widths)
        return np.asarray(self.low + np.where(self.discrete, whole, unit * self.widths))

    def distances(self, points: Floats, other: Floats) -> Floats:
        """Returns the largest difference in any input, as a share of its range. Levels differ by 1."""
        gaps = np.abs(self.decode(points) - self.decode(other))
        is_category = np.array([bool(setting.levels) for setting in self.settings])
        return np.asarray(
            np.where(is_category, gaps > 0, gaps / np.maximum(self.widths, 1e-300)).max(axis=1)
        )

    def distinct(self, ranked: Floats, count: int, separation: float) -> list[int]:
        """Picks, best first, up to `count` points that all differ by more than `apart`."""
        free, chosen = np.ones(len(ranked), dtype=bool), list[int]()
        while free.any() and len(chosen) < count:
            chosen.append(int(free.argmax()))
            free &= self.distances(ranked, ranked[chosen[-1]]) > separation
        return chosen
