"""Fits each method, and scores it by cross-validation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from retentate.core.arrays import Floats
from retentate.core.progress import Progress
from retentate.distillation_model.domain.calibration import Calibrated, calibrate
from retentate.distillation_model.domain.case import Case
from retentate.distillation_model.domain.empirical import NETWORKS, Empirical, fit_empirical
from retentate.distillation_model.domain.runs import Runs

METHODS = ("hybrid", "physics", *NETWORKS, "quadratic")
SEARCHED_UNITS = range(1, 13)
Model = Calibrated | Empirical


@dataclass(frozen=True)
class Trial:
    """A method fitted to all the runs, and each run as predicted without it."""

    method: str
    units: int | None
    model: Model
    fitted: Floats
    left_out: Floats

    def scores(self, runs: Runs) -> dict[str, str | float | None]:
        """Mean relative errors in per cent, and the paper's R between fitted and measured values."""
        known = np.isfinite(runs.values)
        varies = np.ptp(self.fitted[known]) and np.ptp(runs.values[known])
        return {
            "method": self.method,
            "left_out_error_pct": relative_error_pct(self.left_out, runs.values),
            "fitted_error_pct": relative_error_pct(self.fitted, runs.values),
            "r": float(np.corrcoef(self.fitted[known], runs.values[known])[0, 1])
            if varies
            else None,
        }


def relative_error_pct(predicted: Floats, measured: Floats) -> float:
    scored = np.isfinite(predicted) & (measured > 0)
    return (
        float(100 * np.abs(predicted[scored] / measured[scored] - 1).mean())
        if scored.any()
        else np.nan
    )


def try_method(
    method: str,
    case: Case,
    runs: Runs,
    seed: int,
    progress: Progress,
    *,
    feed_is_known: bool,
    units: int | None = None,
    most_folds: int = 12,
) -> Trial:
    """Leave-one-setting-out cross-validation, which becomes 12-fold when there are more settings.

    Args:
        most_folds: Each costs a whole fit.
    """

    def fit(some: Runs) -> Model:
        if method in ("hybrid", "physics"):
            return calibrate(case, some, feed_is_known=feed_is_known, corrected=method == "hybrid")
        return fit_empirical(method, case, some, seed, units)

    folds = np.unique(runs.settings, axis=0, return_inverse=True)[1] % most_folds
    left_out = np.full(runs.values.shape, np.nan)
    for fold in range(folds.max() + 1 if folds.max() else 0):
        progress(fold / (folds.max() + 1), "Leaving out each run")
        left_out[folds == fold] = fit(runs.take(folds != fold)).values(
            runs.names, runs.settings[folds == fold]
        )
    model = fit(runs)
    if isinstance(model, Empirical):
        errors = (column[np.isfinite(column)] for column in (left_out - runs.values).T)
        margins = [
            stdtrit(len(e), 0.975) * np.sqrt(np.mean(e**2)) if len(e) else np.nan for e in errors
        ]
        model = replace(model, margins=dict(zip(runs.names, margins, strict=True)))
    return Trial(method, units, model, model.values(runs.names, runs.settings), left_out)
