"""Finds an info bar from the pixels alone: a flat band with writing on it, under a straight edge."""

import cv2
import numpy as np

from retentate.core.arrays import Pixels
from retentate.imaging.png import eight_bit

_MIN_ROWS = 10  # a bar with fewer rows cannot hold text
_FLAT_LEVELS = 5  # grey levels from the bar's background, since JPEG adds a few
_MIN_MEAN_FLAT = 0.55  # the share of a bar that is flat, even when it is full of text
_MIN_INK = 0.003  # the share of a bar that one short label covers


def info_bar_rows(pixels: Pixels) -> int:
    """Returns the height of the bar at the foot of grey `pixels` (rows, columns), or 0 if none."""
    if min(pixels.shape) < 8 * _MIN_ROWS:  # too small to carry writing
        return 0
    rows = _bar_rows(eight_bit(pixels))
    if rows or pixels.dtype == np.uint8:
        return rows
    # Writing in 16-bit white makes a 12-bit specimen look as flat and black as the bar.
    brightest = pixels[: -(len(pixels) // 4)].max()
    return _bar_rows(eight_bit(np.minimum(pixels, brightest)))


def _bar_rows(grey: Pixels) -> int:
    ink_levels = 60  # text is this many grey levels from the bar's background
    top_flat = 0.75  # the least share of flat pixels in the bar's top row, which has no text
    flat_step = 0.3  # how far that share must drop where the specimen begins
    most_ink = 0.4  # with a larger share of ink, it is a picture rather than text
    height, width = grey.shape
    foot = grey[-max(min(height, 2 * width) // 25, _MIN_ROWS) :]
    background = int(np.bincount(foot.ravel()).argmax())
    # From the bottom up, over the most that a bar could take and some specimen above.
    departure = np.abs(grey[: -(height // 3) - 1 : -1].astype(np.int16) - background)
    flat = (departure <= _FLAT_LEVELS).mean(axis=1)
    tops = np.arange(_MIN_ROWS, min(height // 4, width // 2) + 1)
    # Under a ground of the bar's own shade, as a cross-section has, only a ruled line shows its top.
    inked = (departure > ink_levels).mean(axis=1)
    for top in tops[(inked[tops - 1] > 0.95) & (inked[tops] < _MIN_INK)]:
        is_written = _MIN_INK < inked[: top - 3].mean() < most_ink
        if (
            is_written
            and flat[:top].mean() > _MIN_MEAN_FLAT
            and inked[top:][: top // 2].max() < _MIN_INK
        ):
            return int(top)
    beyond = np.median(
        np.lib.stride_tricks.sliding_window_view(np.pad(flat, (0, 10), "edge"), 10), axis=1
    )
    steps = np.where(
        (flat[tops - 1] > top_flat) & (np.cumsum(flat)[tops - 1] / tops > _MIN_MEAN_FLAT),
        flat[tops - 1] - np.maximum(beyond[tops], flat[tops]),
        0,
    )
    rows = int(tops[steps.argmax()])
    ink = (departure[:rows] > ink_levels).mean()
    elsewhere = (np.abs(grey[:-rows:4, ::4].astype(np.int16) - background) <= 1).mean()
    if steps.max() < flat_step or not _MIN_INK < ink < most_ink or elsewhere > 0.7 * steps.max():
        return 0
    return rows + _border_rows(grey[: height - rows])


def _border_rows(above: Pixels) -> int:
    """Counts the rows of a line that is ruled along the bar's top."""
    near = above[:-9:-1].astype(np.int16)
    ruled = (np.abs(near - np.median(near[0])) <= 3 * _FLAT_LEVELS).mean(axis=1) > 0.95
    return 0 if ruled.all() else int(ruled.argmin())


def is_flat(grey: Pixels) -> bool:
    """Whether these rows of an 8-bit image are mostly of one shade, as an info bar is."""
    background = int(np.bincount(grey.ravel()).argmax())
    return bool((np.abs(grey.astype(np.int16) - background) <= 2).mean() > _MIN_MEAN_FLAT)


def floating_bar_rows(grey: Pixels) -> int:
    """Returns the rows from the top of a wide black or white box with writing in it to the foot, or 0."""
    height, width = grey.shape
    for ink in (grey[-(height // 4) :], 255 - grey[-(height // 4) :]):
        flat = (ink <= 2 * _FLAT_LEVELS).view(np.uint8)
        if flat.mean() < 0.02:
            continue
        # Its margins are unbroken lines, and closing joins them across the writing.
        margins = cv2.erode(flat, np.ones((1, width // 3), np.uint8)).any(axis=1)
        rows = np.flatnonzero(margins)
        if not len(rows) or rows[0] < 3 or np.ptp(rows) < _MIN_ROWS:
            continue
        columns = (flat[rows[0] + 1] & flat[rows[-1] - 1]).astype(bool)
        inside = ink[rows[0] : rows[-1] + 1, columns]
        if columns.sum() < width // 3 or flat[rows[0] - 3, columns].mean() > 0.4:
            continue
        if (inside <= 2 * _FLAT_LEVELS).mean() > _MIN_MEAN_FLAT and (
            inside > 150
        ).mean() > 3 * _MIN_INK:
            bar_px = int(len(ink) - rows[0])
            return bar_px + _border_rows(grey[:-bar_px, columns])
    return 0
