"""The steady steps of pressure in a clean-water run."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Column, Table
from retentate.core.units import convertible
from retentate.declared.options import PermeateLogOptions
from retentate.flux_model.domain.logs.flux import DEFAULT_WINDOW_MIN
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.timeline import Timeline
from retentate.membrane import water
from retentate.membrane.permeate import window_rates
from retentate.membrane.series import spells
from retentate.membrane.steps import rows_of, steady_stretches


def portions_as_flow(
    tables: list[Table], log: PermeateLogOptions
) -> tuple[list[Table], PermeateLogOptions]:
    """Rows that each time a set amount, or collect for a set time, are separate points of flow."""
    amount, found = log.volume or log.mass, []
    if not (amount and log.time):
        return tables, log
    for table in tables:
        if not convertible(table.column(log.time).unit, "h") or not table.column(amount).unit:
            return tables, log
        hours, litres = (
            table.numbers(log.time, "h"),
            table.numbers(amount, "L" if log.volume else "kg"),
        )
        if (
            not any(0.98 * np.nanmax(values) < np.nanmin(values) for values in (hours, litres))
            or len(hours) > 500
        ):
            return tables, log
        if log.mass:
            litres = litres / (log.density_kg_l or water.density_kg_m3(20.0) / 1000)
        flow = Column(pa.array(litres / hours), "L/h")
        found.append(
            table.with_columns({"flow": flow}).noting(
                "Each row was taken as one portion of permeate, with the time that it took to "
                "collect."
            )
        )
    return found, replace(log, time="", volume="", mass="", flux="flow")


def listed_steps(run: Run, steps: Table, pressure: str) -> dict[str, Floats]:
    """Measures the flux for one window from the start of each step in a table of steps."""
    times = [
        name
        for name, column in steps.columns.items()
        if column.type in ("timestamp", "clock") or convertible(column.unit, "min")
    ]
    if not (named := run.options.time and steps.has(run.options.time)) and len(times) != 1:
        raise InputError(
            f"{steps.source} needs one column with the time at which each step starts. Give that "
            "column the same name as the log's time column."
        )
    starts = Timeline.of(steps, run.options.time if named else times[0])
    start_min = starts.minutes
    if starts.kind == "clock" and run.timeline.kind != "number":
        start_min = np.array([run.timeline.on_clock(moment) for moment in start_min])
    elif starts.kind != run.timeline.kind:
        raise InputError(
            f"{steps.source} and {run.table.source} must give time in the same way, such as "
            "timestamps in both."
        )
    start_min, pressure_bar = start_min - run.origin_min, steps.numbers(pressure, "bar(g)")
    window_min = run.options.window_min or DEFAULT_WINDOW_MIN
    flux_lmh = np.array([_mean_flux(run, start, window_min) for start in start_min])
    if (unusable := ~(flux_lmh > 0) | ~(pressure_bar > 0)).any():
        raise InputError(
            f"Row {steps.rows[unusable.argmax()]} of {steps.source} needs a positive pressure, and "
            f"{window_min:g} min of undisturbed flow in {run.table.source} from the step's start. "
            "Correct or delete the row."
        )
    return {"time_min": start_min, "pressure_bar": pressure_bar, "flux_lmh": flux_lmh}


def _mean_flux(run: Run, start_min: float, window_min: float) -> float:
    inside = (run.reading_min >= start_min - 1e-6) & (
        run.reading_min <= start_min + window_min + 1e-6
    )
    if inside.sum() <= run.cumulative:
        return np.nan
    if not run.cumulative:
        return float(np.median(run.readings[inside]))
    time_min = run.reading_min[inside] - run.reading_min[inside][0]
    rates = window_rates(time_min, run.readings[inside], time_min[-1]).rate_per_min
    return 60 * float(rates[0]) if len(rates) else np.nan


def logged_steps(run: Run) -> list[dict[str, Floats]]:
    """Returns the readings of each step that the log's own pressure shows."""
    if "pressure" not in run:
        raise InputError(
            f"Give {option('pressure')}, as a column or a value, or give {option('steps')}."
        )
    start_min, end_min, flux_lmh = run.reading_min, run.reading_min, run.readings
    if run.cumulative:
        length_min = run.options.window_min or min(DEFAULT_WINDOW_MIN, np.ptp(run.reading_min) / 3)
        windows = window_rates(run.reading_min, run.readings, length_min)
        start_min, end_min, flux_lmh = windows.start_min, windows.end_min, 60 * windows.rate_per_min
    times = (start_min + share * (end_min - start_min) for share in (0.1, 0.5, 0.9))
    early, bar, late = (np.abs(run.at("pressure", at_min, in_steps=True)) for at_min in times)
    # A window in which the pressure changed belongs to neither step.
    steady = (change := np.abs(late - early)) <= bar / 100 + 6 * np.nanmedian(change)
    if not len(usable := np.flatnonzero(steady & (flux_lmh > 0) & (bar > np.nanmax(bar) / 50))):
        raise InputError(
            f"No permeate flows at a steady pressure in {run.table.source}. Check the columns of "
            "permeate and pressure."
        )
    start_min, bar, flux_lmh = (values[usable] for values in (start_min, bar, flux_lmh))
    labels = steady_stretches(bar) if len(bar) > 3 else np.cumsum(np.diff(bar, prepend=bar[0]) != 0)
    # A reading for which someone waited, or one of a table with no times, is a step and no ramp.
    waits = np.diff(start_min, prepend=-np.inf)
    is_own = (labels < 0) & (
        (waits > 1.9 * np.median(waits[1:] if len(bar) > 1 else 1)) | (not run.is_timed)
    )
    starts, ends = spells(np.where(is_own, -2 - np.arange(len(bar)), labels))
    steps = [
        *rows_of(labels),
        *(np.arange(a, b) for a, b in zip(starts, ends, strict=True) if is_own[a]),
    ]
    return [
        {"time_min": start_min[rows], "pressure_bar": bar[rows], "flux_lmh": flux_lmh[rows]}
        for rows in sorted(steps, key=lambda rows: rows[0])
    ]
