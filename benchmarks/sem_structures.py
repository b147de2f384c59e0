"""Fibre diameters and thicknesses on drawn images, whose sizes are known."""

from functools import partial

import numpy as np

from retentate.image_analytics.domain import fibres, kinds, sections
from retentate.image_analytics.domain.fibre_sides import to_the_sides
from retentate.simulate.structures import mat, section

SEEDS = range(1000, 1040)  # the methods were developed on seeds below these


def of_mat(drawn, specimen):
    found = to_the_sides(drawn.pixels, fibres.find_fibres(drawn.pixels, specimen))
    median_px = np.quantile(found.diameters_px, 0.5, weights=found.weights, method="inverted_cdf")
    return median_px / drawn.size_px - 1


def of_section(drawn, specimen):
    found = sections.find_section(drawn.pixels, specimen)
    return np.median(found.thickness_px) / drawn.size_px - 1 if found and found.is_whole else np.nan


if __name__ == "__main__":
    print(
        "| Drawn | Images | Kind is right | Refused | Median error | Worst error |\n|---|---|---|---|---|---|"
    )
    for name, kind, draw, error in (
        ("Mats", kinds.MAT, mat, of_mat),
        ("Mats with dim sides", kinds.MAT, partial(mat, dimming=0.6), of_mat),
        ("Mats with black sides", kinds.MAT, partial(mat, dimming=1), of_mat),
        ("Sections", kinds.SECTION, section, of_section),
    ):
        images = list(map(draw, SEEDS))
        whole = np.ones(images[0].pixels.shape, bool)
        right = sum(kinds.kind_of(drawn.pixels, whole) == kind for drawn in images)
        errors = np.abs([error(drawn, whole) for drawn in images])
        print(
            f"| {name} | {len(images)} | {right} | {np.isnan(errors).sum()} | "
            f"{np.nanmedian(errors):.1%} | {np.nanmax(errors):.1%} |"
        )
