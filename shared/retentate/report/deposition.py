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
    "touching": "A cluster has three or more particles, linked by distances of up to 1.5 diameters "
    "(DBSCAN).",
    "paper": "A cluster is a region of at least 37 particles, at 1.5 times the image's density (DBSCAN).",
}


def _has_distribution(result: DepositionResult) -> bool:
    return result.particles >= 10


def key_figures(result: DepositionResult) -> list[KeyFigure]:
    row = max(result.conditions, key=lambda row: row.per_megapixel)
    where = f", {row.condition}" * (len(result.conditions) > 1)
    sizes = f"D10 to D90: {figure(row.diameter_p10)} to {figure(row.diameter_p90)}"
    sizes *= _has_distribution(result)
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
        doubt = ", if the dark spots are particles" * bool(result.may_be_pores)
        yield (
            f"By number, D10, D50 and D90 are {sizes} {only.diameter_unit}."
            if _has_distribution(result)
            else f"The median diameter is {figure(only.diameter_median)} {only.diameter_unit}. "
            "A size distribution needs at least ten particles."
        ) + f" {only.coverage:.1%} of the surface is covered{doubt}."
    if result.taken_for_pores:
        yield (
            "Dark spots were taken for pores, and are not counted. To measure pores, use `sem pores`. "
            f"To count dark spots as particles, give {option('polarity', 'dark')}."
        )
    if result.particles and all(row.uneven_p is None for row in conditions):
        yield (
            "Evenness is not judged. That needs at least ten particles, no heaps, little cake, and at "
            "least 95% of the image."
        )
    if anova := result.anova:
        verdict = "differs" if anova.p < 0.05 else "shows no clear difference"
        yield f"The density {verdict} between conditions (ANOVA, p {p_value(anova.p, '= ')})."
    if judged := [
        row for row in conditions if row.uneven_p is not None and row.concentration_mg_l != 0
    ]:
        uneven = [row.condition for row in judged if (row.uneven_p or 0) <= 0.05]
        where = f" at {joined(uneven)}" if len(conditions) > 1 else ""
        yield (
            f"The deposit is more uneven than random deposition would be{where}."
            if uneven
            else "The deposit is not clearly more uneven than random deposition would be."
        )
    if retained := [row for row in conditions if row.share_retained is not None]:
        shares = (
            f"{figure(100 * (row.share_retained or 0), 2)}% at {row.condition}" for row in retained
        )
        yield f"The share of the fed particles that shows on the surface is {joined(shares)}."
    for row in conditions:
        if row.concentration_mg_l == 0:
            yield (
                f"Blank count ({row.condition}): {figure(row.mean_count, 2)} per image, or "
                f"{figure(row.per_megapixel, 2)} per megapixel. It is not subtracted from the other counts."
            )
    if adapted := result.adapted:
        yield (
            f"The detector {adapted.name} finds {figure(adapted.blank_per_megapixel, 2)} false "
            "particles per megapixel on its clean membrane (the blank count)."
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
            "were searched for particles of 8 px. "
            f"Give {option('diameter')}."
        )
    if result.may_be_pores:
        yield (
            "If the dark spots are pores, use `sem pores`. "
            f"If they are particles, give {option('polarity', 'dark')}."
        )
    yield from result.scale_notes
    if not result.scaled:
        yield sem_parts.NO_SCALE
    if result.incomparable:
        yield (
            "The images seem to differ in magnification, so densities per megapixel and diameters "
            "cannot be compared between them. Give each image a pixel_size in batch.csv."
        )
    if result.detector in ("hough", "threshold"):
        yield (
            "The paper's detectors can find thousands of particles on a bare porous membrane. "
            "Analyse a clean membrane to check this."
        )
    if any(row.coverage > 0.4 for row in result.conditions):
        yield "Particles cover over 40% of the surface in some images. Hidden particles are not counted."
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
            f"{counted(shown.clusters, 'cluster')}. On the left is the middle of the image, with each "
            "particle outlined. On the right is a map of the whole image, with clusters in colour.",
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
                "D50 by volume",
                "In clusters",
            ],
            [_count_row(row) for row in conditions],
        ),
        "A particle's diameter is that of a circle with the same area. D10 and D90 are in brackets. A "
        "particle that the image's edge cuts counts as half in the density, and is left out of the "
        "diameters. Large particles are cut more often, so the diameters are weighted to correct for that.",
        *charts.trend(charted["conditions"], tables["images"], density),
        *(charts.diameters(charted, unit) if _has_distribution(result) else ()),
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
    more = [f"images.csv lists all {result.images:,} images."] * (
        result.images > sem_parts.MAX_ROWS
    )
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
        "look uneven. So the Gini index is compared with 999 random deposits of the same count and minimum "
        "spacing. A p of 0.05 or less means that the deposit is uneven. The paper's ANOVA between ranks "
        "calls nearly every deposit uneven. The last column compares that ANOVA with the random deposits.",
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
