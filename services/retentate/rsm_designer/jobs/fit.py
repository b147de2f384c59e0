"""The FitSurface job."""

from dataclasses import replace
from typing import Any

import numpy as np

from retentate.core.constraints import Constraint
from retentate.core.progress import Progress
from retentate.core.records import shaped
from retentate.core.table import Table, columns_of
from retentate.core.wording import joined
from retentate.declared.options import FitSurfaceOptions
from retentate.declared.results import (
    FactorRange,
    ResponseFit,
    SurfaceResult,
)
from retentate.rsm_designer.domain.analysis import ResponseAnalysis, analyse
from retentate.rsm_designer.domain.choice import Asked
from retentate.rsm_designer.domain.experiment import Experiment, experiment_from, transform_names
from retentate.rsm_designer.domain.numbering import parsed_runs
from retentate.rsm_designer.domain.region import constraints_of, unknown_factors
from retentate.rsm_designer.domain.surface import SurfaceModel
from retentate.rsm_designer.domain.taguchi import with_ratios
from retentate.rsm_designer.jobs import fit_tables
from retentate.rsm_designer.jobs.fit_summary import summary_of
from retentate.runtime.job import Job, Outcome
from retentate.runtime.prediction import runs_file, variable_of
from retentate.v1.prediction_pb2 import VARIABLE_TYPE_INTEGER, SettingConstraint, Signature


def fit_surface(options: FitSurfaceOptions, job: Job) -> Outcome:
    return fit_table(options, job.table(options.dataset, options.units), job.progress)


def fit_table(options: FitSurfaceOptions, table: Table, progress: Progress) -> Outcome:
    leave_out = parsed_runs(options.leave_out)
    experiment = experiment_from(
        table,
        options.factors,
        options.responses,
        options.block,
        options.constraints,
        leave_out,
    )
    experiment = with_ratios(experiment, options.signal_to_noise, are_repeats=options.repeats)
    model = options.model or ("" if options.terms else experiment.model or "quadratic")
    asked = Asked(options.model, options.terms, experiment.model, options.only_terms)
    transforms = transform_names(experiment, options.transforms)

    analyses, summaries = [], []
    tables: dict[str, list[dict[str, Any]]] = {}
    for done, response in enumerate(experiment.responses):
        progress(done / len(experiment.responses), f"Fitting {response.name}")
        analysis = analyse(
            experiment,
            response,
            asked.of(response.name, [own.name for own in experiment.responses]),
            transforms[response.name],
            options.shift,
            reduce=options.reduce,
        )
        analyses.append(analysis)
        summaries.append(summary_of(experiment, analysis))
        for name, rows in fit_tables.tables_of(experiment, analysis).items():
            tables.setdefault(name, []).extend({"response": response.name} | row for row in rows)

    constraints, unknown = constraints_of(experiment), unknown_factors(experiment, analyses)
    signature = _signature(experiment, constraints, unknown)
    factors = [
        replace(shaped(FactorRange, factor), unit=column.unit, total=factor.total or None)
        for factor, column in zip(experiment.factors, experiment.inputs, strict=True)
    ]
    stored = SurfaceModel(experiment.factors, tuple(analysis.surface for analysis in analyses))
    missing = sorted({*experiment.planned} - {*experiment.numbers.tolist(), *leave_out})
    verdict = _best_levels(experiment, summaries) or _quality(analyses)
    return Outcome(
        SurfaceResult(
            factors=factors,
            runs=len(experiment.rows),
            responses=summaries,
            unfitted_columns=experiment.unfitted,
            unknown_factors=unknown,
            roles=_roles(experiment, constraints),
            left_out_runs=leave_out,
            planned_runs=len(experiment.planned) or None,
            missing_runs=missing,
        ),
        _with_missing(verdict, len(missing), len(experiment.planned)),
        {name: columns_of(rows) for name, rows in tables.items() if rows},
        {"model": options.model if options.only_terms else model},
        {"model/surface.json": stored.to_json(), **runs_file(experiment.inputs)},
        signature,
        read=experiment.table,
    )


def _signature(
    experiment: Experiment, constraints: list[Constraint], unknown: dict[str, str]
) -> Signature:
    signature = Signature(
        inputs=map(variable_of, experiment.inputs),
        outputs=map(variable_of, experiment.responses),
        constraints=[SettingConstraint(**vars(constraint)) for constraint in constraints],
    )
    for factor, variable in zip(experiment.factors, signature.inputs, strict=True):
        variable.unknown = unknown.get(factor.name, "")
        if factor.integer:
            variable.type = VARIABLE_TYPE_INTEGER
        if (
            factor.name in experiment.declared
            and factor.low < variable.high
            and factor.high > variable.low
        ):
            variable.search_low, variable.search_high = (
                max(factor.low, variable.low),
                min(factor.high, variable.high),
            )
    return signature


def _roles(experiment: Experiment, constraints: list[Constraint]) -> dict[str, str]:
    runs = experiment.runs(np.ones(len(experiment.rows), dtype=bool))
    names = [factor.name for factor in runs.factors]
    roles = {
        "factors": joined(names, 20),
        "mixture": joined((factor.name for factor in runs.factors if factor.total), 20),
        "whole plots" if runs.hard_factors else "blocks": experiment.block.name
        if experiment.block
        else "",
        "hard to change": joined(names[index] for index in runs.hard_factors),
        "constraints": "; ".join(c.text for c in constraints if not c.inferred),
        "constraints, inferred from the runs": "; ".join(c.text for c in constraints if c.inferred),
    }
    return {role: value for role, value in roles.items() if value}


def _with_missing(verdict: str, missing: int, planned: int) -> str:
    most_missing = 0.2  # of the planned runs, beyond which the rest do not stand for the region
    if not missing:
        return verdict
    if missing > most_missing * planned:
        verdict = "The fit to the other runs is provisional."
    verb = "has" if missing == 1 else "have"
    return f"{missing} of the {planned} planned runs {verb} no result. {verdict}"


def _best_levels(experiment: Experiment, summaries: list[ResponseFit]) -> str:
    found = []
    for summary in (summary for summary in summaries if summary.best_levels):
        pairs = zip(experiment.factors, summary.best_levels, strict=True)
        levels = joined((f"{factor.name} = {level}" for factor, level in pairs), 20)
        found.append(f"Judged by the mean at each level, {summary.name} is highest at {levels}.")
    return " ".join(found)


def _quality(analyses: list[ResponseAnalysis]) -> str:
    good_r2 = 0.8  # above this predicted R², a surface predicts "well"
    fair_r2 = 0.5  # above this, "fairly"

    def quality(analysis: ResponseAnalysis) -> str:
        predicted = analysis.statistics.predicted_r2
        if np.isnan(predicted):
            return f"fits {analysis.response.name} (with too few runs to check its predictions)"
        how = "well" if predicted > good_r2 else "fairly well" if predicted > fair_r2 else "poorly"
        where = " in a new whole plot" if analysis.fit.runs.hard_factors else ""
        optimistic = (
            ", which is optimistic because the same runs chose the terms"
            if analysis.selection
            else ""
        )
        return f"predicts {analysis.response.name} {how}{where} (predicted R² {predicted:.2f}{optimistic})"

    return f"The surface {joined([quality(analysis) for analysis in analyses])}."
