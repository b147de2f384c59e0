"""The report of `flux batch`."""

from retentate.core.wording import figure
from retentate.declared.results import BatchResult
from retentate.report.charts.plot import (
    DASHED,
    GREY,
    GUIDE,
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
    Section,
    Tables,
    assumptions_section,
    key_figure,
    labelled,
    with_interval,
)

TITLE = "Flux against concentration"


def key_figures(result: BatchResult) -> list[KeyFigure]:
    return [
        *key_figure(
            "Limiting concentration", result.limiting_concentration, result.concentration_unit
        ),
        *key_figure("Mass transfer, k", result.mass_transfer_lmh, "LMH"),
        *key_figure("Diafilter at", result.diafilter_at, result.concentration_unit),
        *key_figure("Misfit", result.misfit_pct, "%"),
    ]


def column_units(result: BatchResult) -> dict[str, str]:
    return {"concentration": result.concentration_unit}


def conclusion(result: BatchResult) -> Conclusion:
    best, probability = next(iter(result.laws.items()))
    findings = [
        f"The most probable model is {best} ({probability:.0%}). The fit typically misses the "
        f"measured flux by {result.misfit_pct:.1f}%."
    ]
    loss, longest = result.fouling_loss, max(run.time_min for run in result.runs)
    if result.separable and result.fouling_probability > 0.5:
        findings.append(
            f"Apart from the effect of concentration, fouling takes {loss.value:.0%} of the flux in "
            f"{figure(longest)} min."
        )
    elif result.separable:
        findings.append(
            f"No fouling shows. If there is any, it takes under {max(loss.high, 0.01):.0%} of the "
            f"flux in {figure(longest)} min."
        )
    return Conclusion(
        [*findings, "To plan a batch with this model, use `flux diafilter`."], result.cautions
    )


def sections(result: BatchResult, tables: Tables) -> list[Section]:
    unit = result.concentration_unit
    rows = [
        ["Limiting concentration", *with_interval(result.limiting_concentration, unit)],
        ["Mass transfer coefficient, k", *with_interval(result.mass_transfer_lmh, "LMH")],
        ["Best concentration to diafilter", *with_interval(result.diafilter_at, unit)],
        ["Flux lost to fouling, in the longest run", *with_interval(result.fouling_loss, "%", 100)],
    ]
    for name, exponent in (
        ("pressure", result.pressure_exponent),
        ("cross-flow", result.cross_flow_exponent),
    ):
        rows += [[f"Exponent of {name} in the flux", *with_interval(exponent)]] if exponent else []
    runs = [
        [
            run.name,
            *map(
                figure,
                (
                    run.feed_concentration,
                    run.final_concentration,
                    run.time_min,
                    run.pressure_bar,
                    run.cross_flow,
                ),
            ),
        ]
        for run in result.runs
    ]
    header = [
        "Run",
        labelled("From", unit),
        labelled("To", unit),
        "Minutes",
        "Pressure (bar)",
        "Cross-flow",
    ]
    laws = [[name.capitalize(), f"{probability:.0%}"] for name, probability in result.laws.items()]
    return [
        Section(
            "The model", [_chart(result, tables), Grid(["Quantity", "Value", "95% interval"], rows)]
        ),
        Section("The runs", [Grid(header, runs)]),
        Section("The models that were averaged", [Grid(["Model", "Probability"], laws)]),
        assumptions_section(result.roles),
    ]


def _chart(result: BatchResult, tables: Tables) -> Chart:
    curve, across = (
        tables["curve"],
        Axis(labelled("Concentration", result.concentration_unit), is_log=True),
    )
    plot = Plot(across, Axis("Flux (LMH)", 0))
    plot.line(curve.concentration, curve.flux_lmh, "Without fouling", Look(GREY, DASHED))
    plot.band(curve.concentration, curve.flux_lmh_low, curve.flux_lmh_high, look=GUIDE)
    for (name, run), look in with_looks(tables["flux"].groupby("run", sort=False)):
        plot.dots(run.concentration, run.flux_lmh, str(name), look)
        plot.line(
            run.concentration, run.fitted_lmh, str(name), Look(look.colour), size=0.7, note="Fitted"
        )
    return Chart(
        "concentration",
        "Each run is shown with its fit. If film theory holds, the dashed line is straight.",
        [plot],
    )
