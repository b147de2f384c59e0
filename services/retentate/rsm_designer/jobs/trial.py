"""The TryFit call: the job's own fit, with nothing stored."""

from dataclasses import replace

import numpy as np

from retentate.core.errors import InputError
from retentate.core.progress import ignore_progress
from retentate.core.table import Table
from retentate.rsm_designer.domain import mixture
from retentate.rsm_designer.domain.choice import supported
from retentate.rsm_designer.domain.experiment import experiment_from
from retentate.rsm_designer.domain.regression import Runs
from retentate.rsm_designer.domain.terms import model_terms, term_name
from retentate.rsm_designer.jobs.fit import fit_table
from retentate.runtime.repository import Repository
from retentate.runtime.validation import options_of
from retentate.v1.catalog_pb2 import KIND_DATASET
from retentate.v1.rsm_designer_pb2 import TryFitRequest, TryFitResponse

_MOST_RUNS = 2000  # more cannot be fitted and drawn while someone waits
_MOST_HIGHER_TERMS = 100  # more cannot be looked through
_TABLES = ("anova", "runs", "box_cox")


def try_fit(request: TryFitRequest, repository: Repository) -> TryFitResponse:
    options = options_of(request.fit, repository)
    stored = repository.read(repository.get(KIND_DATASET, options.dataset), "table.parquet")
    table = Table.from_parquet(stored).with_units(options.units)
    whole = experiment_from(table, options.factors, options.responses, options.block)
    if len(whole.rows) > _MOST_RUNS:
        raise InputError(f"A trial may have at most {_MOST_RUNS:,} runs. Use `rsm fit` for more.")
    outcome = fit_table(options, table, ignore_progress)
    if request.response >= len(responses := outcome.details.responses):
        raise InputError(f"The fit has only {len(responses)} responses.")
    tables = {}
    for name in (name for name in _TABLES if name in outcome.tables):
        columns = outcome.tables[name]
        is_own = np.array(columns["response"]) == responses[request.response].name
        tables[name] = {key: np.array(values)[is_own] for key, values in columns.items()}

    runs = whole.runs(np.ones(len(whole.rows), dtype=bool))
    usual = _terms(runs, "quadratic")
    higher = [term for term in _terms(runs, "cubic") if term not in usual]
    return TryFitResponse(
        files=replace(outcome, tables=tables, files={}).stored_files(),
        usual_terms=usual,
        higher_terms=higher if len(higher) <= _MOST_HIGHER_TERMS else [],
        fixed_terms=[factor.name for factor in runs.factors if factor.total],
        runs=np.sort(whole.numbers).tolist(),
    )


def _terms(runs: Runs, model: str) -> list[str]:
    terms = (mixture.scheffe_terms if runs.is_mixture else model_terms)(runs.factors, model)
    return [term_name(term, runs.factors) for term in supported(terms, runs)]
