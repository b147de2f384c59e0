"""Settings drawn from the region that the factors' ranges and the constraints allow, in actual units."""

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.rsm_designer.domain.constraints import Constraints
from retentate.rsm_designer.domain.factors import Factor, settings_matrix
from retentate.rsm_designer.domain.mixture_designs import outline_blends, random_blends


def drawn(
    factors: tuple[Factor, ...], count: int, levels: int | None, rng: np.random.Generator
) -> Floats:
    """Returns settings (count, factors) from a lattice of so many `levels`, or with None from anywhere."""
    columns = [
        rng.integers(len(f.levels), size=count)
        if f.levels
        else rng.choice(np.linspace(-1, 1, levels), count)
        if levels
        else rng.uniform(-1, 1, count)
        for f in factors
    ]
    settings = settings_matrix(factors, np.column_stack(columns).astype(float))
    if parts := [index for index, factor in enumerate(factors) if factor.total]:
        blends = outline_blends if levels else random_blends
        settings[:, parts] = blends([factors[index] for index in parts], count, rng)
    return settings


def even_sample(
    factors: tuple[Factor, ...], constraints: Constraints, count: int, rng: np.random.Generator
) -> Floats:
    """Returns `count` allowed settings, or fewer if the constraints leave little room."""
    region = drawn(factors, 40 * count if len(constraints.limits) else count, None, rng)
    if not len(region := region[constraints.allow(region)][:count]):
        raise InputError("No settings within the factors' ranges satisfy the constraints.")
    return region


def candidate_settings(
    factors: tuple[Factor, ...],
    constraints: Constraints,
    rng: np.random.Generator,
    *,
    candidate_count: int = 3000,
) -> tuple[Floats, Floats]:
    """Returns allowed settings to choose from, and an even sample of the allowed region.

    Args:
        candidate_count: Settings to choose among, enough to reach the region's corners.
    """

    region = even_sample(factors, constraints, candidate_count, rng)
    lattice = np.vstack(
        [drawn(factors, candidate_count // 2, levels, rng) for levels in (2, 3, 3, 5)]
    )
    # The best runs lie on the region's edges, so slide lattice points onto each constraint.
    pieces = [lattice, region[:200]]
    for slopes, limit in zip(constraints.matrix, constraints.limits, strict=True):
        for index in np.flatnonzero(slopes):
            factor, moved = factors[index], lattice.copy()
            if factor.total:  # which cannot move alone, so blends near the constraint stand in
                pieces.append(region[np.argsort(limit - region @ slopes)[:100]])
                continue
            edge = moved[:, index] + (limit - moved @ slopes) / slopes[index]
            on_edge = factor.setting(np.clip(factor.coded(edge), -1, 1))
            # Rounding must not carry a run across the constraint.
            step = (
                1.0
                if factor.integer
                else 10.0 ** (np.floor(np.log10(factor.high - factor.low)) - 3)
            )
            on_edge -= np.sign(slopes[index]) * step * ((on_edge - edge) * slopes[index] > 1e-12)
            moved[:, index] = factor.setting(np.clip(factor.coded(on_edge), -1, 1))
            pieces.append(moved)
    candidates = np.unique(np.vstack(pieces), axis=0)
    return rng.permutation(candidates[constraints.allow(candidates)])[: 2 * candidate_count], region
