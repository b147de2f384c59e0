"""The blocking laws taken as exact, with their parameters drawn from the posterior.

This is what a long extrapolation needs, as from a ten-minute test to a batch of hours.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.results import Estimate
from retentate.flux_model.domain.fitting.curve import integral
from retentate.flux_model.domain.fitting.departure import departure
from retentate.flux_model.domain.fitting.inference import (
    Candidate,
    Posterior,
    estimate_of,
    posterior,
)
from retentate.flux_model.domain.fitting.law_fit import SHAPE_PRIORS
from retentate.flux_model.domain.fitting.points import FluxPoints
from retentate.membrane.laws import LAWS, Law, parameter_value

# Tuned on simulated filters. Standard blocking leads, as in the trade's Vmax method, so that a test
# which cannot tell the laws apart is not extended by one that never plugs.
_WEIGHTS = {"standard": 1.2, "complete": 0.6, "intermediate": 0.6, "cake": 0.7, "free": 0.2}
# A filter that is too small loses a batch, while one that is too large only costs money.
SAFE_QUANTILE = 0.64  # of the area; tuned on the simulated filters of `benchmarks/bench.py`
TIME_SHARES = np.linspace(0, 1, 120) ** 2.5  # of a time, closest where the flux falls fastest


@dataclass(frozen=True)
class LawDraws:
    """Draws of laws that are functions of `x`, a time or a volume, over its range in the test.

    `departure` has x (n,) and the logarithms (n,) by which the readings plainly leave the laws. Beyond
    the readings it keeps its last value, so the laws join them with no jump. `totals` are the
    minutes and L/m² that were read.
    """

    laws: Sequence[Law]
    span: float
    drawn: Posterior
    departure: tuple[Floats, Floats]
    totals: tuple[Floats, Floats] | None = None

    def at(self, x: Floats) -> Floats:
        """Returns each draw's value (d, m) at x (m,)."""
        logs = np.empty((len(self.drawn.chosen), len(x)))
        for number in np.unique(self.drawn.chosen):
            rows = self.drawn.chosen == number
            with np.errstate(all="ignore"):
                logs[rows] = _logs(self.laws[number], x / self.span, self.drawn.coordinates[rows])
        logs += np.interp(x, *self.departure)
        return np.exp(np.clip(np.nan_to_num(logs, nan=-60.0), -60, 60) + self.drawn.level[:, None])

    def flux_and_volume(self, time_min: Floats) -> tuple[Floats, Floats]:
        """At constant pressure, returns LMH and L/m² (d, m) at rising times (m,) from zero."""
        flux_lmh = self.at(time_min)
        middles = self.at((time_min[1:] + time_min[:-1]) / 2)
        volume = integral(flux_lmh, time_min / 60, middles)
        if self.totals:  # what was read has passed, whatever the laws say
            within = np.minimum(time_min, self.totals[0][-1])
            row = np.interp(within[-1], time_min, np.arange(len(time_min)))
            weights = np.maximum(1 - np.abs(np.arange(len(time_min)) - row), 0)
            volume = np.maximum(volume - (volume @ weights)[:, None], 0) + np.interp(
                within, *self.totals
            )
        return flux_lmh, volume

    def least_area(self, batch_l: float, batch_min: float) -> Estimate:
        batch, test = (
            self.flux_and_volume(TIME_SHARES * end)[1][:, -1] for end in (batch_min, self.span)
        )
        return area_estimate(batch_l / batch, batch_l / float(np.median(test)))


def area_estimate(areas_m2: Floats, tested_m2: float) -> Estimate:
    """`tested_m2` would pass the batch at the test's own load. If the draws need less, no more is needed."""
    found = estimate_of(areas_m2, SAFE_QUANTILE)
    wider = widened(found, tested_m2 / found.value)
    return (
        replace(wider, high=min(wider.high, 1.01 * tested_m2)) if found.high <= tested_m2 else wider
    )


def widened(found: Estimate, beyond: float) -> Estimate:
    """No law is exact. This allows 0.5%, and 4% more for each e-fold `beyond` the test's load."""
    margin = 2 * (0.005 + 0.04 * np.log(max(beyond, 1)))
    below, above = np.hypot(np.log([found.low / found.value, found.high / found.value]), margin)
    return Estimate(found.value, found.value * np.exp(-below), found.value * np.exp(above))


def draw_laws(
    laws: Sequence[Law],
    nodes: Floats,
    values: Floats,
    covariances: Floats,
    seed: int,
    gains: Floats | None = None,
) -> LawDraws:
    """Fits positive values (n,), each the mean of a law at its `nodes` (k, n).

    If the values are rates that were worked out from `gains` (n,) of a total, that total is fitted.
    """
    span, measured = float(nodes.max()), values
    if gains is not None:
        measured = np.cumsum(gains)
        summing = np.tril(gains / measured[:, None])
        covariances = summing @ covariances @ summing.T

    def curve(law: Law, coordinates: Floats) -> Floats:
        logs = _logs(law, nodes.ravel() / span, coordinates).reshape(-1, *nodes.shape)
        means = np.exp(np.clip(logs, -50, 50)).mean(axis=1)
        return np.asarray(
            np.log(means if gains is None else np.cumsum(means * gains / values, axis=1))
        )

    candidates = [
        Candidate(
            law.name,
            _WEIGHTS.get(law.short_name, 0.09 if len(law.mechanisms) == 2 else 0.01),
            # The log of the first rate, and the logit of the first mechanism's share in it.
            [(-0.5, 2.0), *(SHAPE_PRIORS.get(name, (0.0, 1.5)) for name in law.parameters[1:])],
            partial(curve, law),
        )
        for law in laws
    ]
    drawn, x = posterior(candidates, np.log(measured), covariances, seed), nodes.mean(axis=0)
    plain = LawDraws(laws, span, drawn, (x, np.zeros(len(x))))
    fitted = np.log(
        np.median(plain.at(nodes.ravel()).reshape(-1, *nodes.shape).mean(axis=1), axis=0)
    )
    return LawDraws(
        laws, span, replace(drawn, fitted=fitted), (x, departure(x, np.log(values) - fitted))
    )


def constant_pressure_draws(points: FluxPoints, law: str, seed: int) -> LawDraws:
    """`law` is one law's short name, or empty for all."""
    laws = [one for one in LAWS if law in ("", one.short_name)]
    if points.edges_l_m2 is None:
        return draw_laws(laws, points.nodes_min, points.flux_lmh, points.covariances(), seed)
    gains = np.diff(points.edges_l_m2)
    drawn = draw_laws(laws, points.nodes_min, points.flux_lmh, points.covariances(), seed, gains)
    ends = points.time_min + 30 * gains / points.flux_lmh, points.permeate_l_m2 + gains / 2
    return replace(drawn, totals=(np.r_[0, ends[0]], np.r_[0, ends[1]]))


def _logs(law: Law, x: Floats, coordinates: Floats) -> Floats:
    """A test fixes the sum of two mechanisms' rates far better than either, so that is a coordinate."""
    rate = np.exp(coordinates[:, :1])
    if len(law.parameters) == 1:
        return law.log_ratio(x, rate)
    if len(law.mechanisms) == 2:
        share = 1 / (1 + np.exp(-coordinates[:, 1:2]))
        return law.log_ratio(x, rate * share, rate * (1 - share))
    return law.log_ratio(x, rate, parameter_value(law.parameters[1], coordinates[:, 1:2]))
