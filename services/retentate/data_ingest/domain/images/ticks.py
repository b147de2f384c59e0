"""Finds Hitachi's scale: a row of eleven ticks, which may be printed over the specimen."""

import cv2
import numpy as np

from retentate.core.arrays import Pixels
from retentate.data_ingest.domain.images.strokes import CONTRAST, Stroke, pieces_of

_TICKS = 11
_LEAST_CLEAR = 5  # this many ticks must stand alone; the others may touch something bright
_MOST_BRIGHT = 0.15  # the share of the ground between the ticks that may be as bright as they are
_LEAST_STEP_PX = 6
_STRAY_PX = 1.0  # how far a tick is from its place, after rounding to whole pixels


def tick_rows_in(grey: Pixels, top: int, bottom: int) -> list[Stroke]:
    """Finds the rows of bright ticks in these rows of an 8-bit image."""
    band, widest_px = grey[top:bottom], max(grey.shape[1] // 150, 5)
    upright = cv2.morphologyEx(band, cv2.MORPH_OPEN, np.ones((3, 1), np.uint8))
    narrow = cv2.morphologyEx(upright, cv2.MORPH_TOPHAT, np.ones((1, widest_px + 2 | 1), np.uint8))
    # On busy ground ticks are told by their brightness, and in a shrunken figure by their contrast.
    white = int(upright.max())
    for marked in (upright >= white - 15, upright >= white - 50, narrow >= CONTRAST):
        marks = pieces_of(marked, connectivity=4)
        lefts, tops, widths, heights, areas = marks.T
        is_tick = (widths <= widest_px) & (heights >= np.maximum(widths, 3))
        is_tick &= (heights <= 4 * widest_px) & (areas >= 0.7 * widths * heights)
        middles, tops, bottoms = (a[is_tick] for a in (lefts + widths / 2, tops, tops + heights))
        spans, counts = np.unique(np.c_[tops, bottoms], axis=0, return_counts=True)
        for first, last in spans[np.argsort(-counts, kind="stable")[:6]].tolist():
            level = np.sort(middles[(abs(tops - first) <= 1) & (abs(bottoms - last) <= 1)])
            if row := _row(grey, _evenly_spaced(level), top + first, top + last):
                return [row]
    return []


def _evenly_spaced(middles: np.ndarray) -> np.ndarray:
    """Returns the number and the column of the most marks that lie whole steps apart, as two rows."""
    best = np.zeros((2, 0))
    if not _LEAST_CLEAR <= len(middles) <= 6 * _TICKS:
        return best
    for start, step in zip(middles, np.diff(middles), strict=False):
        if step < _LEAST_STEP_PX:
            continue
        # The step is known only to a pixel at first, and better with each mark that fits.
        for reach in (2, 4, _TICKS):
            numbers = np.rint((middles - start) / step)
            fits = (abs(middles - start - numbers * step) <= 2 * _STRAY_PX) & (
                abs(numbers) <= reach
            )
            n, x = numbers[fits] - numbers[fits].mean(), middles[fits]
            step = n @ x / (n @ n)
            start = x.mean() - step * numbers[fits].mean()
        fits &= abs(middles - start - numbers * step) <= _STRAY_PX
        if fits.sum() > best.shape[1]:
            best = np.array([numbers[fits], middles[fits]])
    return best


def _row(grey: Pixels, marks: np.ndarray, top: int, bottom: int) -> Stroke | None:
    """Completes a row from its clear ticks. Every other tick's place must be as bright as they are."""
    numbers, middles = marks
    if len(numbers) < _LEAST_CLEAR or np.ptp(numbers) >= _TICKS:
        return None
    step, start = np.polyfit(numbers, middles, 1)
    trim = (bottom - top) // 4  # a tick's ends are blurred
    shades = grey[top + trim : bottom - trim].min(axis=0)
    peaks = cv2.dilate(shades[None], np.ones((1, 3), np.uint8))[0]
    shade = float(np.median(peaks[middles.astype(int)]))
    least = min(shade - 15, int(peaks[middles.astype(int)].min()) - 5)
    rows = []
    for first in range(int(numbers.max()) - _TICKS + 1, int(numbers.min()) + 1):
        places = start + step * (first + np.arange(_TICKS))
        if places[0] >= 0 and places[-1] < len(peaks):
            rows.append((int(peaks[places.astype(int)].min()), places[0], places[-1]))
    dimmest, left, right = max(rows, default=(-1, 0, 0))
    if dimmest < max(least, 0):
        return None
    contrast = shade - float(np.median(shades[int(left) : int(right)]))
    # Some of any grain falls in step by chance, but it is as bright between the places too.
    near = np.abs((np.arange(int(left), int(right)) + 0.5 - left + step / 2) % step - step / 2)
    between = shades[int(left) : int(right)][near > step / 4]
    if contrast < CONTRAST / 2 or (between >= dimmest).mean() > _MOST_BRIGHT:
        return None
    return Stroke(left, right, top, bottom, shade, contrast, is_ticks=True)
