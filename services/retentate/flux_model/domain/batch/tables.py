"""The tables of a planned batch: its course over time, and its steps."""

from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.declared.results import BatchStep
from retentate.flux_model.domain.batch import plan
from retentate.flux_model.domain.batch.balance import Solid


def course_table(
    batch: plan.Batch, course: plan.Course, time_min: Floats, area_m2: float
) -> dict[str, Any]:
    balance = batch.balance
    # A step that is not needed has slices of no length.
    kept = np.r_[True, np.diff(course.permeate_l) > 1e-9 * batch.feed_l]
    reduction, washed, permeate_l, time_min = (
        v[kept] for v in (course.reduction, course.diavolumes, course.permeate_l, time_min)
    )
    if len(time_min) < 2:
        raise InputError("The feed already meets the goals, so there is nothing to plan.")
    number = np.r_[0, np.repeat(range(3), plan.COURSE_POINTS)][kept]
    number[0] = number[1]
    flux_lmh = 60 * np.diff(permeate_l) / np.diff(time_min) / area_m2
    return {
        "time_min": time_min,
        "step": np.array(plan.STEPS)[number],
        "volume_l": batch.feed_l * np.exp(-reduction),
        "permeate_l": permeate_l,
        "diavolumes": washed,
        "flux_lmh": np.r_[flux_lmh[0], flux_lmh],
        "concentration": balance.product.after(reduction, washed),
        "solute_left": Solid("", 1, balance.solute_rejection).after(reduction, washed),
        **{f"concentration of {s.name}": s.after(reduction, washed) for s in balance.others},
    }


def steps_of(table: dict[str, Any], area_m2: float) -> list[BatchStep]:
    ends = np.flatnonzero(table["step"] != np.r_[table["step"][1:], [""]])
    minutes, permeate_l = (
        np.diff(table[name][ends], prepend=0) for name in ("time_min", "permeate_l")
    )
    tank = (table["volume_l"][ends], table["concentration"][ends])
    columns = (
        table["step"][ends].tolist(),
        minutes,
        permeate_l,
        *tank,
        60 * permeate_l / minutes / area_m2,
    )
    return list(map(BatchStep, *columns))
