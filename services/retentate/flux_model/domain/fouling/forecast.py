"""The default forecast: Bayesian model averaging with a Gaussian-process discrepancy.

Log flux is a law, plus a smooth discrepancy (Kennedy and O'Hagan, 2001), plus noise. The discrepancy
is a random walk in level and in slope, of several variances: a large one follows the latest points,
and a small one the whole run. Each pairing of law and variance is weighted by its evidence.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax, stdtrit

from retentate.core.arrays import Floats
from retentate.flux_model.domain.fouling.binning import BinnedFlux, pseudo_residuals
from retentate.flux_model.domain.fouling.law_fit import ErrorModels, fit_law
from retentate.flux_model.domain.fouling.laws import LAWS
from retentate.flux_model.domain.scatter import robust_deviation

# These constants were tuned on simulated curves and three hollow-fibre logs (docs/validation.md).
# The discrepancy's variances over the run are in units of one point's noise variance.
LEVEL_WALKS = (0.0, 3.0, 10.0)
SLOPE_WALKS = (1.0, 10.0, 100.0, 1e3, 1e4)
# The noise is either a fixed share of the flux (0) or a fixed amount (1).
NOISE_POWERS = (0.0, 1.0)
# The evidence is raised to this power, which spreads the weights, since no law is exactly true.
TEMPERING = 0.9
# The slope walks on a clock that runs as (time + the first) to minus the second. A steep start that
# no law fits then says little about how far the later flux may stray.
EARLY_TIME, FADING = 0.02, 0.3
# A point on a steep stretch is uncertain by this share of its step from its neighbour.
STEEPNESS = 0.2
# Extrapolation adds deviations: a share of the forecast change, and of the flux per run length.
CHANGE_DEVIATION, DRIFT_DEVIATION = 0.1, 0.015
# The upper interval lets a falling log flux rise again by at most this much, beyond its noise.
MAX_RECOVERY = 0.01
# These caps on variances of log flux keep a law that has almost reached zero from dominating.
_MAX_LAW_VARIANCE, _MAX_TOTAL_VARIANCE = 4.0, 9.0


@dataclass(frozen=True)
class Band:
    """Flux with its 95% intervals: for one reading, and for the underlying curve."""

    flux_lmh: Floats
    low_lmh: Floats
    high_lmh: Floats
    curve_low_lmh: Floats
    curve_high_lmh: Floats


class Forecast:
    """The model average, fitted to rising times (n,) from the start of filtration and fluxes (n,) > 0."""

    def __init__(self, time_min: Floats, flux_lmh: Floats) -> None:
        self._points = points = BinnedFlux.of(time_min, flux_lmh)
        sizes = np.array(list(itertools.product(LEVEL_WALKS, SLOPE_WALKS, NOISE_POWERS)))
        self._walks = sizes[:, :2] / points.counts[-2]
        noise = _relative_noise(points, sizes[:, 2])
        covariances = self._discrepancy(points.times[:, None], points.times)
        self._errors = ErrorModels.of(covariances + noise[:, :, None] * np.eye(len(points.times)))
        self._fits = [fit_law(law, points.times, points.log_flux, self._errors) for law in LAWS]
        evidence = np.array([fit.log_evidence for fit in self._fits])
        self._weights = softmax(TEMPERING * evidence)
        self.log_evidence = float(logsumexp(evidence))
        self._scatter_at = reading_scatter(time_min, flux_lmh)
        self._quantile = float(stdtrit(max(len(time_min) - 3, 3), 0.975))

    @property
    def weight_by_law(self) -> dict[str, float]:
        return {law.name: float(row.sum()) for law, row in zip(LAWS, self._weights, strict=True)}

    def band(self, time_min: Floats) -> Band:
        """Returns the posterior predictive flux at rising times (m,), of which a few hundred suffice."""
        points = self._points
        times = np.append(time_min / points.span_min, 1.0)
        kriging_weights, kriging_variance = self._kriging(times)
        means, variances = np.stack(
            [fit.at(times, kriging_weights, kriging_variance) for fit in self._fits], axis=1
        )
        means = np.clip(means, points.log_flux.min() - 30, points.log_flux.max() + 3)
        weights = self._weights[..., None]
        centre = np.log((weights * np.exp(means)).sum(axis=(0, 1)))
        spread = np.minimum(variances + (means - centre) ** 2, _MAX_LAW_VARIANCE)
        variance = (weights * spread).sum(axis=(0, 1))[:-1]
        times, centre, latest = times[:-1], centre[:-1], centre[-1]

        ahead = times > 1
        noise = np.interp(times * points.span_min, *self._scatter_at)
        ceiling = np.maximum(points.log_flux.max(), centre) + 1
        if points.log_flux[0] > latest:  # a fouling membrane does not recover by itself
            centre[ahead] = np.minimum.accumulate(np.minimum(centre[ahead], latest))
            ceiling[ahead] = latest + MAX_RECOVERY + 2 * self._quantile * noise[ahead]
        variance[ahead] += (CHANGE_DEVIATION * (centre[ahead] - latest)) ** 2
        variance[ahead] += (DRIFT_DEVIATION * (times[ahead] - 1)) ** 2
        widths = []
        for total in (variance + noise**2, variance):
            total[ahead] = np.maximum.accumulate(total[ahead])
            widths.append(self._quantile * np.sqrt(np.minimum(total, _MAX_TOTAL_VARIANCE)))
        ends = [np.minimum(centre + sign * width, ceiling) for width in widths for sign in (-1, 1)]
        return Band(np.exp(centre), *np.exp(ends))

    def _discrepancy(self, left: Floats, right: Floats) -> Floats:
        """Returns the covariance of the discrepancy between times, with the error models first."""
        a, b = ((1 - (1 + time / EARLY_TIME) ** -FADING) / FADING for time in (left, right))
        low, high = np.minimum(a, b), np.maximum(a, b)
        slope = low**2 * (3 * high - low) / 6 + a * b
        return np.tensordot(self._walks, np.array([np.minimum(left, right), slope]), 1)

    def _kriging(self, times: Floats) -> tuple[Floats, Floats]:
        """Returns how residuals carry over to new times (B, m, n), and the variance left (B, m)."""
        errors = self._errors
        cross = self._discrepancy(times[:, None], self._points.times)
        projected = cross @ errors.precision
        to_level = (cross @ errors.level_weights[..., None])[..., 0]
        variance = (
            self._discrepancy(times[:, None], times[:, None])[..., 0]
            - np.einsum("bmn,bmn->bm", projected, cross)
            - 2 * to_level
            + errors.level_variance[:, None]
        )
        projected += errors.level_weights[:, None, :]
        return projected, np.maximum(variance, 0)


def _relative_noise(points: BinnedFlux, powers: Floats) -> Floats:
    """Returns each point's noise variance (B, n) relative to that of a late reading."""
    padded = np.pad(points.log_flux, 1, mode="edge")
    smooth = np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0)
    noise = np.exp(2 * powers[:, None] * (smooth[-3:].mean() - smooth)) / points.counts
    residuals = pseudo_residuals(points.times, points.log_flux) * np.sqrt(points.counts[1:-1])
    deviation = max(robust_deviation(residuals), 1e-3)
    steps = np.abs(np.gradient(smooth))
    return np.asarray(noise + (STEEPNESS * steps / deviation) ** 2)


def reading_scatter(time_min: Floats, flux_lmh: Floats) -> tuple[Floats, Floats]:
    """Returns the scatter of single readings, as log flux, in up to four stretches of the run."""
    log_flux = np.log(flux_lmh)
    # Close readings share their errors, so compare those that are further apart.
    stride = max(len(time_min) // 300, 1)
    times, residuals = (
        time_min[::stride][1:-1],
        pseudo_residuals(time_min[::stride], log_flux[::stride]),
    )
    stretches = np.array_split(np.arange(len(times)), np.clip(len(times) // 10, 1, 4))
    cap = 4 * robust_deviation(residuals) or np.inf
    deviations = [np.sqrt(np.mean(np.minimum(residuals[rows] ** 2, cap**2))) for rows in stretches]
    return np.array([times[rows].mean() for rows in stretches]), np.array(deviations)
