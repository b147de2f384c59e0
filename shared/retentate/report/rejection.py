"""The report of `flux rejection`."""

from retentate.core.wording import figure, with_ends
from retentate.declared.results import RejectionResult
from retentate.report.charts.plot import DASHED, Axis, Chart, Look, Plot
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    key_figure,
)
from retentate.report.series_parts import cell, shown_series, spanning

TITLE = "Rejection"


def key_figures(result: RejectionResult) -> list[KeyFigure]:
    named = {
        "reflection": ("Reflection, σ", ""),
        "solute_permeability_lmh": ("Solute permeability, P", "LMH"),
        "b_lmh": ("Solution-diffusion, B", "LMH"),
        "a_lmh_bar": ("Water permeability, A", "LMH/bar"),
    }
    found = [
        f
        for key, (label, unit) in named.items()
        for f in spanning(label, [getattr(s, key) for s in result.series], unit)
    ]
    return found + key_figure("Series", len(result.series))


def conclusion(result: RejectionResult) -> Conclusion:
    findings = []
    if len(result.series) == 1 and (own := result.series[0]).spiegler_kedem_misfit is not None:
        findings.append(
            f"Spiegler-Kedem misses the rejections by {figure(100 * own.spiegler_kedem_misfit, 2)} "
            "percentage points. Solution-diffusion misses them by "
            f"{figure(100 * own.diffusion_misfit, 2)}, with a B of {with_ends(own.b_lmh, 'LMH')}."
        )
    is_real = result.roles.get("polarisation") != "none"
    findings.append(
        "The parameters describe the real rejection, at the membrane's surface."
        if is_real
        else "The parameters describe the observed rejection, so they include any concentration "
        "polarisation."
    )
    return Conclusion(findings, result.cautions)


def sections(result: RejectionResult, tables: Tables) -> list[Section]:
    plot, points = Plot(Axis("Flux (LMH)", 0), Axis("Rejection (%)")), tables["points"]
    column = "real_rejection" if "real_rejection" in points else "rejection"
    shown, caption = shown_series([own.name for own in result.series])
    for own, (name, look) in zip(result.series, shown, strict=False):
        read, curve = (
            table[table.series.fillna("") == name] for table in (points, tables["curves"])
        )
        curve = curve[curve.flux_lmh >= 0.7 * read.flux_lmh.min()]
        plot.dots(read.flux_lmh, 100 * read[column], name or "Points", look, size=1.5)
        plot.line(
            curve.flux_lmh, 100 * curve.spiegler_kedem, name or "Spiegler-Kedem", Look(look.colour)
        )
        if len(shown) == 1 or not own.reflection:
            plot.line(
                curve.flux_lmh,
                100 * curve.solution_diffusion,
                name or "Solution-diffusion",
                Look(look.colour, DASHED),
            )
    rows = [
        [
            own.name or "All",
            *map(cell, (own.reflection, own.solute_permeability_lmh, own.b_lmh, own.a_lmh_bar)),
            own.better,
        ]
        for own in result.series
    ]
    chart = Chart(
        "rejection",
        f"The {column.replace('_', ' ')} against the flux, with the fits.{caption}",
        [plot],
    )
    header = ["Series", "σ", "P (LMH)", "B (LMH)", "A (LMH/bar)", "Fits better"]
    return [Section("The fits", [chart, Grid(header, rows)]), assumptions_section(result.roles)]
