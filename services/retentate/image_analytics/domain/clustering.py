"""Clusters by DBSCAN, and clustering at each distance by Ripley's L."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats
from scipy.spatial import KDTree

from retentate.core.arrays import Floats, Integers
from retentate.imaging.points import random_deposit

# From touching, to the size of a usual cluster.
RADII_IN_DIAMETERS = np.array([1.25, 1.5, 2, 2.5, 3, 4, 5, 6.5, 8])


def clusters(
    centres: Floats,
    diameter_px: float,
    area_px: float,
    preset: str,
    *,
    paper_samples: int = 37,
    touching_diameters: float = 1.5,
    touching_samples: int = 3,
) -> Integers:
    """DBSCAN (Ester and others, 1996) on centres (n, 2) in pixels. Labels count from 1; 0 is none.

    Args:
        paper_samples: The paper's setting of DBSCAN.
        touching_diameters: Nearer centres belong to one cluster.
        touching_samples: The fewest particles that are a cluster.
    """
    if not len(centres):
        return np.zeros(0, int)
    reach_px, min_samples = touching_diameters * diameter_px, touching_samples
    if preset == "paper":
        # The paper gives no radius. This one finds regions of 1.5 times the image's mean density.
        min_samples = paper_samples
        reach_px = np.sqrt(min_samples * area_px / (1.5 * np.pi * len(centres)))
    return _dbscan(centres, reach_px, min_samples)


def _dbscan(centres: Floats, reach_px: float, min_samples: int) -> Integers:
    """Numbers the clusters as scikit-learn does, which visits each point in Python."""
    count = len(centres)
    pairs = KDTree(centres).query_pairs(reach_px, output_type="ndarray")
    is_core = np.bincount(pairs.ravel(), minlength=count) + 1 >= min_samples
    links = pairs[is_core[pairs].all(axis=1)].T
    graph = sparse.csr_array((np.ones(links.shape[1]), tuple(links)), (count, count))
    pieces = sparse.csgraph.connected_components(graph, directed=False)[1]
    labels = np.full(count, count + 1)
    labels[is_core] = np.unique(pieces[is_core], return_inverse=True)[1] + 1
    # A point on the border of two clusters joins the first.
    core, near = np.vstack([pairs, pairs[:, ::-1]]).T
    np.minimum.at(labels, near[is_core[core]], labels[core[is_core[core]]])
    return np.asarray(labels % (count + 1))


@dataclass(frozen=True)
class Ripley:
    """Ripley's K in square diameters, and its mean and variance over `simulations` random deposits."""

    observed: Floats
    by_chance: Floats
    variance: Floats
    simulations: int


def ripley(
    centres: Floats,
    spacing_px: float,
    diameter_px: float,
    shape: tuple[int, ...],
    seed: int,
    *,
    fewest: int = 10,
    most: int = 1000,
    simulated_points: int = 3000,
) -> Ripley | None:
    """Ripley's (1976) K for centres (n, 2) in pixels. Of a crowded image only the middle is used.

    Args:
        fewest: With fewer points, the function is only noise.
        most: With more, part of the image is used, since the work grows as their square.
        simulated_points: In all the random patterns together, which bounds the time.
    """
    if len(centres) < fewest:
        return None
    whole = np.array(shape[::-1]) / diameter_px
    size = whole * min(np.sqrt(most / len(centres)), 1)
    points = (centres + 0.5) / diameter_px - (whole - size) / 2
    points = points[np.all((points >= 0) & (points < size), axis=1)]
    if len(points) < fewest or size.min() < 2 * RADII_IN_DIAMETERS[-1]:
        return None
    rng = np.random.default_rng([seed, len(points), int(centres.sum())])
    simulated = [
        _k_function(
            random_deposit(len(points), spacing_px / diameter_px, size[0], size[1], rng), size
        )
        for _ in range(int(np.clip(simulated_points // len(points), 5, 19)))
    ]
    return Ripley(
        _k_function(points, size),
        np.mean(simulated, axis=0),
        np.var(simulated, axis=0, ddof=1),
        len(simulated),
    )


def pooled_l(images: Sequence[Ripley]) -> dict[str, Floats]:
    """Returns L(r) - r in diameters (Besag, 1977), and its pointwise 95% band under random deposition."""
    weights = np.ones(len(images)) / len(images)
    observed = weights @ [image.observed for image in images]
    expected = weights @ [image.by_chance for image in images]
    variance = weights**2 @ [image.variance * (1 + 1 / image.simulations) for image in images]
    margin = stats.t.ppf(0.975, sum(image.simulations - 1 for image in images)) * np.sqrt(variance)
    curves = {"l_minus_r": observed, "low": expected - margin, "high": expected + margin}
    return {"radius_diameters": RADII_IN_DIAMETERS} | {
        name: np.sqrt(np.maximum(k, 0) / np.pi) - RADII_IN_DIAMETERS for name, k in curves.items()
    }


def _k_function(points: Floats, size: Floats) -> Floats:
    """With the translation correction for pairs that the edges hide."""
    pairs = KDTree(points).query_pairs(RADII_IN_DIAMETERS[-1], output_type="ndarray")
    across, down = (np.abs(own[pairs[:, 0]] - own[pairs[:, 1]]) for own in points.T)
    weights = 1 / ((size[0] - across) * (size[1] - down))
    bands = np.searchsorted(RADII_IN_DIAMETERS[:-1], np.hypot(across, down))
    within = np.bincount(bands, weights, len(RADII_IN_DIAMETERS)).cumsum()
    return np.asarray(2 * within * size.prod() ** 2 / (len(points) * (len(points) - 1)))
