"""The AnalysePlant and AnalyseSteps jobs."""

from dataclasses import asdict

import numpy as np

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.marks import how_read
from retentate.core.names import quoted
from retentate.core.wording import figure
from retentate.flux_model.domain.logs.pressure_log import PressureLog, PressureOptions, pressure_log
from retentate.flux_model.domain.plant import step_test, trends
from retentate.flux_model.domain.plant.states import STATES, find_states, segments
from retentate.runtime.job import Job, Outcome
from retentate.runtime.messages import options_from
from retentate.v1 import flux_model_pb2

_PLOTTED_READINGS = 400


def analyse_plant(request: flux_model_pb2.AnalysePlantRequest, job: Job) -> Outcome:
    if not (request.log.time or request.log.interval):
        raise InputError("Name the time column with --time, or give --interval.")
    log = _read(request.log, job, request.status)
    limit = _limit(request.tmp_limit, log) if request.tmp_limit else None
    job.progress(0.3, "Finding cycles")
    states = find_states(log, request.filtering)
    analysis = trends.analyse_plant(log, states)

    clean, cycles = analysis.clean_resistance, analysis.cycles
    daily = {end: 100 * rate / clean for end, rate in asdict(analysis.baseline.per_day).items()}
    days = limit and trends.days_to_limit(log, states, analysis, limit)
    if np.isnan(daily["value"]):
        headline = "The log has too few readings since the last cleaning to show a trend."
        days = days if days and not days.value else None
    elif daily["low"] > 0:
        headline = (
            f"Irreversible fouling adds {figure(daily['value'], 2)}% of the clean resistance a day."
        )
    else:
        headline = "The log shows no clear irreversible fouling since the last cleaning."
    if days and limit:
        when = (
            "has been reached" if not days.value else f"is about {figure(days.value, 2)} days away"
        )
        when = when if np.isfinite(days.value) else "is not being approached"
        headline += f" The TMP limit of {figure(limit)} {log.tmp_unit} {when}.".replace("  ", " ")

    starts, ends = segments(log, states)
    step_min = float(np.median(np.diff(log.time_min)))
    summary = _labels(request.log, log) | {
        "time_shares": dict(
            zip(STATES, np.bincount(states, minlength=4) / len(states), strict=True)
        ),
        "cycle_count": len(cycles["start_min"]),
        "cycle_medians": {name: np.median(v) if len(v) else None for name, v in cycles.items()},
        "idle_tmp": analysis.idle_tmp,
        "clean_permeability": 1 / clean,
        "permeability_now": 1 / analysis.baseline.now,
        "irreversible_pct_per_day": daily,
        "reversible_share": analysis.reversible_share,
        "cleanings_min": analysis.cleanings_min[:200],
        "trend": analysis.baseline,
        "end_min": log.time_min[-1],
        "tmp_limit": limit,
        "days_to_limit": days,
    }
    middle = len(starts) // 2
    first, last = starts[max(middle - 6, 0)], ends[min(middle + 6, len(ends) - 1)]
    shown = slice(first, min(last, first + _PLOTTED_READINGS))
    tables = {
        "cycles": cycles,
        "states": {
            "from_min": log.time_min[starts],
            "until_min": log.time_min[ends - 1] + step_min,
            "state": np.array(STATES)[states[starts]],
        },
        "sample_readings": {
            "time_min": log.time_min[shown],
            "tmp": log.tmp[shown],
            "state": np.array(STATES)[states[shown]],
        },
    }
    return Outcome("plant", headline, summary, tables)


def analyse_steps(request: flux_model_pb2.AnalyseStepsRequest, job: Job) -> Outcome:
    log = _read(request.log, job)
    threshold = step_test.DEFAULT_THRESHOLD_BAR_MIN if log.tmp_unit else None
    if request.threshold:
        threshold = _setting(request.threshold, log.tmp_unit and "bar/min", "--threshold")
    test = step_test.analyse_steps(log, threshold, timed=bool(log.time_zero))
    above, below = test.critical_flux.above, test.critical_flux.below
    unit = f" {log.flux_unit}".rstrip()
    if above is None:
        headline = f"The critical flux is below the first step, {figure(below)}{unit}."
    elif below is None:
        headline = f"The critical flux is above the highest step, {figure(above)}{unit}."
    else:
        headline = f"The critical flux is between {figure(above)} and {figure(below)}{unit}."
    if test.limiting_flux:
        headline += f" The limiting flux is {figure(test.limiting_flux.value)}{unit}."
    summary = _labels(request.log, log) | {
        "stepped": test.stepped,
        "judged_by": test.judged_by,
        "threshold_per_min": threshold,
        "critical_flux": test.critical_flux,
        "limiting_flux": test.limiting_flux,
    }
    return Outcome("steps", headline, summary, {"steps": test.steps, "curve": test.curve})


def _read(message: flux_model_pb2.PressureLog, job: Job, status: str = "") -> PressureLog:
    table = job.table(message.dataset).with_units(message.units)
    return pressure_log(table, options_from(message, PressureOptions), status)


def _labels(message: flux_model_pb2.PressureLog, log: PressureLog) -> dict[str, object]:
    return {
        "flux_unit": log.flux_unit,
        "tmp_unit": log.tmp_unit,
        "time_zero": log.time_zero,
        "temperature_corrected": bool(message.temperature),
        **how_read(log.table),
    }


def _limit(text: str, log: PressureLog) -> float:
    """The limit may be written as the gauge reads it: negative, or absolute."""
    is_absolute = units.is_absolute_pressure(units.split_quantity(text, "--tmp-limit")[1])
    if is_absolute and log.tmp_unit:
        gauge_bar = units.quantity(text, "bar(g)", "--tmp-limit")
        if not gauge_bar or (gauge_bar < 0) != log.suction:
            raise InputError(
                f"--tmp-limit {quoted(text)} is an absolute pressure that does not suit this log. "
                "Give the difference across the membrane, in a plain unit such as bar."
            )
        return abs(gauge_bar)
    return _setting(text.strip().removeprefix("-" * log.suction), log.tmp_unit, "--tmp-limit")


def _setting(text: str, unit: str, what: str) -> float:
    """Reads a quantity, or a bare number if the pressure column has no unit either."""
    if unit:
        return units.positive_quantity(text, unit, what)
    number, given = units.split_quantity(text, what)
    if given or number <= 0:
        raise InputError(
            f"The pressure column has no unit. Give it one, or {what} as a bare number."
        )
    return number
