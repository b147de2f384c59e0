"""The TrainModel job."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from retentate.core.errors import InputError
from retentate.core.names import find_column, listed, quoted
from retentate.core.progress import stage
from retentate.core.table import Table
from retentate.core.units import convert
from retentate.flux_model.domain.learning import protocols, training
from retentate.flux_model.domain.learning.blend import Blend, one_hot
from retentate.flux_model.domain.learning.examples import (
    Columns,
    Examples,
    examples_from,
    plan_validation,
)
from retentate.flux_model.jobs.serial_hybrid import conditions_of, serial_hybrid
from retentate.flux_model.jobs.trained import trained_outcome
from retentate.runtime.job import Job, Outcome
from retentate.runtime.messages import options_from
from retentate.v1.flux_model_pb2 import TrainModelRequest


def train_model(request: TrainModelRequest, job: Job) -> Outcome:
    method, seed = _network_method(request), request.job.seed
    table = job.table(request.data.dataset).with_units(request.data.units)
    examples, plan = plan_validation(_examples(table, request), seed)
    second = _second_module(request, job, examples) if request.test_dataset else None
    conditions = conditions_of(request, examples, plan) if request.feed_volume else None

    progress = stage(job.progress, 0.02, 0.95, "Training and validating")
    summary: dict[str, Any] = {"method": request.method or "auto"}
    tables: dict[str, Any] = {}
    if method is None:
        blend, validation = training.train_default(examples.problem, plan, seed, progress)
    else:
        blend, validation, study = training.train_network(
            examples.problem, plan, method, seed, progress
        )
        summary |= {"network": study.recipe, "phases": study.phases, "search": study.search}
        if conditions is not None:
            summary["serial_hybrid"], tables["resistance_factor"] = serial_hybrid(
                conditions,
                examples,
                plan,
                method,
                blend,
                seed,
                stage(job.progress, 0.95, 0.98, "Hybrid"),
            )
    if second is not None:
        summary["second_dataset"] = _score(blend, second)
    outcome = trained_outcome(examples, plan, blend, validation, seed)
    return outcome.extended(
        summary, tables, {key: summary.get(key) for key in ("method", "network")}
    )


def _network_method(request: TrainModelRequest) -> training.NetworkMethod | None:
    name = request.method or "auto"
    if name not in training.METHODS:
        raise InputError(f"--method must be one of {listed(training.METHODS)}, not {quoted(name)}.")
    given = {field.name: value for field, value in request.network.ListFields()}
    if request.feed_volume and name != "whey":
        raise InputError("--feed-volume is for the serial hybrid of --method whey.")
    if request.search and name not in ("network", "whey"):
        raise InputError("--search goes with --method network or whey.")
    if name == "auto":
        if given:
            option = next(iter(given)).replace("_", "-")
            raise InputError(f"--{option} sets up one network, so add --method network.")
        return None
    if "hidden" in given:
        given["hidden"] = tuple(given["hidden"])
    recipe = protocols.default_recipe(name, len({*request.data.inputs, request.data.time} - {""}))
    return training.NetworkMethod(name, replace(recipe, **given), request.search)


def _examples(table: Table, request: TrainModelRequest) -> Examples:
    examples = examples_from(table, options_from(request.data, Columns))
    return training.normalised(examples) if request.method == "whey" else examples


def _second_module(request: TrainModelRequest, job: Job, first: Examples) -> Examples:
    """Reads the test dataset in the training data's units and levels."""
    table = job.table(request.test_dataset)
    table = table.with_units({n: unit for n, unit in request.data.units.items() if table.has(n)})

    def here(name: str) -> str:
        return find_column(name, list(table.columns), table.source, any_unit=True) if name else ""

    asked = TrainModelRequest(method=request.method)
    asked.data.target, asked.data.time = here(request.data.target), here(request.data.time)
    asked.data.inputs.extend(here(column.name) for column in first.inputs)
    asked.data.group = request.data.group if table.has(request.data.group) else ""
    second, values = _examples(table, asked), []
    for old, new in zip(
        [*first.inputs, first.target], [*second.inputs, second.target], strict=True
    ):
        if old.levels:
            values.append(old.numbers_of(new.levels)[new.values.astype(int)])
        else:
            unit = (new.unit and old.unit) or new.unit
            values.append(convert(new.values, new.unit, unit, f"Column {quoted(new.name)}"))
    x = one_hot(values[:-1], [len(column.levels) for column in first.inputs])
    problem = replace(second.problem, x=x, y=values[-1])
    return replace(second, problem=problem)


def _score(blend: Blend, examples: Examples) -> dict[str, Any]:
    y = examples.problem.y
    predicted, low, high = blend.predict(examples.problem.x)
    sizes = y if examples.problem.relative else np.abs(y).mean()
    return asdict(protocols.Phase.of("second dataset", y, predicted)) | {
        "error_pct": 100 * np.mean(np.abs(predicted - y) / sizes),
        "inside_band_pct": 100 * np.mean((low <= y) & (y <= high)),
    }
