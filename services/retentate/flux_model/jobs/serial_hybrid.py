"""The serial hybrid's part of the TrainModel job."""

from typing import Any

import numpy as np

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.parallel import in_parallel
from retentate.core.progress import Progress
from retentate.flux_model.domain.learning import serial_hybrid as hybrid
from retentate.flux_model.domain.learning.blend import Blend
from retentate.flux_model.domain.learning.examples import Examples
from retentate.flux_model.domain.learning.splits import Fold, Plan
from retentate.flux_model.domain.learning.training import NetworkMethod
from retentate.v1.flux_model_pb2 import TrainModelRequest


def conditions_of(request: TrainModelRequest, examples: Examples, plan: Plan) -> hybrid.Conditions:
    """Tells the inputs apart by their units."""
    if plan.scheme != "runs" or not request.data.time:
        raise InputError(
            "The serial hybrid is scored on withheld runs, so give --time and --group."
        )
    table = examples.table
    operating = table.find(request.data.time)
    columns = [table.numbers(operating, "min")[examples.rows]]
    for name, unit in zip(hybrid.NAMES[1:], hybrid.UNITS[1:], strict=True):
        found = [
            c.name
            for c in examples.inputs
            if c.name != operating and units.convertible(c.unit, unit)
        ]
        if unit == "bar" and table.has(request.pressure):
            found = [request.pressure]
        if unit == "bar" and request.pressure and not found:
            tmp_bar = units.positive_quantity(request.pressure, unit, "--pressure")
            columns.append(np.full(len(examples.rows), tmp_bar))
        elif len(found) == 1:
            columns.append(table.numbers(found[0], unit.replace("bar", "bar(g)"))[examples.rows])
        else:
            raise InputError(
                f"The serial hybrid needs exactly one input for {name}, in a unit such as {unit}"
                + (", or else --pressure." if unit == "bar" else ".")
            )
    volume_l = units.positive_quantity(request.feed_volume, "L", "--feed-volume")
    conditions = hybrid.Conditions(np.column_stack(columns), volume_l)
    if not (columns[-1] > 0).all() or conditions.regular.mean() < 0.5:
        raise InputError(
            "The serial hybrid needs a positive TMP, and an operating time that mostly differs "
            "from the sampling time."
        )
    return conditions


def serial_hybrid(
    conditions: hybrid.Conditions,
    examples: Examples,
    plan: Plan,
    method: NetworkMethod,
    blend: Blend,
    seed: int,
    progress: Progress,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the summary, and the table of K."""
    problem = examples.problem

    def squared_errors(fold: Fold, report: Progress) -> np.typing.NDArray[np.float64]:
        network = method.study(problem.take(fold.train), seed, report, final=False).trained.network
        known, new = (network.predict(problem.x[rows])[:, 0] for rows in (fold.train, fold.test))
        through_k = hybrid.hybrid_flux(
            conditions.take(fold.train), known, conditions.take(fold.test)
        )
        return ((np.array([new, through_k]) - problem.y[fold.test]) ** 2)[:, np.isfinite(through_k)]

    network_mse, hybrid_mse = np.hstack(in_parallel(squared_errors, plan.folds, progress)).mean(
        axis=1
    )
    k = hybrid.resistance_factor(conditions, blend.predict(problem.x)[0])
    regular = conditions.regular
    summary = {
        "trends": hybrid.trends(conditions, k),
        "singular_rows": int((~regular).sum()),
        "withheld_network_mse": network_mse,
        "withheld_hybrid_mse": hybrid_mse,
    }
    names = ("operating_time_min", "sampling_time_min", "cross_flow_l_min", "tmp_bar")
    table = dict(zip(names, conditions.values[regular].T, strict=True)) | {
        "k_network_bar_min_l": k[regular],
        "k_measured_bar_min_l": hybrid.resistance_factor(conditions, problem.y)[regular],
    }
    return summary, table
