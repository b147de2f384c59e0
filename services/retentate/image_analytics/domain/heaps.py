"""Finds heaps and flakes that are too large to count: rough masses on a support that is smooth."""

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.image_analytics.domain.shapes import largest_share

_WORKING_PX = 480  # on the longer side, at which a crumpled sheet is rough and the noise is not
_ROUGHER = 2.2  # a heap has this many times the support's texture
_LEAST_SHARE = 0.06  # of the image, for the largest piece of support and the largest heap


def find_heaps(grey: Pixels, specimen: Flags) -> Flags | None:
    """Returns None unless a wide smooth support shows beside a large rough mass, with an edge between."""
    zoom = _WORKING_PX / max(grey.shape)
    if zoom > 1.5 or min(grey.shape) * zoom < 100:
        return None
    image = cv2.resize(
        grey.astype(np.float32), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
    )
    known = (
        cv2.resize(specimen.view(np.uint8), image.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
    )
    # A second derivative along the rows ignores shadows, and the streaks that charging leaves.
    smooth = cv2.GaussianBlur(image, (0, 0), 1.2)
    bends = np.hypot(*(cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((2, 0), (1, 1))))
    logs = np.log(cv2.blur(bends, (5, 5)) + 0.05)
    texture = np.exp(
        cv2.medianBlur(np.clip(40 * logs + 128, 0, 255).astype(np.uint8), 15) / 40 - 3.2
    )
    lit = known & (smooth > 8) & (smooth < 247)  # what is clipped has lost its texture
    if lit.mean() < 0.5:
        return None
    calm = float(np.quantile(texture[lit], 0.08))
    rough = _opened(texture > _ROUGHER * calm, 5)
    support = _opened(~rough & lit, 9)
    heaps = _opened(~support, 9) & known
    if min(largest_share(_opened(support, 20)), largest_share(_opened(heaps, 30))) < _LEAST_SHARE:
        return None
    # Pits and stains fade into a surface. A heap ends at an outline, which outlasts more smoothing.
    rim = heaps & (cv2.dilate(support.view(np.uint8), np.ones((3, 3))) > 0)
    nearby = cv2.dilate(
        np.hypot(*np.gradient(cv2.GaussianBlur(image, (0, 0), 3))), np.ones((15, 15))
    )
    is_outlined = rim.sum() > 2 and np.median(nearby[rim]) > 3 * calm
    # Between pores lies the plain surface, whereas a heap is rough throughout.
    is_rough = np.quantile(logs[heaps], 0.15) > np.median(logs[support]) + np.log(1.5)
    # One straight edge across the image is the face of a cross-section.
    if not (is_outlined and is_rough and np.linalg.eigvalsh(np.cov(np.argwhere(rim).T))[0] > 25**2):
        return None
    heaps = (
        cv2.erode(heaps.view(np.uint8), np.ones((7, 7))) > 0
    )  # an outline's texture spreads outwards
    return (
        np.asarray(
            cv2.resize(heaps.view(np.uint8), grey.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        )
        & specimen
    )


def _opened(mask: Flags, radius_px: int) -> Flags:
    """Keeps the parts in which a disc of this radius fits."""
    cores = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) > radius_px
    return np.asarray(cv2.distanceTransform((~cores).view(np.uint8), cv2.DIST_L2, 3) <= radius_px)
