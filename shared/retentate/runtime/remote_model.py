"""Calls Predict on whichever service a model belongs to, in batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from retentate.core.errors import InputError
from retentate.core.formats import MAX_POINTS_PER_CALL
from retentate.runtime.channels import CALL_TIMEOUT_S, Channels
from retentate.runtime.registry import SERVICES
from retentate.runtime.status import typed_errors
from retentate.v1.catalog_pb2 import Item
from retentate.v1.prediction_pb2 import InputValues, PredictRequest, PredictResponse

# Keeps a request or reply under gRPC's 4 MiB however many variables a model has.
_VALUES_PER_CALL = 300_000


@dataclass(frozen=True)
class Points:
    """One input's values: all numbers, or all text."""

    name: str
    unit: str
    values: Sequence[Any]


def require_predictor(item: Item) -> Item:
    if not item.signature.outputs:
        raise InputError(f"{item.name} is a {item.type} of images, and predicts no numbers.")
    return item


class RemoteModel:
    def __init__(self, channels: Channels, item: Item) -> None:
        self.item = require_predictor(item)
        self._call = channels.to(item.service).unary_unary(
            f"/{next(iter(SERVICES[item.service].apis))}/Predict",
            request_serializer=PredictRequest.SerializeToString,
            response_deserializer=PredictResponse.FromString,
        )

    def predict(self, inputs: Sequence[Points]) -> dict[str, np.ndarray[Any, Any]]:
        """Returns X, X_low and X_high for each output X, `extrapolated`, and `far_from_runs`."""
        width = max(4 * len(inputs), 3 * len(self.item.signature.outputs))
        size = min(MAX_POINTS_PER_CALL, _VALUES_PER_CALL // width)
        batches = []
        for start in range(0, len(inputs[0].values), size):
            request = PredictRequest(model=f"{self.item.name}@{self.item.version}")
            for points in inputs:
                values = points.values[start : start + size]
                field: dict[str, Any] = {
                    "texts" if isinstance(values[0], str) else "numbers": values
                }
                request.inputs.append(InputValues(name=points.name, unit=points.unit, **field))
            with typed_errors():
                batches.append(_columns(self._call(request, timeout=CALL_TIMEOUT_S)))
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _columns(response: PredictResponse) -> dict[str, np.ndarray[Any, Any]]:
    columns = {}
    for output in response.outputs:
        columns[output.name] = np.array(output.values)
        columns[f"{output.name}_low"] = np.array(output.lows)
        columns[f"{output.name}_high"] = np.array(output.highs)
    columns["extrapolated"] = np.array(response.extrapolated)
    # During an upgrade, a service of 0.2.0 may answer, which knows only the ranges.
    columns["far_from_runs"] = np.array(response.far_from_runs or response.extrapolated)
    return columns
