"""Settles an image's scale, and which of it is specimen, from its metadata and what is printed on it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Pixels
from retentate.data_ingest.domain.images import scale_bar
from retentate.data_ingest.domain.images.info_bar import floating_bar_rows, info_bar_rows, is_flat
from retentate.data_ingest.domain.images.lettering import Box, Line, lines_in
from retentate.data_ingest.domain.images.overprint import overprinted
from retentate.data_ingest.domain.images.scale_bar import PrintedBar
from retentate.data_ingest.domain.images.strokes import Stroke, gaps_px, strokes_in
from retentate.data_ingest.domain.images.ticks import tick_rows_in
from retentate.data_ingest.domain.images.vendors import CALIBRATIONS, OWN, RecordedScale
from retentate.imaging.batch import PRINTED_BAR
from retentate.imaging.png import eight_bit

_SEM_WORDS = re.compile(
    r"(?i)(?<![\d.])([12]?\d|30)(\.\d+)? ?kV|\b(WD|EHT|SEI|SE2|ETD|InLens|SEM)\b"
)


@dataclass(frozen=True)
class Survey:
    """As in BatchImage. `picture` shows the printed bar as it was measured."""

    info_bar_px: int
    pixel_size_nm: float | None
    scale_source: str
    scale_note: str
    scale_bar_px: float | None
    is_sem: bool
    overprinted: list[Box]
    picture: bytes


def surveyed(pixels: Pixels, recorded: RecordedScale | None, given_bar_px: int | None) -> Survey:
    """`given_bar_px` is the user's own height of the info bar."""
    if recorded and recorded.source == OWN:
        return Survey(given_bar_px or 0, recorded.pixel_size_nm, OWN, "", None, False, [], b"")
    grey, height = eight_bit(pixels), len(pixels)
    seen_px = info_bar_rows(pixels) or floating_bar_rows(grey)
    stated_px = recorded and recorded.bar_rows(*pixels.shape)
    if recorded and recorded.info_bar_px and stated_px and not is_flat(grey[-stated_px:]):
        stated_px = 0  # it has been cropped off
    bar_px = (stated_px or seen_px) if given_bar_px is None else given_bar_px
    bar, lines = _printed(grey, min(stated_px or seen_px, height))
    size_nm, source, note = _scale(recorded, bar, pixels.shape, seen_px)
    return Survey(
        bar_px,
        size_nm,
        source,
        note,
        bar.stroke.length_px if bar else None,
        bool(recorded and recorded.is_sem) or any(_SEM_WORDS.search(line.text) for line in lines),
        overprinted(grey, lines, bar, height - bar_px),
        scale_bar.picture_of(grey, bar) if bar else b"",
    )


def _printed(
    grey: Pixels,
    info_px: int,
    *,
    foot_share: float = 0.3,
    head_share: float = 0.2,
) -> tuple[PrintedBar | None, list[Line]]:
    """Reading is slow, so only a band with an info bar or a likely scale bar is read.

    Args:
        foot_share: Of the rows, at the foot, where most makers put the bar.
        head_share: The same at the head.
    """
    height, lines, unlabelled = len(grey), list[Line](), None
    bands = [(round((1 - foot_share) * height), height), (0, round(head_share * height))]
    for top, bottom in [(max(height - info_px - 4, 0), height)] * bool(info_px) + bands:
        strokes = strokes_in(grey, top, bottom) + (tick_rows_in(grey, top, bottom) if top else [])
        if not strokes and (lines or not info_px):
            continue
        lines += (read := lines_in(grey, (0, top, grey.shape[1], bottom)))
        bar = scale_bar.printed_bar(grey, strokes, read, height - info_px)
        if bar and bar.length_nm:
            return bar, lines
        unlabelled = unlabelled or bar
        if not scale_bar.may_hold_bar(strokes):
            continue
        for closer in _closer_readings(grey, strokes, read):
            bar = scale_bar.printed_bar(grey, strokes, closer, height - info_px)
            if bar and bar.length_nm:
                return bar, lines + closer
    return unlabelled, lines


