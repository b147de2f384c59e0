"""The Optimize job, and the call that only traces its front."""

from dataclasses import replace
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InfeasibleError, InputError
from retentate.core.options import option
from retentate.core.progress import Progress, ignore_progress, stage
from retentate.core.records import shaped
from retentate.core.table import columns_to_parquet
from retentate.core.wording import figure, joined
from retentate.declared.options import OptimizeOptions
from retentate.declared.results import (
    GoalUsed,
    LimitUsed,
    OperatingWindow,
    OptimumResult,
    OutputRange,
    SearchedInput,
)
from retentate.optimizer.domain.goals import Goal, Limit
from retentate.optimizer.domain.operating_window import next_runs, operating_window
from retentate.optimizer.domain.search import SearchProblem, pareto_front, search, solutions
from retentate.optimizer.domain.support import best_supported, indifferent
from retentate.optimizer.jobs.models import JointModel
from retentate.runtime.job import Job, Outcome
from retentate.runtime.platform import Platform
from retentate.runtime.remote_model import RemoteModel
from retentate.v1.catalog_pb2 import KIND_MODEL


class Search:
    """Searches the models at once. `points` are the best settings, coded, the very best first."""

    def __init__(
        self, models: list[RemoteModel], options: OptimizeOptions, seed: int, progress: Progress
    ) -> None:
        self.model = JointModel(models, options)
        if not 0 < len(options.goals) <= 20:
            raise InputError(
                f"Give 1 to 20 goals, with {option('maximize')}, {option('minimize')} or {option('targets')}."
            )
        self.problem = SearchProblem(
            self.model.space, self.model.objectives(options), self.model.evaluate
        )
        if options.pareto and len(self.problem.objectives.goals) < 2:
            raise InputError(f"{option('pareto')} needs two or more goals.")
        points = search(self.problem, seed, progress)
        if not (feasible := self.problem.score(points) > 0).any():
            raise InfeasibleError(_why_infeasible(self.problem, points[:1]))
        best = best_supported(self.problem, points[feasible])
        self.points = solutions(self.model.space, np.vstack([best, points[feasible]]))

    def table(self, rows: Floats) -> dict[str, Any]:
        space, objectives = self.problem.space, self.problem.objectives
        settings = space.decode(rows)
        settings[np.abs(settings) < 1e-9 * space.widths] = 0  # SLSQP stops just short of zero
        columns = self.model.evaluate(settings)
        flags = {name: columns.pop(name) for name in ("extrapolated", "far_from_runs")}
        each = {
            f"desirability of {g.name}": g.desirability(columns[g.name]) for g in objectives.goals
        }
        overall = {"desirability": objectives.desirability(columns)}
        return columns | overall | (each if len(each) > 1 else {}) | flags


def trace_front(options: OptimizeOptions, seed: int, platform: Platform) -> bytes:
    models = [
        RemoteModel(platform.peers, platform.repository.get(KIND_MODEL, m)) for m in options.models
    ]
    found = Search(models, replace(options, pareto=True), seed, ignore_progress)
    return columns_to_parquet(
        found.table(pareto_front(found.problem, found.points, seed, ignore_progress))
    )


