"""A trained network, with the scaling that it learnt from its training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.nn.activations import Reals
from retentate.nn.layers import Layers, Signals, block_rows


@dataclass(frozen=True)
class MinMax:
    """Maps each column's range to -1..1, and a constant column to 0."""

    centre: Floats
    half_range: Floats

    @classmethod
    def of(cls, rows: Floats) -> "MinMax":
        low, high = rows.min(axis=0), rows.max(axis=0)
        # Nothing is learnt about a constant column, so other values of it must change nothing.
        return cls((low + high) / 2, np.where(high > low, (high - low) / 2, np.inf))

    def apply(self, rows: Floats) -> Floats:
        scaled = rows - self.centre
        scaled /= self.half_range
        return scaled

    def undo(self, scaled: Floats) -> Floats:
        return self.centre + scaled * self._finite_half_range

    @cached_property
    def _finite_half_range(self) -> Floats:
        return np.where(np.isinf(self.half_range), 0, self.half_range)


@dataclass(frozen=True)
class Network:
    layers: Layers
    weights: Floats
    x_scale: MinMax
    y_scale: MinMax

    def predict(self, x: Floats) -> Floats:
        """Maps (rows, inputs) to (rows, outputs), both in their own units."""
        if len(x) > (step := block_rows(max(self.layers.sizes))):
            return np.concatenate([self.predict(x[i : i + step]) for i in range(0, len(x), step)])
        signals = Signals(self.layers, len(x), float)
        signals.values[0][:] = self.x_scale.apply(x).T
        return self.y_scale.undo(np.asarray(signals.forward(self._matrices).T, dtype=float))

    @cached_property
    def _matrices(self) -> list[Reals]:
        return self.layers.matrices(self.weights)

    def to_arrays(self) -> dict[str, np.ndarray[Any, Any]]:
        return {
            "sizes": np.array(self.layers.sizes),
            "activation": np.frombuffer(self.layers.activation.encode(), np.uint8),
            "weights": self.weights,
            "x_scale": np.array([self.x_scale.centre, self.x_scale.half_range]),
            "y_scale": np.array([self.y_scale.centre, self.y_scale.half_range]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray[Any, Any]]) -> "Network":
        layers = Layers(tuple(arrays["sizes"].tolist()), arrays["activation"].tobytes().decode())
        return cls(
            layers, arrays["weights"], MinMax(*arrays["x_scale"]), MinMax(*arrays["y_scale"])
        )
