"""What `result.json` says of one response's fit."""

from dataclasses import replace

import numpy as np

from retentate.core.records import shaped
from retentate.declared.results import (
    BoxCoxAdvice,
    CanonicalForm,
    LenthTest,
    LikelyModel,
    PowerTransform,
    ResponseFit,
    Screening,
    SurfaceShape,
    WholePlots,
)
from retentate.rsm_designer.domain import geometry
from retentate.rsm_designer.domain.analysis import ResponseAnalysis
from retentate.rsm_designer.domain.cautions import cautions
from retentate.rsm_designer.domain.experiment import Experiment
from retentate.rsm_designer.domain.regression import SIGNIFICANCE
from retentate.rsm_designer.domain.split_plot import SplitPlot
from retentate.rsm_designer.domain.taguchi import level_means
from retentate.rsm_designer.domain.terms import in_order, term_name


def summary_of(experiment: Experiment, analysis: ResponseAnalysis) -> ResponseFit:
    factors, surface, fit = experiment.factors, analysis.surface, analysis.fit
    tests = fit.term_tests()
    shapes = []
    for centre in geometry.level_combinations(factors):
        actual = geometry.in_actual_units(geometry.polynomial(surface, factors, centre), factors)
        ordered = in_order(actual)[fit.runs.is_mixture :]
        canonical = geometry.canonical(surface, factors, centre, fit.runs.coded)
        if canonical and geometry.is_plane(fit):
            canonical = replace(canonical, kind="plane")
        shapes.append(
            SurfaceShape(
                {
                    f.name: f.levels[int(n)]
                    for f, n in zip(factors, centre, strict=True)
                    if f.levels
                },
                {term_name(term, factors) or "intercept": actual[term] for term in ordered},
                canonical=shaped(CanonicalForm, canonical) if canonical else None,
            )
        )
    strongest = sorted(tests, key=lambda test: -test.ss / test.df)
    better = experiment.ratios.get(analysis.response.name)
    means = level_means(experiment, analysis.response) if better else []
    best = {m.factor: m.level for m in sorted(means, key=lambda m: m.mean)}
    return ResponseFit(
        name=analysis.response.name,
        unit=analysis.response.unit,
        transform=shaped(PowerTransform, surface.transform),
        modelled=surface.transform.label(analysis.response.name),
        significant_terms=[test.source for test in strongest if test.p < SIGNIFICANCE],
        fit=analysis.statistics,
        shapes=shapes,
        box_cox=shaped(BoxCoxAdvice, analysis.box_cox) if analysis.box_cox else None,
        outlier_runs=experiment.numbers[analysis.rows[analysis.outliers]].tolist(),
        outlier_limit=analysis.influence.limit,
        unequal_variance=analysis.unequal_variance,
        cautions=cautions(experiment, analysis),
        whole=surface.transform.whole or None,
        screening=_screening(analysis),
        lenth=LenthTest(lenth.standard_error, lenth.margin, lenth.simultaneous_margin)
        if (lenth := analysis.lenth)
        else None,
        whole_plots=_whole_plots(fit) if isinstance(fit, SplitPlot) else None,
        terms=[term_name(term, factors) for effect in fit.effects for term in effect.terms],
        signal_to_noise=better,
        best_levels=[best[factor.name] for factor in factors if best],
    )


def _screening(analysis: ResponseAnalysis) -> Screening | None:
    most = 8  # models that are listed
    decisive_odds = 20  # a model fits as well unless the best is this much likelier
    if not (selection := analysis.selection):
        return None
    factors, top = analysis.fit.runs.factors, selection.models[0][1]
    models = [
        LikelyModel(probability, terms=[term_name(term, factors) for term in terms])
        for terms, probability in selection.models[:most]
        if probability > top / decisive_odds
    ]
    likely = sorted(selection.inclusion.items(), key=lambda entry: -entry[1])
    return Screening({term_name(term, factors): p for term, p in likely if p > 0.05}, models=models)


def _whole_plots(fit: SplitPlot) -> WholePlots:
    freedoms = {
        name: min(fit.freedom_of(row[None]) for row in rows)
        for name, rows in fit.contrasts_by_term.items()
    }
    between = fit.variance * fit.ratio if fit.plot_df else np.nan
    return WholePlots(int(fit.runs.blocks.max()) + 1, between, fit.variance, freedoms)
