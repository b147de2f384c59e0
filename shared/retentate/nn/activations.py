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
    """`slope` takes the net input and the output. `half_width` is that of the active region."""

    apply: Callable[[Reals], Reals]
    slope: Callable[[Reals, Reals], Reals]
    half_width: float


ACTIVATIONS = {
    "tansig": Activation(np.tanh, lambda net, out: 1 - out * out, 2.0),
    "logsig": Activation(
        lambda net: 0.5 + 0.5 * np.tanh(0.5 * net), lambda net, out: out * (1 - out), 4.0
    ),
    "radbas": Activation(
        # The cap keeps far tails from becoming denormal numbers, which are very slow.
        lambda net: np.exp(-np.minimum(net * net, 30)),
        lambda net, out: -2 * net * out,
        2.0,
    ),
    "tribas": Activation(
        lambda net: np.maximum(1 - np.abs(net), 0), lambda net, out: -np.sign(net) * (out > 0), 1.0
    ),
    "linear": Activation(lambda net: net, lambda net, out: np.ones_like(net), 1.0),
}
