"""The squared error of a network on a set of rows, and its derivatives.

Training spends its time here. So the arrays are made once and written over, and a forward pass is
kept for the derivatives that follow it.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from retentate.core.arrays import Floats
from retentate.nn.activations import ACTIVATIONS, Reals
from retentate.nn.layers import Layers, Signals, block_rows

_FEW_VECTORS = 4  # with so few, separate dot products are quicker than a product of matrices


class Objective:
    """The sum of squared residuals, y - output. No array of weights may be changed once it is given.

    Args:
        layers: The network's shape.
        x, y: Scaled inputs (inputs, rows) and outputs (outputs, rows), in the precision to work in.
    """

    def __init__(self, layers: Layers, x: Reals, y: Reals) -> None:
        self.size = y.size
        self._weights = np.empty(layers.weight_count, x.dtype)
        matrices, step = layers.matrices(self._weights), block_rows(layers.weight_count)
        parts = [(x[:, i : i + step], y[:, i : i + step]) for i in range(0, x.shape[1], step)]
        spaces = {rows: _Block(layers, matrices, rows) for rows in {p.shape[1] for p, _ in parts}}
        self._parts = [(spaces[own_x.shape[1]], own_x, own_y) for own_x, own_y in parts]
        self._passed: Floats | None = None

    def error(self, weights: Floats) -> float:
        return sum([block.error for block in self._blocks(weights)])

    def descent(self, weights: Floats) -> tuple[Floats, float]:
        """Returns Jᵀr (weights,), which is minus half the error's gradient, and the error."""
        total, error = np.zeros(len(weights)), 0.0
        for block in self._blocks(weights):
            total += block.descent()
            error += block.error
        return total, error

    def normal_equations(self, weights: Floats) -> tuple[Reals, Floats]:
        """Returns JᵀJ and Jᵀr."""
        # NumPy sees the transpose and calls BLAS's syrk.
        products = (part @ part.T for part in self.jacobian_parts(weights))
        total, count = next(products), len(weights)
        for product in products:
            total = total.astype(float, copy=False)
            total += product
        return total[:count, :count], total[count, :count].astype(float)

    def jacobian_parts(self, weights: Floats) -> Iterator[Reals]:
        """Yields Jᵀ (weights, rows) for each block and output, then its residuals, then any zeros."""
        for block in self._blocks(weights):
            for output in range(len(block.residuals)):
                yield block.jacobian(output)

    def _blocks(self, weights: Floats) -> Iterator["_Block"]:
        """Yields each block after its forward pass."""
        # Several blocks share their arrays, so only a single one keeps its pass.
        is_kept = weights is self._passed and len(self._parts) == 1
        self._passed = self._weights[:] = weights
        for block, x, y in self._parts:
            if not is_kept:
                block.forward(x, y)
            yield block


class _Block:
    """The arrays for a block of rows. `matrices` are views of the weights, which change."""

    def __init__(self, layers: Layers, matrices: list[Reals], rows: int) -> None:
        self._layers, self._matrices = layers, matrices
        self._backwards = [matrix[:, :-1].T for matrix in matrices]
        self._slope = ACTIVATIONS[layers.activation].slope
        self._signals = Signals(layers, rows, matrices[0].dtype)
        self._deltas = [np.empty_like(net) for net in self._signals.nets[:-1]]
        self.residuals, self.error = self._signals.nets[-1], 0.0

    def forward(self, x: Reals, y: Reals) -> None:
        self._signals.values[0][:] = x
        np.subtract(y, self._signals.forward(self._matrices), self.residuals)
        self.error = float(np.vdot(self.residuals, self.residuals))

    def descent(self) -> Reals:
        """Backpropagation."""
        whole, parts = self._descent_arrays
        delta = self.residuals
        for layer in reversed(range(len(parts))):
            entering = self._signals.entering[layer]
            if len(entering) <= _FEW_VECTORS:
                np.vecdot(delta[:, None], entering, out=parts[layer])
            else:
                np.matmul(delta, entering.T, parts[layer])
            if layer:
                back = self._backwards[layer]
                slopes = self._slopes(layer - 1)
                if len(delta) == 1:  # an outer product, at which BLAS is slow
                    slopes *= back
                    slopes *= delta
                else:
                    slopes *= back @ delta
                delta = slopes
        return whole

    def jacobian(self, output: int) -> Reals:
        whole, (*hidden, last) = self._jacobian_arrays
        entering = self._signals.entering
        if len(last) > 1:
            last[:] = 0
        last[output], whole[self._layers.weight_count] = entering[-1], self.residuals[output]
        back = self._backwards[-1][:, output, None]
        for layer in reversed(range(len(hidden))):
            delta = self._slopes(layer)
            delta *= back
            np.multiply(delta[:, None], entering[layer], hidden[layer])
            if layer:
                back = self._backwards[layer] @ delta
        return whole

    def _slopes(self, layer: int) -> Reals:
        signals = self._signals
        return self._slope(signals.nets[layer], signals.values[layer + 1], self._deltas[layer])

    @cached_property
    def _descent_arrays(self) -> tuple[Reals, list[Reals]]:
        whole = np.empty(self._layers.weight_count, self.residuals.dtype)
        return whole, self._layers.matrices(whole)

    @cached_property
    def _jacobian_arrays(self) -> tuple[Reals, list[Reals]]:
        used = self._layers.weight_count + 1
        # BLAS works in eights, and a remainder of three or more takes it longer than a whole eight.
        padding = -used % 8 if used % 8 >= 3 else 0
        whole = np.empty((used + padding, self.residuals.shape[1]), self.residuals.dtype)
        whole[used:] = 0
        return whole, self._layers.matrices(whole)
