"""Splits the openings that are several overlapping pores."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import h_maxima
from skimage.segmentation import watershed

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.image_analytics.domain.pores import HALFWAY
from retentate.image_analytics.domain.shapes import Shapes, grown

_ROUND_FILL = 0.86  # circles fill this share of overlapping round pores, and less of a slit


def split_overlaps(labels: Integers, depth: Pixels) -> Integers:
    """Splits each opening that is made of overlapping circles, and leaves any other whole."""
    parted, count, tracks = labels.copy(), int(labels.max()), _tracks_within(labels)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(side.start - 2, 0), side.stop + 2) for side in box)
        mask = labels[box] == number
        pieces = _round_pieces(mask, depth[box])
        if tracks is not None and (1 if pieces is None else pieces.max()) < tracks[number - 1] < 50:
            pieces = _equal_pieces(mask, tracks[number - 1])
        if pieces is not None:
            parted[box][pieces > 1] = pieces[pieces > 1] + count - 1
            count += int(pieces.max()) - 1
    return parted


def _tracks_within(labels: Integers) -> Integers | None:
    """Where the single pores are all alike, as etched tracks are, returns how many made each opening."""
    shapes = Shapes.of_labels(labels)
    is_single = ~shapes.cut & (shapes.feret_max_px < 1.15 * shapes.feret_min_px + 1.5)
    if is_single.sum() < max(15, len(is_single) / 4):
        return None
    low, usual, high = np.quantile(shapes.area_px2[is_single], [0.2, 0.5, 0.8])
    if high - low > 0.25 * usual or usual < 20:
        return None
    # Any area beyond one track's is another track. The share is set on drawn tracks that fall at random.
    counts = 1 + np.ceil(
        (shapes.area_px2 - max(high, 1.1 * usual) - (high - low) / 2) / (0.95 * usual)
    )
    is_track = shapes.inscribed_px < 2 * np.median(shapes.inscribed_px[is_single])
    is_long = shapes.feret_max_px > 1.12 * np.median(shapes.feret_max_px[is_single])
    is_long &= shapes.feret_max_px > 1.12 * shapes.inscribed_px
    return np.where(is_track & is_long, np.maximum(counts, 1), 1).astype(int)


def _equal_pieces(mask: Flags, count: int) -> Integers:
    """Lloyd's (1982) clusters, from seeds that lie far apart."""
    points = np.argwhere(mask).astype(float)
    centres = points[:1]
    for _ in range(count - 1):
        centres = np.vstack([centres, points[np.argmax(KDTree(centres).query(points)[0])]])
    for _ in range(6):
        owners = np.unique(KDTree(centres).query(points)[1], return_inverse=True)[1]
        centres = (
            np.column_stack([np.bincount(owners, side) for side in points.T])
            / np.bincount(owners)[:, None]
        )
    pieces = np.zeros(mask.shape, np.int64)
    pieces[mask] = owners + 1
    return pieces


def _round_pieces(mask: Flags, depth: Pixels) -> Integers | None:
    neck_px = 0.25  # pores part where a neck is this much narrower than they are
    neck_share = 0.03  # or this share of their radius, if that is more
    if not 12 < mask.sum() < 250_000:
        return None
    # Small pores are enlarged, since their shading places an edge to a fraction of a pixel.
    zoom = 3 if mask.sum() < 3000 else 1
    shades = cv2.resize(
        depth * grown(mask, 1), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC
    )
    fine = ndimage.binary_fill_holes(shades > HALFWAY) if mask.sum() < 60 else shades > HALFWAY
    distance = cv2.distanceTransform(fine.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    radius = float(distance.max())
    if not radius < mask.size or fine.sum() < 1.25 * np.pi * radius**2:
        return None
    smooth = cv2.GaussianBlur(distance, (0, 0), 1.0)
    peaks = h_maxima(smooth, max(neck_px * zoom, neck_share * radius))  # type: ignore[no-untyped-call]
    count, seeds = cv2.connectedComponents(peaks)
    if count < 3:
        return None
    circles = np.zeros(fine.shape, np.uint8)
    for y, x in np.asarray(ndimage.maximum_position(distance, seeds, range(1, count))):
        cv2.circle(circles, (int(x), int(y)), round(float(distance[y, x])) + 1, 1, -1)
    if circles[fine].mean() < _ROUND_FILL:
        return None
    basins = watershed(-smooth, seeds)[zoom // 2 :: zoom, zoom // 2 :: zoom]  # type: ignore[no-untyped-call]
    pieces = np.zeros(mask.shape, np.int64)
    pieces[mask] = np.unique(basins[mask], return_inverse=True)[1] + 1
    return pieces
