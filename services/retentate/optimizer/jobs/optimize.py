"""The Optimize and PlanCleaning jobs."""

from typing import Any

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InfeasibleError, InputError
from retentate.core.progress import stage
from retentate.core.wording import figure, joined
from retentate.optimizer.domain import cleaning
from retentate.optimizer.domain.goals import Goal, Limit
from retentate.optimizer.domain.operating_window import next_runs, operating_window
from retentate.optimizer.domain.search import SearchProblem, pareto_front, search
from retentate.optimizer.jobs.models import JointModel
from retentate.runtime.job import Job, Outcome
from retentate.runtime.remote_model import Points, RemoteModel
from retentate.v1.catalog_pb2 import KIND_MODEL
from retentate.v1.optimizer_pb2 import OptimizeRequest, PlanCleaningRequest

# Size limits, and the share of the best net flux that a cleaning window keeps; all chosen by judgement.
MAX_MODELS = 10
MAX_SUGGESTED = 50
_PROFILE_POINTS = 41
_CLEANING_WINDOW_SHARE = 0.98


def optimize(request: OptimizeRequest, job: Job) -> Outcome:
    if not 0 < len(request.models) <= MAX_MODELS or request.suggest > MAX_SUGGESTED:
        raise InputError(
            f"Name 1 to {MAX_MODELS} models, and --suggest at most {MAX_SUGGESTED} runs."
        )
    model = JointModel(
        [RemoteModel(job.peers, job.item(KIND_MODEL, m)) for m in request.models], request
    )
    space, objectives, seed = model.space, model.objectives(request), request.job.seed
    if request.pareto and len(objectives.goals) < 2:
        raise InputError("--pareto needs two or more goals.")
    problem = SearchProblem(space, objectives, model.evaluate)
    points = search(problem, seed, stage(job.progress, 0, 0.6, "Searching"))
    if not (feasible := problem.score(points) > 0).any():
        raise InfeasibleError(_why_infeasible(problem, points[:1]))
    points = points[feasible]

    def table(rows: Floats) -> dict[str, Any]:
        settings = space.decode(rows)
        settings[np.abs(settings) < 1e-9 * space.widths] = 0  # SLSQP stops just short of zero
        columns = model.evaluate(settings, check_distance=True)
        flags = {name: columns.pop(name) for name in ("extrapolated", "far_from_runs")}
        each = {
            f"desirability of {goal.name}": goal.desirability(columns[goal.name])
            for goal in objectives.goals
        }
        return (
            columns
            | {"desirability": objectives.desirability(columns)}
            | (each if len(each) > 1 else {})
            | flags
        )

    job.progress(0.6, "Finding the operating window")
    alone, together = operating_window(problem, points[0], seed)
    tables = {"solutions": table(points), "profiles": _profiles(problem, points[0])}
    if request.pareto:
        tables["pareto"] = table(
            pareto_front(problem, points, seed, stage(job.progress, 0.7, 0.95, "Trade-offs"))
        )
    if request.suggest:
        tables["next_runs"] = table(next_runs(problem, points[0], request.suggest, seed))
    best = {name: values[0] for name, values in tables["solutions"].items()}
    summary = {
        "best": best,
        "searched": space.settings,
        "outputs": [
            {"name": name, "unit": output.unit, "low": output.low, "high": output.high}
            for name, output in model.outputs.items()
        ],
        "goals": objectives.goals,
        "limits": objectives.limits,
        "window": [
            {"name": setting.name, "alone": alone[:, index], "together": together[:, index]}
            for index, setting in enumerate(space.settings)
            if not setting.levels and setting.low < setting.high
        ],
    }
    settings = [
        f"{s.name} = {best[s.name] if s.levels else figure(best[s.name], 4)}"
        for s in space.settings
    ]
    headline = f"The best settings are {joined(settings)}, with a desirability of {best['desirability']:.3f}."
    return Outcome("optimum", headline, summary, tables)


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
    return f"Nothing is feasible. At the closest settings, {joined(causes)}. Relax a goal, limit or bound."


def _profiles(problem: SearchProblem, best: Floats) -> dict[str, list[Any]]:
    """The desirability along each numeric input, through the best point."""
    table: dict[str, list[Any]] = {"input": [], "setting": [], "desirability": []}
    for index, setting in enumerate(problem.space.settings):
        if not setting.levels and setting.low < setting.high:
            line = np.tile(best, (_PROFILE_POINTS + 1, 1))
            line[:, index] = np.sort(np.r_[np.linspace(0, 1, _PROFILE_POINTS), best[index]])
            table["input"] += [setting.name] * len(line)
            table["setting"] += problem.space.decode(line)[:, index].tolist()
            table["desirability"] += np.clip(problem.score(line), 0, 1).tolist()
    return table


def plan_cleaning(request: PlanCleaningRequest, job: Job) -> Outcome:
    items = [job.item(KIND_MODEL, reference) for reference in request.models]
    inputs = [variable for item in items for variable in item.signature.inputs]
    outputs = {variable.name for item in items for variable in item.signature.outputs}
    if [variable.name for variable in inputs] != ["time_min"] or not {
        "flux_lmh",
        "volume_l_m2",
    } <= outputs:
        raise InputError("A cleaning cycle needs one model from flux fit.")
    plan = cleaning.Cleaning(
        units.positive_quantity(request.downtime, "min", "--downtime"),
        units.quantity(request.water or "0 L/m2", "L/m2", "--water"),
        units.positive_quantity(request.recovery or "100%", "%", "--recovery") / 100,
    )
    if plan.recovery > 1 or plan.water_l_m2 < 0:
        raise InputError("--recovery may be at most 100%, and --water may not be negative.")
    model = RemoteModel(job.peers, items[0])
    curve = cleaning.cycle_curve(
        lambda time_min: model.predict([Points("time_min", "min", time_min.tolist())]),
        plan,
        inputs[0].low,
        inputs[0].high,
        units.positive_quantity(request.max_time, "min", "--max-time")
        if request.max_time
        else None,
    )
    net = curve["net_flux_lmh"]
    best = {name: values[net.argmax()] for name, values in curve.items()}
    at_edge = bool(net.argmax() == len(net) - 1)
    summary = {
        "best": best,
        "cleaning": plan,
        "at_edge": at_edge,
        "window_min": curve["filtration_min"][net >= _CLEANING_WINDOW_SHARE * net.max()][[0, -1]],
    }
    headline = (
        f"Filter for {'at least ' * at_edge}{figure(best['filtration_min'])} min between cleanings, for a "
        f"net flux of {figure(net.max())} LMH."
    )
    return Outcome("cleaning", headline, summary, {"cycle": {k: v[::5] for k, v in curve.items()}})
