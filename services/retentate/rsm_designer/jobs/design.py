"""The CreateDesign job."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.records import shaped
from retentate.core.table import columns_of
from retentate.core.wording import joined
from retentate.declared.options import CreateDesignOptions, FactorOptions
from retentate.declared.results import DesignResult, FactorRange
from retentate.rsm_designer.domain.choice import supported
from retentate.rsm_designer.domain.constraints import Constraints
from retentate.rsm_designer.domain.designs import Design, build_design, terms_for
from retentate.rsm_designer.domain.evaluation import Evaluation
from retentate.rsm_designer.domain.factors import Factor, coded_matrix
from retentate.rsm_designer.domain.mixture_designs import with_components
from retentate.rsm_designer.domain.optimal import PLOT_VARIANCE
from retentate.rsm_designer.domain.regression import LINEAR_BLENDING, Runs, estimable
from retentate.rsm_designer.domain.sheet import run_sheet
from retentate.rsm_designer.domain.split_plot import MAX_SPLIT_RUNS
from retentate.rsm_designer.domain.surface import effect_matrix
from retentate.rsm_designer.domain.terms import Term, term_name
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
    "taguchi": "Taguchi",
}


def create_design(options: CreateDesignOptions, job: Job) -> Outcome:
    factors = with_components(tuple(map(_factor, options.factors)), options)
    design = build_design(factors, options, job.seed, job.progress)
    sheet = run_sheet(design, factors, options.responses, options.constraints)
    notes = []
    if options.hard_to_change:
        notes.append(
            f"Each of the {design.blocks.max()} blocks is a whole plot. "
            f"Set {joined(options.hard_to_change)} again for each, even where the value stays the same."
        )
    result, tables = described(design, factors, options.responses, options.constraints, notes)
    kind = _TITLES[options.design]
    if options.design == "taguchi":
        kind += f" L{design.kinds.count('array') // design.replicates}"
    result = replace(
        result, kind=kind, alpha_rule=(options.alpha or "face") if design.alpha else None
    )
    varied = f"{len(factors)} factors" if len(factors) > 1 else "one factor"
    headline = f"The {kind} design has {result.runs:,} runs in {varied}."
    return Outcome(result, headline, {"run_sheet": sheet, **tables}, {"model": design.model})


def described(
    design: Design,
    factors: tuple[Factor, ...],
    responses: Sequence[str],
    constraints: Sequence[str],
    notes: list[str],
) -> tuple[DesignResult, dict[str, Any]]:
    """Returns the result, and the tables of what the runs can show."""
    runs = Runs(factors, coded_matrix(factors, design.settings), design.blocks - 1)
    terms = supported(terms_for(factors, design.model), runs)
    effects, lost = estimable(terms, runs)
    matrix = np.hstack(
        [effect_matrix(effects, factors, runs.coded)[:, runs.is_mixture :], runs.block_columns]
    )
    count = len(matrix)
    log_determinant = np.linalg.slogdet(matrix.T @ matrix / count)[1]
    result = DesignResult(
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
        constraints=constraints,
    )
    if not effects or (runs.hard_factors and count > MAX_SPLIT_RUNS):
        return result, {}
    return _evaluated(result, Evaluation(runs, effects), terms, runs)


def _evaluated(
    result: DesignResult, evaluation: Evaluation, terms: list[Term], runs: Runs
) -> tuple[DesignResult, dict[str, Any]]:
    most_aliases = 2000  # rows of their table, the largest correlations
    powers, aliases = evaluation.powers(), evaluation.aliases(terms)
    variances, greatest = evaluation.prediction_variances(
        Constraints.of(result.constraints or (), runs.factors)
    )
    fractions = np.arange(101) / 100
    curve = np.r_[np.quantile(variances, fractions[:-1]), greatest]
    tables: dict[str, Any] = {
        "precision": {"fraction": fractions, "variance": curve, "standard_error": np.sqrt(curve)}
    }
    for name, rows in (("power", powers), ("aliases", aliases[:most_aliases])):
        if rows:
            tables[name] = columns_of(rows)
    tested = {row.term: row.power for row in powers if np.isfinite(row.power)}
    mains = {LINEAR_BLENDING, *(factor.name for factor in runs.factors)}
    figures = replace(
        result,
        least_power=min(tested.values(), default=None),
        least_main_effect_power=min((tested[name] for name in mains & {*tested}), default=None),
        worst_alias_correlation=aliases[0].correlation if aliases else 0.0,
        mean_prediction_variance=float(variances.mean()),
        greatest_prediction_variance=greatest,
        plot_variance_ratio=PLOT_VARIANCE if runs.hard_factors else None,
    )
    return figures, tables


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
