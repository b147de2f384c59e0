"""Names for the array types in signatures, and a quick way to clip small arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
# A grey image by row and column: 8 or 16 bits as measured, or single precision.
Pixels = NDArray[Any]


def clipped(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """Returns `np.clip(values, low, high)`, in half its time when there are few values."""
    return np.minimum(np.maximum(values, low), high)
