"""What makes a fitted surface less sure, and what to do about it."""

import numpy as np

from retentate.core.options import option
from retentate.core.wording import figure, joined
from retentate.rsm_designer.domain import diagnostics
from retentate.rsm_designer.domain.analysis import ResponseAnalysis
from retentate.rsm_designer.domain.experiment import Experiment
from retentate.rsm_designer.domain.fold_over import best_fold
from retentate.rsm_designer.domain.regression import (
    SIGNIFICANCE,
)
from retentate.rsm_designer.domain.taguchi import level_means
from retentate.rsm_designer.domain.terms import model_terms, term_columns, term_name
from retentate.rsm_designer.domain.transforms import Transform


def cautions(experiment: Experiment, analysis: ResponseAnalysis) -> list[str]:
    return [
        *_design_cautions(experiment, analysis),
        *_fit_cautions(analysis),
        *_run_cautions(experiment, analysis),
    ]


def _design_cautions(experiment: Experiment, analysis: ResponseAnalysis) -> list[str]:
    beyond_whole = 1.02  # noise seldom puts a share further over its whole than this ratio
    found, factors = [], experiment.factors
    for effect, span in zip(analysis.fit.effects, analysis.fit.spans, strict=True):
        if len(effect.terms) > 1:
            remedy = "Add axial runs" if max(effect.terms[0]) > 1 else _fold_advice(analysis)
            found.append(
                f"{joined([term_name(term, factors) for term in effect.terms])} are aliased: these runs "
                f"cannot separate them. Only their sum, {figure(analysis.fit.coefficients[span][0], 4)}, "
                f"is known. {remedy} to tell them apart. `rsm augment` plans those runs."
            )
    if analysis.selection and (hidden := _hidden_aliases(analysis)):
        found.append(
            f"These runs cannot separate {joined(hidden, 5)}. In each case, the more likely term was fitted. "
            f"{_fold_advice(analysis)} to be sure. `rsm augment` plans those runs."
        )
    if not experiment.block and (
        unused := [
            n
            for n in experiment.table.columns
            if n.casefold() == "block" and n not in [f.name for f in factors]
        ]
    ):
        found += [
            f"The column {unused[0]} was not used. If the runs were made in blocks, give {option('block')}."
        ] * (len(experiment.table.columns[unused[0]].values.unique()) > 1)
    if analysis.inestimable:
        squares = any(max(term) > 1 for term in analysis.inestimable)
        found.append(
            f"These runs cannot estimate {joined([term_name(t, factors) for t in analysis.inestimable])}. "
            "Terms that are aliased with other terms were left out."
            + (" A square needs three levels." if squares else "")
        )
    if analysis.response.name in experiment.ratios:
        if not level_means(experiment, analysis.response):
            found.append(
                "These runs are not an orthogonal array, so means by level would mix the factors' "
                "effects, and are not shown. Use `optimize` to find the highest ratio."
            )
    elif len(missing := np.sort(np.delete(experiment.numbers, analysis.rows))):
        found.append(f"Runs with no value, which were left out: {joined(missing, 20)}.")
    whole, top = analysis.surface.transform.whole, np.nanmax(analysis.response.values)
    if whole and top > beyond_whole * whole:
        found.append(
            f"The response was measured as high as {figure(top, 4)}. It is a share, so it is "
            f"predicted no higher than {whole:g}. Check those runs."
        )
    return found


def _fold_advice(analysis: ResponseAnalysis) -> str:
    runs = analysis.fit.runs
    if not (chosen := best_fold(runs)):
        return "Add runs"
    names = joined(sorted(runs.factors[index].name for index in chosen))
    which = "every factor" if len(chosen) == len(runs.factors) else f"only {names}"
    return f"Make the fold-over that reverses {which}"


def _hidden_aliases(analysis: ResponseAnalysis) -> list[str]:
    """Names each chosen term with the second-order terms that have its column, and were not chosen."""
    runs = analysis.fit.runs
    chosen = [term for effect in analysis.fit.effects for term in effect.terms]
    others = [term for term in model_terms(runs.factors, "2fi") if term not in chosen]
    columns = {
        term: term_columns(term, runs.factors, runs.coded).ravel() for term in (*chosen, *others)
    }
    found = []
    for effect in analysis.fit.effects:
        own = columns[effect.terms[0]]
        alike = [
            t
            for t in others
            if len(columns[t]) == len(own)
            and any(np.allclose(own, s * columns[t]) for s in (1, -1))
        ]
        if alike:
            found.append(
                f"{effect.name(runs.factors)} from "
                f"{' or '.join(term_name(t, runs.factors) for t in alike[:3])}"
            )
    return found


