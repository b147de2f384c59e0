"""`flux ro`: an RO or NF train's normalised performance, and when it calls for a cleaning."""

import numpy as np

from retentate.core.calendar import DAY_MIN
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.core.table import Table
from retentate.declared.options import NormaliseRoOptions
from retentate.declared.results import RoResult
from retentate.flux_model.domain.findings import Findings, roles
from retentate.flux_model.domain.history.events import shown
from retentate.flux_model.domain.history.outlook import days_needed
from retentate.flux_model.domain.history.recoveries import staleness
from retentate.flux_model.domain.ro import operation
from retentate.flux_model.domain.ro.causes import likely_cause
from retentate.flux_model.domain.ro.performance import Performance
from retentate.flux_model.domain.ro.ro_log import RoLog
from retentate.flux_model.domain.ro.tables import forecast_table, left_out_table, normalised_table
from retentate.flux_model.domain.ro.wording import ro_headline


def analyse_ro(
    table: Table, events: Table | None, options: NormaliseRoOptions, progress: Progress
) -> Findings:
    if options.design and (options.baseline_from or options.baseline_until):
        raise InputError(f"Give either {option('design')} or the dates of a baseline.")
    plant = Performance(RoLog(table, options), events, options)
    log, calendar, days = plant.log, plant.calendar, plant.days
    progress(0.5, "Forecasting")
    ratios, measures, described = zip(*map(plant.judge, range(len(plant.stages))), strict=True)
    if odd := [own for stage in measures for own in stage if own.odd_rows]:
        log.note(
            f"The normalised {odd[0].result.name.replace('_', ' ')} changes suddenly in the last "
            "rows. They are too few, so the forecast ignores them. Check the plant and its meters."
        )
    flow = measures[0][0]
    base, (unit, scale) = plant.latest_baseline(), log.logged_scale("feed_pressure 0", "bar")
    counts = np.bincount(plant.reasons, minlength=len(operation.REASONS))
    result = RoResult(
        calendar.time_zero,
        end_min=days[-1] * DAY_MIN,
        baseline_from_min=days[base][0] * DAY_MIN,
        baseline_until_min=days[base][-1] * DAY_MIN,
        temperature_corrected="temperature" in log,
        stages=list(described),
        cleanings=plant.recoveries(),
        likely_cause=likely_cause(described) if "temperature" in log else None,
        left_out={
            reason: n for reason, n in zip(operation.REASONS[1:], counts[1:], strict=True) if n
        },
        roles=_roles(options, log),
        pressure_unit=unit,
        pressure_scale=scale,
        events=shown(plant.events),
        upkeep=plant.upkeep(described, measures),
        imbalance=plant.imbalance,
        baseline_is_design=bool(options.design) and base == plant.first_baseline,
        days_needed=None if flow.outlook else days_needed(plant.resistance, flow.runs[-1]),
    )
    tables = {
        "normalised": normalised_table(log, plant.stages, list(ratios), plant.rows, days, calendar),
        "forecast": forecast_table(list(measures), calendar),
        "set_aside": log.set_aside(calendar),
        "left_out": left_out_table(plant.reasons, log.time_min / DAY_MIN, calendar),
    }
    headline = ro_headline(result, calendar) + staleness(result.end_min, calendar)
    return Findings(result, headline, {name: own for name, own in tables.items() if own}, log.table)


def _roles(options: NormaliseRoOptions, log: RoLog) -> dict[str, str]:
    names = (
        "time feed_pressure concentrate_pressure pressure_drop permeate_flow concentrate_flow feed_flow "
        "recovery feed_salinity interstage_salinity concentrate_salinity permeate_salinity"
    )
    return roles(
        **{name: getattr(options, name) for name in names.split()},
        permeate_pressure=options.permeate_pressure_bar,
        temperature=log.given.get("temperature"),
    )
