"""The report of `sem adapt`."""

from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.results import DetectorResult
from retentate.report.page import Conclusion, Grid, KeyFigure, Section, Tables, key_figure

TITLE = "Adapted detector"


def key_figures(result: DetectorResult) -> list[KeyFigure]:
    blank, found = result.blank_per_megapixel, result.drawn_beads_found
    return [
        *key_figure(
            "False particles per megapixel", blank.after, beside=f"{figure(blank.before, 2)} before"
        ),
        *key_figure("Drawn beads found", found.after, "%", 100, f"{found.before:.0%} before"),
        *key_figure("Clean images", result.images),
    ]


def conclusion(result: DetectorResult) -> Conclusion:
    found = result.drawn_beads_found
    findings = [
        "As a test, simulated beads were drawn on that membrane, and many were faint. The detector finds "
        f"{found.after:.0%} of them. Before adapting, it found {found.before:.0%}.",
        "Both checks use the right-hand quarter of each image, which was kept out of the training. That is "
        f"{figure(result.checked_megapixels, 2)} megapixels, at a scale where particles are 8 pixels across.",
        f"To use it, give `sem analyze` {option('detector', result.name)}.",
    ]
    lost = found.after < found.before - 0.05
    return Conclusion(
        findings,
        ["The detector misses more beads than before. Check that the images are clean."] * lost,
    )


def sections(result: DetectorResult, tables: Tables) -> list[Section]:
    rows = [
        [
            when.capitalize(),
            figure(getattr(result.blank_per_megapixel, when), 2),
            f"{getattr(result.drawn_beads_found, when):.1%}",
        ]
        for when in ("before", "after")
    ]
    return [
        Section("Checks", [Grid(["", "False particles per megapixel", "Drawn beads found"], rows)])
    ]
