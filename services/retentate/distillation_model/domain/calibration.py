"""Bayesian calibration of the hybrid model, with Laplace's approximation to the posterior."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit, logit, stdtrit

from retentate.core.arrays import Floats
from retentate.distillation_model.domain.case import Case
from retentate.distillation_model.domain.conditions import Condition
from retentate.distillation_model.domain.hybrid import Hybrid
from retentate.distillation_model.domain.quantities import quantities
from retentate.distillation_model.domain.runs import Runs

# A fraction's error goes with its value plus this, so that a trace is not exact.
_NOISE_FLOOR = 0.02
_TYPICAL_NOISE = 0.012  # as a share: the prior's median, for a laboratory's weighing and analysis
_TYPICAL_CORRECTION = 0.02  # as a share: the prior's median of what the physics misses


@dataclass(frozen=True)
class Calibrated:
    """The posterior. `covariance_root` is (directions, parameters), and `noise` is relative."""

    hybrid: Hybrid
    parameters: Floats
    covariance_root: Floats
    noise: float
    degrees_of_freedom: float

    def values(self, names: list[str], settings: Floats) -> Floats:
        return np.asarray(_measured(self.hybrid, names, self.parameters[None], settings)[0])

    def interval(self, names: list[str], settings: Floats) -> tuple[Floats, Floats]:
        """The 95% prediction limits (settings, names) by the delta method on logits, within 0 to 1."""
        values, slopes = self._sensitivities(names, settings)
        factor = stdtrit(self.degrees_of_freedom, 0.975)
        odds = logit(values.clip(1e-12, 1 - 1e-12))
        uncertainty = factor * np.linalg.norm(slopes, axis=0)
        scatter = factor * self.noise * (values + _NOISE_FLOOR)
        below, above = (
            np.hypot(expit(odds + sign * uncertainty) - values, scatter) for sign in (-1, 1)
        )
        return np.maximum(values - below, 0), np.minimum(values + above, 1)

    def compacted(self, names: list[str], *, variance_kept: float = 0.95) -> "Calibrated":
        """Keeps only the principal components of these outputs' uncertainty, so that Predict is quick.

        Args:
            variance_kept: The share that the directions which are kept must hold.
        """
        low, high = self.hybrid.ranges_degc.T
        rng, others = np.random.default_rng(0), self.hybrid.conditions
        settings = np.column_stack(
            [
                low + rng.uniform(-0.5, 1.5, (200, len(low))) * np.maximum(high - low, 10),
                *(c.low * (c.high / c.low) ** rng.uniform(-0.5, 1.5, 200) for c in others),
            ]
        )
        slopes = self._sensitivities(names, settings)[1].reshape(len(self.covariance_root), -1)
        slopes = slopes[:, slopes.any(axis=0)]
        slopes /= np.linalg.norm(slopes, axis=0)
        directions = np.linalg.svd(slopes, full_matrices=False)[0].T
        kept = np.quantile(np.cumsum((directions @ slopes) ** 2, axis=0), 0.01, axis=1)
        return replace(
            self,
            covariance_root=directions[: np.searchsorted(kept, variance_kept) + 1]
            @ self.covariance_root,
        )

    def _sensitivities(
        self, names: list[str], settings: Floats, *, at_once: int = 4000
    ) -> tuple[Floats, Floats]:
        """Returns the values, and how far each direction of uncertainty moves their logits.

        Args:
            at_once: How many values are worked out together, which bounds the memory.
        """
        sets = self.parameters + np.vstack(
            [np.zeros(self.hybrid.size), 0.01 * self.covariance_root]
        )
        pieces = np.array_split(settings, len(settings) * len(sets) // at_once + 1)
        found = np.concatenate(
            [_measured(self.hybrid, names, sets, piece) for piece in pieces], axis=1
        )
        odds = logit(found.clip(1e-12, 1 - 1e-12))
        return found[0], 100 * (odds[1:] - odds[0])

    def stored(self) -> dict[str, Any]:
        return {
            "parameters": self.parameters,
            "spread": self.covariance_root,
            "noise": self.noise,
            "freedom": self.degrees_of_freedom,
            "ranges_degc": self.hybrid.ranges_degc,
            "feed_is_known": self.hybrid.feed_is_known,
            "correction": self.hybrid.correction,
            "conditions": list(map(asdict, self.hybrid.conditions)),
        }

    @classmethod
    def restored(cls, case: Case, fields: dict[str, Any]) -> "Calibrated":
        hybrid = Hybrid(
            case,
            np.array(fields["ranges_degc"]),
            fields["feed_is_known"],
            fields["correction"],
            [Condition(**entry) for entry in fields.get("conditions", [])],
        )
        return cls(
            hybrid,
            np.array(fields["parameters"]),
            np.array(fields["spread"]),
            fields["noise"],
            fields["freedom"],
        )


def calibrate(
    case: Case,
    runs: Runs,
    *,
    feed_is_known: bool,
    corrected: bool,
    step: float = 1e-6,
    margin_k: int = 5,
) -> Calibrated:
    """Alternates the posterior mode with empirical Bayes for the noise and correction (MacKay, 1992).

    Args:
        step: In prior deviations: small beside the curvature, and large beside rounding.
        margin_k: How far beyond its stated range a correlation is still trusted.
    """
    settings = runs.settings
    ranges = runs.ranges_degc
    written = np.array([stage.range_degc for stage in case.stages])
    # Runs inside the case's ranges are corrected over all of them, so gaps stay uncertain.
    inside = (ranges[:, :1] >= written[:, :1] - margin_k) & (
        ranges[:, 1:] <= written[:, 1:] + margin_k
    )
    hybrid = Hybrid(
        case,
        np.where(inside, written, ranges),
        feed_is_known,
        _TYPICAL_CORRECTION * corrected,
        runs.conditions,
    )
    known = np.isfinite(runs.values)
    targets = np.log(runs.values[known] + _NOISE_FLOOR)

    def misfits(sets: Floats) -> Floats:
        return np.asarray(
            np.log(_measured(hybrid, runs.names, sets, settings)[:, known] + _NOISE_FLOOR) - targets
        )

    def slopes(parameters: Floats) -> Floats:
        found = misfits(parameters + np.vstack([np.zeros(hybrid.size), step * np.eye(hybrid.size)]))
        return np.asarray((found[1:] - found[0]).T / step)

    def fitted(start: Floats, noise: float) -> Floats:
        def residuals(parameters: Floats) -> Floats:
            return np.concatenate([misfits(parameters[None])[0] / noise, parameters])

        def jacobian(parameters: Floats) -> Floats:
            return np.vstack([slopes(parameters) / noise, np.eye(hybrid.size)])

        return np.asarray(least_squares(residuals, start, jacobian, ftol=1e-4, max_nfev=60).x)

    # A plant's size is unknown, so the overall rate is scanned first.
    starts = np.outer(np.linspace(-4, 4, 33), np.eye(hybrid.size)[0])
    parameters = fitted(starts[(misfits(starts) ** 2).sum(axis=1).argmin()], 0.05)
    noise = _TYPICAL_NOISE
    network = np.arange(hybrid.size) >= hybrid.size - hybrid.weight_count
    for _ in range(2):
        parameters = fitted(parameters, noise)
        jacobian = slopes(parameters)
        noise, growth, log_noise_sd = _empirical_bayes(
            jacobian,
            jacobian @ parameters - misfits(parameters[None])[0],
            network,
            hybrid.correction,
        )
        hybrid = replace(hybrid, correction=hybrid.correction * growth)
        parameters = np.where(network, parameters / growth, parameters)
    parameters = fitted(parameters, noise)
    jacobian = slopes(parameters) / noise
    covariance_root = np.linalg.inv(np.linalg.cholesky(jacobian.T @ jacobian + np.eye(hybrid.size)))
    return Calibrated(hybrid, parameters, covariance_root, noise, max(0.5 / log_noise_sd**2, 3))


def _empirical_bayes(
    jacobian: Floats,
    data: Floats,
    network: Any,
    correction: float,
    *,
    noise_spread: float = 0.8,
    correction_spread: float = 1.0,
) -> tuple[float, float, float]:
    """Returns the noise, the factor for the correction, and the standard deviation of the noise's log.

    They are posterior means over a grid, from the evidence of the model linearised here.

    Args:
        noise_spread: The scale of the prior on the noise, as a logarithm.
        correction_spread: The scale of the prior on the correction, as a logarithm.
    """
    noises = np.geomspace(5e-4, 0.5, 50)
    sizes = np.geomspace(2e-3, 1, 12) if correction else np.array([_TYPICAL_CORRECTION])
    logs = []
    for size in sizes:
        bases, singular, _ = np.linalg.svd(
            jacobian * np.where(network, size / (correction or 1), 1), full_matrices=False
        )
        along, variances = bases.T @ data, singular**2 + noises[:, None] ** 2
        rest = (data @ data - along @ along) / noises**2 + 2 * (len(data) - len(along)) * np.log(
            noises
        )
        logs.append(-((along**2 / variances + np.log(variances)).sum(axis=1) + rest) / 2)
    prior = _log_student(np.log(noises / _TYPICAL_NOISE) / noise_spread)
    prior = prior + _log_student(np.log(sizes / _TYPICAL_CORRECTION) / correction_spread)[:, None]
    weights = np.exp(logs + prior - np.max(logs + prior))
    weights /= weights.sum()
    log_noise = weights.sum(axis=0) @ np.log(noises)
    uncertainty = np.sqrt(weights.sum(axis=0) @ (np.log(noises) - log_noise) ** 2)
    size = np.exp(weights.sum(axis=1) @ np.log(sizes))
    return (
        float(np.exp(log_noise)),
        float(size / correction) if correction else 1.0,
        max(float(uncertainty), 0.01),
    )


def _log_student(t: Floats, freedom: int = 5) -> Floats:
    """The logarithm of Student's density, but for a constant."""
    return -(freedom + 1) / 2 * np.log1p(t**2 / freedom)


def _measured(hybrid: Hybrid, names: list[str], sets: Floats, settings: Floats) -> Floats:
    streams, named = hybrid.streams(sets, settings), quantities(hybrid.case)
    return np.stack([named[name].of(streams) for name in names], axis=-1)
