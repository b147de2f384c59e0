"""Plans runs to add to an experiment. They form a block of their own, since they are made later."""

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.core.wording import joined
from retentate.declared.options import AugmentDesignOptions
from retentate.rsm_designer.domain import classical
from retentate.rsm_designer.domain.constraints import Constraints
from retentate.rsm_designer.domain.designs import Design, terms_for
from retentate.rsm_designer.domain.experiment import Experiment
from retentate.rsm_designer.domain.factors import settings_matrix
from retentate.rsm_designer.domain.fold_over import best_fold
from retentate.rsm_designer.domain.lenth import corner_signs
from retentate.rsm_designer.domain.optimal import Search
from retentate.rsm_designer.domain.points import crossed_with_levels
from retentate.rsm_designer.domain.regression import Runs
from retentate.rsm_designer.domain.terms import model_matrix


def augmented(
    experiment: Experiment,
    options: AugmentDesignOptions,
    seed: int,
    progress: Progress,
    *,
    spare_runs: int = 4,
) -> tuple[Design, list[str]]:
    """Returns the old runs and then the new, with notes on the new.

    Args:
        spare_runs: Added beyond the model's terms, to estimate the noise.
    """
    rng = np.random.default_rng(seed)
    runs = experiment.runs(np.ones(len(experiment.rows), dtype=bool))
    is_optimal, factors = options.add.endswith("optimal"), runs.factors
    if runs.hard_factors:
        raise InputError(
            "This is a split plot, which cannot be augmented. Repeat some whole plots under new numbers."
        )
    if (options.runs and not is_optimal) or (options.alpha and options.add != "axial"):
        raise InputError(
            f"Use {option('runs')} only with optimal runs, and {option('alpha')} only with axial runs."
        )
    if not is_optimal and not corner_signs(runs):
        raise InputError(
            f"{options.add.capitalize()} runs are for a two-level design. Use {option('add', 'i-optimal')}."
        )
    constraints = Constraints.of(experiment.constraints, factors)
    model = options.model or "quadratic"
    notes = [
        f"The first {len(runs.coded)} runs are the old ones. The new ones are a block of their own."
    ]
    if options.add == "fold-over":
        new = _fold_over(runs, notes)
    elif options.add == "axial":
        new = _axial(runs, options.alpha or "face")
    else:
        terms = terms_for(factors, model)
        made = model_matrix(terms, factors, runs.coded)
        count = options.runs or made.shape[1] - np.linalg.matrix_rank(made) + spare_runs + 1
        new = Search(factors, terms, constraints, options.add[0], rng, progress).added_to(
            made, runs.blocks, count
        )
    if not constraints.allow(new).all():
        raise InputError(
            f"Some of these runs would break a constraint. Use {option('add', 'i-optimal')}."
        )
    classical.check_run_count(len(new) + len(runs.coded))
    old = np.column_stack([column.values for column in experiment.inputs])
    order = rng.permutation(len(new))
    design = Design(
        np.vstack([old, new[order]]),
        np.r_[runs.blocks, np.full(len(new), runs.blocks.max() + 1)] + 1,
        np.r_[np.arange(len(old)), len(old) + order] + 1,
        ["earlier"] * len(old) + ["optimal" if is_optimal else options.add] * len(new),
        options.model or ("2fi" if options.add == "fold-over" else model),
        None,
    )
    return design, notes


def _fold_over(runs: Runs, notes: list[str]) -> Floats:
    if not (chosen := best_fold(runs)):
        raise InputError(
            "These runs alias no main effect or interaction, so a fold-over would add nothing."
        )
    coded = runs.coded.copy()
    for index in chosen:
        ends = coded[:, index].min() + coded[:, index].max()
        coded[:, index] = ends - coded[:, index]
    every = len(chosen) == len(runs.factors)
    notes.append(
        f"They reverse {'every factor' if every else joined(runs.factors[i].name for i in chosen)}."
    )
    return settings_matrix(runs.factors, coded)


def _axial(runs: Runs, rule: str, *, centres: int = 3) -> Floats:
    """Centre runs come with them, or the new block could not be told from the curvature.

    Args:
        centres: Runs at the centre, which show a shift between blocks.
    """
    count, corners = sum(not factor.levels for factor in runs.factors), corner_signs(runs)
    if not count or not corners:
        raise InputError("Axial runs need a numeric factor.")
    alpha = classical.axial_distance(rule, count, len(corners[1]), (0, 0))
    points = np.vstack([alpha * classical.axial_points(count), np.zeros((centres, count))])
    settings = settings_matrix(runs.factors, crossed_with_levels(points, runs.factors))
    for factor, values in zip(runs.factors, settings.T, strict=True):
        if factor.low >= 0 > values.min():
            raise InputError(
                f"An axial run would set {factor.name} below zero. Use {option('alpha', 'face')}."
            )
    return settings
