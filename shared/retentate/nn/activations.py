"""Transfer functions, under their MATLAB names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Arrays are in single precision while training on many rows, and in double otherwise.
Reals = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Activation:
    """A transfer function. Both of its functions write to their last argument, and return it.

    Attributes:
        apply: Takes the net input.
        slope: Takes the net input and the function's value there.
        half_width: Of the active region.
    """

    apply: Callable[[Reals, Reals], Reals]
    slope: Callable[[Reals, Reals, Reals], Reals]
    half_width: float


ACTIVATIONS = {
    "tansig": Activation(
        np.tanh, lambda net, value, out: np.subtract(1, np.square(value, out), out), 2.0
    ),
    "logsig": Activation(
        lambda net, out: np.add(0.5, 0.5 * np.tanh(0.5 * net), out),
        lambda net, value, out: np.multiply(value, 1 - value, out),
        4.0,
    ),
    "radbas": Activation(
        # The cap keeps far tails from becoming denormal numbers, which are very slow.
        lambda net, out: np.exp(-np.minimum(net * net, 30), out),
        lambda net, value, out: np.multiply(-2 * net, value, out),
        2.0,
    ),
    "tribas": Activation(
        lambda net, out: np.maximum(1 - np.abs(net), 0, out=out),
        lambda net, value, out: np.multiply(-np.sign(net), value > 0, out),
        1.0,
    ),
    "linear": Activation(np.positive, lambda net, value, out: np.power(net, 0, out), 1.0),
}
