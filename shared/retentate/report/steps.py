"""The report of `flux steps`."""

from retentate.core.wording import figure
from retentate.declared.results import StepsResult
from retentate.report.charts.plot import (
    DASHED,
    GREY,
    MODEL,
    ORANGE,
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
    interval,
    key_figure,
    labelled,
)
from retentate.report.series_parts import cell, shown_series, spanning

TITLE = "Step test"


def key_figures(result: StepsResult) -> list[KeyFigure]:
    critical, unit = result.critical_flux, result.flux_unit
    judge = result.judged_by.replace("tmp_rise", "rise in TMP")
    return [
        *key_figure("Highest flux that did not foul", critical.above, unit),
        *key_figure("Lowest flux that fouled", critical.below, unit),
        *spanning(
            "Limiting flux",
            [own.limiting_flux for own in result.series] or [result.limiting_flux],
            unit,
        ),
        *key_figure("Series", len(result.series) or None),
        KeyFigure("Stepped", result.stepped.capitalize(), f"Judged by the {judge}"),
    ]


def column_units(result: StepsResult) -> dict[str, str]:
    flux, tmp = result.flux_unit, result.tmp_unit
    rises = dict.fromkeys(("tmp_rise_per_min", "rise_error"), tmp and f"{tmp}/min")
    return {
        "flux": flux,
        "tmp": tmp,
        "permeability_20c": flux and tmp and f"{flux} per {tmp}",
    } | rises


def conclusion(result: StepsResult) -> Conclusion:
    threshold = result.threshold_per_min
    if result.stepped == "pressure":
        rule = (
            "The pressure was stepped. A step fouls if its permeability is 10% "
            "below that of an earlier step."
        )
    elif result.judged_by == "permeability":
        rule = (
            "The flux was stepped, with too few readings to measure how fast TMP climbs. A step "
            "fouls if its permeability is 10% below that of an earlier step. This rule is less sensitive."
        )
    elif threshold:
        rule = (
            f"The flux was stepped. A step fouls if its TMP climbs by more than {figure(threshold)} "
            f"{result.tmp_unit or 'units'} a minute, and by more than the noise can explain."
        )
    else:
        rule = "The flux was stepped. A step fouls if its TMP climbs by more than the noise can explain."
    limit = result.limiting_flux
    return Conclusion(
        [
            f"{rule} Longer steps usually give a lower critical flux.",
            f"The limiting flux's 95% interval is {interval(limit)}."
            if limit
            else "The table has the answer for each series."
            if result.series
            else "A limiting flux needs pressure steps at which the flux levels off.",
        ]
    )


def _series_section(result: StepsResult, tables: Tables) -> Section:
    plot = Plot(Axis(labelled("TMP", result.tmp_unit)), Axis(labelled("Flux", result.flux_unit)))
    shown, caption = shown_series([own.name for own in result.series])
    for name, look in shown:
        steps, curve = (table[table.series == name] for table in (tables["steps"], tables["curve"]))
        plot.dots(steps.tmp, steps.flux, name, look, size=1.5)
        plot.line(curve.tmp, curve.flux, name, Look(look.colour))
    rows = [
        [
            s.name,
            figure(s.critical_flux.above),
            figure(s.critical_flux.below),
            cell(s.limiting_flux),
        ]
        for s in result.series
    ]
    header = [
        "Series",
        "Highest flux that did not foul",
        "Lowest flux that fouled",
        "Limiting flux",
    ]
    return Section(
        "Series",
        [Chart("flux_pressure", f"Flux against pressure.{caption}", [plot]), Grid(header, rows)],
    )


def sections(result: StepsResult, tables: Tables) -> list[Section]:
    if result.series:
        return [_series_section(result, tables)]
    steps, curve = tables["steps"], tables["curve"]
    flux, tmp = labelled("Flux", result.flux_unit), labelled("TMP", result.tmp_unit)
    rise = labelled("TMP rise per minute", result.tmp_unit)
    plot = Plot(Axis(tmp), Axis(flux))
    plot.dots(steps.tmp, steps.flux, "Steps", size=1.5)
    plot.line(curve.tmp, curve.flux, "Fitted")
    if limit := result.limiting_flux:
        plot.rule("Limiting flux", Look(GREY, DASHED), y=limit.value)
    plot.box(
        "Critical flux", Look(ORANGE), y=result.critical_flux.above, y2=result.critical_flux.below
    )
    blocks: list[Chart | Grid] = [Chart("flux_pressure", "Flux against pressure.", [plot])]
    if result.stepped == "flux":
        plot, rate, error = (
            Plot(Axis(flux), Axis(rise), 190),
            steps.tmp_rise_per_min,
            2 * steps.rise_error,
        )
        plot.line(steps.flux, rate)
        plot.dots(steps.flux, rate, look=MODEL)
        plot.rule(look=MODEL, x=steps.flux, y=rate - error, y2=rate + error)
        blocks.append(
            Chart("fouling_rate", "The fouling rate in each step, with its noise.", [plot])
        )
    columns = ["flux", "tmp", "tmp_rise_per_min", "permeability_20c"]
    rows = [[figure(value) for value in row] for row in steps[columns].to_numpy()[:60]]
    return [Section("Steps", [*blocks, Grid([flux, tmp, rise, "Flux / TMP"], rows)])]
