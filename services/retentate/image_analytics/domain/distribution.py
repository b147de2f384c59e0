"""A distribution of diameters, gathered an image at a time in constant memory."""

from typing import Any

import numpy as np

from retentate.core.arrays import Floats

# The bins' edges, 3% apart from a thousandth of a nanometre or pixel.
_EDGES = 1e-3 * 1.03 ** np.arange(800)
_MIDDLES = np.sqrt(_EDGES[1:] * _EDGES[:-1])


class Distribution:
    def __init__(self) -> None:
        self._counts, self._weights = np.zeros(len(_MIDDLES), int), np.zeros(len(_MIDDLES))

    def add(self, diameters: Floats, edge_weights: Floats) -> None:
        self._counts += np.histogram(diameters[edge_weights > 0], _EDGES)[0]
        self._weights += np.histogram(diameters, _EDGES, weights=edge_weights)[0] * (
            self._counts > 0
        )

    def percentiles(self, power: int = 0) -> list[float | None]:
        """Returns D10, D50 and D90: by number or, with a power of 3, by the volume of spheres."""
        if not self._counts.any():
            return [None] * 3
        shares = np.r_[0, np.cumsum(self._weights * _MIDDLES**power)]
        return list(map(float, np.interp(np.array([0.1, 0.5, 0.9]) * shares[-1], shares, _EDGES)))

    def mean(self) -> float | None:
        return float(np.average(_MIDDLES, weights=self._weights)) if self._counts.any() else None

    def log_normal(self) -> tuple[float | None, float | None]:
        """Returns the geometric mean and standard deviation, which are its maximum-likelihood fit."""
        if self._counts.sum() < 2:
            return None, None
        centre = np.average(np.log(_MIDDLES), weights=self._weights)
        variance = np.average((np.log(_MIDDLES) - centre) ** 2, weights=self._weights)
        return float(np.exp(centre)), float(np.exp(np.sqrt(variance)))

    def rows(self, condition: str) -> list[dict[str, Any]]:
        """`share` is corrected for the edges, and `count` is not."""
        return [
            {
                "condition": condition,
                "low": _EDGES[n],
                "high": _EDGES[n + 1],
                "count": self._counts[n],
                "share": self._weights[n] / self._weights.sum(),
            }
            for n in np.flatnonzero(self._counts)
        ]
