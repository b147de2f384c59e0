"""The part of a page that is measured: without its info bar, and with square pixels."""

from dataclasses import replace

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.data_ingest.domain.images.decoding import Page
from retentate.data_ingest.domain.images.lettering import Box
from retentate.data_ingest.domain.images.survey import Survey

_CELLS = 32  # missing pixels are left out by the cell, of this many across and down


def specimen_of(page: Page, survey: Survey, stretch: float) -> tuple[Pixels, Survey]:
    """`stretch` is a pixel's height over its width."""
    rows = len(page.pixels) - survey.info_bar_px
    pixels, boxes, note = page.pixels[:rows], survey.overprinted, survey.scale_note
    if page.missing is not None:
        boxes = boxes + _boxes_over(page.missing[:rows])
    if abs(stretch - 1) > 0.02:
        size = (pixels.shape[1], round(rows * stretch))
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
        boxes = [(a, round(b * stretch), c, round(d * stretch)) for a, b, c, d in boxes]
        note = (
            note
            or f"has pixels that are not square, so it was made {stretch:.3f} times as tall. The y "
            "positions refer to the stretched image."
        )
    return pixels, replace(survey, overprinted=boxes, scale_note=note)


def _boxes_over(missing: Flags) -> list[Box]:
    # A lone dead pixel is filled in well enough.
    patches = cv2.morphologyEx(missing.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    tops, lefts = (
        np.unique(np.linspace(0, side, _CELLS + 1).astype(int)) for side in missing.shape
    )
    cells = np.maximum.reduceat(np.maximum.reduceat(patches, tops[:-1]), lefts[:-1], axis=1)
    return [
        (int(left), int(tops[row]), int(right), int(tops[row + 1]))
        for row, marks in enumerate(cells)
        for left, right in lefts[np.diff(marks, prepend=0, append=0) != 0].reshape(-1, 2)
    ]
