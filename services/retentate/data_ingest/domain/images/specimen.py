"""The part of a page that is measured: without its info bar and its padding, and with square pixels."""

from dataclasses import replace

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.data_ingest.domain.images.decoding import Page
from retentate.data_ingest.domain.images.lettering import Box
from retentate.data_ingest.domain.images.padding import padding_of
from retentate.data_ingest.domain.images.survey import Survey, surveyed
from retentate.data_ingest.domain.images.vendors import RecordedScale

_CELLS = 32  # missing pixels are left out by the cell, of this many across and down


def surveyed_within_padding(
    page: Page, recorded: RecordedScale | None, given_bar_px: int | None
) -> tuple[Page, Survey]:
    """Padding counts as missing, and is not cropped, so that positions still refer to the user's file."""
    if (padding := padding_of(page.pixels)) is None:
        return page, surveyed(page.pixels, recorded, given_bar_px)
    left, top, width, height = cv2.boundingRect((~padding).view(np.uint8))
    survey = surveyed(page.pixels[top : top + height, left : left + width], recorded, None)
    foot_px = survey.info_bar_px and survey.info_bar_px + len(padding) - top - height
    usual = np.median(page.pixels[~padding]).astype(page.pixels.dtype)
    filled = np.where(padding, usual, page.pixels)
    missing = padding if page.missing is None else padding | page.missing
    return replace(page, pixels=filled, missing=missing), replace(
        survey,
        info_bar_px=foot_px if given_bar_px is None else given_bar_px,
        overprinted=[(a + left, b + top, c + left, d + top) for a, b, c, d in survey.overprinted],
    )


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
