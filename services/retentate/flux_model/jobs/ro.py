"""The NormaliseRo job."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from retentate.core.arrays import Floats, Integers
from retentate.core.calendar import Calendar
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.declared.options import NormaliseRoOptions
from retentate.declared.results import RoMeasure, RoResult, RoStage
from retentate.flux_model.domain.plant.cleanings import cleaning_days
from retentate.flux_model.domain.plant.levels import DAY_MIN, Levels
from retentate.flux_model.domain.plant.recoveries import given_days, recoveries
from retentate.flux_model.domain.ro import operation
from retentate.flux_model.domain.ro.normalisation import Stage, normalised
from retentate.flux_model.domain.ro.ro_log import RoLog, ro_log
from retentate.flux_model.domain.ro.triggers import likely_cause, measure_of
from retentate.flux_model.domain.ro.uneven_flux import corrected_flow
from retentate.flux_model.jobs.plant_wording import staleness
from retentate.flux_model.jobs.pressures import logged_scale, roles
from retentate.flux_model.jobs.ro_wording import ro_headline
from retentate.runtime.job import Job, Outcome

_TREND_POINTS = 5000


def normalise_ro(options: NormaliseRoOptions, job: Job) -> Outcome:
    log = ro_log(job.table(options.dataset, options.units), options)
    stages = normalised(log, options.temperature_constant)
    reasons = operation.reasons_of(log, stages)
    rows = np.flatnonzero(reasons == operation.WORKING)
    all_days = (log.minutes - log.minutes[0]) / DAY_MIN
    days, calendar = (
        all_days[rows],
        Calendar(
            log.timeline.describe(log.minutes[0]), all_days[reasons != operation.STANDSTILL][-1]
        ),
    )
    flow = np.sum([stage.measures["flow"][rows] for stage in stages], axis=0)
    base = _baseline(options, log, rows) or operation.first_steady_rows(days, flow)
    ratios = [_ratios(stage, rows, base) for stage in stages]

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
                _described(stage, read.area_m2, rows[base], measures),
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
        "normalised": _normalised_table(log, stages, ratios, rows, days, calendar),
        "left_out": _left_out(reasons, all_days, calendar),
    }
    headline = " ".join(filter(None, [ro_headline(result), staleness(result.end_min, calendar)]))
    return Outcome(result, headline, tables, read=log.table)


def _baseline(options: NormaliseRoOptions, log: RoLog, rows: Integers) -> slice | None:
    """Given only its start, the baseline is the first steady days from there."""
    if not (options.baseline_from or options.baseline_until):
        return None
    minutes = log.minutes[rows]
    first = (
        log.timeline.stretch(options.baseline_from, option("baseline_from"))[0]
        if options.baseline_from
        else minutes[0]
    )
    start = int(np.searchsorted(minutes, first))
    if options.baseline_until:
        end = int(
            np.searchsorted(
                minutes,
                log.timeline.stretch(options.baseline_until, option("baseline_until"))[1],
                "right",
            )
        )
    else:
        end = min(start + operation.baseline_size(minutes / DAY_MIN), len(minutes))
    if end <= start:
        raise InputError(
            f"No row is in operation between {option('baseline_from')} and {option('baseline_until')}."
        )
    return slice(start, end)


def _ratios(stage: Stage, rows: Integers, base: slice) -> dict[str, Floats]:
    """A measure that the baseline lacks takes its own first readings after it."""
    ratios = {}
    for name, values in stage.measures.items():
        values = np.where(values[rows] > 0, values[rows], np.nan)
        known = np.flatnonzero(np.isfinite(values))
        if len(known := known[known >= base.start]):
            within = known[known < base.stop]
            ratios[name] = values / np.median(values[within if len(within) else known[:3]])
    return ratios


def _described(
    stage: Stage, area_m2: float | None, base: Integers, measures: list[RoMeasure]
) -> RoStage:
    def per_area(name: str) -> float | None:
        values = stage.measures.get(name, np.zeros(len(stage.recovery)))[base]
        return (
            float(np.median(values[values > 0])) / area_m2
            if area_m2 and (values > 0).any()
            else None
        )

    recovery, salinity, osmotic, driving = (
        float(np.median(v[base]))
        for v in (stage.recovery, stage.mean_mg_l, stage.osmotic_bar, stage.driving_bar)
    )
    return RoStage(
        recovery,
        salinity,
        osmotic,
        driving,
        water_permeability_lmh_bar=per_area("flow"),
        salt_permeability_lmh=per_area("salt_passage"),
        measures=measures,
        osmotic_scale=stage.osmotic_scale,
    )


def _normalised_table(
    log: RoLog,
    stages: list[Stage],
    ratios: list[dict[str, Floats]],
    rows: Integers,
    days: Floats,
    calendar: Calendar,
) -> dict[str, Any]:
    parts = []
    for number, (stage, read, ratio) in enumerate(zip(stages, log.stages, ratios, strict=True), 1):
        part = {f"{name}_ratio": values for name, values in ratio.items()}
        part |= {
            "stage": np.full(len(rows), number),
            "day": days,
            "driving_pressure_bar": stage.driving_bar[rows],
        }
        for name, column in (("flow", "a_lmh_bar"), ("salt_passage", "b_lmh")):
            if read.area_m2 and name in ratio:
                part[column] = stage.measures[name][rows] / read.area_m2
        parts.append(part)
    names, missing = (
        dict.fromkeys(name for part in parts for name in part),
        np.full(len(rows), np.nan),
    )
    columns = {name: np.concatenate([part.get(name, missing) for part in parts]) for name in names}
    return {
        "time": calendar.iso(columns["day"]),
        **{name: pa.array(v, from_pandas=True) for name, v in columns.items()},
    }


def _left_out(reasons: Integers, days: Floats, calendar: Calendar) -> dict[str, Any]:
    starts = np.flatnonzero(np.diff(reasons, prepend=-1))
    ends, out = np.r_[starts[1:], len(reasons)], reasons[starts] != operation.WORKING
    first, last = starts[out], ends[out] - 1
    return {
        "from": calendar.iso(days[first]),
        "until": calendar.iso(days[last]),
        "rows": last - first + 1,
        "reason": np.array(operation.REASONS)[reasons[first]],
        "from_day": days[first],
        "until_day": days[last],
    }
