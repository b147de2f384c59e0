"""Checks a porosity against other readings of the same image."""

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.image_analytics.domain.pores import HALFWAY, JOINED, depth_map
from retentate.image_analytics.domain.shapes import largest_share
from retentate.image_analytics.domain.vacuum import GAP_SHARE, gaps_across
from retentate.imaging.png import eight_bit


def porosity_range(pixels: Pixels, specimen: Flags, depth: Pixels) -> tuple[float, float] | None:
    """Returns the least and greatest of the readings, if one differs by over 15% of the porosity.

    The other readings take doubted voids or pale cells for pores, take a gap for vacuum, or change the gamma.
    """
    grey, is_open = eight_bit(pixels), depth > HALFWAY
    usual, doubted = (float(np.mean(part[specimen])) for part in (is_open, depth == HALFWAY))
    if doubted > JOINED:
        return usual, usual + doubted
    found = [usual]
    if usual > GAP_SHARE and (rest := specimen & ~gaps_across(depth)).any():
        found.append(float(np.mean(is_open[rest])))
    if usual:
        found.append(usual + float(np.mean(_pale_cells(grey, specimen, is_open)[specimen])))
    if doubted and doubted >= 0.1 * usual:  # not every dip was a plain pore
        shades = grey / np.float32(255)
        for gamma in (0.75, 1.33):
            other = depth_map(np.rint(255 * shades**gamma).astype(np.uint8), specimen)
            found.append(float(np.mean(other[specimen] > HALFWAY)))
    is_steady = max(abs(value - usual) for value in found) <= max(0.15 * usual, 0.002)
    return None if is_steady else (min(found), max(found))


def _pale_cells(
    grey: Pixels,
    specimen: Flags,
    is_open: Flags,
    *,
    most_in_one: float = 0.2,
    least_joined: float = 0.8,
) -> Flags:
    """If bright walls part the image into cells, marks the cells that were not taken for pores.

    They may be shallow pores of a foam, or grains of a ceramic.

    Args:
        most_in_one: No cell holds more than this share of the cells' area.
        least_joined: This share of the walls holds together.
    """
    inward_px = cv2.distanceTransform(is_open.view(np.uint8), cv2.DIST_L2, 5)[is_open]
    # A wall is narrower than a pore.
    square = np.ones((2 * max(int(np.quantile(inward_px, 0.9)), 3) + 1,) * 2, np.uint8)
    heights = cv2.morphologyEx(cv2.GaussianBlur(grey, (0, 0), 0.8), cv2.MORPH_TOPHAT, square)
    walls = specimen & (heights > cv2.threshold(heights[specimen], 0, 1, cv2.THRESH_OTSU)[0])
    cells = specimen & ~walls
    if (
        largest_share(cells) >= most_in_one * cells.mean()
        or largest_share(walls) <= least_joined * walls.mean()
    ):
        return np.zeros_like(cells)
    labels = cv2.connectedComponents(cells.view(np.uint8), connectivity=4)[1].astype(int)
    areas_px = np.bincount(labels.ravel())
    is_pale = 2 * np.bincount(labels[is_open], minlength=len(areas_px)) < areas_px
    return np.asarray(cells & is_pale[labels] & ~is_open)
