"""The stored pieces of a model. Each is a few arrays, and predicting with them needs only NumPy.

A candidate model is a list of terms whose values add up to the target, or to its logarithm.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from retentate.core.arrays import Floats, Integers, clipped
from retentate.membrane import water
from retentate.membrane.laws import LAWS, parameter_value
from retentate.nn.network import Network

Arrays = Mapping[str, np.ndarray[Any, Any]]
LINEAR, LOGARITHM, VISCOSITY = range(3)
_BLOCK_ROWS = 8192  # predicted at once, which bounds the memory


@dataclass(frozen=True)
class Term:
    kind: str
    arrays: Arrays

    def at(self, x: Floats) -> Floats:
        if len(x) > _BLOCK_ROWS:
            blocks = np.array_split(x, len(x) // _BLOCK_ROWS + 1)
            return np.concatenate([self.at(block) for block in blocks])
        if "bounds" in self.arrays:
            x = clipped(x, *self.arrays["bounds"])
        values = self._evaluate(x)
        if "logit" in self.arrays:
            whole, pole = self.arrays["logit"]
            values = clipped(values, self.arrays["floor"], whole)
            values = np.log(values / (pole - values))
        elif "floor" in self.arrays:
            values = np.log(np.maximum(values, self.arrays["floor"]))
        return values * self.arrays["share"] if "share" in self.arrays else values

    def with_arrays(self, **arrays: Floats) -> "Term":
        """Adds `share` (a weight), `bounds` (which clip x), `floor` (for a logarithm) or `logit`."""
        return Term(self.kind, {**self.arrays, **arrays})

    @cached_property
    def _evaluate(self) -> Callable[[Floats], Floats]:
        if self.kind == "network":
            return partial(_network, Network.from_arrays(self.arrays))
        return partial(_EVALUATORS[self.kind], self.arrays)


def total(terms: Sequence[Term], x: Floats) -> Floats:
    """Returns the sum (rows,) of the terms at x (rows, features)."""
    return np.asarray(sum(term.at(x) for term in terms))


def basis(table: Floats, x: Floats) -> Floats:
    """Transforms and centres each column. `table` has the rows mode, scale, offset and centre."""
    mode, scale, offset, centre = table
    values = x * scale + offset
    logs, viscous = mode == LOGARITHM, mode == VISCOSITY
    values[:, logs] = np.log(np.maximum(values[:, logs], 1e-4))
    values[:, viscous] = np.log(water.factor_to_20c(clipped(values[:, viscous], 0, 100)))
    return np.asarray(values - centre)


def _constant(arrays: Arrays, x: Floats) -> Floats:
    return np.full(len(x), arrays["level"][0])


def _power_law(arrays: Arrays, x: Floats) -> Floats:
    values = basis(arrays["basis"], x)
    return arrays["level"] + values @ arrays["slopes"] + values**2 @ arrays["curvatures"]


def shape_values(name: str, driver: Floats, coordinates: Floats) -> Floats:
    """Returns the log of a fouling law, or of the approach to a limiting flux."""
    coordinates = clipped(coordinates, -12, 12)
    if name == "limiting flux":
        rate, sharpness = np.exp(coordinates[:, 0]), np.exp(clipped(coordinates[:, 1], -1, 1.5))
        return np.asarray(np.log(-np.expm1(-((rate * np.maximum(driver, 1e-4)) ** sharpness))))
    law = next(law for law in LAWS if law.name == name)
    parameters = (parameter_value(p, coordinates[:, i]) for i, p in enumerate(law.parameters))
    return np.maximum(law.log_ratio(np.maximum(driver, 0), *parameters), -12)


def _shape(arrays: Arrays, x: Floats) -> Floats:
    column, origin, span, weight = arrays["driver"]
    coordinates = arrays["coefficients"][0] + basis(arrays["basis"], x) @ arrays["coefficients"][1:]
    name = arrays["name"].tobytes().decode()
    return np.asarray(weight * shape_values(name, (x[:, int(column)] - origin) / span, coordinates))


def _drift(arrays: Arrays, x: Floats) -> Floats:
    return np.interp(x[:, arrays["column"][0]], *arrays["knots"])


def _linear(arrays: Arrays, x: Floats) -> Floats:
    return np.asarray(arrays["level"] + x @ arrays["slopes"])


def products(x: Floats, pairs: Integers) -> Floats:
    """Returns the products (rows, terms) of pairs (terms, 2) of columns, of which the first is ones."""
    return np.asarray(np.column_stack([np.ones(len(x)), x])[:, pairs].prod(axis=2))


def _polynomial(arrays: Arrays, x: Floats) -> Floats:
    scaled = (x - arrays["origin"]) / arrays["spread"]
    return np.asarray(products(scaled, arrays["pairs"]) @ arrays["coefficients"])


def _trees(arrays: Arrays, x: Floats) -> Floats:
    """Walks all trees at once. A leaf is its own child."""
    nodes, rows = np.tile(arrays["roots"], (len(x), 1)), np.arange(len(x))[:, None]
    for _ in range(arrays["depth"][0]):
        values = x[rows, arrays["feature"][nodes]]
        nodes = np.where(
            values <= arrays["threshold"][nodes], arrays["left"][nodes], arrays["right"][nodes]
        )
    return np.asarray(arrays["level"] + arrays["value"][nodes].sum(axis=1))


def _kernel(arrays: Arrays, x: Floats) -> Floats:
    points, centres = (x - arrays["origin"]) / arrays["lengths"], arrays["centres"]
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    distances = np.sqrt(5 * np.maximum(squares, 0))
    matern = (1 + distances + distances**2 / 3) * np.exp(-distances)
    return np.asarray(arrays["level"] + matern @ arrays["weights"])


def _network(network: Network, x: Floats) -> Floats:
    return network.predict(x)[:, 0]


_EVALUATORS: dict[str, Callable[[Arrays, Floats], Floats]] = {
    "constant": _constant,
    "power_law": _power_law,
    "shape": _shape,
    "drift": _drift,
    "linear": _linear,
    "polynomial": _polynomial,
    "trees": _trees,
    "kernel": _kernel,
}
