"""The FitSurface job."""

from dataclasses import asdict
from typing import Any

import numpy as np

from retentate.core.marks import how_read
from retentate.core.wording import joined
from retentate.rsm_designer.domain import geometry
from retentate.rsm_designer.domain.analysis import ResponseAnalysis, analyse, cautions
from retentate.rsm_designer.domain.experiment import (
    Experiment,
    FactorRequest,
    experiment_from,
    transform_names,
)
from retentate.rsm_designer.domain.regression import SIGNIFICANCE
from retentate.rsm_designer.domain.surface import SurfaceModel
from retentate.rsm_designer.domain.terms import model_terms, term_name
from retentate.rsm_designer.jobs import fit_tables
from retentate.runtime.job import Job, Outcome, columns_of
from retentate.runtime.messages import options_from
from retentate.runtime.prediction import runs_file, variable_of
from retentate.v1.prediction_pb2 import VARIABLE_TYPE_INTEGER, Signature
from retentate.v1.rsm_designer_pb2 import FitSurfaceRequest

# The predicted R² above which a surface predicts "well" or "fairly", chosen by judgement.
_GOOD_R2, _FAIR_R2 = 0.8, 0.5


def fit_surface(request: FitSurfaceRequest, job: Job) -> Outcome:
    table = job.table(request.dataset).with_units(request.units)
    asked = [options_from(factor, FactorRequest) for factor in request.factors]
    experiment = experiment_from(table, asked, request.responses, request.block)
    model = request.model or ("" if request.terms else experiment.model or "quadratic")
    terms = model_terms(experiment.factors, model, request.terms)
    transforms = transform_names(experiment, request.transforms)

    analyses, summaries = [], []
    tables: dict[str, list[dict[str, Any]]] = {}
    for done, response in enumerate(experiment.responses):
        job.progress(done / len(experiment.responses), f"Fitting {response.name}")
        analysis = analyse(
            experiment,
            response,
            terms,
            transforms[response.name],
            request.shift,
            reduce=request.reduce,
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
        factors.append(asdict(factor) | {"unit": variable.unit})
    stored = SurfaceModel(experiment.factors, tuple(analysis.surface for analysis in analyses))
    return Outcome(
        "surface",
        _headline(analyses),
        {
            "factors": factors,
            "runs": len(experiment.rows),
            "responses": summaries,
            "unfitted_columns": experiment.unfitted,
            **how_read(experiment.table),
        },
        {name: columns_of(rows) for name, rows in tables.items() if rows},
        {"model": model},
        {"model/surface.json": stored.to_json(), **runs_file(experiment.inputs)},
        signature,
    )


def _headline(analyses: list[ResponseAnalysis]) -> str:
    def quality(analysis: ResponseAnalysis) -> str:
        predicted = analysis.statistics.predicted_r2
        if np.isnan(predicted):
            return f"fits {analysis.response.name}, with too few runs to check its predictions"
        how = "well" if predicted > _GOOD_R2 else "fairly" if predicted > _FAIR_R2 else "poorly"
        return f"predicts {analysis.response.name} {how} (predicted R² {predicted:.2f})"

    return f"The surface {joined([quality(analysis) for analysis in analyses])}."


def _summary(experiment: Experiment, analysis: ResponseAnalysis) -> dict[str, Any]:
    factors, surface, fit = experiment.factors, analysis.surface, analysis.fit
    tests = [
        fit.partial_f_test(e.name(factors), span)
        for e, span in zip(fit.effects, fit.spans, strict=True)
    ]
    shapes = []
    for centre in geometry.level_combinations(factors):
        actual = geometry.in_actual_units(geometry.polynomial(surface, factors, centre), factors)
        shapes.append(
            {
                "levels": {
                    f.name: f.levels[int(n)]
                    for f, n in zip(factors, centre, strict=True)
                    if f.levels
                },
                "actual_coefficients": {
                    term_name(term, factors) or "intercept": actual[term]
                    for term in sorted(
                        actual, key=lambda t: (sum(t), max(t), [-power for power in t])
                    )
                },
                "canonical": geometry.canonical(surface, factors, centre, fit.runs.coded),
            }
        )
    advice = analysis.box_cox
    return {
        "name": analysis.response.name,
        "unit": analysis.response.unit,
        "transform": surface.transform,
        "modelled": surface.transform.label(analysis.response.name),
        "significant_terms": [
            t.source for t in sorted(tests, key=lambda t: -t.ss / t.df) if t.p < SIGNIFICANCE
        ],
        "fit": analysis.statistics,
        "shapes": shapes,
        "box_cox": advice
        and {key: getattr(advice, key) for key in ("power", "low", "high", "advised")},
        "outlier_runs": experiment.numbers[analysis.rows[analysis.outliers]],
        "outlier_limit": analysis.influence.limit,
        "unequal_variance": analysis.unequal_variance,
        "cautions": cautions(experiment, analysis),
    }
