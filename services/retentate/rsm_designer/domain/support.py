"""Where a fitted surface may be believed: within the constraints, and near the runs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.constraints import parse_constraints
from retentate.core.coverage import Coverage, kept_runs
from retentate.rsm_designer.domain.regression import Runs

_ROUNDING = 1e-9  # in coded units


class Support:
    """Points are (points, factors) in coded units. `constraints` are as they were typed."""

    def __init__(self, runs: Runs, constraints: Sequence[str]) -> None:
        factors = runs.factors
        self._runs, self._is_numeric = runs.coded, np.array([not f.levels for f in factors])
        self._coverage = Coverage(kept_runs(runs.coded), ~self._is_numeric)
        rows = parse_constraints(constraints, [f.name for f in factors if not f.levels])
        slopes = np.reshape(
            [[r.slopes.get(f.name, 0.0) for f in factors] for r in rows], (-1, len(factors))
        )
        limits = np.array([row.limit for row in rows]) - slopes @ [f.centre for f in factors]
        slopes = slopes * [f.half_range for f in factors]
        lengths = np.linalg.norm(slopes, axis=1)
        self._slopes, self._limits = slopes / lengths[:, None], limits / lengths
        self._is_equality = np.array([row.is_equality for row in rows], dtype=bool)

    def _excess(self, points: Floats) -> Floats:
        return np.asarray(points @ self._slopes.T - self._limits)

    def allows(self, points: Floats, slack: float = _ROUNDING) -> Flags:
        excess = self._excess(points)
        return np.asarray(
            (np.where(self._is_equality, np.abs(excess), excess) <= slack).all(axis=1)
        )

    def far(self, points: Floats) -> Flags:
        return self._coverage.distances(points) > 0

    def marks(self, points: Floats) -> dict[str, Floats | Flags]:
        """Returns the columns that a plot's table has for them.

        `beyond_constraints` is the coded distance past the nearest inequality, and negative within all.
        """
        found: dict[str, Floats | Flags] = {"far_from_runs": self.far(points)}
        if not self._is_equality.all():
            excess = self._excess(points)[:, ~self._is_equality].max(axis=1)
            found["beyond_constraints"] = np.round(excess, 9)
        return found

    def middle(self, centre: Floats) -> Floats:
        """Returns the centre or, if that breaks a constraint, the mean of the runs that do not."""
        allowed = self._runs[self.allows(self._runs, slack=1e-6)]
        if self.allows(centre[None])[0] or not len(allowed):
            return centre
        return np.where(self._is_numeric, allowed.mean(axis=0), centre)

    def within(self, path: Floats, height: Callable[[Floats], float]) -> Floats:
        """Moves each forbidden point of a path to the highest allowed one as far from its start.

        A distance at which nothing is allowed is left out.
        """
        found = []
        for point in path:
            if self.allows(point[None])[0]:
                found.append(point)
            elif (radius := float(np.linalg.norm(point - path[0]))) > _ROUNDING:
                found += self._highest(path[0], radius, point, height)
        return np.reshape(found, (-1, path.shape[1]))

    def _highest(
        self, start: Floats, radius: float, wanted: Floats, height: Callable[[Floats], float]
    ) -> list[Floats]:
        from scipy.optimize import minimize

        basis = np.eye(len(start))[self._is_numeric]
        base = height(start)
        scale = abs(height(wanted) - base) or 1.0

        def room(step: Floats) -> Floats:
            return -self._excess(start + step @ basis)

        # The margin keeps the solver's own tolerance from carrying a point across a limit.
        conditions: list[Any] = [
            {"type": "eq", "fun": lambda u: np.r_[u @ u - radius**2, room(u)[self._is_equality]]},
            {"type": "ineq", "fun": lambda u: room(u)[~self._is_equality] - 1e-8},
        ]

        def depth(step: Floats) -> float:
            return (base - height(start + step @ basis)) / scale

        ends = []
        for guess in (
            basis @ (wanted - start),
            *np.random.default_rng(0).normal(size=(5, len(basis))),
        ):
            step = minimize(
                depth,
                radius * guess / np.linalg.norm(guess),
                method="SLSQP",
                constraints=conditions,
                options={"ftol": 1e-10},
            ).x
            end = start + step @ basis
            if self.allows(end[None])[0] and abs(np.linalg.norm(step) - radius) < 1e-7:
                ends.append(end)
        return [max(ends, key=height)] if ends else []
