"""The shape of a network, and its forward pass on scaled data.

Data is laid out as (features, rows), so that every operation runs along contiguous rows, and is
taken in blocks, so that memory does not grow with rows times weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from retentate.core.arrays import Floats
from retentate.nn.activations import ACTIVATIONS, Reals

_NGUYEN_WIDROW_SCALE = 0.35  # their factor of 0.7, over the half-width of tanh
_BLOCK_VALUES = 1 << 18  # in a block's largest array, so that it fits the processor's cache
_MIN_BLOCK_ROWS = 512  # fewer waste the matrix product
# Until glibc has seen one large block freed, it returns large arrays to the system and faults them in
# again, which takes several times as long as the arithmetic.
np.empty(16 << 20, np.uint8)


@dataclass(frozen=True)
class Layers:
    """Sizes from inputs to outputs. Hidden layers share an activation; the last is linear.

    The weights are one vector: for each layer a (units, inputs + 1) matrix, biases last.
    """

    sizes: tuple[int, ...]
    activation: str

    @cached_property
    def weight_count(self) -> int:
        return sum((before + 1) * after for before, after in pairwise(self.sizes))

    def initial_weights(self, rng: np.random.Generator) -> Floats:
        """Spreads the units' active zones over the inputs (Nguyen and Widrow, 1990)."""
        matrices = []
        half_width = ACTIVATIONS[self.activation].half_width
        for before, after in pairwise(self.sizes[:-1]):
            length = _NGUYEN_WIDROW_SCALE * half_width * after ** (1 / before)
            directions = rng.normal(size=(after, before))
            directions *= length / np.linalg.norm(directions, axis=1, keepdims=True)
            matrices.append(np.column_stack([directions, rng.uniform(-length, length, after)]))
        before, after = self.sizes[-2:]
        matrices.append(rng.uniform(-1, 1, (after, before + 1)) / (before + 1))
        return np.concatenate([matrix.ravel() for matrix in matrices])

    def matrices(self, values: Reals) -> list[Reals]:
        """Views the first axis, which runs over the weights, as one matrix a layer."""
        views, start = [], 0
        for before, after in pairwise(self.sizes):
            end = start + after * (before + 1)
            views.append(values[start:end].reshape(after, before + 1, *values.shape[1:]))
            start = end
        return views


class Signals:
    """What passes through a network for one block of rows. Each pass writes over the last.

    Attributes:
        entering: What enters each layer (its inputs + 1, rows), with ones last, for the biases.
        values: The same without the ones. The caller puts x in the first.
        nets: Each layer's net input (units, rows). The last is the network's output.
    """

    def __init__(self, layers: Layers, rows: int, dtype: DTypeLike) -> None:
        self._apply = ACTIVATIONS[layers.activation].apply
        self.entering: list[Reals] = []
        self.values: list[Reals] = []
        self.nets: list[Reals] = []
        for before, after in pairwise(layers.sizes):
            entering = np.empty((before + 1, rows), dtype)
            entering[-1] = 1
            self.entering.append(entering)
            self.values.append(entering[:-1])
            self.nets.append(np.empty((after, rows), dtype))

    def forward(self, matrices: Sequence[Reals]) -> Reals:
        """Returns the outputs (outputs, rows)."""
        for layer, matrix in enumerate(matrices):
            if layer:
                self._apply(self.nets[layer - 1], self.values[layer])
            np.matmul(matrix, self.entering[layer], self.nets[layer])
        return self.nets[-1]


def block_rows(values_per_row: int) -> int:
    """Returns how many rows to take at once."""
    return max(_BLOCK_VALUES // values_per_row, _MIN_BLOCK_ROWS)