def optimize(options: OptimizeOptions, job: Job) -> Outcome:
    models = [RemoteModel(job.peers, job.item(KIND_MODEL, m)) for m in options.models]
    seed = job.seed
    found = Search(models, options, seed, stage(job.progress, 0, 0.6, "Searching"))
    problem, points, table, space = found.problem, found.points, found.table, found.problem.space
    job.progress(0.6, "Finding the operating window")
    alone, together = operating_window(problem, points[0], seed)
    tables = {"solutions": table(points), "profiles": _profiles(problem, points[0])}
    if options.pareto:
        tables["pareto"] = table(
            pareto_front(problem, points, seed, stage(job.progress, 0.7, 0.95, "Trade-offs"))
        )
    if options.suggest:
        tables["next_runs"] = table(next_runs(problem, points[0], options.suggest, seed))
    best = {name: values[0] for name, values in tables["solutions"].items()}
    windows = {
        s.name: OperatingWindow(
            s.name, alone=alone[:, index].tolist(), together=together[:, index].tolist()
        )
        for index, s in enumerate(space.settings)
    }
    idle, unknown = indifferent(problem, points[0]), found.model.unknown
    result = OptimumResult(
        best,
        searched=[shaped(SearchedInput, setting) for setting in found.model.inputs],
        outputs=[OutputRange(n, o.unit, o.low, o.high) for n, o in found.model.outputs.items()],
        goals=[shaped(GoalUsed, goal) for goal in problem.objectives.goals],
        limits=[shaped(LimitUsed, limit) for limit in problem.objectives.limits],
        window=[windows[s.name] for s in found.model.inputs if not s.levels and s.low < s.high],
        constraints=list(dict.fromkeys(constraint.text for constraint in found.model.constraints)),
        binding=_binding(problem, points[:1]),
        indifferent=[
            s.name
            for s in found.model.inputs
            if idle[space.settings.index(s)] and s.name not in unknown
        ],
        unknown=unknown,
    )
    return Outcome(result, _headline(result), tables)


def _headline(result: OptimumResult) -> str:
    best, silent = result.best, {*result.indifferent, *result.unknown}
    settings = [
        f"{s.name} = {best[s.name] if s.levels else figure(best[s.name], 4)}"
        for s in result.searched
        if s.name not in silent
    ]
    found = (
        f"The best settings are {joined(settings, 20)}, with"
        if settings
        else "No setting is shown to be better than another. All have"
    )
    unknown = (
        f" The runs cannot say where to set {joined(result.unknown)}." if result.unknown else ""
    )
    return f"{found} a desirability of {best['desirability']:.3f}.{unknown}"


def _binding(problem: SearchProblem, point: Floats) -> list[str]:
    columns = problem.columns(point)
    return [
        rule.constraint.text
        for rule in problem.objectives.rules
        if rule.margins(columns)[0, 0] < 1e-5
    ]


def _why_infeasible(problem: SearchProblem, closest: Floats) -> str:
    columns, objectives = problem.columns(closest), problem.objectives
    missed = [
        limit for limit in objectives.limits if (limit.margins(columns[limit.name]) < 0).any()
    ]
    unmet = [goal for goal in objectives.goals if goal.attainment(columns[goal.name])[0] <= 0]
    violated: list[Goal | Limit] = [*(missed or unmet)]
    causes = [
        f"{objective.name} is {figure(value, 4)}, where it must be "
        + (f"above {objective.low:g}" if value <= objective.low else f"below {objective.high:g}")
        for objective in violated
        for value in columns[objective.name]
    ]
    place = problem.space.balanced(closest)[0]
    held = [
        f"the {s.ends[round(at)]} of {s.name}, at {(s.low, s.high)[round(at)]:g}"
        for s, at, is_idle in zip(
            problem.space.settings, place, indifferent(problem, closest[0]), strict=True
        )
        if not s.levels and not is_idle and (min(at, 1 - at) < 0.01 or s.low == s.high)
    ]
    held += [f"the constraint ({text})" for text in _binding(problem, closest)]
    return (
        f"Nothing is feasible. At the closest settings, {joined(causes) or 'a constraint is broken'}."
        + (f" The search is held back by: {'; '.join(held)}." if held else "")
        + " Relax a goal, limit or bound."
    )


def _profiles(problem: SearchProblem, best: Floats, *, points: int = 41) -> dict[str, list[Any]]:
    """The desirability along each numeric input, through the best point.

    Args:
        points: Along each input, which draws a smooth curve.
    """
    table: dict[str, list[Any]] = {"input": [], "setting": [], "desirability": []}
    for index, setting in enumerate(problem.space.settings):
        if not setting.levels and setting.low < setting.high:
            line = problem.space.line(
                best, index, np.sort(np.r_[np.linspace(0, 1, points), best[index]])
            )
            table["input"] += [setting.name] * len(line)
            table["setting"] += problem.space.decode(line)[:, index].tolist()
            table["desirability"] += np.clip(problem.score(line), 0, 1).tolist()
    return table
