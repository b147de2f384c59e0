"""Several stored models as one function, and the request's objectives in their terms."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.constraints import Constraint, parse_constraints
from retentate.core.coverage import ONLY_NOISE
from retentate.core.errors import InputError
from retentate.core.names import find_column, matching_columns, quoted, split_suffix
from retentate.core.options import option
from retentate.core.roles import words_of
from retentate.core.units import convert, without_unit
from retentate.declared.options import OptimizeOptions, RangeOptions
from retentate.optimizer.domain.goals import Goal, Limit, Objectives
from retentate.optimizer.domain.rules import constrained
from retentate.optimizer.domain.space import Setting
from retentate.optimizer.jobs.settings import setting_of
from retentate.runtime.remote_model import Points, RemoteModel
from retentate.v1.prediction_pb2 import Variable


class JointModel:
    """Inputs of one name are one setting, in the first model's unit. A shared output name gets a prefix."""

    def __init__(
        self, models: Sequence[RemoteModel], options: OptimizeOptions, *, dates: int = 1
    ) -> None:
        """`dates` is how many a timestamp may take, spread over its range and ending at the latest."""
        self._models = models
        self._shared: dict[str, list[Variable]] = {}
        self._inputs_of = [
            [self._share(v, model) for v in model.item.signature.inputs] for model in models
        ]
        produced = [output.name for model in models for output in model.item.signature.outputs]
        self._outputs_of = [
            {
                output.name: f"{model.item.name}.{output.name}"
                if produced.count(output.name) > 1
                else output.name
                for output in model.item.signature.outputs
            }
            for model in models
        ]
        self.outputs = {
            names[output.name]: output
            for model, names in zip(models, self._outputs_of, strict=True)
            for output in model.item.signature.outputs
        }
        if len(self.outputs) < len(produced) or set(self.outputs) & set(self._shared):
            raise InputError(
                "Name each model only once. An output of one model cannot be an input of another."
            )
        added = {f"{name}_{end}" for name in self.outputs for end in ("low", "high")}
        added |= {"desirability", "extrapolated", "far_from_runs"}
        if clashes := sorted(added & {*self._shared, *self.outputs}):
            raise InputError(
                f"The name {quoted(clashes[0])} is reserved for a column of the solutions. "
                "Rename it in the data, "
                "and fit the model again."
            )
        bounds = {self._input(bound.name): bound for bound in options.bounds}
        if len(bounds) < len(options.bounds):
            raise InputError(f"An input may have only one {option('bounds')} or {option('fixed')}.")
        integers = set(map(self._input, options.integers))
        # In order of name, so that the order of the factors cannot break a tie.
        settings = [
            setting_of(
                name, self._shared[name], bounds.get(name, RangeOptions()), name in integers, dates
            )
            for name in sorted(self._shared)
        ]
        self.constraints = [
            *(
                c
                for c in self._own_constraints()
                if not (
                    c.inferred
                    and (bounds.keys() & c.slopes.keys() or (options.constraints and not c.centres))
                )
            ),
            *parse_constraints(options.constraints, [s.name for s in settings if not s.levels]),
        ]
        self.space, self._rules = constrained(settings, self.constraints)

    @property
    def inputs(self) -> list[Setting]:
        """The settings in the models' own order."""
        return sorted(
            self.space.settings, key=lambda setting: list(self._shared).index(setting.name)
        )

    @property
    def unknown(self) -> dict[str, str]:
        free = {setting.name for setting in self.space.settings if setting.low < setting.high}
        return {
            n: v.unknown
            for n, variables in self._shared.items()
            for v in variables
            if v.unknown and n in free
            if v.unknown != ONLY_NOISE or all(other.unknown for other in variables)
        }

    def _own_constraints(self) -> Iterator[Constraint]:
        """Each model's, in the shared names and units."""
        for model, names in zip(self._models, self._inputs_of, strict=True):
            scales = {}
            for variable, name in zip(model.item.signature.inputs, names, strict=True):
                unit, ends = self._shared[name][0].unit, np.array([0.0, 1.0])
                zero, one = (
                    convert(ends, unit, variable.unit, name) if unit and variable.unit else ends
                )
                scales[variable.name] = (name, one - zero, zero)
            for own in model.item.signature.constraints:
                slopes, centres, limit = {}, {}, own.limit
                for key in sorted(own.slopes):
                    name, scale, zero = scales[key]
                    slopes[name] = own.slopes[key] * scale ** (1 + bool(own.centres))
                    if own.centres:
                        centres[name] = (own.centres[key] - zero) / scale
                    else:
                        limit -= own.slopes[key] * zero
                yield Constraint(
                    own.text, slopes, limit, own.is_equality, centres or None, own.inferred
                )

    def evaluate(self, settings: Floats) -> dict[str, np.ndarray[Any, Any]]:
        columns: dict[str, np.ndarray[Any, Any]] = {
            s.name: np.array(s.levels)[values.astype(int)] if s.levels else values
            for s, values in zip(self.space.settings, settings.T, strict=True)
        }
        columns = {name: columns[name] for name in self._shared}
        flags: dict[str, Any] = {}
        for model, inputs, outputs in zip(
            self._models, self._inputs_of, self._outputs_of, strict=True
        ):
            points = [
                Points(variable.name, self._shared[name][0].unit, columns[name].tolist())
                for variable, name in zip(model.item.signature.inputs, inputs, strict=True)
            ]
            predicted = model.predict(points)
            for own, name in outputs.items():
                columns |= {name + end: predicted.pop(own + end) for end in ("", "_low", "_high")}
            flags = {flag: flags.get(flag, False) | values for flag, values in predicted.items()}
        return columns | flags

    def objectives(self, options: OptimizeOptions) -> Objectives:
        ranges = {s.name: (s.low, s.high) for s in self.space.settings if not s.levels}
        ranges |= {name: (output.low, output.high) for name, output in self.outputs.items()}
        goals, limits = [], []
        for goal in options.goals:
            name = find_column(goal.name, list(ranges), "the models")
            if goal.aim not in ("maximize", "minimize", "target") or (goal.aim == "target") == (
                goal.best is None
            ):
                raise InputError(
                    f"Write the target for {quoted(name)} as X=LOW:BEST:HIGH or X=BEST."
                )
            given: dict[str, Any] = {
                key: value for key, value in vars(goal).items() if value is not None
            }
            low, high = ranges[name]
            # A given end may lie past the observed range, and the other must then give way.
            stated = [given[key] for key in ("low", "best", "high") if key in given]
            width = high - low
            given.setdefault(
                "low", low if all(low < end for end in stated) else min(stated) - width
            )
            given.setdefault(
                "high", high if all(high > end for end in stated) else max(stated) + width
            )
            given["name"] = name
            goals.append(Goal(**given))
        if len({goal.name for goal in goals}) < len(goals):
            raise InputError("A quantity may have only one goal.")
        for limit in options.limits:
            name = find_column(limit.name, list(self.outputs), "the models' outputs")
            low = limit.low if limit.low is not None else -np.inf
            high = limit.high if limit.high is not None else np.inf
            if not low < high or not np.isfinite([low, high]).any():
                raise InputError(
                    f"Write the limit on {quoted(name)} as X=LOW:HIGH, X=LOW: or X=:HIGH."
                )
            limits.append(Limit(name, low, high, float(np.ptp(ranges[name])) or 1.0))
        return Objectives(tuple(goals), tuple(limits), tuple(self._rules))

    def _share(self, variable: Variable, model: RemoteModel) -> str:
        own = [other.name for other in model.item.signature.inputs]
        known = [name for name in self._shared if name == variable.name or name not in own]
        words = words_of(without_unit(variable.name))
        found = (
            matching_columns(variable.name, known)
            or matching_columns(split_suffix(variable.name)[0], known)
            or [name for name in known if words and words_of(without_unit(name)) == words]
        )
        name = found[0] if found and model is not self._models[0] else variable.name
        self._shared.setdefault(name, []).append(variable)
        return name

    def _input(self, wanted: str) -> str:
        return find_column(wanted, list(self._shared), "the models' inputs")
