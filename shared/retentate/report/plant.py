"""The report of `flux plant`."""

from math import isnan

import numpy as np

from retentate.core.wording import figure
from retentate.declared.results import PlantResult
from retentate.report.charts import BLUE, GREY, INK, ORANGE, VERMILION, new_chart, thinned
from retentate.report.page import Chart, Conclusion, Grid, Section, Tables, interval

TITLE = "Plant log"
_MARKS = {
    "filtration": (BLUE, "o"),
    "relaxation": (ORANGE, "s"),
    "backwash": (VERMILION, "v"),
    "stop": (GREY, "x"),
}


def _units(result: PlantResult) -> tuple[str, str, str]:
    """Returns the units of flux, pressure and permeability."""
    flux, tmp = (unit or "as logged" for unit in (result.flux_unit, result.tmp_unit))
    return flux, tmp, f"{result.flux_unit or 'flow'} per {result.tmp_unit or 'pressure'}"


def conclusion(result: PlantResult) -> Conclusion:
    at_20c = " at 20 °C" if result.temperature_corrected else ""
    findings = [
        f"The permeability{at_20c} is now {figure(result.permeability_now)} "
        f"({_units(result)[2]}); its best in this log was {figure(result.clean_permeability)}."
    ]
    if not isnan((daily := result.irreversible_pct_per_day).value):
        findings[0] += f" The resistance changes by {interval(daily)}% a day."
    if (share := result.reversible_share) is not None:
        findings.append(
            f"Pauses and backwashes removed {share:.1%} of the fouling that built up within the "
            f"{result.cycle_count:,} cycles."
        )
    if (days := result.days_to_limit) and days.low > 0:
        latest = f"to {figure(days.high)} days" if days.high > 0 else "days or more"
        findings.append(
            f"At the latest flux and temperature, the limit is {figure(days.low)} {latest} "
            "away. This extends a straight line, and fouling often speeds up."
        )
    cautions = []
    if result.cycle_count < 6:
        cautions.append(
            "With fewer than six cycles, the trend includes fouling that a pause or backwash might "
            "remove."
        )
    if not at_20c:
        cautions.append("With no --temperature, a change of 1 °C looks like 2.5% of fouling.")
    return Conclusion(findings, cautions)


def sections(result: PlantResult, tables: Tables) -> list[Section]:
    flux, tmp, _ = _units(result)
    medians = result.cycle_medians
    cycle_rows = [
        [label, figure(medians[key])]
        for key, label in {
            "duration_min": "Length (min)",
            "flux": f"Flux ({flux})",
            "tmp": f"TMP ({tmp})",
            "tmp_rise_20c_per_min": f"Rise in TMP per minute ({tmp})",
        }.items()
    ]
    shares = [[state.capitalize(), f"{share:.1%}"] for state, share in result.time_shares.items()]
    note = (
        f"Time counts from {result.time_zero}. With no flow the gauge reads "
        f"{figure(result.idle_tmp)} ({tmp}), which was subtracted."
    )
    cycles: list[Chart | Grid] = [
        _rates(result, tables),
        Grid(["The median cycle", ""], cycle_rows),
    ]
    return [
        Section("Irreversible fouling", [_permeability(result, tables)]),
        Section(
            "Reversible fouling", cycles if result.cycle_count else ["No cycle was measurable."]
        ),
        Section("States", [_states(result, tables), Grid(["State", "Readings"], shares), note]),
    ]


def _permeability(result: PlantResult, tables: Tables) -> Chart:
    cycles, trend = thinned(tables["cycles"]), result.trend
    chart, axes = new_chart("Time (days)", f"Permeability ({_units(result)[2]})")
    for column, label, colour in (
        ("end", "End of a cycle", GREY),
        ("start", "Start of a cycle", INK),
    ):
        values = 1 / cycles[f"{column}_resistance"].where(lambda r: r > result.trend.now / 10)
        axes.plot(cycles.start_min / 1440, values, "o", color=colour, markersize=1.5, label=label)
    days = np.linspace(trend.since_min, result.end_min, 50) / 1440
    resistance = trend.now + np.nan_to_num(trend.per_day.value) * (days - days[-1])
    axes.plot(days, 1 / resistance, color=BLUE, linewidth=2, label="Trend")
    for cleaned_min in result.cleanings_min:
        axes.axvline(cleaned_min / 1440, color=ORANGE, linestyle=":")
    axes.set(ylim=(0, 1.35 * result.clean_permeability))
    axes.legend(markerscale=3, loc="lower left", ncols=3)
    caption = (
        "The trend runs from the last cleaning. Dotted lines mark recoveries taken for cleanings."
    )
    return Chart("permeability", caption, chart)


def _rates(result: PlantResult, tables: Tables) -> Chart:
    cycles = thinned(tables["cycles"])
    chart, axes = new_chart("Time (days)", f"TMP rise per minute ({_units(result)[1]})", 2.8)
    axes.plot(cycles.start_min / 1440, cycles.tmp_rise_20c_per_min, "o", color=BLUE, markersize=1.5)
    return Chart("fouling_rate", "The fouling rate within each cycle.", chart)


def _states(result: PlantResult, tables: Tables) -> Chart:
    readings = tables["sample_readings"]
    chart, axes = new_chart("Time (min)", f"TMP ({_units(result)[1]})", 2.8)
    axes.plot(readings.time_min, readings.tmp, color="#dde2e7")
    for state, (colour, marker) in _MARKS.items():
        if len(part := readings[readings.state == state]):
            axes.plot(part.time_min, part.tmp, marker, color=colour, markersize=3, label=state)
    chart.legend(loc="outside upper left", ncols=4)
    return Chart(
        "states",
        "Some cycles from the middle of the log, to check that the states were recognised.",
        chart,
    )
