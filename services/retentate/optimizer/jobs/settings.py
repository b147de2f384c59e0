"""Where an input may be searched, from its models and the user's bound."""

from datetime import UTC, datetime
from operator import itemgetter

import numpy as np

from retentate.core.encoding import level_key, level_numbers
from retentate.core.errors import InfeasibleError, InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.units import convert
from retentate.declared.options import RangeOptions
from retentate.optimizer.domain.space import Setting
from retentate.v1 import prediction_pb2
from retentate.v1.prediction_pb2 import Variable


def _ends(variable: Variable, unit: str, name: str) -> list[tuple[float, str]]:
    """Returns how low and how high a model lets an input go, each with the reason."""

    def end(field: str, reason: str) -> list[tuple[float, str]]:
        value = getattr(variable, field)
        value = convert(value, variable.unit, unit, name) if variable.unit and unit else value
        return [(value, reason)] * (field in ("low", "high") or variable.HasField(field))  # type: ignore[arg-type]

    low = max(end("search_low", "declared range") + end("low", "trained range"), key=itemgetter(0))
    highs = (
        end("search_high", "declared range")
        + end("safe_high", "safe limit")
        + end("high", "trained range")
    )
    return [low, min(highs, key=itemgetter(0))]


def setting_of(
    name: str, variables: list[Variable], bound: RangeOptions, integer: bool, dates: int
) -> Setting:
    first, types = variables[0], {variable.type for variable in variables}
    if types == {prediction_pb2.VARIABLE_TYPE_TIMESTAMP}:  # a date is fixed, not searched
        moments = tuple(bound.levels[:1]) or tuple(
            datetime.fromtimestamp(round(60 * minutes), UTC).replace(tzinfo=None).isoformat()
            for minutes in np.linspace(first.high, first.low, dates)[::-1]
        )
        return Setting(name, 0, len(moments) - 1, integer=True, levels=moments, is_date=True)
    if types == {prediction_pb2.VARIABLE_TYPE_CATEGORY}:
        everywhere = [{level_key(level) for level in variable.levels} for variable in variables]
        levels = [
            level for level in first.levels if all(level_key(level) in own for own in everywhere)
        ]
        asked = bound.levels or ([] if bound.low is None else [f"{bound.low:.15g}"])
        levels = [levels[int(n)] for n in level_numbers(name, levels, asked)] or levels
        if not levels:
            raise InfeasibleError(
                f"Nothing is feasible: the models share no level of {quoted(name)}."
            )
        return Setting(name, 0, len(levels) - 1, integer=True, levels=tuple(levels))
    if types - {prediction_pb2.VARIABLE_TYPE_UNSPECIFIED, prediction_pb2.VARIABLE_TYPE_INTEGER}:
        raise InputError(f"The models disagree on what kind of input {quoted(name)} is.")
    if bound.levels:
        raise InputError(
            f"{quoted(name)} is a number, so write its bound as LOW:HIGH, in the model's unit."
        )

    lows, highs = zip(*(_ends(variable, first.unit, name) for variable in variables), strict=True)
    low, below = (bound.low, "bound") if bound.low is not None else max(lows)
    high, above = (bound.high, "bound") if bound.high is not None else min(highs)
    if not np.isfinite(high - low) or (low > high and None not in (bound.low, bound.high)):
        raise InputError(f"The bound on {quoted(name)} needs LOW at or below HIGH.")
    if integer := integer or prediction_pb2.VARIABLE_TYPE_INTEGER in types:
        low, high = float(np.ceil(low - 1e-9)), float(np.floor(high + 1e-9))
    if low > high:
        raise InfeasibleError(
            f"Nothing is feasible: {quoted(name)} must be at least {low:g}, by its {below}, and at most "
            f"{high:g}, by its {above}. To replace both, give {option('bounds')} with a low and a high end."
        )
    return Setting(name, low, high, first.unit, integer, ends=(below, above))
