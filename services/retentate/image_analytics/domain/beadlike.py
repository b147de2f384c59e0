"""Tests the bead detector's assumption, that particles are round and of one size, on a small sample.

Its constants were chosen on the `choice` papers (see docs/validation.md).
"""

import cv2
import numpy as np

from retentate.core.arrays import Floats, Pixels
from retentate.image_analytics.domain import shade
from retentate.image_analytics.domain.outlines.inference import outline
from retentate.image_analytics.domain.shapes import Shapes

# Up to this diameter, shapes hardly show, and the bead detector is the better at finding particles.
SMALL_PX = 12


def suits_beads(
    grey: Pixels,
    diameter_px: float,
    centres: Floats,
    *,
    may_be_dark: bool,
    shown_px: int = 16,
    sample_px: int = 224,
    least_sampled: int = 3,
    least_aspect: float = 0.66,
    size_range: float = 1.7,
    most_outside: float = 0.2,
) -> bool:
    """`grey` has 8 bits, and is sampled around the most central of the beads that were found.

    Args:
        shown_px: The diameter at which the outlines are best.
        sample_px: The side of the part that is outlined, which bounds the time.
        least_sampled: With fewer particles in that part, the whole is outlined.
        least_aspect: Beads are at least this wide for their length.
        size_range: Beads are within this factor of their usual diameter.
        most_outside: The share that may lie outside it, as clumps and fragments do.
    """
    size = np.array(grey.shape[::-1])
    places = centres if len(centres) else size[None] / 2
    centre = places[np.linalg.norm(places - size / 2, axis=1).argmin()]
    zoom = min(max(shown_px / diameter_px, sample_px / size.max()), 1)
    sides = np.minimum(size, round(sample_px / zoom))
    left, top = np.clip(centre - sides / 2, 0, size - sides).astype(int)
    sample = cv2.resize(
        grey[top : top + sides[1], left : left + sides[0]],
        np.maximum(np.rint(sides * zoom), 1).astype(int),
        interpolation=cv2.INTER_AREA,
    )
    labels = outline(sample).labels
    shapes = Shapes.of_labels(labels)
    # A bare membrane has a false detection or two, which say nothing about the particles' shape.
    if labels.max() < least_sampled and (sides < size).any():
        return True
    if may_be_dark and shade.are_mostly_dark(sample, labels):
        return False
    whole = shapes.take(~shapes.cut)
    if not len(whole.area_px2):
        return True
    is_outside = np.abs(np.log(whole.diameters_px / zoom / diameter_px)) > np.log(size_range)
    aspect = np.median(whole.feret_min_px / whole.feret_max_px)
    return bool(aspect >= least_aspect and is_outside.mean() <= most_outside)