def _fit_cautions(analysis: ResponseAnalysis) -> list[str]:
    r2_gap = 0.2  # Design-Expert's limit on adjusted less predicted R²
    least_precision = 4  # Design-Expert's limit on the adequate precision
    most_vif = 10  # the textbooks' limit on a variance inflation factor
    least_ratio = 2.5  # over a narrower span of values, a power changes little
    fit, statistics = analysis.fit, analysis.statistics
    if not fit.degrees_of_freedom:
        return [
            "The model has as many terms as there are runs, so it fits every run exactly. There "
            f"are no p-values, predicted R² or intervals. Add runs, or choose a smaller {option('model')}."
        ]
    found, lack, pure = [], analysis.source("lack_of_fit"), analysis.source("pure_error")
    if not fit.variance:
        found.append("The model fits exactly, so there is no noise to test its terms against.")
    elif not pure.df:
        is_expected = not (fit.runs.hard_factors or analysis.selection)
        found += ["Lack of fit is not testable, because no run was repeated."] * is_expected
    elif not pure.ss and lack.df:
        found.append(
            "The replicates are identical, so the pure error is zero and lack of fit cannot be tested. "
            "Were they really run separately?"
        )
    elif lack.p < SIGNIFICANCE:
        found.append(
            f"Lack of fit is significant (p = {figure(lack.p, 2)}), so the model misses something."
        )
    if not fit.effects and not analysis.selection:
        found.append(
            f"{option('reduce')} left no term, so the model predicts one value at all settings."
            if analysis.is_reduced
            else "The model has no term, so it predicts one value at all settings."
        )
    elif (
        fit.effects
        and not fit.runs.hard_factors
        and statistics.adjusted_r2 - statistics.predicted_r2 > r2_gap
    ):
        remedy = "Add runs" if analysis.is_reduced else f"Try {option('reduce', True)}"
        found.append(
            f"Predicted R² is well below adjusted R², so the model is overfitted. {remedy}."
        )
    if fit.effects and statistics.adequate_precision < least_precision:
        found.append(
            "Adequate precision is under 4, so the effects are too small, "
            "compared with the noise, to choose settings."
        )
    if np.nanmax(diagnostics.inflation_factors(fit), initial=1) > most_vif:
        found.append("A variance inflation factor is over 10, so the terms are hard to tell apart.")
    advice = analysis.box_cox
    power = analysis.surface.transform.power
    values = analysis.response.values + analysis.surface.transform.shift
    if (
        advice
        and fit.variance
        and not advice.admits(power)
        and np.nanmax(values) > least_ratio * np.nanmin(values)
        and Transform.named(advice.advised).power != power
    ):
        current = {"none": "no transform", "ln": "the logarithm", "log10": "the logarithm"}.get(
            analysis.surface.transform.name, analysis.surface.transform.name
        )
        found.append(
            f"Box-Cox prefers a power of {advice.power:.2f}. The present choice, {current}, is outside "
            f"the 95% interval of that power. Try {option('transform', advice.advised)}."
        )
    if unequal := analysis.unequal_variance:
        ratio = (
            f" One set of replicates has {figure(unequal.ratio)} times the variance of another."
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
    most_distance = 1  # the textbooks' limit on Cook's distance
    influence, numbers = analysis.influence, experiment.numbers[analysis.rows]
    found = [
        f"Run {numbers[run]} is an outlier: its studentized residual is {influence.studentized[run]:.2f}, "
        f"and the limit is {influence.limit:.2f}. It was kept; check it."
        for run in analysis.outliers[:5]
    ]
    if len(strong := np.flatnonzero(influence.cooks_distance > most_distance)):
        found.append(
            f"Runs that move the fit a lot (Cook's distance over 1): {joined(numbers[strong])}."
        )
    return found
