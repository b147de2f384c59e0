"""What a micrograph shows, and the command that measures it."""

import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.image_analytics.domain.fibres import QUICK_POINTS, Fibres, find_fibres
from retentate.image_analytics.domain.heaps.inference import find_heaps
from retentate.image_analytics.domain.sections import find_section
from retentate.membrane.series import spells

SECTION, MAT, DEPOSIT, SURFACE = "a cross-section", "a fibre mat", "a deposit", "a surface"
COMMANDS = {
    SECTION: "`sem thickness`",
    MAT: "`sem fibres`",
    DEPOSIT: "`sem analyze`",
    SURFACE: "`sem pores` or `sem analyze`",
}
_STRAY_SHARE = 0.1  # a surface with no more debris than this is still a surface


def crosses_the_image(inside: Flags) -> bool:
    """Says whether the border cuts a shape in two places, each over a third of the shape's width."""
    border = np.r_[inside[0], inside[:, -1], inside[-1, ::-1], inside[::-1, 0]]
    starts, ends = spells(border := np.roll(border, -border.argmin()))
    is_wide = ends - starts > inside.sum() / max(inside.shape) / 3
    return bool(np.count_nonzero(is_wide & border[starts]) > 1)


def kind_of(
    grey: Pixels, specimen: Flags, fibres: Fibres | None = None, *, is_fouled: bool = False
) -> str:
    """The walls of finger voids look like fibres, so a section is looked for first."""
    if (section := find_section(grey, specimen)) and section.is_alone:
        return SECTION
    return kind_from_above(grey, specimen, fibres, is_fouled=is_fouled)


def kind_from_above(
    grey: Pixels, specimen: Flags, fibres: Fibres | None = None, *, is_fouled: bool = False
) -> str:
    """For an image that is known to be no cross-section. It `is_fouled` if particles or cake were found."""
    if (fibres or find_fibres(grey, specimen, QUICK_POINTS)).is_mat:
        return MAT
    if is_fouled:
        return DEPOSIT
    heaps = find_heaps(grey, specimen)
    return DEPOSIT if heaps is not None and heaps.mean() > _STRAY_SHARE else SURFACE
