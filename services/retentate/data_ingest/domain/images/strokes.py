"""Finds the level lines that could be a scale bar, and measures them."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.data_ingest.domain.images.lettering import Box
from retentate.imaging.ranks import quantile, quantiles

CONTRAST = 35  # grey levels, which is more than JPEG's ringing
_LEVELS = (240, 205, 165, 125)  # the grey levels at which strokes are looked for, brightest first


@dataclass(frozen=True)
class Stroke:
    """A level line that stands out, whose ends are known to a fraction of a pixel.

    Attributes:
        shade: Its grey level, which its label most often shares.
        contrast: How much brighter it is than its ground. It is negative for a dark stroke.
        ticked_ends: How many of its ends have a tick.
        is_ticks: Whether it is a row of ticks with no line through them.
    """

    left: float
    right: float
    top: int
    bottom: int
    shade: float
    contrast: float
    ticked_ends: int = 0
    is_ticks: bool = False

    @property
    def length_px(self) -> float:
        return self.right - self.left

    @property
    def box(self) -> Box:
        return int(self.left), self.top, int(np.ceil(self.right)), self.bottom


def strokes_in(grey: Pixels, top: int, bottom: int, *, least_px: int = 16) -> list[Stroke]:
    """Finds the bright and dark bars in these rows of an 8-bit image.

    Args:
        least_px: A shorter stroke may be part of a letter.
    """
    bright, dark = list[Stroke](), list[Stroke]()
    for ink, found in ((grey, bright), (255 - grey, dark)):
        for x, y, width, height in _oblongs(ink[top:bottom], least_px):
            box = (x, top + y, x + width, top + y + height)
            if not any(gaps_px(box, s.box) == (0, 0) for s in found):
                found += filter(None, [_measured(ink, box, is_dark=found is dark)])
    return [
        stroke
        for own, others in ((bright, dark), (dark, bright))
        for stroke in own
        if not any(_is_backing(stroke, other) for other in others) and not _is_frame(grey, stroke)
    ]


def _oblongs(ink: Pixels, least_px: int) -> Iterator[list[int]]:
    """Yields the left, top, width and height of the bright level oblongs at each level, longest first."""
    opened = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((1, least_px - 3), np.uint8))
    for level in _LEVELS:
        if not (bright := opened >= level).any():
            continue
        boxes = pieces_of(bright)
        _, _, widths, heights, areas = boxes.T
        is_bar = (widths >= 2.2 * heights) & (areas > 0.8 * widths * heights)
        is_bar &= (widths >= least_px) & (widths < 0.8 * ink.shape[1])
        yield from sorted(boxes[is_bar, :4].tolist(), key=lambda box: -box[2])[:60]


def pieces_of(mask: Flags, connectivity: int = 8) -> Integers:
    """Returns the left, top, width, height and area (n, 5) of each connected piece.

    OpenCV's own statistics visit every pixel, and these only the ends of each run along a row.
    """
    count, numbers = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    framed = cv2.copyMakeBorder(mask.view(np.uint8), 0, 0, 1, 1, cv2.BORDER_CONSTANT).ravel()
    starts, stops = np.flatnonzero(framed[1:] != framed[:-1]).reshape(-1, 2).T
    rows, lefts = np.divmod(starts, mask.shape[1] + 2)
    owners, lengths = numbers[rows, lefts].astype(int) - 1, stops - starts
    left, top, right, bottom, area = np.zeros((5, count - 1), int)
    left[:] = top[:] = mask.size
    np.minimum.at(left, owners, lefts)
    np.minimum.at(top, owners, rows)
    np.maximum.at(right, owners, lefts + lengths)
    np.maximum.at(bottom, owners, rows + 1)
    np.add.at(area, owners, lengths)
    return np.column_stack([left, top, right - left, bottom - top, area])


def _is_backing(stroke: Stroke, other: Stroke) -> bool:
    """Whether a stroke is only the box, outline or shadow of a bar of the other shade, or a strip of it."""
    is_under = stroke.contrast < 0 and 0 <= stroke.top - other.bottom <= 1
    if is_under and 0 < stroke.left - other.left < 5 and other.right < stroke.right:
        return other.bottom - other.top >= stroke.bottom - stroke.top
    is_within = stroke.left - 1 < other.left and other.right < stroke.right + 1
    is_large = 0.3 * stroke.length_px < other.length_px < stroke.length_px
    return is_within and is_large and gaps_px(stroke.box, other.box)[1] <= 2


def _measured(ink: Pixels, box: Box, *, is_dark: bool) -> Stroke | None:
    left, top, right, bottom = box
    if left < 1 or right > ink.shape[1] - 1 or top < 3 or bottom > len(ink) - 1:
        return None
    rows = ink[top:bottom]
    core = (
        rows[rows[:, left:right].sum(axis=1).argmax()].astype(float)
        if len(rows) < 5
        else rows[2:-2].sum(axis=0) / (len(rows) - 4)
    )
    level, inner = quantile(core[left:right], 0.5), slice(left + 3, right - 3)
    beside = (
        ink[max(top - 4, 0) : top, inner].min(axis=0),
        ink[bottom : bottom + 4, inner].min(axis=0),
    )
    contrast = level - max(quantile(side, 0.7) for side in beside)
    if contrast < CONTRAST or np.ptp(quantiles(core[inner], 0.1, 0.9)) > 0.2 * contrast:
        return None
    ends = []
    for start, step in ((left + 3, -1), (right - 4, 1)):
        profile = core[start::step][:10]
        half = (level + profile.min()) / 2
        if level - profile.min() < CONTRAST or profile[0] < half:
            return None
        past = int(np.argmax(profile < half))
        share = (profile[past - 1] - half) / max(profile[past - 1] - profile[past], 1)
        # A bar that ends in ticks is measured between their middles.
        outer = start + step * (past - 1)
        tall = np.maximum(
            *(ink[np.clip(y, 0, len(ink) - 1), outer::-step][:8] for y in (top - 3, bottom + 2))
        )
        tick = (tall > level - 0.4 * contrast).sum()
        ends.append((outer + 0.5 + step * share, tick if tick < 6 else 0))
    inset = min(tick for _, tick in ends) / 2
    shade, contrast = (255.0 - level, -contrast) if is_dark else (level, contrast)
    ticked_ends = sum(bool(tick) for _, tick in ends)
    return Stroke(ends[0][0] + inset, ends[1][0] - inset, top, bottom, shade, contrast, ticked_ends)


def _is_frame(grey: Pixels, stroke: Stroke) -> bool:
    """Whether a stroke is a box with print in it, or has sides that run to a line opposite or the edge."""
    left, top, right, bottom = stroke.box
    least_px = max(14, grey.shape[1] // 60)  # a lower box holds no writing, and is a hollow bar
    inside = grey[top + 2 : bottom - 2, left + 2 : right - 2]
    if len(inside) > least_px and ((stroke.shade - inside) / stroke.contrast > 0.5).mean() > 0.005:
        return True
    columns = grey[:, max(left - 2, 0) : right + 2]
    for rows in (columns[bottom:], columns[:top][::-1]):
        inked = (stroke.shade - rows[: len(grey) // 3]) / stroke.contrast < 0.4
        sides = inked[:, :5].any(axis=1) & inked[:, -5:].any(axis=1)
        reach = int(np.append(sides, False).argmin())
        is_open = inked[:reach].sum(axis=1) <= 0.9 * inked.shape[1]
        edges = np.flatnonzero(np.diff(is_open, prepend=False))
        if len(edges) > 1 and edges[1] - edges[0] >= least_px:
            return True
        if len(edges) == 1 and reach == len(rows) > 2 * least_px:
            return True
    return False


def gaps_px(one: Box, other: Box) -> tuple[int, int]:
    return (
        max(one[0] - other[2], other[0] - one[2], 0),
        max(one[1] - other[3], other[1] - one[3], 0),
    )
