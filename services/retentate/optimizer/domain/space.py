"""The settings that may be chosen, mapped from the unit cube."""

from collections.abc import Callable, Mapping, Sequence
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
    ends: tuple[str, str] = ("bound", "bound")  # what sets `low` and `high`, for messages
    is_date: bool = False  # whether the levels are timestamps


@dataclass(frozen=True)
class Balance:
    """The settings times `slopes` (inputs,) add up to `total`, as in a mixture."""

    slopes: Floats
    total: float


@dataclass(frozen=True)
class Space:
    settings: tuple[Setting, ...]
    balances: tuple[Balance, ...] = ()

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

    def balanced(self, unit: Floats, held: Sequence[int] = ()) -> Floats:
        """Shifts each balance's inputs alike, within their ranges, until it holds. `held` move last."""
        unit = np.clip(unit, 0, 1)
        for balance in self.balances:
            weights, goal = balance.slopes * self.widths, balance.total - balance.slopes @ self.low
            way = np.sign(weights) * ~np.isin(np.arange(len(weights)), held)
            shift, step = np.zeros((*unit.shape[:-1], 1)), 0.5
            for _ in range(52):  # bisection, to the last bit
                shift += (
                    step * np.sign(goal - np.clip(unit + shift * way, 0, 1) @ weights)[..., None]
                )
                step /= 2
            unit = np.clip(unit + shift * way, 0, 1)
        return self.balanced(unit) if held else unit

    def line(self, point: Floats, index: int | np.integer[Any], places: Floats) -> Floats:
        """Moves one input to each of `places` (n,) in the unit cube. Others in its balance give way."""
        points = np.tile(self.balanced(point), (len(places), 1))
        points[:, index] = places
        return self.balanced(points, [int(index)])

    def encode(self, settings: Floats) -> Floats:
        """The inverse of `decode`. A setting beyond its range goes to the end."""
        offsets = np.clip(settings - self.low, 0, self.widths)
        whole = (offsets.round() + 0.5) / (self.widths + 1)
        return np.where(self.discrete, whole, offsets / np.maximum(self.widths, 1e-300))

    def decode(self, unit: Floats) -> Floats:
        """Gives each whole number an equal share of its axis."""
        unit = self.balanced(unit)
        whole = np.minimum(np.floor(unit * (self.widths + 1)), self.widths)
        return np.asarray(self.low + np.where(self.discrete, whole, unit * self.widths))

    def distances(self, points: Floats, other: Floats) -> Floats:
        """Returns the largest difference in any input, as a share of its range. Levels differ by 1."""
        return self._apart(self.decode(points), self.decode(other))

    def _apart(self, settings: Floats, other: Floats) -> Floats:
        gaps = np.abs(settings - other)
        is_category = np.array([bool(setting.levels) for setting in self.settings])
        return np.asarray(
            np.where(is_category, gaps > 0, gaps / np.maximum(self.widths, 1e-300)).max(axis=1)
        )

    def distinct(self, ranked: Floats, count: int, separation: float) -> list[int]:
        """Picks, best first, up to `count` points that all differ by more than `apart`."""
        free, chosen = np.ones(len(ranked), dtype=bool), list[int]()
        settings = self.decode(ranked)
        while free.any() and len(chosen) < count:
            chosen.append(int(free.argmax()))
            free &= self._apart(settings, settings[chosen[-1]]) > separation
        return chosen
