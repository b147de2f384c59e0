"""The blocking laws taken as exact, with their parameters drawn from the posterior.

This is what a long extrapolation needs, as from a ten-minute test to a batch of hours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from retentate.core.arrays import Floats
from retentate.flux_model.domain.fouling.laws import LAWS, Law, parameter_value
from retentate.flux_model.domain.fouling.points import FluxPoints
from retentate.flux_model.domain.inference import Candidate, Posterior, posterior

# Tuned on simulated filters. Standard blocking leads, as in the trade's Vmax method, so that a test
# which cannot tell the laws apart is not extended by one that never plugs.
_WEIGHTS = {
    "standard blocking": 0.3,
    "complete blocking": 0.12,
    "intermediate blocking": 0.1,
    "cake filtration": 0.1,
}
_COMBINED_WEIGHT, _OTHER_WEIGHT = 0.09, 0.01
_RATE_PRIOR = (-0.5, 2.0)  # of the logarithm of the first relative rate, in lengths of the test
_SECOND_PRIORS = {"steady": (-1.0, 2.0), "order": (0.5, 1.2)}
_SHARE_PRIOR = (0.0, 1.5)  # of the logit of the first mechanism's share in that rate


@dataclass(frozen=True)
class LawDraws:
    """Draws of laws that are functions of `x`, a time or a volume, over its range in the test."""

    laws: Sequence[Law]
    span: float
    drawn: Posterior

    def at(self, x: Floats) -> Floats:
        """Returns each draw's value (d, m) at x (m,)."""
        logs = np.empty((len(self.drawn.chosen), len(x)))
        for number in np.unique(self.drawn.chosen):
            rows = self.drawn.chosen == number
            with np.errstate(all="ignore"):
                logs[rows] = _logs(self.laws[number], x / self.span, self.drawn.coordinates[rows])
        return np.exp(np.clip(np.nan_to_num(logs, nan=-60.0), -60, 60) + self.drawn.level[:, None])

    def flux_and_volume(self, time_min: Floats) -> tuple[Floats, Floats]:
        """At constant pressure, returns LMH and L/m² (d, m) at rising times (m,) from zero."""
        flux_lmh = self.at(time_min)
        middles = self.at((time_min[1:] + time_min[:-1]) / 2)
        gains = (flux_lmh[:, 1:] + 4 * middles + flux_lmh[:, :-1]) * np.diff(time_min) / 360
        return flux_lmh, np.cumsum(np.pad(gains, ((0, 0), (1, 0))), axis=1)


def draw_laws(
    laws: Sequence[Law], nodes: Floats, values: Floats, covariances: Floats, seed: int
) -> LawDraws:
    """Fits positive values (n,), each the mean of a law at its `nodes` (k, n)."""
    span = float(nodes.max())

    def curve(law: Law, coordinates: Floats) -> Floats:
        logs = _logs(law, nodes.ravel() / span, coordinates).reshape(-1, *nodes.shape)
        return np.asarray(np.log(np.exp(np.clip(logs, -50, 50)).mean(axis=1)))

    candidates = [
        Candidate(
            law.name,
            _WEIGHTS.get(law.name, _COMBINED_WEIGHT if len(law.mechanisms) == 2 else _OTHER_WEIGHT),
            [_RATE_PRIOR, *(_SECOND_PRIORS.get(name, _SHARE_PRIOR) for name in law.parameters[1:])],
            partial(curve, law),
        )
        for law in laws
    ]
    return LawDraws(laws, span, posterior(candidates, np.log(values), covariances, seed))


def constant_pressure_draws(points: FluxPoints, law: str, seed: int) -> LawDraws:
    """`law` is one law's short name, or empty for all."""
    laws = [one for one in LAWS if law in ("", one.short_name)]
    return draw_laws(laws, points.nodes_min, points.flux_lmh, points.covariances(), seed)


def _logs(law: Law, x: Floats, coordinates: Floats) -> Floats:
    """A test fixes the sum of two mechanisms' rates far better than either, so that is a coordinate."""
    rate = np.exp(coordinates[:, :1])
    if len(law.parameters) == 1:
        return law.log_flux(x, rate)
    if len(law.mechanisms) == 2:
        share = 1 / (1 + np.exp(-coordinates[:, 1:2]))
        return law.log_flux(x, rate * share, rate * (1 - share))
    return law.log_flux(x, rate, parameter_value(law.parameters[1], coordinates[:, 1:2]))
