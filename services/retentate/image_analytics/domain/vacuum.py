"""Tells the vacuum beside a specimen from its pores, where no face of a section was found."""

import cv2
import numpy as np
from scipy import ndimage

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.image_analytics.domain.pores import HALFWAY
from retentate.image_analytics.domain.shapes import grown

GAP_SHARE = 0.15  # of the image: a smaller opening from side to side is a crack


def _wide_openings(depth: Pixels, *, radius_px: int = 8) -> tuple[Integers, tuple[Integers, ...]]:
    """Numbers the openings that hold a disc. Also returns the top, bottom, left and right edges of that."""
    wide = grown(~grown(depth <= HALFWAY, radius_px), radius_px)
    labels = cv2.connectedComponents(wide.view(np.uint8))[1].astype(int)
    return labels, (labels[0], labels[-1], labels[:, 0], labels[:, -1])


def gaps_across(depth: Pixels) -> Flags:
    """Marks wide openings from side to side. One may be a pore, or the vacuum between two pieces."""
    labels, (top, bottom, left, right) = _wide_openings(depth)
    across = np.union1d(np.intersect1d(top, bottom), np.intersect1d(left, right))
    return np.isin(labels, [n for n in across if n and np.mean(labels == n) > GAP_SHARE])


def beyond_the_specimen(pixels: Pixels, depth: Pixels, *, void_share: float = 0.8) -> Flags:
    """Marks any void that runs along a whole edge of the image, as above a cross-section.

    Args:
        void_share: A wide opening is such a void if it holds this share of a side.
    """
    labels, edges = _wide_openings(depth)
    counts = [np.bincount(edge) / len(edge) for edge in edges]
    beside = [n for c in counts for n in np.flatnonzero(c > void_share) if n]
    if not (void := np.isin(labels, beside)).any():
        return void
    # Far from the specimen, the void itself is taken for the surface, and has no depth.
    is_as_dark = ~grown(~(void | (pixels <= np.quantile(pixels[void], 0.99))), 2)
    return np.asarray(
        void | grown(ndimage.binary_propagation(void & is_as_dark, mask=is_as_dark), 2)
    )
