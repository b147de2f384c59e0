"""Tells dark particles from pores, which look the same. Its constants were chosen by judgement."""

import cv2
import numpy as np

from retentate.core.arrays import Flags, Floats, Integers, Pixels
from retentate.image_analytics.domain.outlines.network import levels
from retentate.image_analytics.domain.shapes import Shapes

_CLEAR, _RING_PX = 0.4, 5  # a contrast, in spreads of the image, and how far the surroundings reach
_LEAST_BRIGHT, _LEAST_BRIGHT_SHARE, _SURE, _ROUND = 3, 0.05, 0.95, 0.75


def contrasts(grey: Pixels, labels: Integers) -> Floats:
    """Returns how much brighter each particle is than the ground beside it, or 0 if it has none."""
    near = cv2.dilate(labels.astype(np.float32), np.ones((2 * _RING_PX + 1,) * 2, np.uint8))
    means = []
    for owners in (labels, near.astype(int) * (labels == 0)):
        counts = np.bincount(owners.ravel(), minlength=labels.max() + 1)
        totals = np.bincount(owners.ravel(), grey.ravel(), len(counts))
        means.append(totals / np.where(counts > 5, counts, np.nan))
    return np.asarray(np.nan_to_num(means[0] - means[1])[1:] / levels(grey)[1])


def are_mostly_dark(grey: Pixels, labels: Integers) -> bool:
    return bool(labels.any() and np.median(contrasts(grey, labels)) < -_CLEAR)


def judged(
    contrast: Floats,
    shapes: Shapes,
    confidences: Floats,
    polarity: str,
    *,
    is_sem: bool,
    is_caked: bool,
) -> tuple[Flags, int, int]:
    """Returns which are particles, how many were taken for pores, and how many that are kept may be."""
    dark, bright = contrast < -_CLEAR, contrast > _CLEAR
    if polarity == "dark":
        return ~bright, 0, 0
    # Lettering and glints must not turn a picture's dark particles into pores.
    sure, areas = bright & (confidences > _SURE), shapes.area_px2
    beside_bright = (
        sure.sum() >= _LEAST_BRIGHT and areas[sure].sum() > _LEAST_BRIGHT_SHARE * areas[dark].sum()
    )
    if polarity or is_sem or is_caked or beside_bright:
        return ~dark, int(dark.sum()), 0
    doubtful = dark & (shapes.circularity > _ROUND)
    return np.ones(len(dark), bool), 0, int(doubtful.sum()) * bool(doubtful.sum() > len(dark) / 3)
