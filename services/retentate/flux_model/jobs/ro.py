"""The NormaliseRo job."""

from dataclasses import replace

import numpy as np

from retentate.core.calendar import Calendar
from retentate.declared.options import NormaliseRoOptions
from retentate.declared.results import RoResult
from retentate.flux_model.domain.plant.cleanings import cleaning_days
from retentate.flux_model.domain.plant.levels import DAY_MIN, Levels
from retentate.flux_model.domain.plant.recoveries import given_days, noting_strays, recoveries
from retentate.flux_model.domain.ro import operation
from retentate.flux_model.domain.ro.baseline import (
    baseline_rows,
    described_stage,
    ratios_to_baseline,
)
from retentate.flux_model.domain.ro.normalisation import normalised
from retentate.flux_model.domain.ro.ro_log import ro_log
from retentate.flux_model.domain.ro.triggers import likely_cause, measure_of
from retentate.flux_model.domain.ro.uneven_flux import corrected_flow
from retentate.flux_model.domain.ro.unmeasured_salt import passage_error, require_salt_held_back
from retentate.flux_model.jobs.plant_wording import staleness
from retentate.flux_model.jobs.pressures import logged_scale, roles
from retentate.flux_model.jobs.ro_tables import left_out_table, normalised_table
from retentate.flux_model.jobs.ro_wording import ro_headline
from retentate.runtime.job import Job, Outcome

_TREND_POINTS = 5000


def normalise_ro(options: NormaliseRoOptions, job: Job) -> Outcome:
    log = ro_log(job.table(options.dataset, options.units), options)
    stages = normalised(log, options.temperature_constant)
    reasons = operation.reasons_of(log, stages)
    rows = np.flatnonzero(reasons == operation.WORKING)
    require_salt_held_back(log, stages[0], rows)
    all_days = (log.minutes - log.minutes[0]) / DAY_MIN
    days, calendar = (
        all_days[rows],
        Calendar(
            log.timeline.describe(log.minutes[0]), all_days[reasons != operation.STANDSTILL][-1]
        ),
    )
    flow = np.sum([stage.measures["flow"][rows] for stage in stages], axis=0)
    base = baseline_rows(options, log, rows, flow)
    ratios = [ratios_to_baseline(stage, rows, base) for stage in stages]

    job.progress(0.5, "Finding cleanings")
    resistance = Levels(days, 1 / flow).thinned(_TREND_POINTS)
    own = [Levels(days, 1 / ratio["flow"]).thinned(_TREND_POINTS) for ratio in ratios]
    known = given_days(log.timeline, log.minutes[0], options.cleanings)
    cleanings = cleaning_days([resistance, *own[len(stages) == 1 :]], known)
    triggers = {
        "flow": 1 - options.flow_trigger_pct / 100,
        "salt_passage": 1 + options.salt_passage_trigger_pct / 100,
        "pressure_drop": 1 + options.pressure_drop_trigger_pct / 100,
    }

    described = []
    for stage, read, ratio in zip(stages, log.stages, ratios, strict=True):
        ratio["flow"], error, is_corrected = corrected_flow(
            stage, log.celsius, rows, base, Levels(days, ratio["flow"]), list(cleanings)
        )
        error = float(np.hypot(error, passage_error(log, stage, rows, base)))
        measures = [
            measure_of(
                name,
                Levels(days[v > 0], v[v > 0]),
                triggers[name],
                error * (name == "flow"),
                list(cleanings),
                calendar,
                job.seed,
            )
            for name, v in ratio.items()
        ]
        described.append(
            replace(
                described_stage(stage, read.area_m2, rows[base], measures),
                uneven_flux_removed=is_corrected,
            )
        )
    sources = {day: "given" if is_given else "found" for day, is_given in cleanings.items()}
    unit, scale = logged_scale(log.table.column(options.feed_pressure[0]).unit, "bar")
    counts = np.bincount(reasons, minlength=len(operation.REASONS))
    result = RoResult(
        calendar.time_zero,
        end_min=days[-1] * DAY_MIN,
        baseline_from_min=days[base][0] * DAY_MIN,
        baseline_until_min=days[base][-1] * DAY_MIN,
        temperature_corrected=options.temperature_degc is not None,
        stages=described,
        cleanings=recoveries(resistance, sources, calendar),
        likely_cause=likely_cause(described) if options.temperature_degc is not None else None,
        left_out={
            reason: n for reason, n in zip(operation.REASONS[1:], counts[1:], strict=True) if n
        },
        roles=roles(
            time=options.time,
            feed_pressure=options.feed_pressure,
            concentrate_pressure=options.concentrate_pressure,
            permeate_pressure=options.permeate_pressure_bar,
            permeate_flow=options.permeate_flow,
            concentrate_flow=options.concentrate_flow,
            recovery=options.recovery,
            feed_salinity=options.feed_salinity,
            permeate_salinity=options.permeate_salinity,
            temperature=options.temperature_degc,
        ),
        pressure_unit=unit,
        pressure_scale=scale,
    )
    tables = {
        "normalised": normalised_table(log, stages, ratios, rows, days, calendar),
        "left_out": left_out_table(reasons, all_days, calendar),
    }
    headline = " ".join(filter(None, [ro_headline(result), staleness(result.end_min, calendar)]))
    return Outcome(
        result, headline, tables, read=noting_strays(log.table, known, calendar.span_days)
    )
