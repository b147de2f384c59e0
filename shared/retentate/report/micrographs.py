"""The report of a batch, whether uploaded or made by `gan generate`."""

from retentate.core.wording import figure
from retentate.declared.results import MicrographsResult
from retentate.report.page import (
    Conclusion,
    KeyFigure,
    Picture,
    Section,
    Tables,
    key_figure,
)

TITLE = "Micrographs"


def key_figures(result: MicrographsResult) -> list[KeyFigure]:
    return key_figure("Pixel size", result.pixel_size_nm, "nm")


def conclusion(result: MicrographsResult) -> Conclusion:
    findings = []
    if result.extrapolated is not None:
        scale = result.pixel_size_nm
        findings.append(
            "Each tile is marked as generated in its metadata."
            + (f" A pixel is {figure(scale, 4)} nm." if scale else "")
        )
    return Conclusion(findings, result.notes)


def sections(result: MicrographsResult, tables: Tables) -> list[Section]:
    if result.extrapolated is None:
        return []
    labels = ["particles.csv lists the particles that were placed in each tile."] * (
        "particles" in tables
    )
    return [
        Section(
            "Tiles",
            [
                Picture("sheet.png", "The first generated tiles. All are in the folder tiles."),
                *labels,
            ],
        )
    ]
