"""The report of `sem analyze`."""

from collections.abc import Iterator, Sequence
from math import isnan

from retentate.core.options import option
from retentate.core.wording import counted, figure, joined, p_value
from retentate.declared.results import ConditionSummary, DepositionResult
from retentate.report import deposition_charts as charts
from retentate.report import sem_parts
from retentate.report.charts.plot import (
    Chart,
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

TITLE = "Particle deposition"
_CLUSTERS = {
    "touching": "A cluster is three or more particles chained within 1.5 diameters (DBSCAN).",
    "paper": "A cluster is a region of at least 37 particles, at 1.5 times the image's density (DBSCAN).",
}


def key_figures(result: DepositionResult) -> list[KeyFigure]:
    row = max(result.conditions, key=lambda row: row.per_megapixel)
    where = f", {row.condition}" * (len(result.conditions) > 1)
    sizes = f"D10 to D90: {figure(row.diameter_p10)} to {figure(row.diameter_p90)}"
    return [
        *key_figure("Particles", result.particles, beside=f"in {counted(result.images, 'image')}"),
        *key_figure(
            f"Number {sem_parts.DENSITIES[row.density_unit]}{where}",
            ranging(row.density, row.density_low, row.density_high),
        ),
        *key_figure(f"D50{where}", row.diameter_median, row.diameter_unit, beside=sizes),
        *key_figure(f"Coverage{where}", row.coverage, "%", 100),
    ]


def column_units(result: DepositionResult) -> dict[str, str]:
    return sem_parts.diameter_units(row.diameter_unit for row in result.conditions)


def conclusion(result: DepositionResult) -> Conclusion:
    return Conclusion(
        [
            *_findings(result),
            *sem_parts.differences(result.differences),
            *sem_parts.corrected(result.corrections),
        ],
        list(_cautions(result)),
    )


def _findings(result: DepositionResult) -> Iterator[str]:
    conditions = result.conditions
    if len(conditions) == 1 and (only := conditions[0]).diameter_median:
        sizes = joined(map(figure, (only.diameter_p10, only.diameter_median, only.diameter_p90)))
        yield (
            f"By number, D10, D50 and D90 are {sizes} {only.diameter_unit}. "
            f"{only.coverage:.1%} of the surface is covered."
        )
    if result.taken_for_pores:
        yield (
            f"Not counted: {counted(result.taken_for_pores, 'dark spot')}, taken for pores. `sem pores` "
            f"measures those, and {option('polarity', 'dark')} counts them as particles."
        )
    if result.particles and all(row.uneven_p is None for row in conditions):
        yield "Evenness is not judged from so few particles, on a heap or a cake, or with much left out."
    if anova := result.anova:
        verdict = "differs" if anova.p < 0.05 else "is not shown to differ"
        yield f"The density {verdict} between conditions (ANOVA, p {p_value(anova.p, '= ')})."
    if judged := [
        row for row in conditions if row.uneven_p is not None and row.concentration_mg_l != 0
    ]:
        uneven = [row.condition for row in judged if (row.uneven_p or 0) <= 0.05]
        where = f" at {joined(uneven)}" if len(conditions) > 1 else ""
        yield (
            f"The deposit is more uneven than random deposition would be{where}."
            if uneven
            else "The deposit is no more uneven than random deposition would be."
        )
    if retained := [row for row in conditions if row.share_retained is not None]:
        shares = (
            f"{figure(100 * (row.share_retained or 0), 2)}% at {row.condition}" for row in retained
        )
        yield f"Of the particles fed, the surface shows {joined(shares)}."
    for row in conditions:
        if row.concentration_mg_l == 0:
            yield (
                f"Blank count ({row.condition}): {figure(row.mean_count, 2)} an image, or "
                f"{figure(row.per_megapixel, 2)} a megapixel. It is not subtracted."
            )
    if adapted := result.adapted:
        yield (
            f"The detector {adapted.name} finds {figure(adapted.blank_per_megapixel, 2)} false "
            "particles a megapixel on its clean membrane (the blank count)."
        )
    if bias := result.bias:
        limits = "" if bias.low is None else f" (95% interval {bias.low:+.1%} to {bias.high:+.1%})"
        yield (
            f"Against your own counts of {counted(bias.images, 'image')}, the detector's bias "
            f"is {bias.value:+.1%}{limits}."
        )


def _cautions(result: DepositionResult) -> Iterator[str]:
    if len(result.origins) > 1:
        yield f"The batch mixes {joined(result.origins)} images. They are kept in separate conditions."
    if estimates := [figure(value) for value in result.estimated_diameters_px if value > 0]:
        yield (
            f"No diameter was given, so it was estimated as {joined(estimates, 5)} px. Check the "
            f"overlays, or give {option('diameter')}."
        )
    if any(map(isnan, result.estimated_diameters_px)):
        yield (
            "No diameter was given, and some images show too few particles to estimate one. They "
            "were searched at 8 px."
        )
    if result.may_be_pores:
        yield (
            "If the dark spots are pores, use `sem pores`. "
            f"If they are particles, say {option('polarity', 'dark')}."
        )
    yield from result.scale_notes
    if not result.scaled:
        yield sem_parts.NO_SCALE
    if result.incomparable:
        yield (
            "The images seem to differ in magnification, so densities a megapixel and diameters "
            "cannot be compared between them. Give each a pixel_size in batch.csv."
        )
    if result.detector in ("hough", "threshold"):
        yield (
            "The paper's detectors can find thousands of particles on a bare porous membrane. "
            "Check a blank."
        )
    if any(row.coverage > 0.4 for row in result.conditions):
        yield "Particles cover over 40% of the surface in places. Those in lower layers are not counted."
    yield from sem_parts.skipped_files(result.skipped)


def sections(result: DepositionResult, tables: Tables) -> list[Section]:
    conditions = result.conditions
    unit = min(row.diameter_unit for row in conditions)  # nm, if any image has a scale
    density, table = "per µm²" if unit == "nm" else "per megapixel", tables["conditions"]
    charted = {**tables, "conditions": table[table.diameter_unit == unit]}
    pictures = [
        Picture(
            shown.picture,
            f"{shown.file} ({shown.origin}): {counted(shown.count, 'particle')} and "
            f"{counted(shown.clusters, 'cluster')}. Left, its middle with each particle outlined; "
            "right, the whole image with clusters in colour.",
        )
        for shown in result.pictures
    ]
    counts: list[str | Grid | Chart] = [
        Grid(
            [
                "Condition",
                "Images",
                "Mean count",
                "Density",
                "95% interval",
                "Coverage",
                "D50 by number",
                "By volume",
                "In clusters",
            ],
            [_count_row(row) for row in conditions],
        ),
        "A diameter is that of the circle of equal area, and D10 and D90 are in brackets. A particle that an "
        "edge cuts is counted, and weighs half in the density. It is left out of the diameters, and the "
        "rest are weighted to make up.",
        *charts.trend(charted["conditions"], tables["images"], density),
        *charts.diameters(charted, unit),
    ]
    images = [
        [
            row["file"],
            row.get("shows", "–"),
            f"{row['count']:,}",
            f"{row['coverage']:.1%}",
            figure(row["gini"], 2),
            figure(row["uneven_p"], 2),
        ]
        for row in records(tables["images"].head(sem_parts.MAX_ROWS))
    ]
    more = [f"images.csv has all {result.images:,}."] * (result.images > sem_parts.MAX_ROWS)
    return [
        Section("Counts", counts),
        Section("What was found", [_CLUSTERS[result.cluster_preset], *pictures]),
        *_evenness(conditions, tables),
        *sem_parts.scale_section(result.scales, tables),
        Section(
            "Images",
            [
                Grid(["File", "Shows", "Count", "Coverage", "Gini", "p, uneven"], images),
                *more,
            ],
        ),
    ]


def _count_row(row: ConditionSummary) -> list[str]:
    def sizes(median: float | None, low: float | None, high: float | None) -> str:
        return (
            f"{figure(median)} {row.diameter_unit} ({figure(low)} to {figure(high)})"
            if median
            else "–"
        )

    return [
        row.condition,
        str(row.images),
        figure(row.mean_count),
        f"{figure(row.density)} {sem_parts.DENSITIES[row.density_unit]}",
        "–"
        if row.density_high is None
        else f"{figure(row.density_low)} to {figure(row.density_high)}",
        f"{row.coverage:.1%}",
        sizes(row.diameter_median, row.diameter_p10, row.diameter_p90),
        sizes(row.volume_median, row.volume_p10, row.volume_p90),
        f"{row.share_in_clusters:.0%}",
    ]


def _evenness(conditions: Sequence[ConditionSummary], tables: Tables) -> list[Section]:
    if "cells" not in tables:
        return []
    rows = [
        [
            row.condition,
            figure(row.gini, 2),
            figure(row.gini_by_chance, 2),
            p_value(row.uneven_p),
            figure(row.largest_to_smallest),
            p_value(row.paper_anova_p),
            p_value(row.anova_p),
        ]
        for row in conditions
        if row.gini is not None
    ]
    blocks: list[str | Grid | Chart] = [
        "Each image is cut into 16 cells, which are ranked by count. Ranking makes even a random deposit "
        "look uneven, so the Gini index is judged against 999 simulated deposits of the same count and "
        "minimum spacing. The paper's ANOVA between ranks is shown as published, where it nearly always "
        "rejects, and judged against those deposits.",
        Grid(
            [
                "Condition",
                "Gini",
                "By chance",
                "p, uneven",
                "Largest / smallest",
                "p, paper's ANOVA",
                "p, against chance",
            ],
            rows,
        ),
        *charts.evenness(tables),
    ]
    return [Section("How even the deposit is", blocks)]
