"""What a plant's readings already show beyond its limit."""

import numpy as np

from retentate.core.calendar import DAY_MIN
from retentate.declared.results import Breach
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.plant.course import PlantCourse


def breach_of(
    log: PressureLog, course: PlantCourse, tmp_limit: float | None, flux_limit: float | None
) -> Breach | None:
    """Two readings may be a glitch, and three are a fact."""
    if flux_limit:
        # Every start-up passes through a low flux, so only settled filtration counts.
        time_min, values = course.points.starts.days * DAY_MIN, course.points.flux
        beyond, worst = values < flux_limit, np.min
    else:
        time_min, values = log.time_min, log.tmp
        beyond, worst = (
            (course.filtration.resistance > 0) & (values > (tmp_limit or np.inf)),
            np.max,
        )
    if beyond.sum() < 3:
        return None
    times = time_min[beyond]
    days = len(np.unique((log.origin_min + times) // DAY_MIN))
    latest = times[times > max(course.cleanings, default=-np.inf) * DAY_MIN]
    return Breach(
        times[0],
        times[-1],
        len(times),
        days,
        float(worst(values[beyond])),
        latest_run_min=latest[0] if len(latest) else None,
    )
