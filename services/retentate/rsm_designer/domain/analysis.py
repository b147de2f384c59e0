"""The analysis of one response, and the cautions that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Integers
from retentate.core.encoding import Encoded
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.wording import figure, joined
from retentate.declared.results import FitStatistics, UnequalVariance
from retentate.rsm_designer.domain import diagnostics
from retentate.rsm_designer.domain.experiment import Experiment, can_be_fitted
from retentate.rsm_designer.domain.regression import (
    SIGNIFICANCE,
    AnovaRow,
    Regression,
    backward_elimination,
    estimable,
)
from retentate.rsm_designer.domain.surface import Surface
from retentate.rsm_designer.domain.terms import Term, term_name
from retentate.rsm_designer.domain.transforms import BoxCox, Transform, box_cox

# Rules of thumb: the first two are Design-Expert's, and the others are the usual textbook limits.
_MAX_R2_GAP, _MIN_ADEQUATE_PRECISION, _MAX_VIF, _MAX_COOKS_DISTANCE = 0.2, 4, 10, 1


@dataclass(frozen=True)
class ResponseAnalysis:
    """`rows` gives the positions in the experiment of the runs that were fitted."""

    response: Encoded
    rows: Integers
    fit: Regression
    surface: Surface
    anova: list[AnovaRow]
    statistics: FitStatistics
    influence: diagnostics.Influence
    box_cox: BoxCox | None
    unequal_variance: UnequalVariance | None
    inestimable: list[Term]
    is_reduced: bool

    def source(self, name: str) -> AnovaRow:
        return next(row for row in reversed(self.anova) if row.source == name)

    @property
    def outliers(self) -> Integers:
        return np.flatnonzero(np.abs(self.influence.studentized) > self.influence.limit)


def analyse(
    experiment: Experiment,
    response: Encoded,
    terms: Sequence[Term],
    transform_name: str,
    shift: float,
    *,
    reduce: bool,
) -> ResponseAnalysis:
    """Fits the terms by ordinary least squares. `shift`, in the response's unit, precedes the transform."""
    measured = np.isfinite(response.values)
    y, rows = response.values[measured], np.flatnonzero(measured)
    if not can_be_fitted(y):
        raise InputError(
            f"The response {quoted(response.name)} needs three runs, not all with one value."
        )
    runs = experiment.runs(measured)
    effects, inestimable = estimable(terms, runs)
    if not effects:
        raise InputError(
            "The runs cannot estimate any term. Do the factors change within the blocks?"
        )
    automatic = transform_name.lower() in ("boxcox", "box-cox")
    transform = Transform.named("ln" if automatic else transform_name, shift)
    if len(bad := rows[~transform.allows(y)]):
        raise InputError(
            f"The transform {transform_name} needs {quoted(response.name)} above zero, but it is not in "
            f"runs {joined(experiment.numbers[bad])} (rows {joined(experiment.rows[bad])} of "
            f"{experiment.table.source}). Add a {option('shift')} above {0.0 - y.min():g}, "
            "or use no transform."
        )
    if automatic:
        advice = box_cox(y + shift, Regression(runs, effects, y).matrix)
        transform = Transform.named(advice.advised if advice else "none", shift)
    fit = Regression(runs, effects, transform.apply(y))
    fit = backward_elimination(fit) if reduce else fit
    return ResponseAnalysis(
        response,
        rows,
        fit,
        fit.surface(response.name, transform),
        fit.anova(),
        diagnostics.fit_statistics(fit),
        diagnostics.influence(fit),
        box_cox(y + transform.shift, fit.matrix),
        diagnostics.unequal_variance(fit),
        inestimable,
        reduce,
    )


def cautions(experiment: Experiment, analysis: ResponseAnalysis) -> list[str]:
    return [
        *_design_cautions(experiment, analysis),
        *_fit_cautions(analysis),
        *_run_cautions(experiment, analysis),
    ]


