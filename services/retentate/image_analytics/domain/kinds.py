"""What a micrograph shows, and the command that measures it."""

import cv2
import numpy as np

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.image_analytics.domain.fibres import QUICK_POINTS, Fibres, find_fibres, is_mat
from retentate.image_analytics.domain.heaps.inference import find_heaps
from retentate.image_analytics.domain.sections import Section, find_section
from retentate.image_analytics.domain.shapes import Shapes, grown, renumbered
from retentate.membrane.series import spells

SECTION, MAT, DEPOSIT, SURFACE = "a cross-section", "a fibre mat", "a deposit", "a surface"
PART = "part of a cross-section"
COMMANDS = {
    SECTION: "`sem thickness`",
    MAT: "`sem fibres`",
    DEPOSIT: "`sem analyze`",
    SURFACE: "`sem pores` or `sem analyze`",
    PART: "`sem pores`",
}
_STRAY_SHARE = 0.1  # a surface with no more debris than this is still a surface
_WALL_SHARE = 0.8  # of the chords; in a random mat, a third lie within 30° of any direction


def crosses_the_image(inside: Flags) -> bool:
    """Says whether the border cuts a shape in two places, each over a third of the shape's width."""
    border = np.r_[inside[0], inside[:, -1], inside[-1, ::-1], inside[::-1, 0]]
    starts, ends = spells(border := np.roll(border, -border.argmin()))
    is_wide = ends - starts > inside.sum() / max(inside.shape) / 3
    return bool(np.count_nonzero(is_wide & border[starts]) > 1)


def fibres_among(
    grey: Pixels,
    specimen: Flags,
    labels: Integers,
    shapes: Shapes,
    *,
    long_ratio: float = 1.8,
    round_circularity: float = 0.8,
) -> Flags:
    """Says which outlines are pieces of a mat. From close by, fibres look like rods that have no ends.

    Args:
        long_ratio: A long piece is this many times as long as it is thick.
        round_circularity: On a mat, only whole outlines that are rounder than this are particles.
    """
    is_long = shapes.feret_max_px > long_ratio * shapes.inscribed_px
    runs_out, none = is_long & shapes.cut, np.zeros_like(is_long)
    if 2 * shapes.area_px2[runs_out].sum() <= shapes.area_px2.sum():
        return none
    # A few thick fibres are too few to recognise a mat by, but together they span the image.
    joined = grown(renumbered(labels, is_long) > 0, 2)
    extents = cv2.connectedComponentsWithStats(joined.view(np.uint8))[2][1:, 2:4]
    spans = runs_out.sum() > 1 and (extents == labels.shape[::-1]).any()
    if not (spans or is_mat(grey, specimen, find_fibres(grey, specimen, QUICK_POINTS))):
        return none
    return np.asarray(is_long | shapes.cut | (shapes.circularity < round_circularity))


def kind_of(
    grey: Pixels, specimen: Flags, fibres: Fibres | None = None, *, is_fouled: bool = False
) -> str:
    """The image `is_fouled` if particles or cake were found in it."""
    return kind_given(grey, specimen, find_section(grey, specimen), fibres, is_fouled=is_fouled)


def kind_given(
    grey: Pixels,
    specimen: Flags,
    section: Section | None,
    fibres: Fibres | None = None,
    *,
    is_fouled: bool = False,
) -> str:
    """As `kind_of`, when a section has already been looked for."""
    fibres = fibres or find_fibres(grey, specimen, QUICK_POINTS)
    # The walls of finger voids look like fibres, but they cannot cover more than their section does.
    if section and section.is_alone and section.is_whole:
        band_px = np.trapezoid(section.thickness_px, section.along_px)
        if fibres.covered * np.count_nonzero(specimen) < 1.5 * band_px or not is_mat(
            grey, specimen, fibres
        ):
            return SECTION
    part = section if section and not section.is_whole else None
    if is_mat(grey, specimen, fibres):
        return PART if part and _are_walls(fibres, part, grey.shape) else MAT
    if is_fouled:
        return DEPOSIT
    heaps = find_heaps(grey, specimen)
    if heaps is not None and heaps.mean() > _STRAY_SHARE:
        return DEPOSIT
    return PART if part else SURFACE


def _are_walls(fibres: Fibres, part: Section, shape: tuple[int, ...]) -> bool:
    """The walls of finger voids run at right angles to the face. A mat's fibres do not."""
    x, y = fibres.ends_px.mean(axis=1).astype(int).T
    inside = ~part.beyond_its_face(shape)[y, x]
    is_across = np.abs(np.cos(np.radians(fibres.angles_deg[inside] + part.tilt_deg))) < 0.5
    return bool(np.count_nonzero(is_across) > _WALL_SHARE * len(is_across))
