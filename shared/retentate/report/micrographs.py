"""The report of a batch, whether uploaded or made by `gan generate`."""

from retentate.core.wording import figure
from retentate.report.page import Conclusion, Picture, Section, Summary, Tables

TITLE = "Micrographs"


def conclusion(summary: Summary) -> Conclusion:
    findings = []
    if "extrapolated" in summary:
        scale = summary["pixel_size_nm"]
        findings.append(
            "Each tile is marked as generated in its metadata."
            + f" A pixel is {figure(scale, 4)} nm." * bool(scale)
        )
    return Conclusion(findings, summary["notes"])


def sections(summary: Summary, tables: Tables) -> list[Section]:
    if "extrapolated" not in summary:
        return []
    labels = ["particles.csv lists the particles that were laid in each tile."] * (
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
