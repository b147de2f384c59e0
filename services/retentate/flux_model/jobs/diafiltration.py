"""The PlanDiafiltration job."""

from functools import partial

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.units import Quantity
from retentate.core.wording import figure
from retentate.declared.options import PlanDiafiltrationOptions
from retentate.declared.results import (
    BatchResult,
    ComponentFate,
    DiafiltrationPlan,
    Estimate,
)
from retentate.flux_model.domain.batch import plan
from retentate.flux_model.domain.batch.balance import in_unit
from retentate.flux_model.domain.batch.goals import (
    balance_for,
    extrapolations,
    require_within_reach,
    setting_for,
)
from retentate.flux_model.domain.batch.stored import StoredBatch
from retentate.flux_model.domain.inference import estimate_of
from retentate.flux_model.jobs.diafiltration_tables import course_table, steps_of
from retentate.runtime.job import Job, Outcome, columns_of
from retentate.v1.catalog_pb2 import KIND_MODEL


def plan_diafiltration(options: PlanDiafiltrationOptions, job: Job) -> Outcome:
    item = job.item(KIND_MODEL, options.model)
    if item.type != "concentration":
        raise InputError("A plan needs a model of flux against concentration, from `flux batch`.")
    if (options.area_m2 is None) == (options.batch_time_min is None):
        raise InputError(f"Give one of {option('area')} and {option('batch_time')}.")
    fitted: BatchResult = job.details(item)
    stored = StoredBatch.from_files(partial(job.repository.read, item))
    unit, cautions = options.feed_concentration.unit, list[str]()
    to_model = in_unit(Quantity(1, unit), fitted.concentration_unit, option("feed_concentration"))
    balance, diavolumes = balance_for(options, fitted)
    pressure, cross_flow = (
        setting_for(stored, name, options, cautions) for name in ("pressure", "cross_flow")
    )
    require_within_reach(stored.model.limit_at(pressure)[:, 0] / to_model, balance.final, unit)

    job.progress(0.3, "Planning")
    batch = plan.Batch(
        balance,
        options.feed_volume_l,
        diavolumes,
        lambda c: stored.model.clean_flux(c * to_model, pressure, cross_flow),
    )
    at = _diafilter_at(options, batch, unit)
    course = batch.course(at.value)
    work = np.cumsum(np.pad(course.work_m2_min, ((0, 0), (1, 0))), axis=1)
    area = (
        _exact(options.area_m2)
        if options.area_m2
        else estimate_of(
            _endless(plan.area_for(stored.model, work[:, -1], options.batch_time_min or 0))
        )
    )
    minutes = plan.minutes_for(stored.model, work / area.value)
    time = _exact(options.batch_time_min) if options.batch_time_min else estimate_of(minutes[:, -1])
    if not np.isfinite(time.value):
        raise InputError(
            f"Fouling would stop the flow before the batch is done. Give a larger {option('area')}."
        )
    # The course is that of the middle draw, so that its steps add up.
    middle = int(np.abs(minutes[:, -1] - time.value).argmin())
    table = course_table(
        batch, course, minutes[middle] * time.value / minutes[middle, -1], area.value
    )

    product = balance.product
    final_l = float(table["volume_l"][-1])
    tank_l = options.feed_volume_l * (
        np.array([at.value, at.high, at.low]) / product.concentration
    ) ** (-1 / product.rejection)
    fates = [
        ComponentFate(
            s.name,
            s.rejection,
            s.concentration,
            left := balance.left(s, diavolumes),
            min(left * final_l / s.concentration / options.feed_volume_l, 1.0),
        )
        for s in (product, *balance.others)
    ]
    result = DiafiltrationPlan(
        unit,
        at,
        _exact(diavolumes),
        Estimate(*(diavolumes * tank_l)),
        time,
        area,
        _exact(fates[0].kept),
        final_l,
        balance.removal(diavolumes),
        steps=steps_of(table, area.value),
        components=fates,
        cautions=cautions + extrapolations(fitted, stored, balance, to_model, time, unit),
        roles={
            "flux": f"the model {options.model}, on a membrane like its runs'",
            "rejections": (
                f"constant: {product.rejection:.1%} for the product, "
                f"{balance.solute_rejection:.1%} for the small solute"
            ),
            "buffer": "holds none of the solids, and gives the flux that the feed does",
            "time": "filtration only, with no cleaning, filling or draining",
        },
        purity=balance.purity(diavolumes) if balance.others else None,
    )
    return Outcome(
        result, _headline(result, options), {"course": table, "steps": columns_of(result.steps)}
    )


def _exact(value: float) -> Estimate:
    return Estimate(value, value, value)


def _endless(values: Floats) -> Floats:
    """A draw whose flux stops short of the goal needs an absurd area."""
    return np.where(values > 1e100, np.inf, values)


def _diafilter_at(options: PlanDiafiltrationOptions, batch: plan.Batch, unit: str) -> Estimate:
    if not options.diafilter_at:
        return estimate_of(batch.quickest())
    given = in_unit(options.diafilter_at, unit, option("diafilter_at"))
    if not batch.balance.product.concentration <= given <= batch.balance.final:
        raise InputError(
            f"{option('diafilter_at')} must lie between the feed's concentration and the final one."
        )
    return _exact(given)


def _headline(result: DiafiltrationPlan, options: PlanDiafiltrationOptions) -> str:
    found, unit = (result.time_min, "min") if options.area_m2 else (result.area_m2, "m²")
    interval = (
        f"{figure(found.low)} to {figure(found.high)}"
        if np.isfinite(found.high)
        else f"from {figure(found.low)}"
    )
    given = (
        f"On {figure(result.area_m2.value)} m²"
        if options.area_m2
        else f"In {figure(result.time_min.value)} min"
    )
    washing = (
        f"Diafilter at {figure(result.diafilter_at.value)} {result.concentration_unit}".rstrip()
        + (
            f", with {figure(result.diavolumes.value)} diavolumes "
            f"({figure(result.buffer_l.value)} L of buffer)."
        )
        if result.diavolumes.value
        else "Concentrating alone meets the goal."
    )
    return (
        f"{washing} {given} the batch takes {figure(found.value)} {unit} (95% interval {interval})."
    )
