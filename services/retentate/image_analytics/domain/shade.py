"""Tells dark particles from pores, which look the same."""

import cv2
import numpy as np

from retentate.core.arrays import Flags, Floats, Integers, Pixels
from retentate.image_analytics.domain.outlines.model import levels
from retentate.image_analytics.domain.shapes import Shapes

_CLEAR = 0.4  # a contrast, in spreads of the image, that noise does not give


def contrasts(grey: Pixels, labels: Integers, *, ring_px: int = 5) -> Floats:
    """Returns how much brighter each particle is than the ground beside it, or 0 if it has none.

    Args:
        ring_px: How far the surroundings reach.
    """
    near = cv2.dilate(labels.astype(np.float32), np.ones((2 * ring_px + 1,) * 2, np.uint8))
    means = []
    for numbers, within in ((labels, inside := labels > 0), (near, (near > 0) & ~inside)):
        owners = numbers[within].astype(int)
        counts = np.bincount(owners, minlength=int(near.max()) + 1)
        totals = np.bincount(owners, grey[within], len(counts))
        means.append(totals / np.where(counts > 5, counts, np.nan))
    return np.asarray(np.nan_to_num(means[0] - means[1])[1:] / levels(grey)[1])


def are_mostly_dark(grey: Pixels, labels: Integers) -> bool:
    return bool(labels.any() and np.median(contrasts(grey, labels)) < -_CLEAR)


def have_bright_rims(
    grey: Pixels, labels: Integers, diameter_px: float, *, least_glow: float = 0.3
) -> bool:
    """Says whether dark spots lie in the glow that an SEM gives to a pore's edge.

    Args:
        least_glow: The rims are brighter than the ground by this share. A TEM's fringes are fainter.
    """
    reach_px, inside = max(round(0.15 * diameter_px), 2), labels > 0
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach_px + 1,) * 2)
    rims = (cv2.dilate(inside.view(np.uint8), disc) > 0) & ~inside
    spot, rim, ground = (np.median(grey[own]) for own in (inside, rims, ~inside))
    # A faint particle may have a strong fringe, but little signal leaves a hole.
    return bool(rim - ground > max(least_glow * ground, spot))


def judged(
    contrast: Floats,
    shapes: Shapes,
    confidences: Floats,
    polarity: str,
    *,
    expects_pores: bool,
    least_bright: int = 3,
    least_bright_share: float = 0.05,
    least_confidence: float = 0.95,
) -> tuple[Flags, int, int]:
    """Returns which are particles, how many were taken for pores, and how many that are kept may be.

    Args:
        expects_pores: The image is from an SEM, or has cake.
        least_bright: Fewer bright particles may be strays.
        least_bright_share: They need this share of the dark ones' area.
        least_confidence: Only bright particles with a higher confidence count.
    """
    dark, bright = contrast < -_CLEAR, contrast > _CLEAR
    if polarity == "dark":
        return ~bright, 0, 0
    # Lettering and glints must not turn a picture's dark particles into pores.
    sure, areas = bright & (confidences > least_confidence), shapes.area_px2
    beside_bright = (
        sure.sum() >= least_bright and areas[sure].sum() > least_bright_share * areas[dark].sum()
    )
    if polarity or expects_pores or beside_bright:
        return ~dark, int(dark.sum()), 0
    return np.ones(len(dark), bool), 0, int(dark.sum()) * bool(dark.sum() > len(dark) / 3)
