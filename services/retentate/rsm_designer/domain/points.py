"""The points of each kind of design, in coded units."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.options import CreateDesignOptions
from retentate.rsm_designer.domain import classical, screening_designs
from retentate.rsm_designer.domain.factors import Factor
from retentate.rsm_designer.domain.mixture_designs import (
    SIMPLEX_DESIGNS,
    simplex_blends,
)
from retentate.rsm_designer.domain.orthogonal_arrays import orthogonal_array


@dataclass(frozen=True)
class Part:
    """Runs of one kind, in coded units. `block` is -1 for runs that may go in any."""

    kind: str
    coded: Floats
    block: int = -1


def centre_runs(factors: tuple[Factor, ...], count: int, coded: Floats) -> Floats:
    """A mixture's centre is the mean of its design's blends."""
    centres = crossed_with_levels(np.zeros((count, sum(not f.levels for f in factors))), factors)
    return np.where([bool(factor.total) for factor in factors], coded.mean(axis=0), centres)


def crossed_with_levels(numeric: Floats, factors: tuple[Factor, ...]) -> Floats:
    """Repeats points of the numeric factors at every combination of the categorical ones."""
    is_category = np.array([bool(factor.levels) for factor in factors])
    categories = classical.grid([np.arange(float(len(f.levels))) for f in factors if f.levels])
    classical.check_run_count(len(numeric) * len(categories))
    coded = np.zeros((len(numeric) * len(categories), len(factors)))
    coded[:, ~is_category] = np.tile(numeric, (len(categories), 1))
    coded[:, is_category] = np.repeat(categories, len(numeric), axis=0)
    return coded


def plain_design(
    factors: tuple[Factor, ...], options: CreateDesignOptions, rng: np.random.Generator
) -> Part:
    if options.design == "box-behnken":
        return Part(
            "edge",
            crossed_with_levels(classical.box_behnken(sum(not f.levels for f in factors)), factors),
        )
    counts = np.array([len(factor.levels) for factor in factors])
    if options.design == "lhs":
        unit = classical.latin_hypercube(len(factors), options.runs or 10 * len(factors), rng)
        return Part("space-filling", np.where(counts, np.floor(unit * counts), 2 * unit - 1))
    if options.design in SIMPLEX_DESIGNS:
        return Part("blend", _blends_by_process(factors, options))
    if options.design in ("fractional", "plackett-burman", "dsd"):
        if counts.max() > 2:
            raise InputError(
                f"In this design a category takes only two levels. Try {option('design', 'd-optimal')}."
            )
        signs = _signs(factors, options)
        return Part(
            "factorial" if options.design == "fractional" else "screening",
            np.where(counts, (signs + 1) / 2, signs),
        )
    if options.levels == 1:
        raise InputError(f"{option('levels')} must be at least 2.")
    if options.design == "taguchi":
        sizes = np.where(counts, counts, options.levels or 3)
        levels = orthogonal_array(sizes.tolist(), options.runs)
        return Part("array", np.where(counts, levels, 2 * levels / (sizes - 1) - 1))
    axes = [np.arange(float(n)) if n else np.linspace(-1, 1, options.levels or 2) for n in counts]
    return Part("factorial", classical.grid(axes))


def _signs(factors: tuple[Factor, ...], options: CreateDesignOptions) -> Floats:
    if options.design == "plackett-burman":
        return screening_designs.plackett_burman(len(factors), options.runs)
    if options.design == "dsd":
        return screening_designs.definitive_screening(factors, options.runs)
    if options.generators:
        return screening_designs.from_generators(factors, options.generators)
    return classical.two_level(len(factors), options.resolution or 5)


def _blends_by_process(factors: tuple[Factor, ...], options: CreateDesignOptions) -> Floats:
    """Makes every blend at each corner of the process factors."""
    is_part = np.array([bool(factor.total) for factor in factors])
    if not (parts := [factor for factor in factors if factor.total]):
        raise InputError("A mixture design needs two or more numeric factors.")
    blends = simplex_blends(parts, options) / parts[0].total
    axes = [
        np.arange(float(len(f.levels))) if f.levels else np.array([-1.0, 1.0])
        for f in factors
        if not f.total
    ]
    rows = classical.grid([np.arange(float(len(blends))), *axes])
    coded = np.zeros((len(rows), len(factors)))
    coded[:, is_part], coded[:, ~is_part] = blends[rows[:, 0].astype(int)], rows[:, 1:]
    return coded


def central_composite(
    factors: tuple[Factor, ...], options: CreateDesignOptions, blocks: int
) -> tuple[list[Part], float]:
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
        Part("factorial", crossed_with_levels(cube * cube_size, factors)),
        Part("axial", crossed_with_levels(classical.axial_points(count) * reach, factors), last),
        Part("centre", crossed_with_levels(np.zeros((centres - with_axial, count)), factors)),
        Part("centre", crossed_with_levels(np.zeros((with_axial, count)), factors), last),
    ]
    return parts, alpha
