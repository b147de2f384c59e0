"""Quadrat analysis: how evenly particles fill 4 by 4 cells, by Monte Carlo tests against random deposition.

Sorting cells by count makes any deposit look uneven, and the fewer the particles the more so. So every
measure is compared with the same measure of simulated deposits of that count and minimum spacing.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from retentate.core.arrays import Floats
from retentate.imaging.points import MAX_PACKING, packing, random_deposits
from retentate.imaging.tiles import GRID

SIMULATIONS = 999  # random deposits, which give p to 0.001
CELLS = GRID**2
_POINTS_AT_ONCE = 2_000  # in the deposits that are simulated together; more is slower


@dataclass(frozen=True)
class Quadrats:
    """An image's 16 counts, row by row, and what random deposition there would depend on."""

    counts: Floats
    packing: float
    aspect: float

    @classmethod
    def of(cls, centres: Floats, spacing_px: float, shape: tuple[int, ...]) -> "Quadrats":
        share = packing(len(centres), spacing_px, shape[0] * shape[1])
        return cls(cell_counts(centres + 0.5, shape[1], shape[0]), share, max(shape) / min(shape))

    def by_chance(
        self,
        seed: int,
        *,
        exact_count: int = 40,
        largest_count: int = 400,
        packing_step: float = 0.02,
        count_ratio: float = 1.4,
    ) -> Floats:
        """Returns the sorted cell counts of each of the simulated deposits.

        Args:
            exact_count: Up to this, each count has its own simulation.
            largest_count: Above this, a smaller deposit of the same packing is rescaled.
            packing_step: Packings are rounded to this, so that simulations can be reused.
            count_ratio: Larger counts are rounded to steps of this factor.
        """
        count = int(self.counts.sum())
        rungs = round(np.log(max(count, 1) / exact_count) / np.log(count_ratio))
        simulated = (
            count
            if count <= exact_count
            else min(round(exact_count * count_ratio**rungs), largest_count)
        )
        share = packing_step * round(min(self.packing, MAX_PACKING) / packing_step)
        counts = _simulated(simulated, share, round(self.aspect) if share else 1, seed)
        return np.asarray(
            count / CELLS + (counts - simulated / CELLS) * np.sqrt(count / max(simulated, 1))
        )


def minimum_spacing(centres: Floats, diameter_px: float) -> float:
    """The hard-core distance in pixels: the 2% quantile of nearest neighbours among centres (n, 2)."""
    if len(centres) < 2:
        return 0.0
    nearest = np.asarray(KDTree(centres).query(centres, k=2)[0])[:, 1]
    return min(float(np.quantile(nearest, 0.02, method="lower")), 1.5 * diameter_px)


def cell_counts(points: Floats, width: float, height: float) -> Floats:
    """Returns the counts (..., 16) of points (..., n, 2), row by row."""
    cells = np.clip((points * GRID / (width, height)).astype(int), 0, GRID - 1) @ (1, GRID)
    return np.asarray((cells[..., None, :] == np.arange(CELLS)[:, None]).sum(axis=-1), float)


def gini(counts: Floats) -> Floats:
    """The Gini coefficient along the last axis: 0 when all are equal, and NaN when all are zero."""
    size = counts.shape[-1]
    with np.errstate(invalid="ignore"):
        return np.asarray(
            np.sort(counts) @ np.arange(1 - size, size, 2) / (size * counts.sum(axis=-1))
        )


def monte_carlo_p(observed: float, simulated: Floats) -> float:
    """The Monte Carlo p-value. A tie counts half, as low counts have few possible values."""
    ties = np.isclose(simulated, observed, rtol=1e-9)
    return float(
        (1 + ((simulated > observed) & ~ties).sum() + ties.sum() / 2) / (1 + len(simulated))
    )


