"""The default forecast: an average of all laws, each allowed to be slightly wrong.

Log flux is a law, plus a smooth departure from it, plus noise. The departure is a random walk in
level and in slope, of several trial sizes. A large one makes a fit follow the latest points; a
small one makes it use the whole run. Each pairing of law and size is weighted by its evidence.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, stdtrit

from retentate.core.arrays import Floats
from retentate.flux_model.domain.law_fit import ErrorModels, LawFit, fit_law, normalised
from retentate.flux_model.domain.laws import LAWS
from retentate.flux_model.domain.points import Points, robust_deviation, scatter

# Variances over the run, in units of one point's noise variance.
LEVEL_WALKS = (0.0, 3.0, 30.0)
SLOPE_WALKS = (1.0, 10.0, 100.0, 1e3, 1e4)
# Noise that is a fixed share of the flux, or a fixed amount.
NOISE_POWERS = (0.0, 1.0)
# Below 1, this keeps more laws in play than the evidence would, since none is exactly true.
TEMPERING = 0.6
# The slope walks in log(time + this), so that early departures matter less than late ones.
EARLY_TIME = 0.05
# A point on a steep stretch is uncertain by this share of its step from its neighbour.
STEEPNESS = 0.1
# What no fit to the past can show: shares of the forecast change, and of flux per run length.
UNSEEN_CHANGE = 0.1
UNSEEN_DRIFT = 0.015
# The most by which the upper interval lets a falling flux rise again.
MAX_RECOVERY = 0.15


@dataclass(frozen=True)
class Band:
    """Flux with its 95% intervals: for one reading, and for the underlying curve."""

    flux_lmh: Floats
    low_lmh: Floats
    high_lmh: Floats
    curve_low_lmh: Floats
    curve_high_lmh: Floats


class Forecast:
    """Fitted to rising times from the start of filtration, and positive fluxes."""

    def __init__(self, time_min: Floats, flux_lmh: Floats) -> None:
        self._points = points = Points.of(time_min, flux_lmh)
        sizes = np.array(list(itertools.product(LEVEL_WALKS, SLOPE_WALKS, NOISE_POWERS)))
        self._level_walk, self._slope_walk = sizes[:, :2].T[..., None, None] / points.counts[-2]
        noise = _relative_noise(points, sizes[:, 2])
        covariances = self._departure(points.times[:, None], points.times)
        self._errors = ErrorModels.of(covariances + noise[:, :, None] * np.eye(len(points.times)))
        self._fits: list[LawFit] = [
            fit_law(law, points.times, points.log_flux, self._errors) for law in LAWS
        ]
        evidence = np.array([fit.log_evidence for fit in self._fits])
        self._weights = normalised(TEMPERING * evidence)
        self.log_evidence = float(logsumexp(evidence))
        self._scatter_at = _reading_scatter(time_min, flux_lmh)
        self._quantile = float(stdtrit(max(len(time_min) - 3, 3), 0.975))

    @property
    def weight_by_law(self) -> dict[str, float]:
        return {law.name: float(row.sum()) for law, row in zip(LAWS, self._weights, strict=True)}

    def band(self, time_min: Floats) -> Band:
        """Forecasts at a few hundred rising times."""
        points = self._points
        times = np.append(time_min / points.span_min, 1.0)
        carried, unknown = self._kriging(times)
        means, variances = np.stack([fit.at(times, carried, unknown) for fit in self._fits], axis=1)
        means = np.clip(means, points.log_flux.min() - 30, points.log_flux.max() + 3)
        weights = self._weights[..., None]
        centre = np.log((weights * np.exp(means)).sum(axis=(0, 1)))
        # A law that has all but reached zero must not swamp the spread.
        spread = np.minimum(variances + (means - centre) ** 2, 4.0)
        variance = (weights * spread).sum(axis=(0, 1))[:-1]
        times, centre, latest = times[:-1], centre[:-1], centre[-1]

        ahead = times > 1
        noise = np.interp(times * points.span_min, *self._scatter_at)
        ceiling = np.maximum(points.log_flux.max(), centre) + 1
        if points.log_flux[0] > latest:  # a fouling membrane does not recover by itself
            centre[ahead] = np.minimum.accumulate(np.minimum(centre[ahead], latest))
            ceiling[ahead] = latest + MAX_RECOVERY + 2 * self._quantile * noise[ahead]
        variance[ahead] += (UNSEEN_CHANGE * (centre[ahead] - latest)) ** 2
        variance[ahead] += (UNSEEN_DRIFT * (times[ahead] - 1)) ** 2
        widths = []
        for total in (variance + noise**2, variance):
            total[ahead] = np.maximum.accumulate(total[ahead])
            widths.append(self._quantile * np.sqrt(np.minimum(total, 9.0)))
        ends = [np.minimum(centre + sign * width, ceiling) for width in widths for sign in (-1, 1)]
        return Band(np.exp(centre), *np.exp(ends))

    def _departure(self, left: Floats, right: Floats) -> Floats:
        """Returns the covariance of the departure between times, with the error models first."""
        a, b = np.log1p(left / EARLY_TIME), np.log1p(right / EARLY_TIME)
        low, high = np.minimum(a, b), np.maximum(a, b)
        slope = low**2 * (3 * high - low) / 6 + a * b
        return np.asarray(self._level_walk * np.minimum(left, right) + self._slope_walk * slope)

    def _kriging(self, times: Floats) -> tuple[Floats, Floats]:
        """Returns how residuals carry over to new times (B, m, n), and the variance left (B, m)."""
        errors = self._errors
        cross = self._departure(times[:, None], self._points.times)
        projected = cross @ errors.precision
        to_level = (cross @ errors.level_weights[..., None])[..., 0]
        variance = (
            self._departure(times[:, None], times[:, None])[..., 0]
            - (projected * cross).sum(axis=-1)
            - 2 * to_level
            + errors.level_variance[:, None]
        )
        return projected + errors.level_weights[:, None, :], np.maximum(variance, 0)


def _relative_noise(points: Points, powers: Floats) -> Floats:
    """Returns each point's noise variance (B, n) relative to that of a late reading."""
    padded = np.pad(points.log_flux, 1, mode="edge")
    smooth = np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0)
    noise = np.exp(2 * powers[:, None] * (smooth[-3:].mean() - smooth)) / points.counts
    residuals = scatter(points.times, points.log_flux) * np.sqrt(points.counts[1:-1])
    deviation = max(robust_deviation(residuals), 1e-3)
    steps = np.abs(np.gradient(smooth))
    return np.asarray(noise + (STEEPNESS * steps / deviation) ** 2)


def _reading_scatter(time_min: Floats, flux_lmh: Floats) -> tuple[Floats, Floats]:
    """Returns the scatter of single readings, as log flux, in up to four stretches of the run."""
    log_flux = np.log(flux_lmh)
    # Close readings share their errors, so compare those that are further apart.
    stride = max(len(time_min) // 300, 1)
    times, residuals = time_min[::stride][1:-1], scatter(time_min[::stride], log_flux[::stride])
    stretches = np.array_split(np.arange(len(times)), np.clip(len(times) // 10, 1, 4))
    cap = 4 * robust_deviation(residuals) or np.inf
    deviations = [np.sqrt(np.mean(np.minimum(residuals[rows] ** 2, cap**2))) for rows in stretches]
    return np.array([times[rows].mean() for rows in stretches]), np.array(deviations)
