"""The part of Predict that is the same for every model: checking inputs and building the reply."""

import functools
from collections.abc import Callable, Mapping

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.formats import MAX_POINTS_PER_CALL
from retentate.core.names import Reference, find_column, quoted
from retentate.core.units import convert, unit_in_header
from retentate.runtime.repository import Repository, reference_to
from retentate.v1.catalog_pb2 import KIND_MODEL, Item
from retentate.v1.prediction_pb2 import OutputValues, PredictRequest, PredictResponse, Variable

# From inputs by name to each output's value, low and high.
Predictor = Callable[[Mapping[str, Floats]], Mapping[str, tuple[Floats, Floats, Floats]]]
# Builds a predictor from a function that reads the model's files by name.
Loader = Callable[[Callable[[str], bytes]], Predictor]
_CACHED_MODELS = 32


class PredictApi:
    def __init__(self, repository: Repository, loaders: Mapping[str, Loader]) -> None:
        """`loaders` has an entry for each type of model that the service stores."""
        self._repository = repository
        self._loaders = loaders
        # Versions are immutable, so a cached predictor cannot go stale.
        self._predictor = functools.lru_cache(_CACHED_MODELS)(self._load)

    def predict(self, request: PredictRequest) -> PredictResponse:
        model = self._repository.get(KIND_MODEL, request.model)
        if model.type not in self._loaders:
            raise InputError(f"Ask {model.service} to predict with {reference_to(model)}.")
        inputs = _inputs(model, request)
        outputs = self._predictor(Reference(model.name, model.version))(inputs)
        outside = [_outside(variable, inputs[variable.name]) for variable in model.signature.inputs]
        response = PredictResponse(
            model=reference_to(model), extrapolated=np.any(outside, axis=0).tolist()
        )
        for output in model.signature.outputs:
            values, lows, highs = (array.tolist() for array in outputs[output.name])
            response.outputs.append(
                OutputValues(
                    name=output.name, unit=output.unit, values=values, lows=lows, highs=highs
                )
            )
        return response

    def _load(self, reference: Reference) -> Predictor:
        model = self._repository.get(KIND_MODEL, str(reference))
        return self._loaders[model.type](functools.partial(self._repository.read, model))


def _inputs(model: Item, request: PredictRequest) -> dict[str, Floats]:
    given = {values.name: values for values in request.inputs}
    inputs = {}
    for variable in model.signature.inputs:
        values = given[find_column(variable.name, list(given), "the request", any_unit=True)]
        what = f"Input {quoted(values.name)}"
        numbers = np.array(values.numbers, dtype=float)
        if len(numbers) > MAX_POINTS_PER_CALL:
            raise InputError(f"One call may predict at most {MAX_POINTS_PER_CALL:,} points.")
        if not np.isfinite(numbers).all():
            raise InputError(f"{what} has no number at point {np.isfinite(numbers).argmin() + 1}.")
        unit = values.unit or unit_in_header(values.name)
        convertible = unit and variable.unit
        inputs[variable.name] = (
            convert(numbers, unit, variable.unit, what) if convertible else numbers
        )
    if len({len(values) for values in inputs.values()}) > 1:
        raise InputError("Every input needs the same number of values.")
    return inputs


def _outside(variable: Variable, values: Floats) -> np.typing.NDArray[np.bool_]:
    slack = 1e-9 * (variable.high - variable.low)  # rounding in a unit conversion
    return (values < variable.low - slack) | (values > variable.high + slack)