def _closer_readings(
    grey: Pixels,
    strokes: list[Stroke],
    read: list[Line],
    *,
    close_px: int = 256,
    ink_levels: int = 50,
) -> Iterator[list[Line]]:
    """A label that was missed is often read when it is seen alone, or without the ground behind it.

    Args:
        read: The lines that were read in the whole band.
        close_px: The width at which a label is read again.
        ink_levels: What is this many grey levels from the bar's shade is ground.
    """
    for rank, stroke in enumerate(sorted(strokes, key=lambda stroke: -stroke.length_px)[:2]):
        reach = round(max(0.6 * stroke.length_px, 30))
        views = [(grey, reach, close_px)]
        if not rank and stroke.length_px > 0.04 * grey.shape[1]:
            ground = (stroke.shade - np.arange(256)) * np.sign(stroke.contrast) / ink_levels
            ink = np.rint(255 * np.clip(ground, 0, 1)).astype(np.uint8)[grey]
            views.append((ink, min(reach, max(grey.shape[1] // 12, 30)), 2 * close_px))
        for view, down, width_px in views:
            window = np.add(stroke.box, (-reach, -down, reach, down)).tolist()
            # Cut by the window, "9.1mm" would be read as "1mm".
            cut = [line.box for line in read if line.box[0] < window[0] < line.box[2]]
            yield [
                line
                for line in lines_in(view, window, width_px)
                if line.box[0] > window[0] or all(any(gaps_px(line.box, box)) for box in cut)
            ]


def _scale(
    recorded: RecordedScale | None,
    bar: PrintedBar | None,
    shape: tuple[int, ...],
    info_px: int,
    *,
    agrees_share: float = 0.04,
    agrees_px: float = 2.0,
) -> tuple[float | None, str, str]:
    """Returns the pixel size, its source, and anything to say of it, in words that follow a file's name.

    Args:
        agrees_share: A bar agrees with a pixel size within this share of its length.
        agrees_px: And within these pixels more, since its ends are blurred.
    """
    printed_nm = bar.pixel_size_nm if bar else None
    if not (recorded and recorded.pixel_size_nm):
        return printed_nm, PRINTED_BAR * bool(printed_nm), ""
    if not recorded.is_square:
        return (
            None,
            "",
            "is calibrated with pixels that are not square, so it has no scale. Resize it to make them "
            "square.",
        )

    def agrees(size_nm: float) -> bool:
        slack = agrees_share + agrees_px / bar.stroke.length_px if bar else 0
        return bool(printed_nm and abs(printed_nm / size_nm - 1) < slack)

    size_nm, source, width = recorded.pixel_size_nm, recorded.source, shape[1]
    shrink = (recorded.width_px or width) / width
    if agrees(size_nm):
        return size_nm, source, ""
    # A crop has lost its info bar, and a resized image still has it, and its shape.
    is_whole = bool(info_px) and recorded.has_shape(shape[0], width, info_px)
    if shrink != 1 and (agrees(size_nm * shrink) or (not printed_nm and (is_whole or shrink < 1))):
        return (
            size_nm * shrink,
            source,
            f"was resized from {recorded.width_px:g} pixels across, so its pixel size was corrected.",
        )
    if printed_nm:
        both = (
            f"has a scale bar that gives {printed_nm:.4g} nm per pixel, but its {source} metadata "
            f"gives {size_nm:.4g} nm"
        )
        if shrink != 1:
            return (
                printed_nm,
                PRINTED_BAR,
                f"{both}. The image has been edited, so the bar was used.",
            )
        if recorded.in_sidecar:
            return (
                None,
                "",
                f"{both}. The sidecar may belong to another image, so this one has no scale.",
            )
        # Only the microscope's own record, of an image that is still as wide, outweighs its bar.
        if recorded.width_px and source not in CALIBRATIONS:
            return size_nm, source, f"{both}. The metadata was used."
        return None, "", f"{both}. It is not known which is right, so the image has no scale."
    if shrink != 1 and info_px:
        return (
            None,
            "",
            "has been either cropped or resized. It is not known which, so the image has no scale.",
        )
    return (
        size_nm,
        source,
        (
            "was taken to be a crop, so it keeps the pixel size in its metadata."
            if shrink != 1
            else ""
        ),
    )
