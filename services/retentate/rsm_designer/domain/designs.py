"""Builds a design: its points, centre runs, blocks and run order."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.progress import Progress, ignore_progress
from retentate.core.wording import figure
from retentate.declared.options import CreateDesignOptions
from retentate.rsm_designer.domain import classical
from retentate.rsm_designer.domain.constraints import parse_constraints
from retentate.rsm_designer.domain.factors import Factor, coded_matrix, settings_matrix
from retentate.rsm_designer.domain.optimal import assign_blocks, optimal_design
from retentate.rsm_designer.domain.terms import model_matrix, model_terms

# Each design's own options.
DESIGNS = {
    "ccd": ("alpha", "resolution"),
    "box-behnken": (),
    "factorial": ("levels",),
    "fractional": ("resolution",),
    "lhs": ("runs",),
    "d-optimal": ("runs", "constraints"),
    "i-optimal": ("runs", "constraints"),
}
# Chosen by judgement: blocking needs memory that grows with the square of the runs.
_MAX_BLOCKED_RUNS = 1024


def _require_suited(options: CreateDesignOptions) -> None:
    for name in ("alpha", "runs", "levels", "resolution", "constraints"):
        if getattr(options, name) and name not in DESIGNS[options.design]:
            suited = " or ".join(design for design, own in DESIGNS.items() if name in own)
            raise InputError(f"{option(name)} goes with {option('design')} {suited}.")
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


@dataclass(frozen=True)
class _Part:
    """Runs of one kind, in coded units. `block` is -1 for runs that may go in any."""

    kind: str
    coded: Floats
    block: int = -1


def build_design(
    factors: tuple[Factor, ...],
    options: CreateDesignOptions,
    seed: int,
    progress: Progress = ignore_progress,
) -> Design:
    """Builds the chosen design, assigns its runs to blocks, and randomises the order within each."""
    rng = np.random.default_rng(seed)
    model = options.model or _usual_model(options, len(factors))
    terms = model_terms(factors, model)
    constraints = parse_constraints(options.constraints, factors)
    numeric = sum(not factor.levels for factor in factors)
    _require_suited(options)
    alpha, blocks = None, options.blocks
    if options.design == "ccd":
        blocks = max(blocks, 2) if options.alpha == "orthogonal-blocks" else blocks
        parts, alpha = _central_composite(factors, options, blocks)
    else:
        if options.design.endswith("optimal"):
            runs = (
                options.runs or model_matrix(terms, factors, np.zeros((1, len(factors)))).size + 5
            )
            best = optimal_design(
                factors, terms, constraints, runs, options.design[0], rng, progress
            )
            parts = [_Part("optimal", coded_matrix(factors, best))]
        else:
            parts = [_plain_design(factors, options, rng)]
        usual = {"box-behnken": 3 if numeric < 5 else 6}.get(options.design, 0)
        centres = (usual if options.centre_points is None else options.centre_points) * bool(
            numeric
        )
        parts.append(_Part("centre", _crossed(np.zeros((centres, numeric)), factors)))

    coded = np.vstack([part.coded for part in parts])
    classical.check_run_count(len(coded))
    settings = settings_matrix(factors, coded)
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
    order = np.lexsort([rng.permutation(len(coded)), block])
    return Design(settings[order], block[order] + 1, order + 1, kinds[order].tolist(), model, alpha)


def _usual_model(options: CreateDesignOptions, count: int) -> str:
    if options.design == "fractional":
        return "2fi" if (options.resolution or 5) >= min(5, count + 1) else "linear"
    return "2fi" if options.design == "factorial" and options.levels < 3 else "quadratic"


def _crossed(numeric: Floats, factors: tuple[Factor, ...]) -> Floats:
    """Repeats points of the numeric factors at every combination of the categorical ones."""
    is_category = np.array([bool(factor.levels) for factor in factors])
    categories = classical.grid([np.arange(float(len(f.levels))) for f in factors if f.levels])
    classical.check_run_count(len(numeric) * len(categories))
    coded = np.zeros((len(numeric) * len(categories), len(factors)))
    coded[:, ~is_category] = np.tile(numeric, (len(categories), 1))
    coded[:, is_category] = np.repeat(categories, len(numeric), axis=0)
    return coded


def _plain_design(
    factors: tuple[Factor, ...], options: CreateDesignOptions, rng: np.random.Generator
) -> _Part:
    if options.design == "box-behnken":
        return _Part(
            "edge", _crossed(classical.box_behnken(sum(not f.levels for f in factors)), factors)
        )
    counts = np.array([len(factor.levels) for factor in factors])
    if options.design == "lhs":
        unit = classical.latin_hypercube(len(factors), options.runs or 10 * len(factors), rng)
        return _Part("space-filling", np.where(counts, np.floor(unit * counts), 2 * unit - 1))
    if options.design == "fractional":
        if counts.max() > 2:
            raise InputError(
                f"A fractional factorial takes only two levels. Try {option('design', 'd-optimal')}."
            )
        signs = classical.two_level(len(factors), options.resolution or 5)
        return _Part("factorial", np.where(counts, (signs + 1) / 2, signs))
    if options.levels == 1:
        raise InputError(f"{option('levels')} must be at least 2.")
    axes = [np.arange(float(n)) if n else np.linspace(-1, 1, options.levels or 2) for n in counts]
    return _Part("factorial", classical.grid(axes))


def _central_composite(
    factors: tuple[Factor, ...], options: CreateDesignOptions, blocks: int
) -> tuple[list[_Part], float]:
    """Box and Wilson (1951). The axial runs and their share of centre runs form the last block."""
    numeric = [factor for factor in factors if not factor.levels]
    if not numeric:
        raise InputError(
            f"A central composite design needs a numeric factor. Try {option('design', 'factorial')}."
        )
    count, kind = len(numeric), options.alpha or "face"
    cube = classical.two_level(count, options.resolution or 5)
    centres = (
        (5 if count < 3 and blocks == 1 else 6)
        if options.centre_points is None
        else options.centre_points
    )
    with_axial = centres // blocks if blocks > 1 else 0
    alpha = classical.axial_distance(kind, count, len(cube), (centres - with_axial, with_axial))
    cube_size, reach = (1 / alpha, 1.0) if kind == "inscribed" else (1.0, alpha)
    for factor in numeric:
        for value in factor.actual(np.array([-reach, reach])) if reach > 1 else ():
            if not factor.hard_min <= value <= factor.hard_max:
                inner = " and ".join(figure(v, 4) for v in factor.actual(np.array([-1, 1]) / alpha))
                raise InputError(
                    f"An axial run would set {quoted(factor.name)} to {value:.3g}, beyond its hard "
                    f"limit. Use {option('alpha', 'inscribed')} (its cube is then at {inner}) or "
                    f"{option('alpha', 'face')}, or widen {option('limits')}."
                )
    last = blocks - 1 if blocks > 1 else -1
    parts = [
        _Part("factorial", _crossed(cube * cube_size, factors)),
        _Part("axial", _crossed(classical.axial_points(count) * reach, factors), last),
        _Part("centre", _crossed(np.zeros((centres - with_axial, count)), factors)),
        _Part("centre", _crossed(np.zeros((with_axial, count)), factors), last),
    ]
    return parts, alpha
