"""Random sequential adsorption of discs (Feder, 1980). Lengths are in any one unit."""

import numpy as np
from scipy.spatial import KDTree

from retentate.core.arrays import Flags, Floats

MAX_PACKING = 0.4  # the share of area; discs jam at 0.547, which is approached very slowly


def packing(count: float, spacing: float, area: float) -> float:
    """The share of the area that discs of diameter `spacing` cover."""
    return count * np.pi * spacing**2 / 4 / area


def spaced(candidates: Floats, spacing: float) -> Flags:
    """Flags the candidates (n, 2) that land, if each in turn is rejected when too near a landed one."""
    landed = np.ones(len(candidates), dtype=bool)
    if spacing <= 0 or len(candidates) < 2:
        return landed
    tree = KDTree(candidates, balanced_tree=False, compact_nodes=False)
    earlier, later = tree.query_pairs(spacing, output_type="ndarray").T
    while len(earlier):
        contested = np.zeros_like(landed)
        contested[later] = True
        landed[later[~contested[earlier]]] = False
        still_open = landed[earlier] & landed[later]
        earlier, later = earlier[still_open], later[still_open]
    return landed


def random_deposit(
    count: int, spacing: float, width: float, height: float, rng: np.random.Generator
) -> Floats:
    """Returns `count` points as (x, y). The spacing shrinks if they would pass MAX_PACKING."""
    return np.asarray(random_deposits(1, count, spacing, width, height, rng)[0])


def random_deposits(
    deposits: int, count: int, spacing: float, width: float, height: float, rng: np.random.Generator
) -> Floats:
    """Returns so many independent deposits (deposits, count, 2), each as `random_deposit` does."""
    share = packing(count, spacing, width * height)
    if share > MAX_PACKING:
        spacing, share = spacing * np.sqrt(MAX_PACKING / share), MAX_PACKING
    full = np.empty((deposits, count, 2))
    points, owners, lacking = np.empty((0, 2)), np.empty(0, int), np.full(deposits, count)
    while len(short := np.flatnonzero(lacking > 0)):
        wanted = (lacking[short] * (1 + 3 * share + 30 * share**2)).astype(int) + 4
        wanted = np.maximum(wanted, int(count * share))
        points = np.vstack([points, rng.random((wanted.sum(), 2)) * (width, height)])
        owners = np.concatenate([owners, short.repeat(wanted)])
        # Laid side by side with gaps between them, they are all searched at once.
        landed = np.flatnonzero(
            spaced(points + np.outer(owners, (width + 2 * spacing, 0)), spacing)
        )
        landed = landed[np.argsort(owners[landed], kind="stable")]
        points, owners = points[landed], owners[landed]
        lacking[short] = count - np.bincount(owners, minlength=deposits)[short]
        done = short[lacking[short] <= 0]
        full[done] = points[np.searchsorted(owners, done)[:, None] + np.arange(count)]
        going_on = lacking[owners] > 0
        points, owners = points[going_on], owners[going_on]
    return full
