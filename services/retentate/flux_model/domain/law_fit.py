"""Fits one law to log flux under many error models at once.

An error model is a covariance of the residuals, known up to scale. Solving them as one batch is
what makes hundreds of fits take a fraction of a second; a general solver would take them in turn.
Shapes: B error models, n points, p parameters, m new times. Time is in units of the run's length.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.flux_model.domain.laws import Law, parameter_value

# Mean and deviation of wide normal priors on the log (for `steady`, the logit) of a parameter.
_PRIORS = {"steady": (-1.0, 2.0), "order": (0.5, 1.2)}
_RATE_PRIOR = (0.0, 3.0)
_MAX_DEVIATIONS = 4.5
_MAX_STEPS = 40
# No flux is measured better than this, and exact data must not divide by zero.
_MIN_NOISE = 1e-5


@dataclass(frozen=True)
class ErrorModels:
    """Residual covariances (B, n, n), prepared for generalised least squares with a free level."""

    precision: Floats
    level_weights: Floats
    level_variance: Floats
    log_volume: Floats

    @classmethod
    def of(cls, covariances: Floats) -> "ErrorModels":
        inverse = np.linalg.inv(covariances)
        total = inverse.sum(axis=(1, 2))
        weights = inverse.sum(axis=2) / total[:, None]
        return cls(
            precision=inverse - total[:, None, None] * weights[:, :, None] * weights[:, None, :],
            level_weights=weights,
            level_variance=1 / total,
            log_volume=(np.linalg.slogdet(covariances)[1] + np.log(total)) / 2,
        )


@dataclass(frozen=True)
class LawFit:
    """One law's fits, with one entry along the first axis for each error model.

    Attributes:
        coordinates: (B, p) logs or logits of the parameters.
        covariance: (B, p, p) their posterior covariance.
        residuals: (B, n) log flux less the law, with the level (log J0) still in them.
        gradients: (B, n, p) of the law at the points.
        noise_variance: (B,) the scale of each error model.
        log_evidence: (B,) the Laplace approximation, up to a constant that all laws share.
    """

    law: Law
    coordinates: Floats
    covariance: Floats
    residuals: Floats
    gradients: Floats
    noise_variance: Floats
    log_evidence: Floats

    def at(self, times: Floats, weights: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Returns the mean and variance (B, m) of log flux.

        Args:
            times: (m,) where to predict.
            weights: (B, m, n) how each residual carries over to each time.
            variance: (B, m) what that leaves unknown, in units of the noise variance.
        """
        curve, gradients = _curve_and_gradients(self.law, times, self.coordinates)
        mean = curve + (weights @ self.residuals[..., None])[..., 0]
        gradients = gradients - weights @ self.gradients
        from_parameters = ((gradients @ self.covariance) * gradients).sum(axis=-1)
        return mean, self.noise_variance[:, None] * variance + from_parameters


def _curve(law: Law, times: Floats, coordinates: Floats) -> Floats:
    values = (
        parameter_value(name, coordinates[..., index, None])
        for index, name in enumerate(law.parameters)
    )
    return law.log_flux(times, *values)


def _curve_and_gradients(law: Law, times: Floats, coordinates: Floats) -> tuple[Floats, Floats]:
    step, count = 1e-6, len(law.parameters)
    nudges = np.vstack([np.zeros(count), step * np.eye(count)])
    curves = _curve(law, times, coordinates[:, None, :] + nudges)
    return curves[:, 0], ((curves[:, 1:] - curves[:, :1]) / step).transpose(0, 2, 1)


@functools.cache
def _starts(count: int) -> Floats:
    return np.array(list(itertools.product(np.linspace(-2.4, 3.0, 13), repeat=count)))


def fit_law(law: Law, times: Floats, log_flux: Floats, errors: ErrorModels) -> LawFit:
    """Finds the posterior mode by Levenberg-Marquardt, from the best point of a grid."""
    centre, spread = np.array([_PRIORS.get(name, _RATE_PRIOR) for name in law.parameters]).T
    freedom = len(times) - 1
    identity = np.eye(len(centre))

    def scale_and_cost(residuals: Floats, coordinates: Floats) -> tuple[Floats, Floats]:
        """Takes (B or 1, candidates, n) residuals."""
        centred = residuals - residuals.mean(axis=-1, keepdims=True)
        squares = np.maximum(((centred @ errors.precision) * centred).sum(axis=-1), 0)
        scale = squares / freedom + _MIN_NOISE**2
        prior = (((coordinates - centre) / spread) ** 2).sum(axis=-1)
        return scale, (freedom * np.log(scale) + prior) / 2

    def linearise(coordinates: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
        curve, gradients = _curve_and_gradients(law, times, coordinates)
        residuals = log_flux - curve
        scale, cost = (v[:, 0] for v in scale_and_cost(residuals[:, None], coordinates[:, None]))
        weighted = gradients.transpose(0, 2, 1) @ errors.precision / scale[:, None, None]
        downhill = (weighted @ residuals[..., None])[..., 0] - (coordinates - centre) / spread**2
        curvature = weighted @ gradients + identity / spread**2
        return residuals, gradients, scale, cost, downhill, curvature

    grid = centre + spread * _starts(len(centre))
    coordinates = grid[
        scale_and_cost((log_flux - _curve(law, times, grid))[None], grid)[1].argmin(1)
    ]
    damping = np.full(len(coordinates), 1e-3)
    for step_number in range(_MAX_STEPS + 1):
        residuals, gradients, scale, cost, downhill, curvature = linearise(coordinates)
        damped = curvature * (1 + damping[:, None, None] * identity)
        step = np.linalg.solve(damped, downhill[..., None])[..., 0]
        if step_number == _MAX_STEPS or ((step * downhill).sum(axis=1) < 1e-3).all():
            break
        reach = _MAX_DEVIATIONS * spread
        trial = np.clip(coordinates + step, centre - reach, centre + reach)[:, None]
        better = scale_and_cost(log_flux - _curve(law, times, trial), trial)[1][:, 0] < cost
        coordinates = np.where(better[:, None], trial[:, 0], coordinates)
        damping = np.clip(np.where(better, damping / 10, damping * 8), 1e-9, 1e6)

    complexity = np.linalg.slogdet(curvature)[1] / 2 + np.log(spread).sum()
    return LawFit(
        law=law,
        coordinates=coordinates,
        covariance=np.asarray(np.linalg.inv(curvature), dtype=float),
        residuals=residuals,
        gradients=gradients,
        noise_variance=scale * freedom / max(freedom - len(centre), 1),
        log_evidence=-cost - errors.log_volume - complexity,
    )


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())
