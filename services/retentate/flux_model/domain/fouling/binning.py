"""A flux curve reduced to a bounded number of points, so that fitting time does not grow."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats

# Both were chosen by judgement. Bins are equally wide in this power of time.
MAX_POINTS, _TIME_POWER = 80, 0.6


@dataclass(frozen=True)
class BinnedFlux:
    """Means of log flux, each over `counts` readings, at times from 0 to 1 of `span_min`."""

    times: Floats
    log_flux: Floats
    counts: Floats
    span_min: float

    @classmethod
    def of(cls, time_min: Floats, flux_lmh: Floats) -> "BinnedFlux":
        """Bins rising times (n,), none negative, and positive fluxes (n,)."""
        span_min = float(time_min[-1])
        times = time_min / span_min
        groups = np.arange(len(times))
        if len(times) > MAX_POINTS:
            # The bins are narrowest at the start, where the curve bends most.
            groups = (times**_TIME_POWER * (MAX_POINTS - 1e-6)).astype(np.int64)
        counts = np.bincount(groups)
        filled = counts > 0

        def means(values: Floats) -> Floats:
            return np.asarray(np.bincount(groups, values)[filled] / counts[filled])

        return cls(means(times), means(np.log(flux_lmh)), counts[filled].astype(float), span_min)


def pseudo_residuals(times: Floats, values: Floats) -> Floats:
    """Returns each inner value's distance (n - 2,) from the line through its neighbours.

    It is scaled to the noise of one value (Gasser, Sroka and Jennen-Steinmetz, 1986).
    """
    share = (times[1:-1] - times[:-2]) / np.maximum(times[2:] - times[:-2], 1e-300)
    line = values[:-2] + share * (values[2:] - values[:-2])
    return (values[1:-1] - line) / np.sqrt(1 + share**2 + (1 - share) ** 2)
