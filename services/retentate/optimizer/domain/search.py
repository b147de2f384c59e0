"""Finds the best settings: a genetic algorithm, then a constrained polish of each promising point."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.optimize import minimize as evolve
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from scipy.optimize import minimize
from scipy.stats import qmc

from retentate.core.arrays import Floats
from retentate.core.progress import Progress
from retentate.optimizer.domain.goals import FULL, Columns, Wishes
from retentate.optimizer.domain.space import Evaluate, Space

SOLUTIONS = 5
_SAMPLE = 4096
_POPULATION = 60
_GENERATIONS = 30
_POLISHED = 10
# Solutions differ by this share of some input's range.
_APART = 0.1


@dataclass(frozen=True)
class Landscape:
    """What is searched. Points are in the unit cube, and every evaluation is one batch."""

    space: Space
    wishes: Wishes
    evaluate: Evaluate

    def columns(self, points: Floats) -> Columns:
        return self.evaluate(self.space.decode(points))

    def score(self, points: Floats) -> Floats:
        return self.wishes.score(self.columns(points))

    def sample(self, seed: int) -> Floats:
        """Returns an even spread, a quarter of it on the faces, where optima often lie."""
        points = qmc.Sobol(len(self.space.settings), rng=np.random.default_rng(seed)).random(
            _SAMPLE
        )
        points[::4] = np.clip(2 * points[::4] - 0.5, 0, 1)
        return np.asarray(points)


class _Batched(Problem):  # type: ignore[misc]
    def __init__(
        self, landscape: Landscape, progress: Progress, generations: int, *, pareto: bool
    ) -> None:
        objectives = len(landscape.wishes.goals) if pareto else 1
        super().__init__(
            n_var=len(landscape.space.settings),
            n_obj=objectives,
            n_ieq_constr=int(pareto),
            xl=0.0,
            xu=1.0,
        )
        self._landscape, self._progress, self._pareto = landscape, progress, pareto
        self._shares = iter(np.linspace(0, 1, generations))

    def _evaluate(self, points: Floats, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        self._progress(next(self._shares, 1.0), "Evolving")
        columns, wishes = self._landscape.columns(points), self._landscape.wishes
        if self._pareto:
            out["F"] = -np.column_stack(
                [goal.attainment(columns[goal.name]) for goal in wishes.goals]
            )
            out["G"] = wishes.violation(columns)
        else:
            out["F"] = -wishes.score(columns)


def search(landscape: Landscape, seed: int, progress: Progress) -> Floats:
    """Returns distinct points, best first. They may all be infeasible."""
    space, sample = landscape.space, landscape.sample(seed)
    sample = sample[np.argsort(-landscape.score(sample), kind="stable")]
    # A varied first generation, so that one broad hill does not hide a higher, narrow one.
    first = sample[
        [*space.distinct(sample, _POPULATION // 2, _APART), *range(_POPULATION)][:_POPULATION]
    ]
    evolved = evolve(
        _Batched(
            landscape, lambda share, step: progress(share / 2, step), _GENERATIONS, pareto=False
        ),
        GA(_POPULATION, sampling=first, eliminate_duplicates=False),
        ("n_gen", _GENERATIONS),
        seed=seed,
    )
    pool = _ranked(landscape, np.vstack([evolved.pop.get("X"), sample[: _SAMPLE // 4]]))
    polished = []
    for done, start in enumerate(space.distinct(pool, _POLISHED, 2 * _APART)):
        progress(0.5 + done / _POLISHED / 2, "Polishing")
        polished.append(_polish(landscape, pool[start]))
    best = _step_integers(landscape, _ranked(landscape, np.array(polished))[0])
    pool = _ranked(landscape, np.vstack([best, *polished, pool]))
    return pool[space.distinct(pool, SOLUTIONS, _APART)]


def pareto_front(landscape: Landscape, known: Floats, seed: int, progress: Progress) -> Floats:
    """Returns points at which no goal can gain without another losing. They respect the limits."""
    generations, size = 80, 100
    first = np.vstack([known, landscape.sample(seed)])[:size]
    result = evolve(
        _Batched(landscape, progress, generations, pareto=True),
        NSGA2(size, sampling=first, eliminate_duplicates=False),
        ("n_gen", generations),
        seed=seed,
    )
    # A point that gains a hair on one goal and loses much on another is no real trade-off.
    costs = np.round(np.atleast_2d(result.F), 3)
    kept = NonDominatedSorting().do(costs, only_non_dominated_front=True)
    front = np.atleast_2d(result.X)[kept[np.argsort(costs[kept, 0])]]
    return np.asarray(front[landscape.space.distinct(front, size, 1e-4)])


def _ranked(landscape: Landscape, points: Floats) -> Floats:
    return points[np.argsort(-landscape.score(points), kind="stable")]


def _polish(landscape: Landscape, start: Floats) -> Floats:
    """Returns the best of the start and its polished forms."""
    points = [start]
    if landscape.space.continuous.any():
        points.append(_solve(landscape, start, beyond=False))
        best = _ranked(landscape, np.array(points))[0]
        if landscape.score(best[None])[0] > FULL:  # every goal is met, so see how far they can go
            points.append(_solve(landscape, best, beyond=True))
    return np.asarray(_ranked(landscape, np.array(points))[0])


def _solve(landscape: Landscape, start: Floats, *, beyond: bool) -> Floats:
    """Maximises a product of slacks that lie under the ramps, which removes desirability's kinks."""
    wishes, free = landscape.wishes, np.flatnonzero(landscape.space.continuous)
    powers = wishes.shares * [goal.weight for goal in wishes.goals]
    under = np.repeat(
        np.eye(len(powers)), [1 + (goal.aim == "target") for goal in wishes.goals], axis=0
    )
    cached: dict[bytes, tuple[Floats, Floats]] = {}

    def constraints(z: Floats) -> tuple[Floats, Floats]:
        """Returns their values and their Jacobian, from one batch of central differences."""
        if z.tobytes() not in cached:
            points = np.tile(start, (1 + 2 * len(free), 1))
            nudges = 1e-6 * np.vstack([np.zeros(len(free)), np.eye(len(free)), -np.eye(len(free))])
            points[:, free] = np.clip(z[: len(free)] + nudges, 0, 1)
            columns = landscape.columns(points)
            ramps = np.nan_to_num(
                np.vstack([goal.ramps(columns[goal.name]) for goal in wishes.goals]),
                posinf=1e6,
                neginf=-1e6,
            )
            rows = np.vstack([ramps, wishes.margins(columns) - 1e-9])
            ahead, behind = np.split(np.arange(1, len(points)), 2)
            slopes = (rows[:, ahead] - rows[:, behind]) / (
                points[ahead, free] - points[behind, free]
            )
            slack = np.vstack([under, np.zeros((len(rows) - len(under), len(powers)))])
            cached[z.tobytes()] = rows[:, 0] - slack @ z[len(free) :], np.hstack([slopes, -slack])
        return cached[z.tobytes()]

    def cost(z: Floats) -> tuple[float, Floats]:
        slacks = z[len(free) :]
        return -float(powers @ np.log(slacks)), np.r_[np.zeros(len(free)), -powers / slacks]

    least, most = (1 - 1e-8, 1e6) if beyond else (1e-6, 1.0)
    columns = landscape.columns(start[None])
    slacks = np.clip(
        [goal.attainment(columns[goal.name])[0] for goal in wishes.goals], max(least, 0.01), most
    )
    result = minimize(  # type: ignore[call-overload]
        cost,
        np.r_[start[free], slacks],
        jac=True,
        method="SLSQP",
        bounds=[(0.0, 1.0)] * len(free) + [(least, most)] * len(powers),
        constraints=[
            {"type": "ineq", "fun": lambda z: constraints(z)[0], "jac": lambda z: constraints(z)[1]}
        ],
        options={"maxiter": 40, "ftol": 1e-12},
    )
    point = start.copy()
    point[free] = np.clip(np.nan_to_num(result.x[: len(free)]), 0, 1)
    return np.where(np.abs(point - np.round(point)) < 1e-9, np.round(point), point)


def _step_integers(landscape: Landscape, best: Floats) -> Floats:
    """Moves each whole-number input up or down one, and polishes, for as long as that helps."""
    space = landscape.space
    steps = np.diag(1 / (space.widths + 1))[space.discrete & (space.widths > 0)]
    for _ in range(20 * bool(len(steps))):
        neighbours = _ranked(landscape, np.clip(np.vstack([best + steps, best - steps]), 0, 1))
        tried = _ranked(
            landscape, np.array([_polish(landscape, point) for point in neighbours[:4]])
        )[0]
        gain = np.diff(landscape.score(np.array([best, tried])))[0]
        if gain <= 1e-9:
            break
        best = tried
    return best
