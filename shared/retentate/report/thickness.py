"""The report of `sem thickness`."""

from retentate.core.wording import figure
from retentate.declared.results import ThicknessResult
from retentate.report import sem_parts
from retentate.report.charts.plot import Axis, Chart, Plot, with_looks
from retentate.report.page import Conclusion, Grid, KeyFigure, Section, Tables, key_figure, records

TITLE = "Thickness"
_MAX_PROFILES = 8  # more lines cannot be told apart


def key_figures(result: ThicknessResult) -> list[KeyFigure]:
    row = result.conditions[0]
    where = f", {row.condition}" * (len(result.conditions) > 1)
    return [
        *key_figure(f"Thickness{where}", row.thickness, row.unit),
        *key_figure(f"Deviation along the section{where}", row.deviation, row.unit),
        *key_figure("Images", result.images),
    ]


def conclusion(result: ThicknessResult) -> Conclusion:
    how = (
        "The thickness is measured at right angles to the faces. A section that is tilted away from the "
        "beam looks thinner than it is."
    )
    no_scale = [sem_parts.NO_SCALE] * any(row.unit == "px" for row in result.conditions)
    return Conclusion(
        [*sem_parts.differences(result.differences), how],
        [*result.cautions, *no_scale, *sem_parts.skipped_files(result.skipped)],
    )


def sections(result: ThicknessResult, tables: Tables) -> list[Section]:
    key, unit = ("um", "µm") if all(row.unit == "µm" for row in result.conditions) else ("px", "px")
    plot = Plot(Axis(f"Along the section ({unit})"), Axis(f"Thickness ({unit})", 0))
    for (file, own), look in with_looks(
        list(tables["profiles"].groupby("file", sort=False))[:_MAX_PROFILES]
    ):
        plot.line(own[f"along_{key}"], own[f"thickness_{key}"], str(file), look)
    conditions = [
        [
            f"{row.condition} ({row.unit})",
            str(row.images),
            figure(row.thickness.value),
            figure(row.deviation, 2),
        ]
        for row in result.conditions
    ]
    images = [
        [
            row["file"],
            row["shows"],
            *(figure(row[f"thickness{part}_px"]) for part in ("", "_min", "_max")),
        ]
        for row in records(tables["images"].head(sem_parts.MAX_ROWS))
    ]
    chart = Chart(
        "profiles", f"The thickness along each section, for up to {_MAX_PROFILES} images.", [plot]
    )
    return [
        Section(
            "Thickness",
            [
                chart,
                Grid(
                    ["Condition", "Images", "Thickness", "Deviation along the section"], conditions
                ),
            ],
        ),
        sem_parts.pictures_section(result.pictures, "the lines show the two faces."),
        *sem_parts.scale_section(result.scales, tables),
        Section(
            "Images", [Grid(["File", "Shows", "Thickness (px)", "Minimum", "Maximum"], images)]
        ),
    ]
