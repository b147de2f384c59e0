"""The report of `flux cake`."""

from retentate.core.wording import figure, with_ends
from retentate.declared.results import CakeResult
from retentate.report.charts.plot import Axis, Chart, Look, Plot
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    key_figure,
)
from retentate.report.series_parts import cell, shown_series

TITLE = "Cake filtration"


def key_figures(result: CakeResult) -> list[KeyFigure]:
    return [
        *key_figure("Modified fouling index", result.mfi_s_l2, "s/L²"),
        *key_figure("Specific resistance", result.specific_resistance_m_kg, "m/kg"),
        *key_figure("Medium's resistance", result.medium_resistance_per_m, "per m"),
        *key_figure("Compressibility", result.compressibility),
        *key_figure("Runs", len(result.runs)),
    ]


def column_units(result: CakeResult) -> dict[str, str]:
    return dict.fromkeys(("time_over_volume", "fitted"), "s m²/L")


def conclusion(result: CakeResult) -> Conclusion:
    findings = [
        "The resistance of the filter medium is "
        f"{with_ends(result.medium_resistance_per_m, 'per m')}."
    ]
    if len(result.runs) == 1:
        [run] = result.runs
        findings.append(
            f"Cake filtration runs from {figure(run.from_l_m2)} to {figure(run.until_l_m2)} L/m²."
        )
    return Conclusion(findings, result.cautions)


def sections(result: CakeResult, tables: Tables) -> list[Section]:
    plot, lines = Plot(Axis("Filtrate (L/m²)", 0), Axis("t / v (s m²/L)")), tables["lines"]
    shown, caption = shown_series([run.name for run in result.runs])
    for name, look in shown:
        own = lines[lines.run == name]
        plot.dots(own.volume_l_m2, own.time_over_volume, name, look)
        plot.line(own.volume_l_m2, own.fitted, name, Look(look.colour))
    rows = [
        [
            run.name,
            figure(run.pressure_bar),
            f"{figure(run.from_l_m2)} to {figure(run.until_l_m2)}",
            *map(cell, (run.mfi_s_l2, run.specific_resistance_m_kg, run.medium_resistance_per_m)),
        ]
        for run in result.runs
    ]
    header = [
        "Run",
        "Pressure (bar)",
        "Cake (L/m²)",
        "MFI (s/L²)",
        "Specific resistance (m/kg)",
        "Medium (1/m)",
    ]
    chart = Chart(
        "cake",
        "Time divided by filtrate, t / v. The line is fitted to the stretch that is cake "
        f"filtration.{caption}",
        [plot],
    )
    return [Section("The runs", [chart, Grid(header, rows)]), assumptions_section(result.roles)]
