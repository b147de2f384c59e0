"""What the reports on micrographs share."""

from collections.abc import Iterable, Iterator, Sequence

from retentate.core.options import option
from retentate.core.wording import counted, figure, p_value
from retentate.declared.results import ImageScale, Overlay, SampleDifference, SkippedFile
from retentate.report.page import (
    Grid,
    Picture,
    Section,
    Tables,
    records,
)

MAX_ROWS = 60  # images that are listed; the CSV file has them all
DENSITIES = {"per_um2": "per µm²", "per_megapixel": "per megapixel"}
_SOURCES = {"": "none", "given": option("pixel_size"), "given bar": option("scale_bar")}
NO_SCALE = (
    "Images with no pixel size are measured in pixels, and are not compared with images that have one. "
    f"Give {option('pixel_size')}. If a scale bar was found but its label was not read, you can give "
    f"{option('scale_bar')} with the label's length instead."
)


def diameter_units(units: Iterable[str]) -> dict[str, str]:
    return dict.fromkeys(("low", "high"), " or ".join(sorted(set(units))))


def corrected(corrections: Sequence[str]) -> list[str]:
    said = (
        f"The result includes {counted(len(corrections), 'correction')} by hand. The report's section "
        "“How this was made” has the list."
    )
    return [said] if corrections else []


def differences(found: Sequence[SampleDifference]) -> list[str]:
    """The 5% risk of a false difference is divided between the measures."""
    risk = 0.05 / max(len(found), 1)
    return [
        f"The samples {'differ' if own.p < risk else 'show no clear difference'} in "
        f"{own.measure} (p "
        f"{p_value(own.p, '= ')}, with each image as one replicate)."
        + f" With {len(found)} measures compared, p must be under {risk:.2g}."
        * (risk <= own.p < 0.05)
        for own in found
    ]


def pictures_section(pictures: Sequence[Overlay], caption: str) -> Section:
    shown = (Picture(p.picture, f"{p.file} ({p.origin}): {caption}") for p in pictures)
    return Section("What was found", [*shown, "The folder overlays has every image."])


def skipped_files(skipped: Sequence[SkippedFile]) -> Iterator[str]:
    for entry in skipped[:10]:
        yield f"Skipped: {entry.file} {entry.reason}"
    if len(skipped) > 10:
        yield f"{len(skipped) - 10:,} more files were skipped. result.json names them."


def scale_section(scales: Sequence[ImageScale], tables: Tables) -> list[Section]:
    images = tables["images"]
    if "scale_source" not in images:
        return []
    rows = [
        [
            row["file"],
            figure(row["pixel_size_nm"] or None, 4),
            _SOURCES.get(row["scale_source"], row["scale_source"]),
            figure(row["scale_bar_px"] or None, 4),
            str(row["info_bar_px"]),
        ]
        for row in records(images.head(MAX_ROWS))
    ]
    pictures = [
        Picture(
            scale.picture,
            f"{scale.file}: the scale bar measures {scale.bar_px:.1f} pixels between the marks"
            + (
                f", or {figure(scale.bar_px * scale.pixel_size_nm)} nm."
                if scale.pixel_size_nm
                else "."
            ),
        )
        for scale in scales
    ]
    header = ["File", "Pixel (nm)", "From", "Printed bar (px)", "Info bar (px)"]
    return [Section("Scale", [Grid(header, rows), *pictures])]
