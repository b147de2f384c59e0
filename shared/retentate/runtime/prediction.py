"""The part of Predict that is the same for every model: checking inputs and building the reply."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import compress

import numpy as np

from retentate.core.arrays import Flags, Floats, clipped
from retentate.core.coverage import Coverage, kept_runs
from retentate.core.encoding import Encoded, level_numbers
from retentate.core.errors import InputError
from retentate.core.formats import MAX_POINTS_PER_CALL
from retentate.core.names import Reference, find_column, quoted
from retentate.core.records import require_known_type
from retentate.core.shares import possible_whole, whole_of
from retentate.core.table import columns_to_parquet, read_parquet
from retentate.core.units import convert, unit_in_header
from retentate.runtime.manifests import reference_to
from retentate.runtime.repository import Repository
from retentate.runtime.sharing import shared_while_running
from retentate.v1 import prediction_pb2
from retentate.v1.catalog_pb2 import KIND_MODEL, Item
from retentate.v1.prediction_pb2 import (
    InputValues,
    PredictRequest,
    PredictResponse,
    Signature,
    Variable,
)

# From inputs by name, encoded as in training, to each output's value, low and high.
Predictor = Callable[[Mapping[str, Floats]], Mapping[str, tuple[Floats, Floats, Floats]]]
# Builds a predictor from a function that reads the model's files by name.
Loader = Callable[[Callable[[str], bytes], Signature], Predictor]
_CACHED_MODELS = 32  # which bounds the memory
_unit_in_header = functools.lru_cache(1024)(unit_in_header)
_RUNS_FILE = "model/runs.parquet"


class PredictApi:
    """Answers Predict for the models of one service.

    Args:
        repository: Where they are stored.
        loaders: An entry for each type of model.
        follows_laws: Whether the models' own intervals allow for going beyond the inputs' ranges.
            They are then widened only for a combination of inputs that no run came near.
    """

    def __init__(
        self, repository: Repository, loaders: Mapping[str, Loader], *, follows_laws: bool = True
    ) -> None:
        self._repository = repository
        self._loaders = loaders
        self._follows_laws = follows_laws
        # Versions are immutable, so a cached model cannot go stale.
        self._opened = functools.lru_cache(_CACHED_MODELS)(shared_while_running(self._open))

    def predict(self, request: PredictRequest) -> PredictResponse:
        model = self._repository.recent(KIND_MODEL, request.model)
        if model.type not in self._loaders:
            raise InputError(f"Ask {model.service} about {reference_to(model)}.")
        return self._opened(model.name, model.version).predict(request)

    def _open(self, name: str, version: int) -> "_OpenModel":
        model = self._repository.get(KIND_MODEL, str(Reference(name, version)))
        require_known_type(model.type, model.type_version)
        read = functools.partial(self._repository.read, model)
        return _OpenModel(model, read, self._loaders[model.type], follows_laws=self._follows_laws)


class _OpenModel:
    """One version of a model, with everything that is the same for each call worked out."""

    def __init__(
        self, model: Item, read: Callable[[str], bytes], loader: Loader, *, follows_laws: bool
    ) -> None:
        self._reference, self._follows_laws = reference_to(model), follows_laws
        self._predictor = loader(read, model.signature)
        self._inputs, self._outputs = list(model.signature.inputs), list(model.signature.outputs)
        low, high = np.array([(v.low, v.high) for v in self._inputs]).T
        slack = 1e-9 * (high - low) + 1e-14 * np.abs(high)  # for rounding
        self._least, self._most = low - slack, high + slack
        # Every forecast is later than the runs, which its own interval allows for.
        is_used = [v.type != prediction_pb2.VARIABLE_TYPE_TIMESTAMP for v in self._inputs]
        self._used = slice(None) if all(is_used) else np.array(is_used)
        self._used_ranges = low[self._used], high[self._used]
        self._coverage = None
        if _RUNS_FILE in model.files and any(is_used):  # else its one input is covered throughout
            self._coverage = _coverage_of(read(_RUNS_FILE), list(compress(self._inputs, is_used)))

    def predict(self, request: PredictRequest) -> PredictResponse:
        inputs = _inputs(self._inputs, request)
        outputs = self._predictor(inputs)
        points = np.array(list(inputs.values())).T
        outside = np.logical_or.reduce((points < self._least) | (points > self._most), axis=1)
        is_far, distances = self._distances(points[:, self._used], outside)
        response = PredictResponse(
            model=self._reference, extrapolated=outside.tolist(), far_from_runs=is_far.tolist()
        )
        for output in self._outputs:
            values, lows, highs = outputs[output.name]
            if np.count_nonzero(distances):
                lows, highs = _widened(output, values, lows, highs, distances)
            response.outputs.add(
                name=output.name,
                unit=output.unit,
                values=values.tolist(),
                lows=lows.tolist(),
                highs=highs.tolist(),
            )
        return response

    def _distances(self, points: Floats, outside: Flags) -> tuple[Flags, Floats]:
        """Returns which points are far from the runs, and the distances that widen their intervals."""
        if self._coverage is None:
            return outside, np.zeros(len(outside))
        distances = self._coverage.distances(points)
        is_far = distances > 0
        if self._follows_laws and np.count_nonzero(outside):
            within = clipped(points, *self._used_ranges)
            distances = np.minimum(distances, self._coverage.distances(within))
        return is_far, distances


def _coverage_of(stored: bytes, inputs: Sequence[Variable]) -> Coverage:
    runs = read_parquet(stored)
    settings = np.column_stack([runs[v.name].to_numpy() for v in inputs]).astype(float)
    is_category = np.array([bool(v.levels) for v in inputs])
    return Coverage(settings[np.isfinite(settings).all(axis=1)], is_category)


def _widened(
    output: Variable, values: Floats, lows: Floats, highs: Floats, distances: Floats
) -> tuple[Floats, Floats]:
    """Where there are no runs, nothing checked the model's form, and its own interval is too narrow.

    Both the response's slope and its curvature may differ there. So at a distance of d half ranges, the
    interval reaches at least d + d² times the response's observed range to each side. This does not
    take it below zero if no run was, nor a share above its whole.
    """
    margins = (distances + distances**2) * (output.high - output.low)
    least = np.where((output.low >= 0) & (values >= 0), 0, -np.inf)
    observed = np.array([output.low, output.high])
    is_fraction = possible_whole(observed, output.unit) == 1
    whole = 1.0 if is_fraction else whole_of(output.name, observed, output.unit) or np.inf
    most = np.where(values <= whole, whole, np.inf)
    return (
        np.minimum(lows, np.maximum(values - margins, least)),
        np.maximum(highs, np.minimum(values + margins, most)),
    )


@functools.lru_cache(1024)
def _given_as(name: str, given: tuple[str, ...]) -> str:
    return find_column(name, given, "the request", any_unit=True)


def _inputs(variables: Sequence[Variable], request: PredictRequest) -> dict[str, Floats]:
    given = {values.name: values for values in request.inputs}
    inputs = {}
    for variable in variables:
        values = given[_given_as(variable.name, tuple(given))]
        if max(len(values.numbers), len(values.texts)) > MAX_POINTS_PER_CALL:
            raise InputError(f"One call may predict at most {MAX_POINTS_PER_CALL:,} points.")
        inputs[variable.name] = _DECODERS[variable.type](variable, values)
    if len({len(values) for values in inputs.values()}) > 1:
        raise InputError("Every input needs the same number of values.")
    return inputs


def _numbers(variable: Variable, values: InputValues) -> Floats:
    # NumPy would hand the interpreter to another thread, which costs more than one point does.
    what, listed = f"Input {quoted(values.name)}", values.numbers[:]
    numbers = np.array(listed, dtype=float)
    if values.texts:
        raise InputError(f"{what} takes numbers, not text.")
    if not all(map(math.isfinite, listed)):
        raise InputError(f"{what} has no number at point {np.isfinite(numbers).argmin() + 1}.")
    unit = values.unit or _unit_in_header(values.name)
    return (
        convert(numbers, unit, variable.unit, what)
        if unit and variable.unit and unit != variable.unit
        else numbers
    )


def _levels(variable: Variable, values: InputValues) -> Floats:
    texts = values.texts or [f"{number:.15g}" for number in values.numbers]
    return level_numbers(variable.name, variable.levels, texts)


def _minutes(variable: Variable, values: InputValues) -> Floats:
    """A timestamp with no zone is on the training log's clock."""
    zone = datetime.strptime(variable.time_zone, "%z").tzinfo if variable.time_zone else None
    minutes = []
    for text in values.texts or map(str, values.numbers):
        try:
            moment = datetime.fromisoformat(text.strip())
            if zone and moment.tzinfo:
                moment = moment.astimezone(zone)
        except (ValueError, OverflowError):
            raise InputError(
                f"Input {quoted(values.name)} takes timestamps like 2024-06-20T13:44:00, not "
                f"{quoted(text)}."
            ) from None
        minutes.append(moment.replace(tzinfo=UTC).timestamp() / 60)
    return np.array(minutes)


_DECODERS = {
    prediction_pb2.VARIABLE_TYPE_UNSPECIFIED: _numbers,
    prediction_pb2.VARIABLE_TYPE_INTEGER: _numbers,
    prediction_pb2.VARIABLE_TYPE_CATEGORY: _levels,
    prediction_pb2.VARIABLE_TYPE_TIMESTAMP: _minutes,
}


def variable_of(column: Encoded) -> Variable:
    """Describes a training column."""
    variable = Variable(
        name=column.name,
        unit=column.unit,
        low=np.nanmin(column.values),
        high=np.nanmax(column.values),
        levels=column.levels,
        time_zone=column.time_zone,
    )
    if column.levels:
        variable.type = prediction_pb2.VARIABLE_TYPE_CATEGORY
    elif column.is_timestamp:
        variable.type = prediction_pb2.VARIABLE_TYPE_TIMESTAMP
    return variable


def runs_file(inputs: Sequence[Encoded]) -> dict[str, bytes]:
    """Returns the file from which Predict can tell whether a point is far from the training runs."""
    runs = kept_runs(np.column_stack([column.values for column in inputs]))
    return {
        _RUNS_FILE: columns_to_parquet({c.name: v for c, v in zip(inputs, runs.T, strict=True)})
    }
