"""The AnalysePlant and AnalyseSteps jobs."""

from dataclasses import astuple

import numpy as np

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.units import Quantity
from retentate.core.wording import figure
from retentate.declared.options import AnalysePlantOptions, AnalyseStepsOptions, PressureLogOptions
from retentate.declared.results import Estimate, PlantResult, StepsResult
from retentate.flux_model.domain.logs.pressure_log import PressureLog, pressure_log
from retentate.flux_model.domain.plant import step_test, trends
from retentate.flux_model.domain.plant.states import STATES, find_states, segments
from retentate.runtime.job import Job, Outcome

_PLOTTED_READINGS = 400


def analyse_plant(options: AnalysePlantOptions, job: Job) -> Outcome:
    if not (options.log.time or options.log.interval_min):
        raise InputError(
            f"Name the time column with {option('time')}, or give {option('interval')}."
        )
    log = pressure_log(
        job.table(options.log.dataset, options.log.units), options.log, options.status
    )
    limit = _limit(options.tmp_limit, log) if options.tmp_limit else None
    job.progress(0.3, "Finding cycles")
    states = find_states(log, options.filtering)
    analysis = trends.analyse_plant(log, states)

    clean, cycles = analysis.clean_resistance, analysis.cycles
    daily = Estimate(*(100 * rate / clean for rate in astuple(analysis.baseline.per_day)))
    days = trends.days_to_limit(log, states, analysis, limit) if limit else None
    if np.isnan(daily.value):
        headline = "The log has too few readings since the last cleaning to show a trend."
        days = days if days and not days.value else None
    elif daily.low > 0:
        headline = (
            f"Irreversible fouling adds {figure(daily.value, 2)}% of the clean resistance a day."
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
    result = PlantResult(
        *_labels(options.log, log),
        time_shares=dict(zip(STATES, np.bincount(states, minlength=4) / len(states), strict=True)),
        cycle_count=len(cycles["start_min"]),
        cycle_medians={name: np.median(v) if len(v) else np.nan for name, v in cycles.items()},
        idle_tmp=analysis.idle_tmp,
        clean_permeability=1 / clean,
        permeability_now=1 / analysis.baseline.now,
        irreversible_pct_per_day=daily,
        reversible_share=analysis.reversible_share,
        cleanings_min=analysis.cleanings_min[:200],
        trend=analysis.baseline,
        end_min=log.time_min[-1],
        tmp_limit=limit,
        days_to_limit=days,
    )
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
    return Outcome(result, headline, tables, read=log.table)


def analyse_steps(options: AnalyseStepsOptions, job: Job) -> Outcome:
    log = pressure_log(job.table(options.log.dataset, options.log.units), options.log)
    threshold = step_test.DEFAULT_THRESHOLD_BAR_MIN if log.tmp_unit else None
    if options.threshold:
        threshold = _in_unit(options.threshold, log.tmp_unit and "bar/min", option("threshold"))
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
    result = StepsResult(
        *_labels(options.log, log),
        stepped=test.stepped,
        judged_by=test.judged_by,
        threshold_per_min=threshold,
        critical_flux=test.critical_flux,
        limiting_flux=test.limiting_flux,
    )
    return Outcome(result, headline, {"steps": test.steps, "curve": test.curve}, read=log.table)


def _labels(options: PressureLogOptions, log: PressureLog) -> tuple[str, str, str, bool]:
    return log.flux_unit, log.tmp_unit, log.time_zero, options.temperature_degc is not None


def _limit(given: Quantity, log: PressureLog) -> float:
    """The limit may be written as the gauge reads it: negative, or absolute."""
    limit = _in_unit(given, log.tmp_unit and "bar(g)", option("tmp_limit"))
    is_absolute = units.is_absolute_pressure(given.unit)
    if not limit or (limit < 0 and not log.suction) or (is_absolute and limit > 0 and log.suction):
        raise InputError(
            f"{option('tmp_limit')} of {given} does not suit this log. Give the difference across the "
            "membrane, above zero and in a plain unit such as bar."
        )
    return abs(limit)


def _in_unit(given: Quantity, unit: str, what: str) -> float:
    """A pressure column with no unit takes only bare numbers."""
    if given.unit and not unit:
        raise InputError(
            f"The pressure column has no unit. Give it one, or {what} as a bare number."
        )
    return units.quantity(str(given), unit, what) if unit else given.value
