"""The AnalysePlant job."""

from dataclasses import astuple

import numpy as np

from retentate.core import units
from retentate.core.calendar import Calendar
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.units import Quantity
from retentate.declared.options import AnalysePlantOptions
from retentate.declared.results import (
    Estimate,
    LoggedUnits,
    PlantResult,
    Regime,
    Trend,
)
from retentate.flux_model.domain.logs.pressure_log import PressureLog, pressure_log
from retentate.flux_model.domain.plant import analysis as plant
from retentate.flux_model.domain.plant.backtest import backtest
from retentate.flux_model.domain.plant.cleanings import runs_between
from retentate.flux_model.domain.plant.levels import DAY_MIN
from retentate.flux_model.domain.plant.recoveries import given_days, noting_strays, recoveries
from retentate.flux_model.domain.plant.states import FILTRATION, STATES, find_states
from retentate.flux_model.domain.ro.evidence import refuse_osmotic
from retentate.flux_model.jobs.plant_tables import plant_tables
from retentate.flux_model.jobs.plant_wording import headline
from retentate.flux_model.jobs.pressures import in_unit, labels, logged_scale, roles, tmp_limit
from retentate.runtime.job import Job, Outcome

_SPEEDING = ("jump", "accelerating")


def analyse_plant(options: AnalysePlantOptions, job: Job) -> Outcome:
    given = options.log
    if not (given.time or given.interval_min):
        raise InputError(
            f"Name the time column with {option('time')}, or give {option('interval')}."
        )
    if options.tmp_limit and options.flux_limit:
        raise InputError(f"Give only one of {option('tmp_limit')} and {option('flux_limit')}.")
    log = pressure_log(job.table(given.dataset, given.units), given, options.status, is_long=True)
    assert log.timeline
    highest_tmp = tmp_limit(options.tmp_limit, log) if options.tmp_limit else None
    lowest_flux = (
        _flux_limit(options.flux_limit, log, given.area_m2) if options.flux_limit else None
    )
    job.progress(0.3, "Finding cycles")
    states = find_states(log, options.filtering)
    refuse_osmotic(log, states == FILTRATION)
    known = given_days(log.timeline, log.zero_min, options.cleanings)
    analysis = plant.analyse_plant(log, states, known, job.seed)
    filtration, clean, baseline = analysis.filtration, analysis.clean_resistance, analysis.baseline
    calendar = Calendar(log.time_zero, (log.time_min[-1] + log.silent_min) / DAY_MIN)

    job.progress(0.6, "Forecasting")
    days = _days_left(analysis, log, highest_tmp, lowest_flux)
    runs = runs_between(analysis.points.peaks, list(analysis.cleanings))
    rate = baseline.per_day if baseline else Estimate(np.nan, np.nan, np.nan)
    since_day = max(analysis.cleanings, default=0.0)
    now = (
        baseline.now
        if baseline
        else float(np.median(analysis.points.starts.between(since_day).values[-3:]))
    )
    net_flux, net_recovery = plant.net_output(log, states)
    result = PlantResult(
        *labels(given, log),
        time_shares=dict(zip(STATES, np.bincount(states, minlength=4) / len(states), strict=True)),
        cycle_count=len(filtration.cycles["start_min"]),
        cycle_medians={
            name: np.median(v) if len(v) else np.nan for name, v in filtration.cycles.items()
        },
        idle_tmp=filtration.idle_tmp,
        clean_permeability=1 / clean,
        permeability_now=1 / now,
        irreversible_pct_per_day=Estimate(*(100 * value / clean for value in astuple(rate))),
        reversible_share=analysis.reversible_share(),
        cleanings_min=[
            day * DAY_MIN for day, source in analysis.cleanings.items() if source != "lower flux"
        ][:200],
        trend=Trend(since_day * DAY_MIN, now, rate),
        end_min=log.time_min[-1],
        tmp_limit=highest_tmp,
        flux_limit=lowest_flux,
        days_to_limit=days,
        limit_date=calendar.said(calendar.span_days + days.value)
        if days and 0 < days.value < np.inf and calendar.has_dates
        else None,
        held=filtration.held,
        regime=_regime(analysis),
        cleanings=recoveries(analysis.points.starts, analysis.cleanings, calendar),
        backtests=backtest(runs, analysis.peak, job.seed),
        net_recovery=net_recovery,
        net_flux=net_flux,
        unlogged_backflushes=filtration.unlogged_backflushes,
        routine_cleanings=analysis.routine_cleanings,
        logged_units=LoggedUnits(
            *logged_scale(log.table.column(given.flux).unit, log.flux_unit),
            *logged_scale(log.logged_tmp_unit, log.tmp_unit),
        ),
        roles=roles(
            time=given.time,
            flux=given.flux,
            TMP=given.pressure,
            feed_pressure=given.feed_pressure_bar,
            retentate_pressure=given.retentate_pressure_bar,
            permeate_pressure=given.permeate_pressure_bar,
            temperature=given.temperature_degc,
            status=options.status,
        ),
    )
    table = noting_strays(log.table, known, calendar.span_days)
    if analysis.points.unconfirmed:
        table = table.noting(
            "The log ends in a sudden step, which has not lasted long enough to count. Check the plant."
        )
    tables = plant_tables(log, states, analysis, result, calendar)
    return Outcome(result, headline(result, calendar), tables, read=table)


def _flux_limit(given: Quantity, log: PressureLog, area_m2: float | None) -> float:
    what = option("flux_limit")
    if log.flux_unit and area_m2 and units.convertible(given.unit, "L/h"):
        return units.quantity(str(given), "L/h", what) / area_m2
    return in_unit(given, log.flux_unit, what, "flux")


def _days_left(
    analysis: plant.PlantAnalysis, log: PressureLog, tmp: float | None, flux: float | None
) -> Estimate | None:
    """Counts from the end of the log, at its latest temperature and its latest flux or TMP."""
    idle_tmp = analysis.filtration.idle_tmp
    if flux:
        latest, doubt = analysis.points.latest(analysis.points.tmp - idle_tmp)
        resistance = latest / flux
    elif tmp and analysis.filtration.held == "flux":
        latest, doubt = analysis.points.latest(analysis.points.flux)
        resistance = (tmp - idle_tmp) / latest
    else:
        return None
    days = analysis.days_to(resistance / analysis.points.latest_to_20c, doubt)
    # Under a day, a log cannot even say that the limit is far off.
    if not days or (np.isinf(days.value) and analysis.peak and analysis.peak.run_days < 1):
        return None
    passed = log.silent_min / DAY_MIN + analysis.unseen_days
    return Estimate(*(max(left - passed, 0.0) for left in astuple(days)))


def _regime(analysis: plant.PlantAnalysis) -> Regime | None:
    """A jump may show only at the end of cycles, if backwashes still undo it."""
    outlook, peak, scale = analysis.baseline, analysis.peak, 100 / analysis.clean_resistance
    if not outlook or not peak:
        return None
    outlook = peak if peak.regime in _SPEEDING and outlook.regime not in _SPEEDING else outlook
    return Regime(
        outlook.regime,
        outlook.since_day * DAY_MIN,
        scale * outlook.per_day.value,
        scale * outlook.earlier_per_day,
    )
