"""Clusters by DBSCAN, and clustering at each distance by Ripley's L."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from retentate.core.arrays import Floats, Integers
from retentate.imaging.points import random_deposit

# The 37 samples are the paper's, and the rest were chosen by judgement.
RADII_IN_DIAMETERS = np.array([1.25, 1.5, 2, 2.5, 3, 4, 5, 6.5, 8])
_PAPER_MIN_SAMPLES = 37
_TOUCHING_DIAMETERS, _TOUCHING_MIN_SAMPLES = 1.5, 3
_MIN_FOR_RIPLEY, _MAX_FOR_RIPLEY = 10, 1000
_SIMULATED_POINTS = 3000


def clusters(centres: Floats, diameter_px: float, area_px: float, preset: str) -> Integers:
    """DBSCAN (Ester and others, 1996) on centres (n, 2) in pixels. Labels count from 1; 0 is none."""
    if not len(centres):
        return np.zeros(0, int)
    reach_px, min_samples = _TOUCHING_DIAMETERS * diameter_px, _TOUCHING_MIN_SAMPLES
    if preset == "paper":
        # The paper gives no radius. This one finds regions of 1.5 times the image's mean density.
        min_samples = _PAPER_MIN_SAMPLES
        reach_px = np.sqrt(min_samples * area_px / (1.5 * np.pi * len(centres)))
    return np.asarray(DBSCAN(reach_px, min_samples=min_samples).fit_predict(centres) + 1)


@dataclass(frozen=True)
class Ripley:
    """Ripley's K in square diameters, and its mean and variance over `simulations` random deposits."""

    observed: Floats
    by_chance: Floats
    variance: Floats
    simulations: int


def ripley(
    centres: Floats, spacing_px: float, diameter_px: float, shape: tuple[int, ...], seed: int
) -> Ripley | None:
    """Ripley's (1976) K for centres (n, 2) in pixels. Of a crowded image only the middle is used."""
    if len(centres) < _MIN_FOR_RIPLEY:
        return None
    whole = np.array(shape[::-1]) / diameter_px
    size = whole * min(np.sqrt(_MAX_FOR_RIPLEY / len(centres)), 1)
    points = (centres + 0.5) / diameter_px - (whole - size) / 2
    points = points[np.all((points >= 0) & (points < size), axis=1)]
    if len(points) < _MIN_FOR_RIPLEY or size.min() < 2 * RADII_IN_DIAMETERS[-1]:
        return None
    rng = np.random.default_rng([seed, len(points), int(centres.sum())])
    simulated = [
        _k_function(
            random_deposit(len(points), spacing_px / diameter_px, size[0], size[1], rng), size
        )
        for _ in range(int(np.clip(_SIMULATED_POINTS // len(points), 5, 19)))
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
    across, down = np.abs(points[pairs[:, 0]] - points[pairs[:, 1]]).T
    weights = 1 / ((size[0] - across) * (size[1] - down))
    bands = np.searchsorted(RADII_IN_DIAMETERS[:-1], np.hypot(across, down))
    within = np.bincount(bands, weights, len(RADII_IN_DIAMETERS)).cumsum()
    return np.asarray(2 * within * size.prod() ** 2 / (len(points) * (len(points) - 1)))
