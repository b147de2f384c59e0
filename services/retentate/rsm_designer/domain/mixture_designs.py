"""Blends for mixture designs, in the components' own units."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pydoe

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import find_column
from retentate.core.options import option
from retentate.declared.options import CreateDesignOptions
from retentate.rsm_designer.domain import classical
from retentate.rsm_designer.domain.factors import Factor

SIMPLEX_DESIGNS = ("lattice", "centroid")


def with_components(factors: Sequence[Factor], options: CreateDesignOptions) -> tuple[Factor, ...]:
    names = [factor.name for factor in factors]
    chosen = {find_column(name, names, "the factors") for name in options.components}
    if not chosen and (options.total or options.design in SIMPLEX_DESIGNS):
        chosen = {factor.name for factor in factors if not factor.levels}
    if not (parts := [factor for factor in factors if factor.name in chosen]):
        return tuple(factors)
    if len(parts) < 2 or any(part.levels or part.integer or part.low < 0 for part in parts):
        raise InputError(
            "A mixture needs two or more components, each with a range that is not negative. "
            "A component cannot be an integer factor."
        )
    total = options.total or (1.0 if max(part.high for part in parts) <= 1 else 100.0)
    low, high = (sum(getattr(part, end) for part in parts) for end in ("low", "high"))
    if not low < total < high:
        raise InputError(
            f"The components add up to {low:g} at the least and {high:g} at the most, so they cannot vary "
            f"with a total of {total:g}. Check their ranges, "
            f"or give {option('total')} or {option('components')}."
        )
    return tuple(replace(factor, total=total) if factor in parts else factor for factor in factors)


def simplex_blends(parts: Sequence[Factor], options: CreateDesignOptions) -> Floats:
    """Scheffé's lattice or centroid, with blends halfway to each corner that test the fit."""
    count, (low, high) = len(parts), _ends(parts)
    if (low + (room := parts[0].total - low.sum()) > high + 1e-9).any():
        raise InputError(
            "The upper ends of the ranges cut corners off the simplex. "
            f"Use {option('design', 'i-optimal')} with {option('total')}."
        )
    steps = max((options.levels or 3) - 1, 1)
    classical.check_run_count(
        2**count if options.design == "centroid" else math.comb(count + steps - 1, steps)
    )
    shares = (
        pydoe.simplex_centroid_design(count)
        if options.design == "centroid"
        else pydoe.simplex_lattice_design(count, steps)
    )
    shares = np.vstack([shares, (np.eye(count) + 1 / count) / 2, np.full(count, 1 / count)])
    firsts = np.sort(np.unique(shares.round(9), axis=0, return_index=True)[1])
    return rounded_blends(parts, low + room * shares[firsts])


def random_blends(parts: Sequence[Factor], count: int, rng: np.random.Generator) -> Floats:
    """Returns an even sample of the allowed blends: the widest component takes up the rest."""
    low, high = _ends(parts)
    widest, room = int((high - low).argmax()), parts[0].total - low.sum()
    boxed = rng.uniform(low, high, (count, len(parts)))
    boxed[:, widest] += parts[0].total - boxed.sum(axis=1)
    corners = _vertices(parts, count, rng)
    pools = (
        low + room * rng.dirichlet(np.ones(len(parts)), count),
        boxed,
        (corners + corners[::-1] + corners[0]) / 3,
    )
    allowed = [pool[((pool >= low - 1e-9) & (pool <= high + 1e-9)).all(axis=1)] for pool in pools]
    best = max(allowed[:2], key=len) if max(map(len, allowed[:2])) > count / 200 else allowed[2]
    return rounded_blends(parts, best[rng.integers(len(best), size=count)])


def outline_blends(parts: Sequence[Factor], count: int, rng: np.random.Generator) -> Floats:
    """Returns extreme vertices, and the middles of pairs and triples of them, where optimal runs lie."""
    corners = np.unique(_vertices(parts, count, rng).round(9), axis=0)
    sizes = rng.choice([1, 2, 2, 3], count)
    picks = corners[rng.integers(len(corners), size=(count, 3))]
    blends = (picks * (np.arange(3) < sizes[:, None])[..., None]).sum(axis=1) / sizes[:, None]
    blends[:: max(count // 20, 1)] = corners.mean(axis=0)
    return rounded_blends(parts, blends)


def _vertices(parts: Sequence[Factor], count: int, rng: np.random.Generator) -> Floats:
    """Fills the components to their upper ends in a random order, until the total is reached."""
    low, high = _ends(parts)
    order = np.argsort(rng.random((count, len(parts))), axis=1)
    widths = (high - low)[order]
    given = np.clip(parts[0].total - low.sum() - (np.cumsum(widths, axis=1) - widths), 0, widths)
    return np.asarray(low + np.take_along_axis(given, np.argsort(order, axis=1), axis=1))


def rounded_blends(parts: Sequence[Factor], blends: Floats) -> Floats:
    """Rounds to what can be weighed out. The component with the most room takes up the rounding."""
    low, high = _ends(parts)
    digits = 3 - math.floor(math.log10((high - low).min()))
    rounded = np.clip(np.round(blends, digits), low, high)
    slackest = np.minimum(rounded - low, high - rounded).argmax(axis=1)
    rounded[np.arange(len(rounded)), slackest] += parts[0].total - rounded.sum(axis=1)
    return np.round(rounded, 10) + 0.0


def _ends(parts: Sequence[Factor]) -> tuple[Floats, Floats]:
    return np.array([part.low for part in parts]), np.array([part.high for part in parts])
