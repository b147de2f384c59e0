"""The analysis of one response."""

from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.encoding import Encoded
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.shares import possible_whole, whole_of
from retentate.core.wording import joined
from retentate.declared.results import FitStatistics, UnequalVariance
from retentate.rsm_designer.domain import diagnostics
from retentate.rsm_designer.domain.choice import Asked, Choice, choose
from retentate.rsm_designer.domain.experiment import Experiment, can_be_fitted
from retentate.rsm_designer.domain.lenth import Lenth, lenth_test
from retentate.rsm_designer.domain.regression import (
    AnovaRow,
    Regression,
    backward_elimination,
)
from retentate.rsm_designer.domain.screening import Selection
from retentate.rsm_designer.domain.split_plot import regression
from retentate.rsm_designer.domain.surface import Surface
from retentate.rsm_designer.domain.terms import Term
from retentate.rsm_designer.domain.transforms import BoxCox, Transform, box_cox

_AUTOMATIC = ("boxcox", "box-cox")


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
    selection: Selection | None
    lenth: Lenth | None

    def source(self, name: str) -> AnovaRow:
        return next(row for row in reversed(self.anova) if row.source == name)

    @property
    def outliers(self) -> Integers:
        return np.flatnonzero(np.abs(self.influence.studentized) > self.influence.limit)


def analyse(
    experiment: Experiment,
    response: Encoded,
    asked: Asked,
    transform_name: str,
    shift: float,
    *,
    reduce: bool,
) -> ResponseAnalysis:
    """Fits the terms by least squares. `shift`, in the response's unit, precedes the transform."""
    measured = np.isfinite(response.values)
    y, rows = response.values[measured], np.flatnonzero(measured)
    if not can_be_fitted(y):
        raise InputError(
            f"The response {quoted(response.name)} needs three runs with a result, "
            "and the results must not all be equal."
        )
    runs = experiment.runs(measured)
    whole = 0.0 if response.name in experiment.ratios else whole_of(response.name, y, response.unit)
    least = -10 * whole if y.min() < -0.05 * whole else 0.0  # a rejection can be negative
    transform = _named(transform_name, shift, response, y)
    if len(bad := rows[~transform.allows(y)]):
        raise InputError(
            f"The transform {transform_name} needs {quoted(response.name)} above zero, but it is not in "
            f"runs {joined(experiment.numbers[bad])} (rows {joined(experiment.rows[bad])} of "
            f"{experiment.table.source}). Add a {option('shift')} above {0.0 - y.min():g}, "
            "or use no transform."
        )

    def fitted(scale: Transform) -> tuple[Choice, Regression]:
        choice = choose(asked, runs, scale.apply(y))
        if choice.lost and not (choice.effects or choice.selection):
            raise InputError(
                "The runs cannot estimate any term. Do the factors change within the blocks?"
            )
        return choice, regression(runs, choice.effects, scale.apply(y))

    if transform_name.lower() in _AUTOMATIC:
        advice = box_cox(y + shift, fitted(Transform())[1].columns)
        transform = Transform.named(advice.advised if advice else "none", shift)
    choice, fit = fitted(transform)
    if whole and not transform_name and _calls_for_logit(fit, y, whole):
        choice, fit = fitted(transform := Transform.logit(y, whole))
    fit = backward_elimination(fit) if reduce and not choice.selection else fit
    surface = fit.surface(
        response.name,
        transform if transform.whole else replace(transform, whole=whole, least=least),
    )
    if choice.selection and not runs.hard_factors:
        surface = replace(surface, doubt=choice.selection.doubt)
    is_plain = not (
        transform.name == "logit" or runs.hard_factors or response.name in experiment.ratios
    )
    return ResponseAnalysis(
        response,
        rows,
        fit,
        surface,
        fit.anova(),
        diagnostics.fit_statistics(fit),
        diagnostics.influence(fit),
        box_cox(y + transform.shift, fit.columns) if is_plain else None,
        None if choice.selection else diagnostics.unequal_variance(fit),
        choice.lost,
        reduce or bool(choice.selection),
        choice.selection,
        lenth_test(runs, fit.z),
    )


def _named(name: str, shift: float, response: Encoded, y: Floats) -> Transform:
    if name.strip().lower() != "logit":
        return Transform.named("ln" if name.lower() in _AUTOMATIC else name, shift)
    if not (whole := possible_whole(y, response.unit)) or y.min() < 0:
        raise InputError(f"A logit needs {quoted(response.name)} to be a fraction or a percentage.")
    return Transform.logit(y, whole)


def _calls_for_logit(
    plain: Regression, y: Floats, whole: float, *, near_end: float = 0.1, least_gain: float = 1.92
) -> bool:
    """Compares the two likelihoods for the same terms, with the Jacobian of the transform.

    Args:
        near_end: A logit is tried on a share that comes this near to an end.
        least_gain: The log likelihood that it must gain, as in a 5% test.
    """
    if near_end * whole < y.min() and y.max() < (1 - near_end) * whole:
        return False
    if y.min() < 0 or plain.degrees_of_freedom < 2 or not plain.residual_ss:
        return False
    z = Transform.logit(y, whole).apply(y)
    plain, other = (Regression(plain.runs, plain.effects, values) for values in (y, z))
    slopes = np.log((2 + 2 * np.cosh(z)) / whole).mean()
    gain = plain.degrees_of_freedom * (
        np.log(plain.residual_ss / max(other.residual_ss, 1e-300)) / 2 + slopes
    )
    margin = 2 * np.sqrt(plain.variance)
    passes_an_end = plain.fitted.max() + margin > whole or plain.fitted.min() - margin < 0
    return bool(gain > (0 if passes_an_end else least_gain))
