"""The figures of `flux plant`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from retentate.core.calendar import Calendar
from retentate.declared.results import CleaningEvent, LoggedUnits, PlantResult
from retentate.report.charts.plot import (
    DOTTED,
    GREY,
    LIMIT,
    LOOKS,
    MODEL,
    Axis,
    Chart,
    Look,
    Plot,
)
from retentate.report.page import Tables, labelled
from retentate.report.plant_parts import mark_set_aside, time_plot

if TYPE_CHECKING:
    import pandas as pd

_STATES = {
    "filtration": MODEL,
    "relaxation": LOOKS[1],
    "backwash": LIMIT,
    "stop": Look(GREY, shape="cross"),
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
    cycles = tables["cycles"]  # all that release 0.1.0 stored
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
    # A limit that is far off, or a wide band, would flatten the log.
    days, values = result.days_to_limit, [*history[name].agg(["min", "max"])]
    if limit and (not days or days.value < np.inf or abs(limit / history[name].median() - 1) < 0.5):
        values.append(limit)
    values += [] if forecast is None else [*forecast[name].agg(["min", "max"])]
    margin = 0.05 * (np.ptp(values) or values[0])
    ups = (
        Axis(label, min(values) - margin, max(values) + margin),
        Axis(f"Permeability ({permeability_unit(shown)})"),
    )
    plots = [time_plot(calendar, up, _cleanings(result), result.events) for up in ups]
    for plot, column in zip(plots, (name, "permeability"), strict=True):
        plot.dots(calendar.moments(history.day), history[column], "Measured")
        if forecast is not None:
            plot.line(calendar.moments(forecast.day), forecast[column], "Forecast", size=1.4)
    if limit and min(values) <= limit <= max(values):
        plots[0].rule("Limit", LIMIT, y=limit)
    if forecast is not None:
        ahead = forecast[forecast.day >= history.day.max()]
        plots[0].band(calendar.moments(ahead.day), ahead[f"{name}_low"], ahead[f"{name}_high"])
        if f"{name}_line" in forecast:
            plots[0].line(
                calendar.moments(forecast.day),
                forecast[f"{name}_line"],
                "Straight line",
                Look(GREY, DOTTED),
            )
    mark_set_aside(plots[0], tables, calendar)
    caption = "The whole log."
    if forecast is not None:
        caption += " The forecast is at the latest operating conditions."
    if result.reversible_share is not None:
        caption += (
            f" {label.partition(' (')[0]} is shown at the end of each cycle, "
            "and permeability at its start."
        )
    return Chart("permeability", caption, plots)


def _cleanings(result: PlantResult) -> Sequence[CleaningEvent]:
    """Release 0.1.0 stored only their times."""
    return result.cleanings or [
        CleaningEvent("", t, "found", *[np.nan] * 4) for t in result.cleanings_min
    ]


def rates(result: PlantResult, tables: Tables, calendar: Calendar) -> Chart:
    cycles, shown = tables["cycles"], shown_units(result)
    plot = time_plot(calendar, Axis(labelled("TMP rise per minute", shown.tmp)), _cleanings(result))
    rise = cycles.tmp_rise_20c_per_min * shown.tmp_scale
    plot.dots(calendar.moments(cycles.start_min / 1440), rise, look=MODEL)
    return Chart(
        "fouling_rate", "The fouling rate within each cycle, at its mean flux and 20 °C.", [plot]
    )


def states(result: PlantResult, tables: Tables) -> Chart:
    readings, shown = tables["sample_readings"], shown_units(result)
    label, values = labelled("TMP", shown.tmp), readings.tmp * shown.tmp_scale
    if result.held == "pressure":
        label, values = labelled("Flux", shown.flux), readings.flux * shown.flux_scale
    plot = Plot(Axis("Time (min)", is_time=True), Axis(label), 180)
    plot.line(readings.time_min, values, look=Look("#c5ccd3"), size=0.5)
    for state, look in _STATES.items():
        own = readings.state == state
        plot.dots(readings.time_min[own], values[own], state.capitalize(), look)
    return Chart(
        "states", "Some of the readings, to check that the states were recognised.", [plot]
    )
