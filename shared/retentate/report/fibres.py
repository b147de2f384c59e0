"""The report of `sem fibres`."""

from retentate.core.wording import figure
from retentate.declared.results import FibreResult
from retentate.report import sem_parts
from retentate.report.charts.plot import Axis, Chart, Plot, with_looks
from retentate.report.page import Conclusion, Grid, KeyFigure, Section, Tables, key_figure, records

TITLE = "Fibres"


def key_figures(result: FibreResult) -> list[KeyFigure]:
    row = result.conditions[0]
    where = f", {row.condition}" * (len(result.conditions) > 1)
    sizes = f"D10 to D90: {figure(row.diameter_p10)} to {figure(row.diameter_p90)}"
    return [
        *key_figure(f"Median diameter{where}", row.diameter, row.diameter_unit, beside=sizes),
        *key_figure(f"Porosity{where}", row.porosity, "%", 100),
        *key_figure(
            f"Alignment{where}", round(row.alignment, 2), beside="0 is random, and 1 is parallel"
        ),
        *key_figure("Images", result.images),
    ]


def column_units(result: FibreResult) -> dict[str, str]:
    return sem_parts.diameter_units(row.diameter_unit for row in result.conditions)


def conclusion(result: FibreResult) -> Conclusion:
    depth = (
        "The porosity is the share of the image in which no fibre shows. It depends on how deep "
        "into the mat the image sees, and is not the open share of the mat's volume."
    )
    no_scale = [sem_parts.NO_SCALE] * any(row.diameter_unit == "px" for row in result.conditions)
    return Conclusion(
        [*sem_parts.differences(result.differences), depth],
        [*result.cautions, *no_scale, *sem_parts.skipped_files(result.skipped)],
    )


def sections(result: FibreResult, tables: Tables) -> list[Section]:
    charts = []
    for unit in dict.fromkeys(row.diameter_unit for row in result.conditions):
        plot = Plot(Axis(f"Diameter ({unit})"), Axis("Share of thinner fibres", 0))
        for row, look in with_looks(row for row in result.conditions if row.diameter_unit == unit):
            bins = tables["diameters"][tables["diameters"].condition == row.condition]
            plot.line(bins.high, bins.share.cumsum(), row.condition, look)
        charts.append(
            Chart(
                f"diameters_{unit}",
                "The distribution of diameters. Fibres with sharp edges have the most weight.",
                [plot],
            )
        )
    directions = Plot(Axis("Angle from the horizontal (°)"), Axis("Share of fibre", 0))
    for (label, own), look in with_looks(tables["orientation"].groupby("condition", sort=False)):
        directions.line(own.angle_deg, own.share, str(label), look)
    conditions = [
        [
            f"{row.condition} ({row.diameter_unit})",
            str(row.images),
            *map(figure, (row.diameter_p10, row.diameter.value, row.diameter_p90)),
            f"{row.porosity.value:.1%}",
            f"{row.alignment:.2f}",
        ]
        for row in result.conditions
    ]
    images = [
        [
            row["file"],
            row["shows"],
            figure(row["median_diameter_px"]),
            f"{row['porosity']:.1%}",
            f"{row['porosity_low']:.0%} to {row['porosity_high']:.0%}",
        ]
        for row in records(tables["images"].head(sem_parts.MAX_ROWS))
    ]
    return [
        Section(
            "Diameters",
            [
                *charts,
                Grid(
                    ["Condition", "Images", "D10", "D50", "D90", "Porosity", "Alignment"],
                    conditions,
                ),
            ],
        ),
        Section(
            "Orientation",
            [
                Chart(
                    "orientation",
                    "The fibres' directions, anticlockwise, in steps of 10°.",
                    [directions],
                )
            ],
        ),
        sem_parts.pictures_section(
            result.pictures, "the lines show some of the measured diameters."
        ),
        *sem_parts.scale_section(result.scales, tables),
        Section(
            "Images",
            [Grid(["File", "Shows", "Median diameter (px)", "Porosity", "Porosity range"], images)],
        ),
    ]
