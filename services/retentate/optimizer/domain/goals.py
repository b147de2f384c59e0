"""Desirability functions (Derringer and Suich, 1980), extended to guide a search where they are zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.optimizer.domain.rules import Rule

# A numerical tolerance: a desirability above this counts as 1.
FULLY_DESIRABLE = 1 - 1e-7
Columns = Mapping[str, Floats]


@dataclass(frozen=True)
class Goal:
    name: str
    aim: Literal["maximize", "minimize", "target"]
    low: float
    high: float
    best: float = np.nan
    weight: float = 1.0
    importance: float = 1.0

    def __post_init__(self) -> None:
        what = f"The goal for {quoted(self.name)}"
        if not (self.low < self.high and np.isfinite(self.high - self.low)):
            raise InputError(
                f"{what} needs LOW below HIGH, but has {self.low:g} and {self.high:g}."
            )
        if self.aim == "target" and not self.low < self.best < self.high:
            raise InputError(f"{what} needs its target between {self.low:g} and {self.high:g}.")
        if not (0.01 <= self.weight <= 100 and 0.01 <= self.importance <= 100):
            raise InputError(f"{what} needs a weight and an importance from 0.01 to 100.")

    def ramps(self, values: Floats) -> Floats:
        """Returns (ramps, points): straight lines that are 0 at a limit and 1 at the ideal."""
        if self.aim == "target":
            return np.array(
                [
                    (values - self.low) / (self.best - self.low),
                    (self.high - values) / (self.high - self.best),
                ]
            )
        rise = (values - self.low) / (self.high - self.low)
        return np.array([rise if self.aim == "maximize" else 1 - rise])

    def attainment(self, values: Floats) -> Floats:
        return np.asarray(
            np.nan_to_num(self.ramps(values).min(axis=0), nan=-1e6, posinf=1e6, neginf=-1e6)
        )

    def desirability(self, values: Floats) -> Floats:
        return np.asarray(np.clip(self.attainment(values), 0, 1) ** self.weight)

    def optimistic(self, columns: Columns) -> Floats:
        """Returns the most desirable value within each point's interval."""
        value = columns[self.name]
        low, high = (columns.get(f"{self.name}_{end}", value) for end in ("low", "high"))
        ideal = {"maximize": np.inf, "minimize": -np.inf, "target": self.best}[self.aim]
        return np.asarray(np.clip(ideal, np.fmin(low, value), np.fmax(high, value)))


@dataclass(frozen=True)
class Limit:
    """A range that an output must stay in. `scale` is its usual spread."""

    name: str
    low: float
    high: float
    scale: float

    def margins(self, values: Floats) -> Floats:
        """Returns (limits, points), positive inside."""
        sides = [(values - self.low, self.low), (self.high - values, self.high)]
        return np.array([margin / self.scale for margin, end in sides if np.isfinite(end)])


@dataclass(frozen=True)
class Objectives:
    goals: tuple[Goal, ...]
    limits: tuple[Limit, ...] = ()
    rules: tuple[Rule, ...] = ()

    @property
    def shares(self) -> Floats:
        importances = np.array([goal.importance for goal in self.goals])
        return np.asarray(importances / importances.sum())

    def margins(self, columns: Columns) -> Floats:
        count = len(next(iter(columns.values())))
        found = [limit.margins(columns[limit.name]) for limit in self.limits]
        found += [rule.margins(columns) for rule in self.rules]
        return np.asarray(
            np.nan_to_num(
                np.vstack([np.empty((0, count)), *found]), nan=-1e6, posinf=1e6, neginf=-1e6
            )
        )

    def violation(self, columns: Columns) -> Floats:
        return np.asarray(np.maximum(-self.margins(columns), 0).sum(axis=0))

    def desirability(self, columns: Columns) -> Floats:
        """The overall desirability (points,): the goals' geometric mean, weighted by importance."""
        each = np.array([goal.desirability(columns[goal.name]) for goal in self.goals])
        return np.asarray(np.prod(each ** self.shares[:, None], axis=0))

    def score(self, columns: Columns) -> Floats:
        """Equals the desirability between 0 and 1, and keeps the order of points beyond both.

        Above 1, every goal is met and more is better. Below 0, some goal is out of reach. Below
        -1, a limit is broken.
        """
        attained = np.array([goal.attainment(columns[goal.name]) for goal in self.goals])
        desirability, violation = self.desirability(columns), self.violation(columns)
        shortfall = np.maximum(-attained, 0).sum(axis=0)
        surplus = self.shares @ np.log(np.maximum(attained, 0.5))
        score = np.where(desirability > 0, desirability, -shortfall / (1 + shortfall))
        score = np.where(desirability > FULLY_DESIRABLE, 1 + surplus, score)
        return np.where(violation > 0, -1 - violation, score)
