"""The report of `gan train` and `gan evaluate`."""

import numpy as np

from retentate.core.options import option
from retentate.core.wording import counted, figure
from retentate.declared.results import GeneratorResult
from retentate.imaging.comparison import with_particles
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
    labelled,
)

TITLE = "Generator"


def key_figures(result: GeneratorResult) -> list[KeyFigure]:
    rows, copies, training = result.comparison, result.memorisation, result.training
    misses = [abs(row.generated_mean / row.real_mean - 1) for row in with_particles(rows)]
    return [
        *key_figure("Largest error in a mean count", max(misses, default=None), "%", 100),
        *key_figure(
            "Largest error in a spectrum",
            max((row.spectrum_error_db for row in rows), default=None),
            "dB",
        ),
        *key_figure(
            "Tiles that are copies",
            copies.copied if copies else None,
            beside=f"of {copies and copies.tiles}",
        ),
        *key_figure("Training images", training.images if training else None),
    ]


def conclusion(result: GeneratorResult) -> Conclusion:
    poor_db = 1.5  # a larger error in the spectrum shows to the eye
    few_particles = 100  # fewer are too few to learn from
    same_place = 0.95  # a correlation that two different places do not reach
    findings, cautions, rows = [], [], result.comparison
    if ratios := [
        (row.generated_sd or 0) / row.real_sd for row in with_particles(rows) if row.real_sd
    ]:
        findings.append(
            f"Generated counts scatter {figure(min(ratios), 2)} to {figure(max(ratios), 2)} times as "
            "much as real counts."
        )
    if rows:
        error_db = float(np.mean([row.spectrum_error_db for row in rows]))
        findings.append(
            f"On average, the generated power spectrum is {figure(error_db, 2)} dB from the real one."
        )
        if error_db > poor_db:
            cautions.append("The texture is not yet like the real one. Train for longer.")
        if (fewest := min(row.real_images for row in rows)) < 5:
            cautions.append(
                f"A condition has only {counted(fewest, 'real image')} to compare with, so much "
                "of any difference may be chance."
            )
    if copies := result.memorisation:
        chance = ""
        if copies.mirrored_nearest is not None:
            chance = (
                f" Chance alone gives {copies.mirrored_nearest:.2f}, as measured on mirrored tiles."
            )
            if copies.mirrored_nearest < same_place < copies.real_nearest:
                cautions.append(
                    "Some real tiles show the same place as a training image, so this check is "
                    "not independent. Evaluate on images of other places."
                )
        (cautions if copies.copied else findings).append(
            f"Of {copies.tiles} tiles checked, {copies.copied or 'none'} copied a place in "
            f"{counted(copies.images_searched, 'training image')}. The best correlation with those images "
            f"is {copies.generated_nearest:.2f} for a generated tile, and {copies.real_nearest:.2f} for a "
            f"real tile that was not used in training.{chance}"
        )
    if training := result.training:
        findings.append(
            f"Training used {counted(training.images, 'image')}, with {result.condition} from "
            f"{result.range[0]:g} to {result.range[1]:g}. It ran {counted(training.steps, 'step')} "
            f"in {figure(training.minutes, 2)} minutes on the {training.device}."
        )
        if (particles := training.particles) < few_particles:
            cautions.append(
                f"The training images show {counted(particles, 'particle')} in all, which is too few "
                f"to learn from. If they have more, check {option('diameter')} and {option('polarity')}."
            )
        if left_out := training.left_out_images:
            cautions.append(
                f"{counted(left_out, 'image')} had no value of the condition, or could not be analysed."
            )
    return Conclusion(findings, cautions)


def sections(result: GeneratorResult, tables: Tables) -> list[Section]:
    found = [_comparison(result, tables)] if result.comparison else []
    if training := result.training:
        plot, losses = Plot(Axis("Step", is_time=True), Axis("Loss"), 180), tables["losses"]
        for name, look in with_looks(("generator", "critic")):
            if losses[name].notna().any():
                plot.line(losses.step, losses[name], name.capitalize(), look)
        sheets = [
            Picture(
                name,
                f"Generated after {int(name[4:-4]):,} steps, from the lowest condition to the highest.",
            )
            for name in training.sheets
        ]
        found.append(
            Section("Training", [*sheets, Chart("losses", "The loss during training.", [plot])])
        )
    return found


def _comparison(result: GeneratorResult, tables: Tables) -> Section:
    table, name = tables["comparison"], labelled(result.condition, result.unit)
    counts, spectrum = (
        Plot(Axis(name), Axis("Particles per tile")),
        tables["spectra"].groupby("cycles_per_px").mean(),
    )
    power = Plot(
        Axis("Frequency (cycles per pixel)", is_log=True), Axis("Power (grey levels²)", is_log=True)
    )
    for kind, look in with_looks(("real", "generated")):
        mean, spread, label = (
            table[f"{kind}_mean"],
            table[f"{kind}_sd"].astype(float),
            kind.capitalize(),
        )
        counts.line(table.condition, mean, label, look)
        counts.dots(table.condition, mean, label, look)
        counts.rule(label, Look(look.colour), x=table.condition, y=mean - spread, y2=mean + spread)
        power.line(spectrum.index, spectrum[kind] + 1e-9, label, look)
    measures = ("tiles", "mean", "sd", "gini", "clusters")
    rows = [
        [
            f"{row.condition:g}" + (" (not trained)" if not row.trained else ""),
            *(
                f"{figure(getattr(row, f'generated_{m}'))} / {figure(getattr(row, f'real_{m}'))}"
                for m in measures
            ),
        ]
        for row in result.comparison
    ]
    return Section(
        "Generated against real",
        [
            Picture(
                "sheet.png",
                "Each row has two real tiles (left) and two generated tiles (right). The condition rises "
                "from top to bottom.",
            ),
            f"Both kinds of tile are {result.tile_px} px square, and were counted by the same "
            "detector. Each cell gives the generated value, and then the real value.",
            Grid([name, "Tiles", "Mean count", "Standard deviation", "Gini", "Clusters"], rows),
            Chart(
                "comparison",
                "Counts with their standard deviation, and the power spectrum.",
                [counts, power],
            ),
        ],
    )
