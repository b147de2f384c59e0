"""Finds the black or white that was put around a picture: a margin, or the corners after a rotation."""

from itertools import compress

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.imaging.png import eight_bit

_PAPER_LEVELS = 10  # grey levels from black or white, since JPEG adds a few
_CORNERS = ([-1, 0, 0, -1], [0, 0, -1, -1])  # clockwise, from the lower left
_LEAST_PICTURE = 0.35  # a smaller rectangle may be a crystal on a black support


def padding_of(pixels: Pixels) -> Flags | None:
    """A specimen may be black at its corners too, but it does not end in straight lines."""
    if (ink := _ink(eight_bit(pixels))) is None or (blank := ink <= _PAPER_LEVELS).all():
        return None
    contours, _ = cv2.findContours(
        (~blank).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    # JPEG leaves specks beside an edge.
    pieces = [own for own in contours if cv2.contourArea(own) > 30] or contours
    hull = cv2.convexHull(np.concatenate(pieces))
    picture, sides = np.zeros((2, *blank.shape), np.uint8)
    cv2.fillConvexPoly(picture, hull, 1)
    cv2.polylines(sides, [hull], True, 1)
    left, top, width, height = cv2.boundingRect(hull)
    gaps_px = np.array([left, top, *np.subtract(blank.shape[::-1], (left + width, top + height))])
    is_framed = picture.sum() > 0.99 * width * height and (
        gaps_px.all() or _is_cut_off(ink[top : top + height, left : left + width], gaps_px > 0)
    )
    is_rotated = (
        gaps_px.max() <= 2 and blank[_CORNERS].all() and len(cv2.approxPolyDP(hull, 3, True)) <= 8
    )
    is_reached = cv2.dilate((~blank).view(np.uint8), np.ones((5, 5)))[sides > 0].mean() > 0.6
    if not ((is_framed or is_rotated) and is_reached and _LEAST_PICTURE < picture.mean() < 0.995):
        return None
    # A dark vacuum has the detector's noise in it.
    is_flat = np.ptp(np.quantile(ink[picture == 0], [0.25, 0.75])) <= 2
    return np.asarray(picture == 0) if is_flat else None


def _ink(grey: Pixels) -> Pixels | None:
    """Returns how far each pixel is from the padding's shade. A band at the foot alone is an info bar."""
    for is_white in (False, True):
        is_blank = (~grey[_CORNERS] if is_white else grey[_CORNERS]) <= _PAPER_LEVELS
        if (is_blank[1:] & is_blank[:-1]).any():
            return ~grey if is_white else grey
    return None


def _is_cut_off(ink: Pixels, has_band: Flags) -> bool:
    """A band may be the vacuum beside a cross-section, but its faces fade into that.

    `has_band` is for the left, top, right and bottom sides.
    """
    sides = compress((ink.T, ink, ink.T[::-1], ink[::-1]), has_band)
    return min(ink.shape) > 8 and all(
        np.median(side[0]) > _PAPER_LEVELS and side[0].mean() > 0.7 * side[3].mean()
        for side in sides
    )
