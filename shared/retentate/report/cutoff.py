"""The report of `flux cutoff`."""

from math import isfinite

from retentate.core.wording import figure
from retentate.declared.results import CutoffResult, Estimate
from retentate.report.charts.plot import LIMIT, Axis, Chart, Look, Plot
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

TITLE = "Molar-mass cut-off"


def _said(cutoff: Estimate) -> str:
    if isfinite(cutoff.value):
        return cell(cutoff)
    return f"Above {figure(cutoff.low)}" if cutoff.low else f"Below {figure(cutoff.high)}"


def key_figures(result: CutoffResult) -> list[KeyFigure]:
    first, cutoffs = result.series[0], [own.cutoff_da for own in result.series]
    found = spanning("Cut-off", cutoffs, "Da")
    if not any(isfinite(cutoff.value) for cutoff in cutoffs):
        found = [KeyFigure("Cut-off", f"{_said(first.cutoff_da)} Da", "Outside the data")]
    if len(result.series) == 1:
        found += key_figure("50% rejection at", first.half_da, "Da") + key_figure(
            "Solutes", first.solutes
        )
    else:
        found += key_figure("Series", len(result.series))
    return found + key_figure("Misfit", max(own.misfit for own in result.series), "points", 100)


def conclusion(result: CutoffResult) -> Conclusion:
    cautions = []
    if not all(isfinite(own.cutoff_da.value) for own in result.series):
        cautions.append(
            "A cut-off needs one solute with a rejection under 90%, and one over 90%. Test a "
            "larger or a smaller solute."
        )
    if any(own.misfit > 0.05 for own in result.series):
        cautions.append(
            "The solutes do not lie on one smooth curve. Their shape or charge may differ."
        )
    return Conclusion(
        ["The cut-off holds for solutes of the tested kind, at the tested flux."], cautions
    )


def sections(result: CutoffResult, tables: Tables) -> list[Section]:
    plot = Plot(Axis("Molar mass (Da)", is_log=True), Axis("Rejection (%)"))
    shown, caption = shown_series([own.name for own in result.series])
    for name, look in shown:
        read, curve = (t[t.series.fillna("") == name] for t in (tables["points"], tables["curves"]))
        plot.dots(read.molar_mass_da, 100 * read.rejection, name or "Solutes", look, size=1.5)
        plot.line(curve.molar_mass_da, 100 * curve.rejection, name or "Fitted", Look(look.colour))
    plot.rule("90%", LIMIT, y=90)
    rows = [
        [s.name or "All", _said(s.cutoff_da), figure(s.half_da), str(s.solutes)]
        for s in result.series
    ]
    table = Grid(["Series", "Cut-off (Da)", "50% rejection (Da)", "Solutes"], rows)
    return [
        Section(
            "The sieving curve",
            [Chart("sieving", f"Rejection against molar mass.{caption}", [plot]), table],
        ),
        assumptions_section(result.roles),
    ]
