"""A flux curve reduced to a bounded number of points, so that fitting time does not grow."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats, Integers

_MAX_POINTS = 80  # a smooth curve needs no more, and the work grows as their cube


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
        starts = np.arange(len(times))
        if len(times) > _MAX_POINTS:
            # The bins are narrowest at the start, where the curve bends most.
            edges = (np.arange(_MAX_POINTS) / (_MAX_POINTS - 1e-6)) ** (1 / 0.6)
            starts = np.unique(np.searchsorted(times, edges))
        counts = np.diff(starts, append=len(times)).astype(float)
        means = (np.add.reduceat(own, starts) / counts for own in (times, np.log(flux_lmh)))
        return cls(next(means), next(means), counts, span_min)


def means_of(values: Floats, groups: Integers) -> Floats:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))
