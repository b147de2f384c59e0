"""`flux plant`: a UF, MF or MBR plant's fouling, its cleanings, and the time to a limit."""

from dataclasses import astuple

import numpy as np

from retentate.core import units
from retentate.core.calendar import DAY_MIN, Calendar
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.core.table import Table
from retentate.core.units import Quantity
from retentate.declared.options import AnalysePlantOptions
from retentate.declared.results import Estimate, LoggedUnits, PlantResult, Trend
from retentate.flux_model.domain.findings import Findings, roles
from retentate.flux_model.domain.history.events import events_of, shown
from retentate.flux_model.domain.history.outlook import days_needed
from retentate.flux_model.domain.history.record import backtests
from retentate.flux_model.domain.history.recoveries import LISTED, recoveries
from retentate.flux_model.domain.history.upkeep import Due
from retentate.flux_model.domain.logs.controller import states_of
from retentate.flux_model.domain.logs.pressure_log import PressureLog, in_unit
from retentate.flux_model.domain.logs.refusals import require_no_osmosis
from retentate.flux_model.domain.logs.states import FILTRATION, STATES
from retentate.flux_model.domain.plant.breach import breach_of
from retentate.flux_model.domain.plant.course import course_of, net_output
from retentate.flux_model.domain.plant.energy import plant_upkeep
from retentate.flux_model.domain.plant.tables import plant_tables
from retentate.flux_model.domain.plant.wording import headline


def analyse_cycles(
    table: Table, recorded: Table | None, options: AnalysePlantOptions, progress: Progress
) -> Findings:
    given = options.log
    if not (given.time or given.interval_min):
        raise InputError(
            f"Name the time column with {option('time')}, or give {option('interval')}."
        )
    if options.tmp_limit and options.flux_limit:
        raise InputError(f"Give only one of {option('tmp_limit')} and {option('flux_limit')}.")
    log = PressureLog(table, given, options.status)
    tmp_limit = log.tmp_limit(options.tmp_limit) if options.tmp_limit else None
    flux_limit = _flux_limit(options.flux_limit, log, given.area_m2) if options.flux_limit else None

    progress(0.3, "Finding cycles")
    states = states_of(log, options.filtering)
    require_no_osmosis(log, states == FILTRATION)
    if options.design_permeability_lmh_bar and (log.flux_unit, log.tmp_unit) != ("LMH", "bar"):
        raise InputError(
            f"{option('design_permeability')} needs a flux and a pressure that have units. "
            f"Give them with {option('units')}. If the log has a flow, also give {option('area')}."
        )
    events = events_of(log, options.cleanings, recorded)
    course = course_of(log, states, events, options.design_permeability_lmh_bar)
    filtration, clean, baseline = course.filtration, course.clean_resistance, course.baseline
    calendar = Calendar(log.time_zero, (log.time_min[-1] + log.silent_min) / DAY_MIN)

    progress(0.6, "Forecasting")
    limit = course.resistance_at(tmp_limit, flux_limit)
    days, by_line = course.days_left(*limit, log.silent_min / DAY_MIN) if limit else (None, None)
    due = Due(
        calendar.span_days + days.value if days else np.inf, clean, limit[0] if limit else None
    )
    is_dated = days and 0 < days.value < np.inf and calendar.has_dates
    rate = baseline.per_day if baseline else Estimate(np.nan, np.nan, np.nan)
    since_day = max(course.cleanings, default=0.0)
    now = (
        baseline.now
        if baseline
        else float(np.median(course.points.starts.between(since_day).values[-3:]))
    )
    net_flux, net_recovery = net_output(log, states)
    result = PlantResult(
        log.flux_unit,
        log.tmp_unit,
        log.time_zero,
        "temperature" in log,
        time_shares=dict(zip(STATES, np.bincount(states, minlength=4) / len(states), strict=True)),
        cycle_count=len(filtration.cycles["start_min"]),
        cycle_medians={
            name: np.median(v) if len(v) else np.nan for name, v in filtration.cycles.items()
        },
        idle_tmp=filtration.idle_tmp,
        clean_permeability=1 / clean,
        permeability_now=1 / now,
        irreversible_pct_per_day=Estimate(*(100 * value / clean for value in astuple(rate))),
        reversible_share=course.reversible_share(),
        cleanings_min=[
            day * DAY_MIN for day, how in course.cleanings.items() if how != "lower flux"
        ][:LISTED],
        trend=Trend(since_day * DAY_MIN, now, rate),
        end_min=log.time_min[-1],
        tmp_limit=tmp_limit,
        flux_limit=flux_limit,
        days_to_limit=days,
        limit_date=calendar.said(calendar.span_days + days.value) if days and is_dated else None,
        held=filtration.held,
        regime=course.regime(),
        cleanings=recoveries(course.points.starts, course.cleanings, calendar),
        backtests=[] if course.conditions_explain else backtests(course.peak_runs),
        line_days=by_line,
        breach=breach_of(log, course, tmp_limit, flux_limit),
        events=shown(events),
        upkeep=plant_upkeep(log, course, options, net_flux, due, calendar),
        conditions_explain=course.conditions_explain,
        days_needed=None
        if course.regime()
        else days_needed(course.points.starts, course.peak_runs[-1]),
        net_recovery=net_recovery,
        net_flux=net_flux,
        unlogged_backflushes=filtration.unlogged_backflushes,
        routine_cleanings=course.routine_cleanings,
        logged_units=LoggedUnits(
            *log.logged_scale("flux", log.flux_unit),
            *log.logged_scale(log.gauge_role, log.tmp_unit),
        ),
        roles=roles(
            time=given.time,
            flux=given.flux,
            TMP=given.pressure,
            feed_pressure=given.feed_pressure_bar,
            retentate_pressure=given.retentate_pressure_bar,
            permeate_pressure=given.permeate_pressure_bar,
            temperature=log.given.get("temperature"),
            status=options.status,
        ),
    )
    if course.points.unconfirmed:
        is_beyond = tmp_limit and log.tmp[states == FILTRATION][-1] > tmp_limit
        beyond = " The last reading is beyond the limit." if is_beyond else ""
        log.note(
            "The log ends in a sudden step. The step has too few readings, so the forecast "
            f"ignores it.{beyond} Check the plant."
        )
    tables = plant_tables(log, states, course, result, calendar)
    return Findings(result, headline(result, calendar), tables, log.table)


def _flux_limit(given: Quantity, log: PressureLog, area_m2: float | None) -> float:
    what = option("flux_limit")
    if log.flux_unit and area_m2 and units.convertible(given.unit, "L/h"):
        return units.quantity(str(given), "L/h", what) / area_m2
    return in_unit(given, log.flux_unit, what, "flux")
