"""The figures of `flux plant`."""

from typing import TYPE_CHECKING

from retentate.core.calendar import Calendar
from retentate.declared.results import LoggedUnits, PlantResult
from retentate.report.charts import BLUE, GREY, INK, ORANGE, VERMILION, new_chart, thinned
from retentate.report.page import Chart, Tables, labelled
from retentate.report.plant_parts import time_panels

if TYPE_CHECKING:
    import pandas as pd

_MARKS = {
    "filtration": (BLUE, "o"),
    "relaxation": (ORANGE, "s"),
    "backwash": (VERMILION, "v"),
    "stop": (GREY, "x"),
}


def shown_units(result: PlantResult) -> LoggedUnits:
    return result.logged_units or LoggedUnits(result.flux_unit, 1, result.tmp_unit, 1)


def permeability_unit(shown: LoggedUnits) -> str:
    return f"{shown.flux or 'flow'} per {shown.tmp or 'pressure'}"


def _plain(table: "pd.DataFrame") -> "pd.DataFrame":
    return table.rename(columns=lambda name: name.partition(" (")[0])


def _history(tables: Tables) -> "pd.DataFrame":
    if "history" in tables:
        return _plain(tables["history"])
    cycles = thinned(tables["cycles"])  # all that release 0.1.0 stored
    return cycles.assign(day=cycles.start_min / 1440, permeability=cycles.permeability_20c)


def whole_log(result: PlantResult, tables: Tables, calendar: Calendar) -> Chart:
    shown, history = shown_units(result), _history(tables)
    forecast = _plain(tables["forecast"]) if "forecast" in tables else None
    name = "flux" if result.flux_limit or result.held == "pressure" else "tmp"
    label, limit = (
        (labelled("Flux", shown.flux), (result.flux_limit or 0) * shown.flux_scale)
        if name == "flux"
        else (labelled("TMP", shown.tmp), (result.tmp_limit or 0) * shown.tmp_scale)
    )
    labels = [label, f"Permeability\n({permeability_unit(shown)})"]
    chart, panels = time_panels(calendar, labels, result.cleanings_min)
    for axes, column in zip(panels, (name, "permeability"), strict=True):
        size = 1.5 if len(history) > 200 else 3
        axes.plot(
            calendar.moments(history.day),
            history[column],
            "o",
            color=INK,
            markersize=size,
            alpha=0.6,
        )
        if forecast is not None:
            axes.plot(
                calendar.moments(forecast.day),
                forecast[column],
                color=BLUE,
                linewidth=2,
                label="Trend and forecast",
            )
    top, days = panels[0], result.days_to_limit
    # A limit that is far off would flatten the log.
    if limit and (
        not days or days.value < float("inf") or abs(limit / history[name].median() - 1) < 0.5
    ):
        top.axhline(limit, color=VERMILION, linestyle="--", label="Limit")
    if forecast is not None:
        ends, ahead = top.get_ylim(), forecast[forecast.day >= history.day.max()]
        top.fill_between(
            calendar.moments(ahead.day),
            ahead[f"{name}_low"],
            ahead[f"{name}_high"],
            color=BLUE,
            alpha=0.2,
            linewidth=0,
            label="95% interval",
        )
        top.set(ylim=ends)
    if top.get_legend_handles_labels()[0]:
        chart.legend(*top.get_legend_handles_labels(), loc="outside upper left", ncols=4)
    caption = "The whole log."
    if forecast is not None:
        caption += " Trend and forecast are at the latest operating conditions."
    if result.reversible_share is not None:
        caption += (
            f" {label.partition(' (')[0]} is at the end of cycles, and permeability at their start."
        )
    return Chart("permeability", caption, chart)


def rates(result: PlantResult, tables: Tables, calendar: Calendar) -> Chart:
    cycles, shown = thinned(tables["cycles"]), shown_units(result)
    chart, (axes,) = time_panels(
        calendar, [labelled("TMP rise per minute", shown.tmp)], result.cleanings_min
    )
    rise = cycles.tmp_rise_20c_per_min * shown.tmp_scale
    axes.plot(
        calendar.moments(cycles.start_min / 1440),
        rise,
        "o",
        color=BLUE,
        markersize=1.5 if len(cycles) > 200 else 3,
    )
    return Chart(
        "fouling_rate", "The fouling rate within each cycle, at its mean flux and 20 °C.", chart
    )


def states(result: PlantResult, tables: Tables) -> Chart:
    readings, shown = tables["sample_readings"], shown_units(result)
    label, values = labelled("TMP", shown.tmp), readings.tmp * shown.tmp_scale
    if result.held == "pressure":
        label, values = labelled("Flux", shown.flux), readings.flux * shown.flux_scale
    readings = readings.assign(value=values)
    chart, axes = new_chart("Time (min)", label, 2.8)
    axes.plot(readings.time_min, readings.value, color="#dde2e7")
    for state, (colour, marker) in _MARKS.items():
        if len(part := readings[readings.state == state]):
            axes.plot(part.time_min, part.value, marker, color=colour, markersize=3, label=state)
    chart.legend(loc="outside upper left", ncols=4)
    caption = "Some of the readings, to check that the states were recognised."
    return Chart("states", caption, chart)
