"""The report of `sem pores`."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from retentate.core.options import option
from retentate.core.wording import counted, figure, joined
from retentate.declared.results import PoreCondition, PoreResult
from retentate.report import sem_parts
from retentate.report.charts.plot import (
    Axis,
    Chart,
    Look,
    Plot,
    with_looks,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Picture,
    Section,
    Tables,
    key_figure,
    ranging,
    records,
)

TITLE = "Pores"


def _swing(row: PoreCondition) -> float:
    return (row.porosity_loose - row.porosity_strict) / 2 / (row.porosity or 1)


def key_figures(result: PoreResult) -> list[KeyFigure]:
    row = max(result.conditions, key=lambda row: (not row.is_unsteady, row.porosity_loose))
    where = f", {row.condition}" * (len(result.conditions) > 1)
    sizes = f"D10 to D90: {figure(row.diameter_p10)} to {figure(row.diameter_p90)}"
    swing = f"{row.porosity_strict:.1%} to {row.porosity_loose:.1%} at other thresholds"
    ends = [("at least", row.porosity_strict), ("at most", row.porosity_loose)] * bool(
        row.is_unsteady
    )
    return [
        *(
            shown
            for end, value in ends
            for shown in key_figure(f"Porosity {end}{where}", value, "%", 100)
        ),
        *key_figure(
            f"Porosity{where}",
            ranging(row.porosity, row.porosity_low, row.porosity_high),
            "%",
            100,
            "from your own masks" if result.has_own_masks else swing,
        ),
        *key_figure(f"D50{where}", row.diameter_median, row.diameter_unit, beside=sizes),
        *key_figure(f"Number {sem_parts.DENSITIES[row.density_unit]}{where}", row.density),
        *key_figure("Pores", result.pores, beside=f"in {counted(result.images, 'image')}"),
    ]


def column_units(result: PoreResult) -> dict[str, str]:
    return sem_parts.diameter_units(row.diameter_unit for row in result.conditions)


def conclusion(result: PoreResult) -> Conclusion:
    sensitive_share = 0.25  # a porosity that moves further with the threshold gets a caution
    found = [row for row in result.conditions if row.pores]
    findings, cautions = sem_parts.corrected(result.corrections), list(result.scale_notes)
    findings += sem_parts.differences(result.differences)
    if len(found) == 1 and (row := found[0]).diameter_median:
        findings.append(
            f"There are {figure(row.density)} pores {sem_parts.DENSITIES[row.density_unit]}. "
            "D10, D50 and D90 are "
            f"{joined(map(figure, (row.diameter_p10, row.diameter_median, row.diameter_p90)))} "
            f"{row.diameter_unit}."
        )
    if unsteady := [row.condition for row in result.conditions if row.is_unsteady]:
        where = f" in {joined(unsteady, 3)}" * (len(result.conditions) > 1)
        cautions.append(
            f"It is not clear which dark areas are pores{where}, so the porosity, count and sizes are "
            f"unsure. Check the overlays, then set {option('threshold')} or give {option('own_masks')}."
        )
    elif result.has_own_masks:
        findings.append("The pores come from your own masks.")
    elif found:
        worst = max(found, key=_swing)
        where = f" ({worst.condition})" if len(result.conditions) > 1 else ""
        (cautions if _swing(worst) > sensitive_share else findings).append(
            "Moving the threshold by a tenth of the pores' depth gives a porosity from "
            f"{worst.porosity_strict:.1%} to {worst.porosity_loose:.1%}{where}."
        )
    else:
        cautions.append(
            "No pore stands out from the surface's own noise and texture. Pores must be darker than the "
            "surface, and several pixels across."
        )
    if result.unresolved:
        cautions.append(
            f"In {joined(result.unresolved, 3)}, most pores are under 5 pixels across. Their sizes are "
            "uncertain, and smaller pores are missed. Use a higher magnification."
        )
    if any(row.diameter_unit == "px" for row in result.conditions):
        cautions.append(sem_parts.NO_SCALE)
    return Conclusion(findings, [*cautions, *sem_parts.skipped_files(result.skipped)])


def sections(result: PoreResult, tables: Tables) -> list[Section]:
    openness = [
        [
            row.condition,
            str(row.images),
            f"{row.pores:,}",
            "–" if row.is_unsteady else f"{row.porosity:.2%}",
            "–"
            if row.porosity_high is None
            else f"{row.porosity_low:.2%} to {row.porosity_high:.2%}",
            f"{row.porosity_strict:.2%} to {row.porosity_loose:.2%}",
            f"{figure(row.density)} {sem_parts.DENSITIES[row.density_unit]}",
        ]
        for row in result.conditions
    ]
    sizes = [
        [
            f"{row.condition} ({row.diameter_unit})",
            *map(
                figure, (row.mean_diameter, row.diameter_p10, row.diameter_median, row.diameter_p90)
            ),
            *map(figure, (row.inscribed_median, row.geometric_mean, row.geometric_sd)),
        ]
        for row in result.conditions
    ]
    images = [
        [
            row["file"],
            f"{row['count']:,}",
            row.get("shows", "–"),
            "–" if np.isnan(np.float64(row["porosity"])) else f"{row['porosity']:.2%}",
            figure(row["mean_diameter_px"]),
        ]
        for row in records(tables["images"].head(sem_parts.MAX_ROWS))
    ]
    return [
        Section(
            "Porosity",
            [
                Grid(
                    [
                        "Condition",
                        "Images",
                        "Pores",
                        "Porosity",
                        "95% interval",
                        "At other thresholds",
                        "Density",
                    ],
                    openness,
                ),
                "Unless you gave a threshold or a mask, the threshold is halfway between the brightness "
                "of the surface and that of the pores' floors. Anything darker is a pore. The 95% interval "
                "comes from the scatter between images. The range beside it comes from moving the threshold "
                "each way by a tenth of that difference in brightness.",
            ],
        ),
        Section(
            "Sizes",
            [
                Grid(
                    [
                        "Condition",
                        "Mean",
                        "D10",
                        "D50",
                        "D90",
                        "Inscribed D50",
                        "Log-normal median",
                        "σg",
                    ],
                    sizes,
                ),
                "A pore's diameter is that of a circle with the same area. Its inscribed diameter is that of "
                "the largest circle that fits in it. σg is the geometric standard deviation. Pores that the "
                "image's edge cuts are left out, and the other pores are weighted to correct for that.",
                *_distributions(result.conditions, tables),
            ],
        ),
        Section(
            "What was found",
            [
                *(
                    Picture(p.picture, f"{p.file} ({p.origin}): {counted(p.count, 'pore')}.")
                    for p in result.pictures
                ),
                "The folder overlays has every image.",
            ],
        ),
        *sem_parts.scale_section(result.scales, tables),
        Section(
            "Images", [Grid(["File", "Pores", "Shows", "Porosity", "Mean diameter (px)"], images)]
        ),
    ]


def _distributions(conditions: Sequence[PoreCondition], tables: Tables) -> Iterator[Chart]:
    fitted = [row for row in conditions if row.geometric_sd]
    for unit in dict.fromkeys(row.diameter_unit for row in fitted):
        plot = Plot(Axis(f"Diameter ({unit})"), Axis("Share of smaller pores", 0))
        for row, look in with_looks(row for row in fitted if row.diameter_unit == unit):
            bins = tables["diameters"][tables["diameters"].condition == row.condition]
            plot.line(bins.high, bins.share.cumsum(), row.condition, look)
            grid = np.geomspace(bins.low.min(), bins.high.max(), 80)
            fit = NormalDist(
                np.log(row.geometric_mean or 1), max(np.log(row.geometric_sd or 1), 1e-3)
            )
            plot.line(
                grid,
                [*map(fit.cdf, np.log(grid))],
                row.condition,
                Look(look.colour),
                size=4,
                note="Log-normal fit",
            )
        yield Chart(
            f"diameters_{unit}", "The diameters, with their log-normal fits as pale bands.", [plot]
        )
