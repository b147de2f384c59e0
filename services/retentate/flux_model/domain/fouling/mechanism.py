"""Identifies the fouling mechanism by Bayesian model comparison of the laws."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, softmax, stdtrit

from retentate.core.arrays import Floats
from retentate.declared.results import Diagnosis, Estimate, LawResult
from retentate.flux_model.domain.fouling.binning import BinnedFlux, pseudo_residuals
from retentate.flux_model.domain.fouling.law_fit import ErrorModels, LawFit, fit_law
from retentate.flux_model.domain.fouling.laws import EXPONENTS, LAWS, Law, parameter_value

# All were chosen by judgement. Real residuals are autocorrelated, and ignoring that would make the
# intervals far too narrow. Their variances are in noise variances, and their time in run lengths.
_CORRELATED_VARIANCES, _CORRELATION_TIME = np.array([0, 0.3, 1, 3, 10, 30, 100, 1000]), 0.25
_DECISIVE_ODDS = 20.0  # a law is plausible unless the best is this many times as probable
_MIN_DECLINE_PCT = 2.0  # a smaller decline is not taken for fouling
_MISFIT_TO_NOISE, _MISFIT_MARGIN_PCT = 3.0, 0.5  # a law with a larger misfit does not fit
_EXPONENT_MARGIN = 0.1  # the free exponent can only approach 2, so its upper end is widened
_MECHANISM_NAMES = {
    "complete": "complete pore blocking",
    "standard": "pore narrowing (standard blocking)",
    "intermediate": "intermediate pore blocking",
    "cake": "cake build-up",
}


def diagnose(time_min: Floats, flux_lmh: Floats) -> Diagnosis:
    """Ranks the laws by posterior probability, given rising times (n,) and positive fluxes (n,)."""
    points = BinnedFlux.of(time_min, flux_lmh)
    correlation = np.exp(-np.abs(points.times[:, None] - points.times) / _CORRELATION_TIME)
    correlated = _CORRELATED_VARIANCES[:, None, None] * correlation / points.counts.mean()
    errors = ErrorModels.of(np.diag(1 / points.counts) + correlated)
    fits = [fit_law(law, points.times, points.log_flux, errors) for law in LAWS]
    probabilities = softmax(np.array([logsumexp(fit.log_evidence) for fit in fits]))
    laws = sorted(
        (_result(fit, errors, points, p) for fit, p in zip(fits, probabilities, strict=True)),
        key=lambda law: -law.probability,
    )
    plausible = [law for law in laws if law.probability * _DECISIVE_ODDS > laws[0].probability]
    noise_pct = 100 * float(np.sqrt(np.mean(pseudo_residuals(points.times, points.log_flux) ** 2)))
    decline_pct = 100 * (points.log_flux[:2].mean() - points.log_flux[-2:].mean())
    identified, statement = _conclusion(plausible, noise_pct, decline_pct)
    names = [law.name for law in plausible]
    return Diagnosis(laws=laws, plausible=names, identified=identified, statement=statement)


def _conclusion(
    plausible: list[LawResult], noise_pct: float, decline_pct: float
) -> tuple[bool, str]:
    best = plausible[0]
    if decline_pct < max(_MIN_DECLINE_PCT, 2 * noise_pct):
        return False, "The flux does not fall clearly, so there is no fouling mechanism to name."
    if best.error_pct > _MISFIT_TO_NOISE * noise_pct + _MISFIT_MARGIN_PCT:
        return False, (
            f"No law describes this run to within its noise. The closest is {best.name}, off by "
            f"{best.error_pct:.1f}%, so the data cannot name a mechanism."
        )
    shared = [name for name in best.mechanisms if all(name in law.mechanisms for law in plausible)]
    if shared:
        named = " and ".join(_MECHANISM_NAMES[name] for name in shared)
        return True, f"Every law that fits includes {named}. The most probable is {best.name}."
    if len(plausible) == 1:
        return False, (
            "Only the free-exponent law fits, and its exponent matches no single mechanism, "
            "so the data cannot name one."
        )
    others = ", ".join(law.name for law in plausible[1:4])
    more = f" and {len(plausible) - 4} more" if len(plausible) > 4 else ""
    return False, (
        f"The data cannot tell the mechanisms apart. The most probable law is {best.name}, "
        f"but it cannot be separated from {others}{more}."
    )


def _result(fit: LawFit, errors: ErrorModels, points: BinnedFlux, probability: float) -> LawResult:
    best = int(fit.log_evidence.argmax())
    quantile = stdtrit(max(len(points.times) - len(fit.law.parameters) - 1, 1), 0.975)
    sides = np.array([0, -quantile, quantile])
    level, variance = fit.at(
        np.zeros(1), errors.level_weights[:, None, :], errors.level_variance[:, None]
    )
    initial = np.exp(np.minimum(level[best, 0] + sides * np.sqrt(variance[best, 0]), 50))
    parameters = {"initial_flux_lmh": Estimate(*initial)}
    mechanisms = fit.law.mechanisms
    for index, name in enumerate(fit.law.parameters):
        deviation = np.sqrt(fit.covariance[best, index, index])
        coordinates = np.clip(fit.coordinates[best, index] + sides * deviation, -50, 50)
        values = parameter_value(name, coordinates)
        if name == "steady":
            parameters["steady_flux_lmh"] = Estimate(*(values * initial))
        elif name == "order":
            exponent = parameters["exponent_n"] = Estimate(*(2 - values[[0, 2, 1]]))
            high = exponent.high + _EXPONENT_MARGIN
            mechanisms = tuple(m for m, n in EXPONENTS.items() if exponent.low <= n <= high)
        else:
            parameters[f"{name}_per_min"] = Estimate(*(values / points.span_min))
    error_pct = 100 * float(np.std(fit.residuals[0]))
    return LawResult(fit.law.name, float(probability), error_pct, parameters, mechanisms=mechanisms)


def best_single_law(
    laws: Sequence[Law], time_min: Floats, flux_lmh: Floats, at_min: Floats
) -> tuple[str, Floats]:
    """The usual baseline: extends the best least-squares law of a run (n,) to `at_min` (m,), in LMH."""
    points = BinnedFlux.of(time_min, flux_lmh)
    errors = ErrorModels.of(np.diag(1 / points.counts)[None])
    fits = [fit_law(law, points.times, points.log_flux, errors) for law in laws]
    best = min(fits, key=lambda fit: fit.noise_variance[0])
    grid = np.linspace(at_min[0], at_min[-1], 300) / points.span_min
    log_flux, _ = best.at(grid, errors.level_weights[:, None, :], errors.level_variance[:, None])
    return best.law.name, np.exp(np.interp(at_min / points.span_min, grid, log_flux[0]))
