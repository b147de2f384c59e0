"""The report of `flux size`."""

import numpy as np

from retentate.core.wording import figure
from retentate.declared.results import FilterSizing, VmaxLine
from retentate.report.charts.plot import (
    DASHED,
    DOTTED,
    GREY,
    LIMIT,
    MINUTES,
    ORANGE,
    VERMILION,
    Axis,
    Chart,
    Look,
    Plot,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    key_figure,
    with_interval,
)

TITLE = "Filter sizing"
_BATCH = "The batch, on the least area"


def key_figures(result: FilterSizing) -> list[KeyFigure]:
    return [
        *key_figure(f"Area, with a factor of {result.safety_factor:g}", result.area_m2, "m²"),
        *key_figure("Least area", result.min_area_m2, "m²"),
        *key_figure("Capacity", result.capacity_l_m2, "L/m²"),
        *key_figure("Cartridges", result.cartridges),
        *key_figure("Tested to", result.tested_l_m2, "L/m²"),
    ]


def conclusion(result: FilterSizing) -> Conclusion:
    capacity, _ = with_interval(result.capacity_l_m2, "L/m²")
    known = capacity[0].isdigit()
    if result.max_pressure_bar is not None:
        tested = (
            f"The test filtered {figure(result.tested_l_m2)} L/m² at a constant "
            f"{figure(result.flux_lmh)} LMH, and its pressure rose "
            f"{figure(result.resistance_ratio, 2)}-fold."
        ) + (f" The filter reaches {_pressure(result)} at {capacity}." if known else "")
    else:
        ran = (
            "The test's pressure changed. Corrected to its median pressure, the test filtered"
            if result.sized_at_bar
            else "At constant pressure, the test filtered"
        )
        tested = (
            f"{ran} {figure(result.tested_l_m2)} L/m², and lost "
            f"{1 - 1 / result.resistance_ratio:.0%} of its flux."
        ) + (f" The filter will have lost 90% of its flux at {capacity}." if known else "")
    findings = [
        tested,
        f"The most probable law is {result.laws[0].name} ({result.laws[0].probability:.0%}).",
    ]
    if line := result.classical:
        findings[1] += (
            f" The classical t/V line gives {figure(line.min_area_m2)} m² as the least area."
        )
    return Conclusion(findings, result.cautions)


def _pressure(result: FilterSizing) -> str:
    return (
        f"{figure((result.max_pressure_bar or 0) * result.pressure_scale)} {result.pressure_unit}"
    )


def sections(result: FilterSizing, tables: Tables) -> list[Section]:
    least_probability = 0.005  # a less probable law is not listed
    holds_flux = result.held == "flux"
    rows = [
        [
            f"Area, with a safety factor of {result.safety_factor:g}",
            *with_interval(result.area_m2, "m²"),
        ],
        *[["Cartridges", f"{result.cartridges}", ""]] * bool(result.cartridges),
        ["Least area", *with_interval(result.min_area_m2, "m²")],
        [
            f"Capacity, up to {_pressure(result) if holds_flux else 'a loss of 90%'}",
            *with_interval(result.capacity_l_m2, "L/m²"),
        ],
        ["Load on the least area", f"{figure(result.batch_l / result.min_area_m2.value)} L/m²", ""],
        ["Decided by", f"The {result.limited_by}", ""],
    ]
    note = (
        "The least area is chosen a little above the middle estimate, but the batch may still need "
        "more. Use the area with the safety factor."
    )
    chart = _pressure_chart(result, tables) if holds_flux else _volume_chart(result, tables)
    laws = [
        [law.name, f"{law.probability:.0%}", f"{law.misfit_pct:.2f}%", figure(law.min_area_m2)]
        for law in result.laws
        if law.probability >= least_probability
    ]
    return [
        Section("The area", [Grid(["Quantity", "Value", "95% interval"], rows, [0]), note, chart]),
        Section(
            "The laws that fit", [Grid(["Law", "Probability", "Misfit", "Least area (m²)"], laws)]
        ),
        *([_classical(result.classical, tables)] if result.classical else []),
        assumptions_section(result.roles),
    ]


def _volume_chart(result: FilterSizing, tables: Tables) -> Chart:
    test, ahead = tables["test"], tables["forecast"]
    plot = Plot(MINUTES, Axis("Filtered (L/m²)", 0))
    plot.dots(test.time_min, test.volume_l_m2, "Test")
    plot.line(ahead.time_min, ahead.volume_l_m2, "Forecast")
    plot.band(ahead.time_min, ahead.volume_l_m2_low, ahead.volume_l_m2_high)
    plot.dots(result.batch_min, result.batch_l / result.min_area_m2.value, _BATCH, LIMIT, size=4)
    return Chart(
        "forecast", "The test, and the forecast volume if the pressure stays the same.", [plot]
    )


def _pressure_chart(result: FilterSizing, tables: Tables) -> Chart:
    test, ahead, scale = tables["test"], tables["forecast"], result.pressure_scale
    limit = scale * (result.max_pressure_bar or 0)
    top = 1.25 * max(limit, scale * test.pressure_bar.max())
    plot = Plot(
        Axis("Filtered (L/m²)", 0, is_time=True), Axis(f"Pressure ({result.pressure_unit})", 0, top)
    )
    plot.dots(test.volume_l_m2, scale * test.pressure_bar, "Test")
    plot.line(ahead.volume_l_m2, scale * ahead.pressure_bar, "Forecast")
    plot.band(ahead.volume_l_m2, scale * ahead.pressure_bar_low, scale * ahead.pressure_bar_high)
    plot.rule("Limit", Look(GREY, DASHED), y=limit)
    plot.rule(_BATCH, Look(VERMILION, DOTTED), x=result.batch_l / result.min_area_m2.value)
    return Chart(
        "forecast", "The test, and the forecast pressure if the flux stays the same.", [plot]
    )


def _classical(line: VmaxLine, tables: Tables) -> Section:
    test = tables["test"]
    test = test[test.time_min > 0.05 * test.time_min.max()]
    plot, times = (
        Plot(MINUTES, Axis("t/V (min m²/L)"), 190),
        np.linspace(0, test.time_min.max(), 41),
    )
    slope = 1 / line.vmax_l_m2 if line.vmax_l_m2 > 0 else 0
    plot.line(times, 60 / line.initial_flux_lmh + slope * times, look=Look(ORANGE))
    plot.dots(test.time_min, test.time_min / test.volume_l_m2)
    caption = (
        "Standard blocking gives a straight line. Other laws look nearly straight in a short test, "
        "but curve away later."
    )
    cells = [
        figure(line.vmax_l_m2),
        figure(line.initial_flux_lmh),
        f"{line.r2:.4f}",
        figure(line.min_area_m2),
    ]
    grid = Grid(["Vmax (L/m²)", "Initial flux (LMH)", "R²", "Least area (m²)"], [cells])
    return Section("The classical Vmax line", [Chart("vmax", caption, [plot]), grid])
