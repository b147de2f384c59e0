"""The Profile call: what the models say around one setting."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.errors import InputError
from retentate.core.progress import ignore_progress
from retentate.declared.options import OptimizeOptions, RangeOptions
from retentate.optimizer.domain.goals import Objectives
from retentate.optimizer.domain.space import Space
from retentate.optimizer.jobs.models import JointModel
from retentate.runtime.platform import Platform
from retentate.runtime.remote_model import RemoteModel
from retentate.runtime.validation import options_of
from retentate.v1.catalog_pb2 import KIND_MODEL
from retentate.v1.optimizer_pb2 import ProfilePoints, ProfileRequest, ProfileResponse

_TRACE_POINTS = 41  # along each input, which draws a smooth curve
_MOST_PLANE_SIDE = 61  # points, which draws smooth contours
_PLANE_VALUES = 250_000  # which keeps the reply under gRPC's 4 MiB
_ROUNDING = 1e-6  # a setting that misses a limit by this share of its range is on it


def profile(request: ProfileRequest, platform: Platform) -> ProfileResponse:
    options = options_of(request.search)
    if not options.models:
        raise InputError("Name at least one model.")
    models = [
        RemoteModel(platform.peers, platform.repository.get(KIND_MODEL, m)) for m in options.models
    ]
    model = JointModel(models, options, dates=_TRACE_POINTS)
    space, objectives = model.space, model.objectives(options)
    names = [setting.name for setting in space.settings]
    order = [names.index(setting.name) for setting in model.inputs]
    point = _point(space, request)
    if request.find_best:
        point = _best(models, options, space, point, request)

    def points(unit: Floats, is_possible: Flags | bool = True) -> ProfilePoints:
        return _points(model, objectives, space.decode(unit), order, is_possible)

    columns = model.evaluate(space.decode(point[None]))
    response = ProfileResponse(
        dates=[setting.name for setting in model.inputs if setting.is_date],
        here=points(point[None]),
        traces=[points(space.line(point, i, _places(space, i, _TRACE_POINTS))) for i in order],
        constraints=dict.fromkeys(constraint.text for constraint in model.constraints),
        broken=dict.fromkeys(
            r.constraint.text for r in objectives.rules if r.margins(columns).min() < -_ROUNDING
        ),
        missed=[
            limit.name
            for limit in objectives.limits
            if limit.margins(columns[limit.name]).min() < -_ROUNDING
        ],
        unknown=model.unknown,
    )
    for s in model.inputs:
        response.inputs.add(
            name=s.name, low=s.low, high=s.high, unit=s.unit, integer=s.integer, levels=s.levels
        )
    for name, output in model.outputs.items():
        response.outputs.add(name=name, unit=output.unit, low=output.low, high=output.high)
    for goal in objectives.goals:
        response.goals.add(**asdict(goal) | {"best": goal.best if goal.aim == "target" else None})
    if pair := _plane_inputs(space, order, request.plane):
        width = len(names) + 3 * len(model.outputs) + 5
        side = min(_MOST_PLANE_SIDE, int((_PLANE_VALUES / width) ** 0.5))
        response.plane_inputs.extend(names[index] for index in pair)
        response.plane.CopyFrom(points(*_plane(space, point, pair, side)))
    return response


def _point(space: Space, request: ProfileRequest) -> Floats:
    """Returns the setting in the unit cube."""
    settings = [
        request.setting.get(
            s.name, s.high if s.is_date else 0 if s.levels else (s.low + s.high) / 2
        )
        for s in space.settings
    ]
    if not np.isfinite(settings).all():
        raise InputError("Every setting must be a finite number.")
    moved = [index for index, s in enumerate(space.settings) if s.name in request.moved]
    return space.balanced(space.encode(np.array(settings)), moved)


def _best(
    models: list[RemoteModel],
    options: OptimizeOptions,
    space: Space,
    point: Floats,
    request: ProfileRequest,
) -> Floats:
    from retentate.optimizer.jobs.optimize import Search  # whose libraries are slow to import

    bounds = {bound.name: bound for bound in options.bounds}
    for s, value in zip(space.settings, space.decode(point).tolist(), strict=True):
        if s.is_date or s.name in request.held:
            bounds[s.name] = (
                RangeOptions(name=s.name, levels=[s.levels[round(value)]])
                if s.levels
                else RangeOptions(name=s.name, low=value, high=value)
            )
    narrowed = replace(options, bounds=list(bounds.values()), pareto=False)
    found = Search(models, narrowed, request.search.job.seed, ignore_progress)
    best = found.table(found.points[:1])
    settings = [
        s.levels.index(best[s.name][0]) if s.levels else best[s.name][0] for s in space.settings
    ]
    return space.encode(np.array(settings))


def _places(space: Space, index: int, count: int) -> Floats:
    """Spreads points over an input in the unit cube. A level or whole number is taken once."""
    if not space.discrete[index]:
        return np.linspace(0, 1, count)
    width = space.widths[index]
    most = int(width) + 1 if space.settings[index].levels else count
    return np.asarray((np.unique(np.linspace(0, width, most).round()) + 0.5) / (width + 1))


def _plane_inputs(space: Space, order: list[int], asked: Sequence[str]) -> list[int]:
    """Two components that are a whole mixture cannot move apart, and make no plane."""
    free = [i for i in order if not space.settings[i].levels and space.widths[i] > 0]
    tied = [set(np.flatnonzero(b.slopes * space.widths).tolist()) for b in space.balances]
    wanted = [i for name in asked for i in free if space.settings[i].name == name]
    pairs = combinations(dict.fromkeys([*wanted, *free]), 2)
    return next((list(pair) for pair in pairs if set(pair) not in tied), [])


def _plane(space: Space, point: Floats, pair: list[int], side: int) -> tuple[Floats, Flags]:
    """Returns a grid in the unit cube, and where a mixture's other components could make up its total."""
    grid = np.tile(point, (side**2, 1))
    across, up = np.meshgrid(*[np.linspace(0, 1, side)] * 2)
    grid[:, pair] = np.column_stack([across.ravel(), up.ravel()])
    balanced = space.balanced(grid, pair)
    return balanced, np.abs(balanced - grid)[:, pair].max(axis=1) < _ROUNDING