def _design_cautions(experiment: Experiment, analysis: ResponseAnalysis) -> list[str]:
    found, factors = [], experiment.factors
    for effect, span in zip(analysis.fit.effects, analysis.fit.spans, strict=True):
        if len(effect.terms) > 1:
            remedy = "Add axial runs" if max(effect.terms[0]) > 1 else "Add the fold-over runs"
            found.append(
                f"{joined([term_name(term, factors) for term in effect.terms])} are aliased: these runs "
                f"cannot separate them. Only their sum, {figure(analysis.fit.coefficients[span][0], 4)}, "
                f"is known. {remedy} to tell them apart."
            )
    if analysis.inestimable:
        squares = any(max(term) > 1 for term in analysis.inestimable)
        found.append(
            f"These runs cannot estimate {joined([term_name(t, factors) for t in analysis.inestimable])}. "
            "What is aliased with other terms was left out."
            + " A square needs three levels."
            * squares
        )
    if missing := len(experiment.rows) - len(analysis.rows):
        found.append(f"Runs with no value, which were left out: {missing}.")
    return found


def _fit_cautions(analysis: ResponseAnalysis) -> list[str]:
    fit, statistics = analysis.fit, analysis.statistics
    if not fit.degrees_of_freedom:
        return [
            "The model has as many terms as there are runs, so it fits them all by construction. There "
            f"are no p-values, predicted R² or intervals. Add runs, or choose a smaller {option('model')}."
        ]
    found, lack, pure = [], analysis.source("lack_of_fit"), analysis.source("pure_error")
    if not fit.variance:
        found.append("The model fits exactly, so there is no noise to test its terms against.")
    elif not pure.df:
        found.append("Lack of fit is not testable, because no run was repeated.")
    elif not pure.ss and lack.df:
        found.append(
            "The replicates are identical, so the pure error is zero and lack of fit cannot be tested. "
            "Were they really run separately?"
        )
    elif lack.p < SIGNIFICANCE:
        found.append(
            f"Lack of fit is significant (p = {figure(lack.p, 2)}), so the model misses something."
        )
    if not fit.effects:
        found.append(
            f"{option('reduce')} left no term, so the model predicts one value at all settings."
        )
    elif statistics.adjusted_r2 - statistics.predicted_r2 > _MAX_R2_GAP:
        remedy = "Add runs" if analysis.is_reduced else f"Try {option('reduce', True)}"
        found.append(
            f"Predicted R² is well below adjusted R², so the model is overfitted. {remedy}."
        )
    if statistics.adequate_precision < _MIN_ADEQUATE_PRECISION:
        found.append("Adequate precision is under 4, so the signal is too weak to steer by.")
    if np.nanmax(diagnostics.inflation_factors(fit), initial=1) > _MAX_VIF:
        found.append("A variance inflation factor is over 10, so the terms are hard to tell apart.")
    advice = analysis.box_cox
    if advice and fit.variance and not advice.admits(analysis.surface.transform.power):
        current = {"none": "no transform", "ln": "the logarithm", "log10": "the logarithm"}.get(
            analysis.surface.transform.name, analysis.surface.transform.name
        )
        found.append(
            f"Box-Cox prefers a power of {advice.power:.2f} to {current}, which is outside its 95% "
            f"interval. Try {option('transform', advice.advised)}."
        )
    if unequal := analysis.unequal_variance:
        ratio = (
            f" One set of replicates has {figure(unequal.ratio)} times another's."
            if unequal.ratio
            else ""
        )
        driver = f" They depend on {unequal.factor}." if unequal.factor else ""
        found.append(
            f"The variances are unequal (p = {figure(unequal.p, 2)}).{ratio}{driver} The p-values and "
            "intervals assume that they are equal."
        )
    return found


def _run_cautions(experiment: Experiment, analysis: ResponseAnalysis) -> list[str]:
    influence, numbers = analysis.influence, experiment.numbers[analysis.rows]
    found = [
        f"Run {numbers[run]} is an outlier: its studentized residual is {influence.studentized[run]:.2f}, "
        f"and the limit is {influence.limit:.2f}. It was kept; check it."
        for run in analysis.outliers[:5]
    ]
    if len(strong := np.flatnonzero(influence.cooks_distance > _MAX_COOKS_DISTANCE)):
        found.append(
            f"Runs that move the fit a lot (Cook's distance over 1): {joined(numbers[strong])}."
        )
    return found
