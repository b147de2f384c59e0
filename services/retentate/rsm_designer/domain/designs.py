"""Builds a design: its points, centre runs, blocks and run order."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress, ignore_progress
from retentate.declared.options import CreateDesignOptions
from retentate.rsm_designer.domain import classical
from retentate.rsm_designer.domain.constraints import Constraints
from retentate.rsm_designer.domain.factors import Factor, coded_matrix, settings_matrix
from retentate.rsm_designer.domain.mixture import scheffe_terms
from retentate.rsm_designer.domain.mixture_designs import rounded_blends
from retentate.rsm_designer.domain.optimal import Search, assign_blocks
from retentate.rsm_designer.domain.points import Part, central_composite, centre_runs, plain_design
from retentate.rsm_designer.domain.terms import Term, model_matrix, model_terms, require_few
from retentate.rsm_designer.domain.whole_plots import hard_indices, plot_terms, plots_of

# Each design's own options.
DESIGNS = {
    "ccd": ("alpha", "resolution"),
    "box-behnken": (),
    "factorial": ("levels",),
    "fractional": ("resolution", "generators"),
    "lhs": ("runs",),
    "d-optimal": ("runs", "constraints", "components", "total", "whole_plots"),
    "i-optimal": ("runs", "constraints", "components", "total", "whole_plots"),
    "plackett-burman": ("runs",),
    "dsd": ("runs",),
    "lattice": ("levels", "components", "total"),
    "centroid": ("components", "total"),
    "taguchi": ("levels", "runs"),
}
_MAX_BLOCKED_RUNS = 1024  # blocking needs memory that grows with their square


def _require_suited(options: CreateDesignOptions) -> None:
    for name in dict.fromkeys(name for own in DESIGNS.values() for name in own):
        if getattr(options, name) and name not in DESIGNS[options.design]:
            suited = " or ".join(design for design, own in DESIGNS.items() if name in own)
            raise InputError(f"{option(name)} can be used only with {option('design')} {suited}.")
    if options.hard_to_change and options.blocks > 1:
        raise InputError(f"Whole plots are blocks already, so leave out {option('blocks')}.")
    if options.generators and options.resolution:
        raise InputError(f"Give only one of {option('generators')} and {option('resolution')}.")
    classical.check_run_count(max(options.centre_points or 0, options.levels, options.blocks))


@dataclass(frozen=True)
class Design:
    """The runs in the order in which to make them.

    Attributes:
        settings: (runs, factors) in the factors' own units.
        standard_order: Each run's place before shuffling, from 1.
        kinds: What each run is: `factorial`, `axial`, `centre` and so on.
        model: The model that the design is meant for.
        alpha: A central composite design's axial distance, relative to its cube.
    """

    settings: Floats
    blocks: Integers
    standard_order: Integers
    kinds: list[str]
    model: str
    alpha: float | None
    replicates: int = 1


def build_design(
    factors: tuple[Factor, ...],
    options: CreateDesignOptions,
    seed: int,
    progress: Progress = ignore_progress,
) -> Design:
    """Builds the chosen design, assigns its runs to blocks, and randomises the order within each."""
    rng = np.random.default_rng(seed)
    _require_suited(options)
    model = options.model or _usual_model(options, len(factors))
    terms, hard = terms_for(factors, model), hard_indices(factors, options.hard_to_change)
    constraints = Constraints.of(options.constraints, factors)
    numeric = sum(not factor.levels for factor in factors)
    alpha, blocks, plots = None, options.blocks, None
    if options.design == "ccd":
        blocks = max(blocks, 2) if options.alpha == "orthogonal-blocks" else blocks
        parts, alpha = central_composite(factors, options, blocks)
    else:
        if options.design.endswith("optimal"):
            search = Search(factors, terms, constraints, options.design[0], rng, progress)
            best, plots = _optimal(search, factors, terms, hard, options)
            parts = [Part("optimal", coded_matrix(factors, best))]
        else:
            parts = [plain_design(factors, options, rng)]
        usual = {"box-behnken": 3 if numeric < 5 else 6}.get(options.design, 0)
        centres = (usual if options.centre_points is None else options.centre_points) * bool(
            numeric
        )
        parts.append(Part("centre", centre_runs(factors, centres, parts[0].coded)))

    size = sum(len(part.coded) for part in parts)
    once = np.vstack([part.coded for part in parts])
    # Unless some setting of the hard factors is made twice, the error of whole plots cannot be measured.
    is_bare = (
        hard
        and plots is None
        and len(np.unique(once[:, hard], axis=0)) < len(plot_terms(terms, hard)) + 3
    )
    replicates = options.replicates or (2 if is_bare else 1)
    classical.check_run_count(size * replicates)
    parts, coded = parts * replicates, np.tile(once, (replicates, 1))
    settings = settings_matrix(factors, coded)
    if components := [index for index, factor in enumerate(factors) if factor.total]:
        own = [factors[index] for index in components]
        settings[:, components] = rounded_blends(own, coded[:, components] * own[0].total)
    if not constraints.allow(settings).all():
        raise InputError(
            f"The centre of the ranges breaks a constraint, so leave out {option('centre_points')}."
        )
    sizes = [len(part.coded) for part in parts]
    kinds = np.repeat([p.kind for p in parts], sizes)
    block = np.repeat([p.block for p in parts], sizes)
    free, free_blocks = block < 0, blocks - bool((block >= 0).any())
    spread = np.flatnonzero(free & (kinds != "centre"))
    if free_blocks > 1 and not 2 * free_blocks <= len(spread) <= _MAX_BLOCKED_RUNS:
        raise InputError(f"{len(spread):,} runs cannot be split into {free_blocks} blocks.")
    block[spread] = 0
    if free_blocks > 1:
        columns = model_matrix(terms, factors, coded[spread])
        columns[:, : 1 + len(factors)] *= 3  # if something must be confounded, spare main effects
        block[spread] = assign_blocks(columns, free_blocks, rng)
    centre = np.flatnonzero(free & (kinds == "centre"))
    block[centre] = np.arange(len(centre)) % free_blocks
    if hard:
        repeat = np.repeat(np.arange(replicates), size)
        if plots is not None:  # whose centre runs form one more
            repeat = (
                np.tile(np.r_[plots, np.full(size - len(plots), -1)], replicates) + repeat * size
            )
        block = plots_of(settings, hard, repeat)
        block = rng.permutation(block.max() + 1)[block]
    order = np.lexsort([rng.permutation(len(coded)), block])
    return Design(
        settings[order],
        block[order] + 1,
        order + 1,
        kinds[order].tolist(),
        model,
        alpha,
        replicates,
    )


def terms_for(factors: tuple[Factor, ...], model: str) -> list[Term]:
    is_mixture = any(factor.total for factor in factors)
    return require_few((scheffe_terms if is_mixture else model_terms)(factors, model), factors)


def _optimal(
    search: Search,
    factors: tuple[Factor, ...],
    terms: list[Term],
    hard: list[int],
    options: CreateDesignOptions,
) -> tuple[Floats, Integers | None]:
    """Returns the runs' settings and, if there are hard factors, their whole plots."""
    width = model_matrix(terms, factors, np.zeros((1, len(factors)))).size
    if not hard:
        return search.design(options.runs or width + 5), None
    own = plot_terms(terms, hard)
    count = (
        options.whole_plots
        or model_matrix(own, [factors[i] for i in hard], np.zeros((1, len(hard)))).size + 3
    )
    runs = options.runs or count * max(-(-(width + count + 2) // count), 2)
    if runs < max(2 * count, width + count - len(own) - 1):
        raise InputError(f"{count} whole plots need more than {runs} {option('runs')}.")
    plots = np.arange(runs) * count // runs
    return search.in_plots(hard, search.plot_settings(hard, own, count), plots), plots


def _usual_model(options: CreateDesignOptions, count: int) -> str:
    if options.design in ("plackett-burman", "dsd"):
        return "linear"
    if options.design == "taguchi":
        return "main-effects"
    if options.design == "fractional":
        is_clear = not options.generators and (options.resolution or 5) >= min(5, count + 1)
        return "2fi" if is_clear else "linear"
    return "2fi" if options.design == "factorial" and options.levels < 3 else "quadratic"
