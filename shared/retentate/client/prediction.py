"""Predicts a table of points with any model, in batches."""

from typing import TYPE_CHECKING, Any

import numpy as np

from retentate.client.connection import CALL_TIMEOUT_S
from retentate.core.encoding import encode, labels
from retentate.core.errors import InputError
from retentate.core.formats import MAX_POINTS_PER_CALL
from retentate.core.names import find_column
from retentate.core.table import Table
from retentate.runtime.channels import Channels
from retentate.runtime.registry import SERVICES
from retentate.runtime.status import typed_errors
from retentate.v1.catalog_pb2 import Item
from retentate.v1.prediction_pb2 import (
    VARIABLE_TYPE_TIMESTAMP,
    InputValues,
    PredictRequest,
    PredictResponse,
    Variable,
)

if TYPE_CHECKING:
    import pandas as pd

# Keeps a request or reply under gRPC's 4 MiB however many variables a model has.
_VALUES_PER_CALL = 300_000


def predict_table(channels: Channels, model: Item, points: Table) -> "pd.DataFrame":
    import pandas as pd

    inputs, echoed = [], {}
    for variable in model.signature.inputs:
        name = find_column(variable.name, list(points.columns), points.source, any_unit=True)
        field, values = _values(variable, points, name)
        unit = "min" if points.columns[name].type == "clock" else points.columns[name].unit
        inputs.append((variable.name, unit, field, values))
        # Values in another unit keep the file's name, since the model's may state its own unit.
        same_unit = not variable.unit or unit.lower() in ("", variable.unit.lower())
        echoed[variable.name if same_unit else name] = values

    call = channels.to(model.service).unary_unary(
        f"/{next(iter(SERVICES[model.service].apis))}/Predict",
        request_serializer=PredictRequest.SerializeToString,
        response_deserializer=PredictResponse.FromString,
    )
    width = max(4 * len(inputs), 3 * len(model.signature.outputs))
    size = min(MAX_POINTS_PER_CALL, _VALUES_PER_CALL // width)
    batches = []
    for start in range(0, len(points.rows), size):
        request = PredictRequest(
            model=f"{model.name}@{model.version}",
            inputs=[
                InputValues(name=name, unit=unit, **{field: values[start : start + size]})
                for name, unit, field, values in inputs
            ],
        )
        with typed_errors():
            batches.append(_columns(call(request, timeout=CALL_TIMEOUT_S)))
    outputs = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return pd.DataFrame(echoed | outputs)


def _values(variable: Variable, points: Table, name: str) -> tuple[str, list[Any]]:
    """Returns the field of InputValues that carries this variable, and the values for it."""
    column = points.columns[name] if variable.levels else points.column(name)
    if column.values.null_count:
        row = points.rows[column.values.is_null().index(True).as_py()]
        raise InputError(f"{points.describe(name)} has no value in row {row}.")
    if variable.levels:
        return "texts", labels(column).to_pylist()
    if variable.type == VARIABLE_TYPE_TIMESTAMP:
        moments = column.values.to_pylist()
        return "texts", [m.isoformat() if column.type == "timestamp" else str(m) for m in moments]
    values = encode(points, name).values if column.type == "clock" else points.numbers(name)
    return "numbers", values.tolist()


def _columns(response: PredictResponse) -> dict[str, Any]:
    columns = {}
    for output in response.outputs:
        columns[output.name] = np.array(output.values)
        columns[f"{output.name}_low"] = np.array(output.lows)
        columns[f"{output.name}_high"] = np.array(output.highs)
    return columns | {"extrapolated": np.array(response.extrapolated)}
