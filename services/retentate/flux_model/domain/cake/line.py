"""Finds the stretch of a run that is cake filtration, and fits Ruth's line to it."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.flux_model.domain.fitting.small_fit import SmallFit
from retentate.membrane.series import noise

_FEWEST = 4  # readings: one more than the line has terms with its offset


@dataclass(frozen=True)
class RuthLine:
    """t / v = a v + b + c / v over `rows`. The offset c is what came before the cake, and is often none."""

    rows: slice
    fit: SmallFit

    def at(self, volume_l_m2: Floats) -> Floats:
        return np.asarray(_terms(volume_l_m2)[:, : len(self.fit.values)] @ self.fit.values)


def _terms(volume: Floats) -> Floats:
    return np.column_stack([volume, np.ones(len(volume)), 1 / volume])


def _fitted(volume: Floats, ratio: Floats, count: int) -> SmallFit:
    """Residuals are shares of t / v."""
    terms = _terms(volume)[:, :count] / ratio[:, None]
    inverse = np.linalg.pinv(terms / (sizes := np.abs(terms).max(axis=0))) / sizes[:, None]
    residuals = terms @ (values := inverse.sum(axis=1)) - 1
    variance = residuals @ residuals / max(len(ratio) - count, 1)
    return SmallFit(values, np.sqrt(variance * (inverse**2).sum(axis=1)), residuals)


def ruth_line(time_s: Floats, volume_l_m2: Floats) -> RuthLine:
    """Takes the longest stretch that is straight to within its noise. Both (n,) are above zero and rise."""
    ratio, count = time_s / volume_l_m2, len(time_s)
    if count < _FEWEST:
        raise InputError(
            f"Cake filtration needs at least {_FEWEST} readings after the start. Give a longer run."
        )
    late = slice(count // 4, None)
    tolerance = max(1.5 * noise(np.log(ratio[late]), volume_l_m2[late]), 0.001)
    shares = (volume_l_m2 - volume_l_m2[0]) / np.ptp(volume_l_m2)
    ends = [
        (first, last)
        for first, last in product(range(count), repeat=2)
        if last - first >= min(max(_FEWEST, count // 4), count - 1)
        and shares[last] - shares[first] > 0.3
    ]
    for first, last in sorted(ends, key=lambda pair: (shares[pair[0]] - shares[pair[1]], -pair[0])):
        rows = slice(first, last + 1)
        plain, offset = (_fitted(volume_l_m2[rows], ratio[rows], terms) for terms in (2, 3))
        # The offset is only for a run whose start was something else.
        for fit in (plain, offset)[: 1 + (first > 1)]:
            slope, intercept = fit.values[:2]
            is_straight = fit.misfit < tolerance and np.abs(fit.residuals).max() < 3 * tolerance
            if is_straight and slope > 3 * fit.errors[0] and intercept > -3 * fit.errors[1]:
                return RuthLine(
                    rows,
                    offset if first > 1 and offset.beats(plain) and offset.values[1] > 0 else fit,
                )
    raise InputError(
        "No stretch of the run is cake filtration, because t/V never rises in a straight line with "
        "V. To compare other mechanisms, use `flux fit`."
    )
