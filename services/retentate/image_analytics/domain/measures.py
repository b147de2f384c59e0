"""Everything that is measured in one image."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import safetensors.numpy

from retentate.core.arrays import Floats, Integers
from retentate.image_analytics.domain import clustering, evenness
from retentate.image_analytics.domain.clustering import Ripley
from retentate.image_analytics.domain.evenness import Quadrats
from retentate.image_analytics.domain.particles import Particles


@dataclass(frozen=True)
class Measures:
    """`values` holds the columns of images.csv that need no scale."""

    particles: Particles
    clusters: Integers
    cells: Quadrats
    ripley: Ripley | None
    values: dict[str, float | None]

    def to_bytes(self) -> bytes:
        rest = {
            "cells": asdict(self.cells),
            "ripley": self.ripley and asdict(self.ripley),
            "values": self.values,
        }
        text = json.dumps(rest, default=np.ndarray.tolist).encode()
        arrays = asdict(self.particles) | {
            "clusters": self.clusters,
            "rest": np.frombuffer(text, np.uint8),
        }
        return safetensors.numpy.save({name: np.ascontiguousarray(v) for name, v in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Measures":
        arrays = safetensors.numpy.load(data)
        rest = json.loads(
            arrays.pop("rest").tobytes(),
            object_hook=lambda d: {
                k: np.array(v) if isinstance(v, list) else v for k, v in d.items()
            },
        )
        clusters, ripley = arrays.pop("clusters"), rest["ripley"] and Ripley(**rest["ripley"])
        return cls(Particles(**arrays), clusters, Quadrats(**rest["cells"]), ripley, rest["values"])


def measure(
    particles: Particles, shape: tuple[int, ...], diameter_px: float, preset: str, seed: int
) -> Measures:
    """A particle that an edge cuts is counted, weighs half in the density, and has no diameter."""
    cut, area_px = particles.cut_by_edge(shape), shape[0] * shape[1]
    typical_px = float(np.median(particles.diameters_px[~cut])) if (~cut).any() else None
    spacing_px = evenness.minimum_spacing(particles.centres, typical_px or diameter_px)
    cells = Quadrats.of(particles.centres, spacing_px, shape)
    clusters = clustering.clusters(particles.centres, diameter_px, area_px, preset)
    sizes = np.bincount(clusters, minlength=1)[1:]
    values = {
        "per_megapixel": (len(particles) - cut.sum() / 2) / area_px * 1e6,
        "coverage": _coverage(particles, shape, diameter_px),
        "median_diameter_px": typical_px,
        "clusters": len(sizes),
        "largest_cluster": int(sizes.max(initial=0)),
        "share_in_clusters": float(sizes.sum() / len(particles)) if len(particles) else None,
        **evenness.image_evenness(cells, seed),
    }
    ripley = clustering.ripley(particles.centres, spacing_px, diameter_px, shape, seed)
    return Measures(particles, clusters, cells, ripley, values)


def _coverage(particles: Particles, shape: tuple[int, ...], diameter_px: float) -> float:
    """The share of the image under at least one disc, counted on a grid of a few points a radius."""
    step = diameter_px / 8
    grid = np.zeros([max(round(side / step), 1) for side in shape], dtype=bool)
    centres: Floats = (particles.centres + 0.5) / step - 0.5
    radii = particles.diameters_px / 2 / step
    reaches = np.ceil(radii).astype(int)
    for reach in np.unique(reaches):
        x, y = centres[reaches == reach].T[:, :, None, None]
        offsets = np.arange(-reach, reach + 1)
        columns, rows = np.broadcast_arrays(np.rint(x) + offsets, np.rint(y) + offsets[:, None])
        under = (columns - x) ** 2 + (rows - y) ** 2 <= radii[reaches == reach, None, None] ** 2
        under &= (columns >= 0) & (rows >= 0) & (columns < grid.shape[1]) & (rows < grid.shape[0])
        grid[rows[under].astype(int), columns[under].astype(int)] = True
    return float(grid.mean())
