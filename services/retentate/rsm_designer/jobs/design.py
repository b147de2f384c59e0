"""The CreateDesign job."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.records import shaped
from retentate.core.wording import joined
from retentate.declared.options import CreateDesignOptions, FactorOptions
from retentate.declared.results import DesignResult, FactorRange
from retentate.rsm_designer.domain.choice import supported
from retentate.rsm_designer.domain.designs import Design, build_design, terms_for
from retentate.rsm_designer.domain.factors import Factor, coded_matrix
from retentate.rsm_designer.domain.mixture_designs import with_components
from retentate.rsm_designer.domain.regression import Runs, estimable
from retentate.rsm_designer.domain.sheet import run_sheet
from retentate.rsm_designer.domain.surface import effect_matrix
from retentate.rsm_designer.domain.terms import term_name
from retentate.runtime.job import Job, Outcome

_TITLES = {
    "ccd": "central composite",
    "box-behnken": "Box-Behnken",
    "factorial": "full factorial",
    "fractional": "fractional factorial",
    "lhs": "Latin hypercube",
    "d-optimal": "D-optimal",
    "i-optimal": "I-optimal",
    "plackett-burman": "Plackett-Burman",
    "dsd": "definitive screening",
    "lattice": "simplex lattice",
    "centroid": "simplex centroid",
}


def create_design(options: CreateDesignOptions, job: Job) -> Outcome:
    factors = with_components(tuple(map(_factor, options.factors)), options)
    design = build_design(factors, options, job.seed, job.progress)
    sheet = run_sheet(design, factors, options.responses, options.constraints)
    notes = [
        f"Each of the {design.blocks.max()} blocks is a whole plot. "
        f"Set {joined(options.hard_to_change)} afresh for each, "
        "even where the value stays the same."
    ] * bool(options.hard_to_change)
    result = described(design, factors, options.responses, notes)
    result = replace(result, alpha_rule=(options.alpha or "face") if design.alpha else None)
    varied = f"{len(factors)} factors" if len(factors) > 1 else "one factor"
    headline = f"The {_TITLES[options.design]} design has {result.runs:,} runs in {varied}."
    return Outcome(result, headline, {"run_sheet": sheet}, {"model": design.model})


def described(
    design: Design, factors: tuple[Factor, ...], responses: Sequence[str], notes: list[str]
) -> DesignResult:
    runs = Runs(factors, coded_matrix(factors, design.settings), design.blocks - 1)
    effects, lost = estimable(supported(terms_for(factors, design.model), runs), runs)
    matrix = np.hstack(
        [effect_matrix(effects, factors, runs.coded)[:, runs.is_mixture :], runs.block_columns]
    )
    count = len(matrix)
    log_determinant = np.linalg.slogdet(matrix.T @ matrix / count)[1]
    return DesignResult(
        runs=count,
        blocks=design.blocks.max(),
        model=design.model,
        alpha=design.alpha,
        factors=[
            replace(shaped(FactorRange, factor), total=factor.total or None) for factor in factors
        ],
        responses=responses,
        aliased=[effect.name(factors) for effect in effects if len(effect.terms) > 1],
        inestimable=[term_name(term, factors) for term in lost],
        residual_df=count - matrix.shape[1],
        pure_error_df=count - runs.replicates.max() - 1,
        d_efficiency_pct=100 * np.exp(log_determinant / matrix.shape[1]),
        notes=notes,
    )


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
