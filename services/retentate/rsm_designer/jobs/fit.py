"""The FitSurface job."""

from dataclasses import replace
from typing import Any

import numpy as np

from retentate.core.records import shaped
from retentate.core.wording import joined
from retentate.declared.options import FitSurfaceOptions
from retentate.declared.results import (
    BoxCoxAdvice,
    CanonicalForm,
    FactorRange,
    PowerTransform,
    ResponseFit,
    SurfaceResult,
    SurfaceShape,
)
from retentate.rsm_designer.domain import geometry
from retentate.rsm_designer.domain.analysis import ResponseAnalysis, analyse, cautions
from retentate.rsm_designer.domain.experiment import Experiment, experiment_from, transform_names
from retentate.rsm_designer.domain.regression import SIGNIFICANCE
from retentate.rsm_designer.domain.surface import SurfaceModel
from retentate.rsm_designer.domain.terms import model_terms, term_name
from retentate.rsm_designer.jobs import fit_tables
from retentate.runtime.job import Job, Outcome, columns_of
from retentate.runtime.prediction import runs_file, variable_of
from retentate.v1.prediction_pb2 import VARIABLE_TYPE_INTEGER, Signature

# The predicted R² above which a surface predicts "well" or "fairly", chosen by judgement.
_GOOD_R2, _FAIR_R2 = 0.8, 0.5


def fit_surface(options: FitSurfaceOptions, job: Job) -> Outcome:
    table = job.table(options.dataset, options.units)
    experiment = experiment_from(table, options.factors, options.responses, options.block)
    model = options.model or ("" if options.terms else experiment.model or "quadratic")
    terms = model_terms(experiment.factors, model, options.terms)
    transforms = transform_names(experiment, options.transforms)

    analyses, summaries = [], []
    tables: dict[str, list[dict[str, Any]]] = {}
    for done, response in enumerate(experiment.responses):
        job.progress(done / len(experiment.responses), f"Fitting {response.name}")
        analysis = analyse(
            experiment,
            response,
            terms,
            transforms[response.name],
            options.shift,
            reduce=options.reduce,
        )
        analyses.append(analysis)
        summaries.append(_summary(experiment, analysis))
        for name, rows in fit_tables.tables_of(experiment, analysis).items():
            tables.setdefault(name, []).extend({"response": response.name} | row for row in rows)

    signature = Signature(
        inputs=map(variable_of, experiment.inputs), outputs=map(variable_of, experiment.responses)
    )
    factors = []
    for factor, variable in zip(experiment.factors, signature.inputs, strict=True):
        if factor.integer:
            variable.type = VARIABLE_TYPE_INTEGER
        factors.append(replace(shaped(FactorRange, factor), unit=variable.unit))
    stored = SurfaceModel(experiment.factors, tuple(analysis.surface for analysis in analyses))
    return Outcome(
        SurfaceResult(
            factors=factors,
            runs=len(experiment.rows),
            responses=summaries,
            unfitted_columns=experiment.unfitted,
        ),
        _headline(analyses),
        {name: columns_of(rows) for name, rows in tables.items() if rows},
        {"model": model},
        {"model/surface.json": stored.to_json(), **runs_file(experiment.inputs)},
        signature,
        read=experiment.table,
    )


def _headline(analyses: list[ResponseAnalysis]) -> str:
    def quality(analysis: ResponseAnalysis) -> str:
        predicted = analysis.statistics.predicted_r2
        if np.isnan(predicted):
            return f"fits {analysis.response.name}, with too few runs to check its predictions"
        how = "well" if predicted > _GOOD_R2 else "fairly" if predicted > _FAIR_R2 else "poorly"
        return f"predicts {analysis.response.name} {how} (predicted R² {predicted:.2f})"

    return f"The surface {joined([quality(analysis) for analysis in analyses])}."


def _summary(experiment: Experiment, analysis: ResponseAnalysis) -> ResponseFit:
    factors, surface, fit = experiment.factors, analysis.surface, analysis.fit
    tests = [
        fit.partial_f_test(e.name(factors), span)
        for e, span in zip(fit.effects, fit.spans, strict=True)
    ]
    shapes = []
    for centre in geometry.level_combinations(factors):
        actual = geometry.in_actual_units(geometry.polynomial(surface, factors, centre), factors)
        ordered = sorted(actual, key=lambda t: (sum(t), max(t), [-power for power in t]))
        canonical = geometry.canonical(surface, factors, centre, fit.runs.coded)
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
    )
