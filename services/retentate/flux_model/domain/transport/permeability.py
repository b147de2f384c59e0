"""Permeability as the slope of flux against pressure, over a run with pressure steps."""

import numpy as np
from scipy.special import stdtrit

from retentate.core import water
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import convertible
from retentate.declared.results import Estimate, PermeabilityResult
from retentate.flux_model.domain.logs.plateaus import find_plateaus
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.series import DEFAULT_WINDOW_MIN
from retentate.flux_model.domain.logs.timeline import Timeline
from retentate.flux_model.domain.logs.windows import window_rates
from retentate.flux_model.domain.transport.properties import resistance_per_m

# All were chosen by judgement. A window is steady if its pressure changes by at most this share
# plus this many median changes. Below the last share of the highest pressure, the rig is idle.
_STEADY_SHARE, _STEADY_MEDIANS, _IDLE_SHARE = 0.01, 6, 0.02


def listed_steps(run: Run, steps: Table) -> dict[str, Floats]:
    """Measures the flux for one window from the start of each step in a table of steps."""
    pressure = str(run.options.pressure_bar or "Pressure")
    times = [
        name
        for name, column in steps.columns.items()
        if column.type in ("timestamp", "clock") or convertible(column.unit, "min")
    ]
    if not (named := run.options.time and steps.has(run.options.time)) and len(times) != 1:
        raise InputError(
            f"{steps.source} needs one column with the time at which each step starts. "
            "Name it like the log's."
        )
    starts = Timeline.of(steps, run.options.time if named else times[0])
    start_min = starts.minutes
    if starts.kind == "clock" and run.timeline.kind != "number":
        start_min = np.array([run.timeline.on_clock(moment) for moment in start_min])
    elif starts.kind != run.timeline.kind:
        raise InputError(f"{steps.source} and {run.table.source} must give time in the same way.")
    start_min, pressure_bar = start_min - run.origin_min, steps.numbers(pressure, "bar(g)")
    window_min = run.window_min or DEFAULT_WINDOW_MIN
    flux_lmh = np.array([_mean_flux(run, start, window_min) for start in start_min])
    if (unusable := ~(flux_lmh > 0) | ~(pressure_bar > 0)).any():
        raise InputError(
            f"Row {steps.rows[unusable.argmax()]} of {steps.source} needs a positive pressure, and "
            f"{window_min:g} min of undisturbed flow in {run.table.source} from its time."
        )
    return {"time_min": start_min, "pressure_bar": pressure_bar, "flux_lmh": flux_lmh}


def _mean_flux(run: Run, start_min: float, window_min: float) -> float:
    inside = (run.time_min >= start_min - 1e-6) & (run.time_min <= start_min + window_min + 1e-6)
    if inside.sum() <= run.cumulative:
        return np.nan
    if not run.cumulative:
        return float(np.median(run.readings[inside]))
    time_min = run.time_min[inside] - run.time_min[inside][0]
    rates = window_rates(time_min, run.readings[inside], time_min[-1]).rate_per_min
    return 60 * float(rates[0]) if len(rates) else np.nan


def logged_steps(run: Run) -> dict[str, Floats]:
    """Finds the steps in the log's own pressure column, and takes the median flux of each."""
    if not isinstance(pressure := run.options.pressure_bar, str):
        raise InputError(
            f"Name the log's pressure column with {option('pressure')}, or give {option('steps')}."
        )
    start_min = end_min = run.time_min
    flux_lmh = run.readings
    if run.cumulative:
        windows = window_rates(run.time_min, run.readings, run.window_min or DEFAULT_WINDOW_MIN)
        start_min, end_min, flux_lmh = windows.start_min, windows.end_min, 60 * windows.rate_per_min
    early, middle, late = (
        run.condition(
            pressure,
            "bar(g)",
            start_min + share * (end_min - start_min),
            in_steps=True,
        )
        for share in (0.1, 0.5, 0.9)
    )
    if np.nanmedian(middle) < 0:  # a suction gauge
        middle = -middle
    # A window in which the pressure changed belongs to neither step.
    change = np.abs(late - early)
    steady = change <= _STEADY_SHARE * middle + _STEADY_MEDIANS * np.nanmedian(change)
    usable = np.flatnonzero(steady & (flux_lmh > 0) & (middle > _IDLE_SHARE * np.nanmax(middle)))
    steps = [usable[rows] for rows in find_plateaus(middle[usable])]
    return {
        "time_min": np.array([start_min[rows[0]] for rows in steps]),
        "pressure_bar": np.array([np.median(middle[rows]) for rows in steps]),
        "flux_lmh": np.array([np.median(flux_lmh[rows]) for rows in steps]),
    }


def fit_permeability(run: Run, steps: dict[str, Floats]) -> PermeabilityResult:
    """Regresses flux on pressure by ordinary least squares, with Student's t interval."""
    pressure_bar, flux_lmh = steps["pressure_bar"], steps["flux_lmh"]
    if len(np.unique(pressure_bar)) < 2:
        raise InputError("A permeability needs steady flow at two or more pressures.")

    def slope(flux: Floats) -> Estimate:
        gradient, intercept = np.polyfit(pressure_bar, flux, 1)
        degrees_of_freedom = len(flux) - 2
        ratio = np.var(flux - intercept - gradient * pressure_bar) / np.var(pressure_bar)
        margin = stdtrit(degrees_of_freedom, 0.975) * np.sqrt(ratio / max(degrees_of_freedom, 1))
        return Estimate(gradient, gradient - margin, gradient + margin)

    temperature_c = run.temperature_c(steps["time_min"])
    if temperature_c is not None and np.isnan(temperature_c).any():
        raise InputError(f"{option('temperature')} has no reading near the time of some steps.")
    at_20c = None if temperature_c is None else slope(flux_lmh * water.factor_to_20c(temperature_c))
    measured = slope(flux_lmh)
    if measured.value <= 0:
        raise InputError(
            "The flux does not rise with pressure, so there is no permeability to give."
        )
    return PermeabilityResult(
        permeability_lmh_bar=measured,
        intercept_lmh=float(np.mean(flux_lmh - measured.value * pressure_bar)),
        r2=np.corrcoef(pressure_bar, flux_lmh)[0, 1] ** 2,
        through_origin_lmh_bar=float(pressure_bar @ flux_lmh / (pressure_bar @ pressure_bar)),
        permeability_20c_lmh_bar=at_20c,
        resistance_per_m=resistance_per_m(at_20c.value) if at_20c else None,
    )