def _points(
    model: JointModel,
    objectives: Objectives,
    settings: Floats,
    order: list[int],
    is_possible: Flags | bool,
) -> ProfilePoints:
    columns = model.evaluate(settings)

    def least(of: Objectives, end: str = "") -> Floats:
        ends = {limit.name: columns[limit.name + end] for limit in of.limits}
        return np.asarray(of.margins(columns | ends).min(axis=0, initial=1) + _ROUNDING)

    limits = replace(objectives, rules=())
    to_constraints = np.where(is_possible, least(replace(objectives, limits=())), -1)
    found = ProfilePoints(
        far_from_runs=(columns["far_from_runs"] | columns["extrapolated"]).tolist(),
        constraint_margins=to_constraints.tolist(),
        limit_margins=least(limits).tolist(),
        interval_margins=np.minimum(least(limits, "_low"), least(limits, "_high")).tolist(),
    )
    if objectives.goals:
        is_allowed = np.minimum(to_constraints, least(limits)) >= 0
        found.desirability.extend((objectives.desirability(columns) * is_allowed).tolist())
    for index in order:
        setting = model.space.settings[index]
        found.inputs.add(name=setting.name, unit=setting.unit, numbers=settings[:, index].tolist())
    for name, output in model.outputs.items():
        values, lows, highs = (columns[name + end].tolist() for end in ("", "_low", "_high"))
        found.outputs.add(name=name, unit=output.unit, values=values, lows=lows, highs=highs)
    return found
