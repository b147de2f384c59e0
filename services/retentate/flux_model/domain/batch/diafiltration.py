"""`flux diafilter`: where to diafilter a batch, and the time or the area that it needs."""

import numpy as np

from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import columns_of
from retentate.core.units import Quantity
from retentate.core.wording import figure
from retentate.declared.options import PlanDiafiltrationOptions
from retentate.declared.results import BatchResult, ComponentFate, DiafiltrationPlan, Estimate
from retentate.flux_model.domain.batch import plan
from retentate.flux_model.domain.batch.balance import in_unit
from retentate.flux_model.domain.batch.goals import (
    balance_for,
    extrapolations,
    require_within_reach,
    setting_for,
)
from retentate.flux_model.domain.batch.stored import StoredBatch
from retentate.flux_model.domain.batch.tables import course_table, steps_of
from retentate.flux_model.domain.findings import Findings
from retentate.flux_model.domain.fitting.inference import estimate_of
from retentate.membrane.batch import retained_share


def plan_batch(
    stored: StoredBatch, fitted: BatchResult, options: PlanDiafiltrationOptions
) -> Findings:
    if (options.area_m2 is None) == (options.batch_time_min is None):
        raise InputError(
            f"Give one of {option('area')} and {option('batch_time')}. The plan finds the other."
        )
    unit, cautions = options.feed_concentration.unit, list[str]()
    to_model = in_unit(Quantity(1, unit), fitted.concentration_unit, option("feed_concentration"))
    balance, diavolumes = balance_for(options, fitted)
    pressure, cross_flow = (
        setting_for(stored, name, options, cautions) for name in ("pressure", "cross_flow")
    )
    require_within_reach(stored.model.limit_at(pressure)[:, 0] / to_model, balance.final, unit)

    batch = plan.Batch(
        balance,
        options.feed_volume_l,
        diavolumes,
        lambda c: stored.model.clean_flux(c * to_model, pressure, cross_flow),
    )
    at = _diafilter_at(options, batch, unit)
    course = batch.course(at.value)
    work = np.cumsum(np.pad(course.work_m2_min, ((0, 0), (1, 0))), axis=1)
    area = _exact(options.area_m2 or 0.0)
    if options.batch_time_min:
        area = estimate_of(plan.area_for(stored.model, work[:, -1], options.batch_time_min))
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
    fates = []
    for solid in (product, *balance.others):
        kept = retained_share(options.feed_volume_l / final_l, solid.rejection, diavolumes)
        left = balance.left(solid, diavolumes)
        fates.append(ComponentFate(solid.name, solid.rejection, solid.concentration, left, kept))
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
            "flux": f"from the model {options.model}, on the same kind of membrane as in its runs",
            "rejections": (
                f"constant: {product.rejection:.1%} for the product, "
                f"{balance.solute_rejection:.1%} for the small solute"
            ),
            "buffer": "contains none of the solids, and gives the same flux as the feed",
            "time": "filtration only, with no cleaning, filling or draining",
        },
        purity=balance.purity(diavolumes) if balance.others else None,
    )
    return Findings(
        result, _headline(result, options), {"course": table, "steps": columns_of(result.steps)}
    )


def _exact(value: float) -> Estimate:
    return Estimate(value, value, value)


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
    found, unit, given = result.area_m2, "m²", f"In {figure(result.time_min.value)} min"
    if options.area_m2:
        found, unit, given = result.time_min, "min", f"On {figure(result.area_m2.value)} m²"
    ends = (
        f"{figure(found.low)} to {figure(found.high)}"
        if np.isfinite(found.high)
        else f"from {figure(found.low)}"
    )
    where = f"{figure(result.diafilter_at.value)} {result.concentration_unit}".rstrip()
    buffer = f"{figure(result.diavolumes.value)} diavolumes ({figure(result.buffer_l.value)} L of buffer)"
    washing = (
        f"Diafilter at {where}, with {buffer}."
        if result.diavolumes.value
        else "Concentrating alone meets the goal."
    )
    return f"{washing} {given} the batch takes {figure(found.value)} {unit} (95% interval {ends})."
