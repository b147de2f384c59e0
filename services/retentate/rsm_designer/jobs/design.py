"""The CreateDesign job."""

import math

import numpy as np

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.rsm_designer.domain.designs import DesignOptions, build_design
from retentate.rsm_designer.domain.factors import MAX_FACTORS, Factor, coded_matrix
from retentate.rsm_designer.domain.regression import Runs, estimable
from retentate.rsm_designer.domain.sheet import run_sheet
from retentate.rsm_designer.domain.surface import effect_matrix
from retentate.rsm_designer.domain.terms import model_terms, term_name
from retentate.runtime.job import Job, Outcome
from retentate.runtime.messages import options_from
from retentate.v1 import rsm_designer_pb2

_TITLES = {
    "ccd": "central composite",
    "box-behnken": "Box-Behnken",
    "factorial": "full factorial",
    "fractional": "fractional factorial",
    "lhs": "Latin hypercube",
    "d-optimal": "D-optimal",
    "i-optimal": "I-optimal",
}


def create_design(request: rsm_designer_pb2.CreateDesignRequest, job: Job) -> Outcome:
    if not 0 < len(request.factors) <= MAX_FACTORS:
        raise InputError(f"Name 1 to {MAX_FACTORS} factors, as in --factor TMP=1:3.")
    factors, options = tuple(map(_factor, request.factors)), options_from(request, DesignOptions)
    design = build_design(factors, options, request.job.seed, job.progress)
    responses = list(request.responses) or ["response"]
    sheet = run_sheet(design, factors, responses)

    runs = Runs(factors, coded_matrix(factors, design.settings), design.blocks - 1)
    effects, lost = estimable(model_terms(factors, design.model), runs)
    matrix = np.hstack([effect_matrix(effects, factors, runs.coded), runs.block_columns])
    count = len(matrix)
    summary = {
        "runs": count,
        "blocks": design.blocks.max(),
        "model": design.model,
        "alpha": design.alpha,
        "alpha_rule": design.alpha and (options.alpha or "face"),
        "factors": factors,
        "responses": responses,
        "aliased": [effect.name(factors) for effect in effects if len(effect.terms) > 1],
        "inestimable": [term_name(term, factors) for term in lost],
        "residual_df": count - matrix.shape[1],
        "pure_error_df": count - runs.replicates.max() - 1,
        "d_efficiency_pct": 100
        * np.exp(np.linalg.slogdet(matrix.T @ matrix / count)[1] / matrix.shape[1]),
    }
    varied = f"{len(factors)} factors" if len(factors) > 1 else "one factor"
    headline = f"The {_TITLES[options.design]} design has {count:,} runs in {varied}."
    return Outcome(
        "design",
        headline,
        summary,
        {"run_sheet": sheet},
        {"design": options.design, "model": design.model},
    )


def _factor(message: rsm_designer_pb2.Factor) -> Factor:
    name = " ".join(message.name.split())
    if message.levels:
        return Factor(name, levels=tuple(level.strip() for level in message.levels))
    if not (message.HasField("low") and message.HasField("high")):
        raise InputError(f"Give {quoted(name)} a range, as NAME=1:3, or levels, as NAME=a,b.")
    if message.integer and (message.low % 1 or message.high % 1):
        raise InputError(f"The integer factor {quoted(name)} needs whole numbers for its range.")
    # Doses, pressures and times cannot be negative, and a range that starts at or above zero hints at one.
    usual_min = 0.0 if message.low >= 0 else -math.inf
    return Factor(
        name,
        message.low,
        message.high,
        integer=message.integer,
        hard_min=message.hard_min if message.HasField("hard_min") else usual_min,
        hard_max=message.hard_max if message.HasField("hard_max") else math.inf,
    )
