"""The size and shape of each numbered region of an image, be it a particle or a pore."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from retentate.core.arrays import Flags, Floats, Integers, Pixels
from retentate.image_analytics.domain.particles import Particles

_STEP_FACTOR = 0.948  # brings an outline through pixels' centres to the true length (Kulpa, 1977)
_WIDTH_PX = 0.8  # brings its widths out to the true edge


@dataclass(frozen=True)
class Shapes:
    """One entry a region. A disc that was only fitted has NaN for its shape.

    Attributes:
        centres: (x, y), always within the region.
        edge_weights: 0 if an edge cuts it, and else the inverse of its chance to lie wholly in the frame
            (Miles, 1974; Lantuéjoul, 1980).
    """

    centres: Floats
    area_px2: Floats
    feret_max_px: Floats
    feret_min_px: Floats
    inscribed_px: Floats
    circularity: Floats
    edge_weights: Floats

    @property
    def diameters_px(self) -> Floats:
        """Of the circle of equal area."""
        return np.sqrt(4 * self.area_px2 / np.pi)

    @property
    def cut(self) -> Flags:
        return np.asarray(self.edge_weights == 0)

    def take(self, chosen: Flags) -> "Shapes":
        return Shapes(**{name: values[chosen] for name, values in vars(self).items()})

    @classmethod
    def of_discs(cls, found: Particles, shape: tuple[int, ...]) -> "Shapes":
        sizes, unknown = found.diameters_px, np.full(len(found), np.nan)
        weights = _edge_weights(np.column_stack([sizes, sizes]), shape) * ~found.cut_by_edge(shape)
        return cls(found.centres, np.pi * sizes**2 / 4, unknown, unknown, unknown, unknown, weights)

    @classmethod
    def of_labels(cls, labels: Integers) -> "Shapes":
        """`labels` numbers the regions from 1, with none missing."""
        boxes = ndimage.find_objects(labels)
        rows = [_measured(labels[box] == number) for number, box in enumerate(boxes, 1)]
        table = np.reshape([row[0] for row in rows], (-1, 5))
        longest, shortest = _ferets([row[1] for row in rows])
        starts = np.reshape([(down.start, across.start) for down, across in boxes], (-1, 2))
        stops = np.reshape([(down.stop, across.stop) for down, across in boxes], (-1, 2))
        whole = (starts > 0).all(axis=1) & (stops < labels.shape).all(axis=1)
        weights = _edge_weights(stops - starts, labels.shape) * whole
        area, radius, length = table[:, 2:].T
        inscribed = np.minimum(2 * radius, np.sqrt(4 * area / np.pi))
        circularity = np.minimum(4 * np.pi * area / (_STEP_FACTOR * length + np.pi) ** 2, 1)
        centres = table[:, :2] + starts[:, ::-1]
        return cls(centres, area, longest, shortest, inscribed, circularity, weights)

    @classmethod
    def of_region(
        cls, mask: Flags, window: tuple[slice, slice], shape: tuple[int, ...]
    ) -> "Shapes":
        """`mask` marks one region in that window of an image."""
        places = np.argwhere(mask) + np.array([side.start for side in window])
        start, stop = places.min(axis=0), places.max(axis=0) + 1
        weights = _edge_weights((stop - start)[None], shape) * ((start > 0) & (stop < shape)).all()
        alone = cls.of_labels(mask.astype(np.int64))
        centres = alone.centres + np.array([window[1].start, window[0].start])
        return replace(alone, centres=centres, edge_weights=weights)


def _edge_weights(extents_px: Floats, shape: tuple[int, ...]) -> Floats:
    return np.asarray((1 / np.maximum(1 - extents_px / shape, 0.1)).prod(axis=1))


def contour_of(mask: Flags) -> Pixels:
    """Returns the corners (n, 2) of the largest piece, as x and y."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(max(contours, key=len)[:, 0])


def _measured(mask: Flags) -> tuple[list[float], Pixels]:
    """Returns x, y, the area, the inscribed radius and the outline's length, and then the convex hull."""
    moments, contour = cv2.moments(mask.view(np.uint8)), contour_of(mask)
    area, x, y = moments["m00"], moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    framed = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    depth = cv2.distanceTransform(framed, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    if not mask[round(y), round(x)]:
        y, x = np.subtract(np.unravel_index(depth.argmax(), depth.shape), 1)
    row = [x, y, area, cv2.minMaxLoc(depth)[1], cv2.arcLength(contour, True)]
    return row, cv2.convexHull(contour)


def _ferets(hulls: Sequence[Pixels]) -> Floats:
    """Returns the greatest and least widths (2, n). Hulls with as many corners are measured together."""
    counts, widths = np.array([len(hull) for hull in hulls]), np.empty((2, len(hulls)))
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for numbers in np.array_split(alike, len(alike) * count**2 // 10**6 + 1):
            corners = np.reshape([hulls[n] for n in numbers], (-1, count, 2)) @ np.array([1, 1j])
            chords, sides = (
                corners[:, None] - corners[..., None],
                corners - np.roll(corners, 1, axis=1),
            )
            # The least width is across one of the hull's sides.
            across = np.abs((chords * sides.conj()[..., None]).imag).max(axis=2)
            least = (across / np.maximum(abs(sides), 1)).min(axis=1)
            widths[:, numbers] = np.abs(chords).max(axis=(1, 2)), least
    return widths + _WIDTH_PX


def largest_share(mask: Flags) -> float:
    """Returns the share of the image that the mask's largest piece takes."""
    statistics = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)[2]
    return float(statistics[1:, cv2.CC_STAT_AREA].max(initial=0) / mask.size)


def share_at_the_border(mask: Flags, specimen: Flags) -> float:
    """Returns the share of the mask that lies in pieces which reach the specimen's border."""
    mask = mask & specimen
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(
        mask.view(np.uint8), connectivity=4
    )
    border = grown(np.pad(~specimen, 1, constant_values=True), 1)[1:-1, 1:-1]
    reaches = np.bincount(labels[border & mask], minlength=count) > 0
    return float(statistics[reaches, cv2.CC_STAT_AREA].sum() / max(np.count_nonzero(mask), 1))


def grown(mask: Flags, reach_px: int) -> Flags:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach_px + 1,) * 2)
    return np.asarray(cv2.dilate(mask.view(np.uint8), disc) > 0)


def renumbered(labels: Integers, kept: Flags) -> Integers:
    """`kept` has an entry for each region."""
    return np.asarray(np.r_[0, np.cumsum(kept) * kept][labels])


def specimen_mask(shape: tuple[int, ...], overprinted: Sequence[Sequence[int]]) -> Flags:
    mask = np.ones(shape, bool)
    for left, top, right, bottom in overprinted:
        mask[top:bottom, left:right] = False
    return mask


def lie_in(mask: Flags, centres: Floats) -> Flags:
    columns, rows = np.clip(np.rint(centres).astype(int), 0, np.subtract(mask.shape[::-1], 1)).T
    return np.asarray(mask[rows, columns])


def percentiles(sizes: Floats, weights: Floats) -> list[float | None]:
    """Returns D10, D50 and D90, or None for each if nothing has weight."""
    if not weights.any():
        return [None] * 3
    order = np.argsort(sizes[weights > 0])
    sizes, weights = sizes[weights > 0][order], weights[weights > 0][order]
    shares = (weights.cumsum() - weights / 2) / weights.sum()
    return list(map(float, np.interp([0.1, 0.5, 0.9], shares, sizes)))
