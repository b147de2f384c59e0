"""The CreateDesign job."""

import math

import numpy as np

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.records import shaped
from retentate.declared.options import CreateDesignOptions, FactorOptions
from retentate.declared.results import DesignResult, FactorRange
from retentate.rsm_designer.domain.designs import build_design
from retentate.rsm_designer.domain.factors import Factor, coded_matrix
from retentate.rsm_designer.domain.regression import Runs, estimable
from retentate.rsm_designer.domain.sheet import run_sheet
from retentate.rsm_designer.domain.surface import effect_matrix
from retentate.rsm_designer.domain.terms import model_terms, term_name
from retentate.runtime.job import Job, Outcome

_TITLES = {
    "ccd": "central composite",
    "box-behnken": "Box-Behnken",
    "factorial": "full factorial",
    "fractional": "fractional factorial",
    "lhs": "Latin hypercube",
    "d-optimal": "D-optimal",
    "i-optimal": "I-optimal",
}


def create_design(options: CreateDesignOptions, job: Job) -> Outcome:
    factors = tuple(map(_factor, options.factors))
    design = build_design(factors, options, job.seed, job.progress)
    sheet = run_sheet(design, factors, options.responses)

    runs = Runs(factors, coded_matrix(factors, design.settings), design.blocks - 1)
    effects, lost = estimable(model_terms(factors, design.model), runs)
    matrix = np.hstack([effect_matrix(effects, factors, runs.coded), runs.block_columns])
    count = len(matrix)
    log_determinant = np.linalg.slogdet(matrix.T @ matrix / count)[1]
    result = DesignResult(
        runs=count,
        blocks=design.blocks.max(),
        model=design.model,
        alpha=design.alpha,
        alpha_rule=(options.alpha or "face") if design.alpha else None,
        factors=[shaped(FactorRange, factor) for factor in factors],
        responses=options.responses,
        aliased=[effect.name(factors) for effect in effects if len(effect.terms) > 1],
        inestimable=[term_name(term, factors) for term in lost],
        residual_df=count - matrix.shape[1],
        pure_error_df=count - runs.replicates.max() - 1,
        d_efficiency_pct=100 * np.exp(log_determinant / matrix.shape[1]),
    )
    varied = f"{len(factors)} factors" if len(factors) > 1 else "one factor"
    headline = f"The {_TITLES[options.design]} design has {count:,} runs in {varied}."
    return Outcome(result, headline, {"run_sheet": sheet}, {"model": design.model})


def _factor(asked: FactorOptions) -> Factor:
    name = " ".join(asked.name.split())
    if asked.levels:
        return Factor(name, levels=tuple(level.strip() for level in asked.levels))
    if asked.low is None or asked.high is None:
        raise InputError(f"Give {quoted(name)} a range, as NAME=1:3, or levels, as NAME=a,b.")
    if asked.integer and (asked.low % 1 or asked.high % 1):
        raise InputError(f"The integer factor {quoted(name)} needs whole numbers for its range.")
    # Doses, pressures and times cannot be negative, and a range that starts at or above zero hints at one.
    usual_min = 0.0 if asked.low >= 0 else -math.inf
    return Factor(
        name,
        asked.low,
        asked.high,
        integer=asked.integer,
        hard_min=usual_min if asked.hard_min is None else asked.hard_min,
        hard_max=math.inf if asked.hard_max is None else asked.hard_max,
    )