def can_be_judged(
    count: float, cake: float, *, least_count: int = 10, most_cake: float = 0.1
) -> bool:
    """Too few particles show nothing, and those in a continuous layer cannot be counted.

    Args:
        least_count: Fewer cannot show a pattern.
        most_cake: A larger share of cake hides too many of them.
    """
    return count >= least_count and cake < most_cake


def image_evenness(cells: Quadrats, seed: int) -> dict[str, float | None]:
    """One image's Gini coefficient, with its mean and p-value under random deposition."""
    if not cells.counts.any():
        return dict.fromkeys(("gini", "gini_by_chance", "uneven_p", "largest_to_smallest"))
    observed, simulated = float(gini(cells.counts)), gini(cells.by_chance(seed))
    return {
        "gini": observed,
        "gini_by_chance": float(simulated.mean()),
        "uneven_p": monte_carlo_p(observed, simulated),
        "largest_to_smallest": _ratio(cells.counts),
    }


@dataclass(frozen=True)
class Evenness:
    """A condition's images together.

    Attributes:
        profile: The mean count of the emptiest cell, the next, and so on.
        paper_anova_p: The paper's test between ranks, read from the F distribution.
        anova_p: The same statistic, judged against random deposition.
    """

    profile: Floats
    profile_by_chance: Floats
    gini: float
    gini_by_chance: float
    uneven_p: float
    largest_to_smallest: float | None
    paper_anova_p: float | None
    anova_p: float | None


def condition_evenness(images: Sequence[Quadrats], seed: int) -> Evenness | None:
    """Tests the mean ranked counts, by their Gini coefficient and by the paper's ANOVA between ranks."""
    if not any(cells.counts.any() for cells in images):
        return None
    rng = np.random.default_rng(seed)
    # Row 0 is what was seen, and each other row is one simulated set of images.
    sums, squares = np.zeros((2, 1 + SIMULATIONS, CELLS))
    for cells in images:
        simulated = cells.by_chance(seed)[
            rng.integers(SIMULATIONS, size=SIMULATIONS) if len(images) > 1 else np.s_[:]
        ]
        ranked = np.vstack([np.sort(cells.counts), simulated])
        sums, squares = sums + ranked, squares + ranked**2
    profiles = sums / len(images)
    indices = gini(profiles)
    paper_p = anova_p = None
    if degrees_of_freedom := CELLS * (len(images) - 1):
        within = np.maximum((squares - sums * profiles).sum(axis=1), 1e-9) / degrees_of_freedom
        ratios = len(images) * profiles.var(axis=1, ddof=1) / within
        paper_p = float(stats.f.sf(ratios[0], CELLS - 1, degrees_of_freedom))
        anova_p = monte_carlo_p(ratios[0], ratios[1:])
    return Evenness(
        profile=profiles[0],
        profile_by_chance=profiles[1:].mean(axis=0),
        gini=float(indices[0]),
        gini_by_chance=float(indices[1:].mean()),
        uneven_p=monte_carlo_p(indices[0], indices[1:]),
        largest_to_smallest=_ratio(profiles[0]),
        paper_anova_p=paper_p,
        anova_p=anova_p,
    )


def _ratio(counts: Floats) -> float | None:
    return float(counts.max() / counts.min()) if counts.min() else None


@functools.lru_cache(512)
def _simulated(count: int, share: float, aspect: float, seed: int) -> Floats:
    rng = np.random.default_rng([seed, count])
    if not share:
        return np.sort(rng.multinomial(count, np.full(CELLS, 1 / CELLS), SIMULATIONS)).astype(float)
    spacing = np.sqrt(share / packing(count, 1, aspect))
    at_once = _POINTS_AT_ONCE // max(count, 1)
    lots = (min(at_once, SIMULATIONS - first) for first in range(0, SIMULATIONS, at_once))
    deposits = (random_deposits(lot, count, spacing, aspect, 1, rng) for lot in lots)
    return np.sort(np.vstack([cell_counts(points, aspect, 1) for points in deposits]))
