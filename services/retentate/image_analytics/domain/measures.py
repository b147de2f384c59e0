"""Everything that is measured in one image."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers, Pixels
from retentate.image_analytics.domain import clustering, evenness
from retentate.image_analytics.domain.clustering import Ripley
from retentate.image_analytics.domain.detector.inference import DIAMETER_PX
from retentate.image_analytics.domain.evenness import Quadrats
from retentate.image_analytics.domain.particles import Particles
from retentate.image_analytics.domain.shapes import Shapes, percentiles


@dataclass(frozen=True)
class Measures:
    """`values` holds the columns of images.csv that need no scale."""

    particles: Particles
    shapes: Shapes
    clusters: Integers
    cells: Quadrats
    ripley: Ripley | None
    values: dict[str, float | None]

    def to_arrays(self) -> dict[str, Pixels]:
        rest = {
            "cells": asdict(self.cells),
            "ripley": self.ripley and asdict(self.ripley),
            "values": self.values,
        }
        text = json.dumps(rest, default=np.ndarray.tolist).encode()
        return vars(self.shapes) | {
            "scores": self.particles.scores,
            "clusters": self.clusters,
            "rest": np.frombuffer(text, np.uint8),
        }

    @classmethod
    def from_arrays(cls, stored: Mapping[str, Pixels]) -> "Measures":
        arrays = dict(stored)
        rest = json.loads(
            arrays.pop("rest").tobytes(),
            object_hook=lambda d: {
                k: np.array(v) if isinstance(v, list) else v for k, v in d.items()
            },
        )
        clusters, ripley = arrays.pop("clusters"), rest["ripley"] and Ripley(**rest["ripley"])
        scores = arrays.pop("scores")
        shapes = Shapes(**arrays)
        particles = Particles(shapes.centres, shapes.diameters_px, scores)
        return cls(particles, shapes, clusters, Quadrats(**rest["cells"]), ripley, rest["values"])


def measure(
    particles: Particles,
    shapes: Shapes,
    specimen: Flags,
    cover: tuple[float, float],
    preset: str,
    seed: int,
    sought_px: float | None,
    *,
    is_incomplete: bool = False,
    least_specimen: float = 0.95,
) -> Measures:
    """A particle that an edge cuts is counted, weighs half in the density, and has no diameter.

    `cover` has the shares of the specimen that are fouled at all, and under a cake.

    Args:
        least_specimen: With a smaller share of the frame in view, patterns would be biased.
    """
    cut, shape, area_px = shapes.cut, specimen.shape, int(np.count_nonzero(specimen)) or 1
    d10_px, typical_px, d90_px = percentiles(particles.diameters_px, shapes.edge_weights)
    diameter_px = sought_px or typical_px or float(particles.diameters_px.max(initial=DIAMETER_PX))
    spacing_px = evenness.minimum_spacing(particles.centres, typical_px or diameter_px)
    cells = Quadrats.of(particles.centres, spacing_px, shape)
    clusters = clustering.clusters(particles.centres, diameter_px, area_px, preset)
    sizes = np.bincount(clusters, minlength=1)[1:]
    values = {
        "per_megapixel": (len(particles) - cut.sum() / 2) / area_px * 1e6,
        "coverage": cover[0],
        "cake": cover[1],
        "d10_px": d10_px,
        "median_diameter_px": typical_px,
        "d90_px": d90_px,
        "clusters": len(sizes),
        "largest_cluster": int(sizes.max(initial=0)),
        "share_in_clusters": float(sizes.sum() / len(particles)) if len(particles) else None,
        **evenness.image_evenness(cells, seed),
    }
    if not evenness.can_be_judged(len(particles), cover[1]):
        values["uneven_p"] = None
    ripley = clustering.ripley(particles.centres, spacing_px, diameter_px, shape, seed)
    # A region that was left out, or whose particles were missed, would read as unevenness.
    if is_incomplete or area_px < least_specimen * specimen.size:
        values |= dict.fromkeys(("gini", "gini_by_chance", "uneven_p", "largest_to_smallest"))
        cells, ripley = replace(cells, counts=0 * cells.counts, packing=0), None
    return Measures(particles, shapes, clusters, cells, ripley, values)


def disc_coverage(particles: Particles, shape: tuple[int, ...], diameter_px: float) -> float:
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
    return float(np.count_nonzero(grid) / grid.size)
