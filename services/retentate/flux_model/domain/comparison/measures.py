"""What is measured on each run, over the time that all runs share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.wording import figure
from retentate.flux_model.domain.comparison.smoothing import Smoothed, smoothed
from retentate.flux_model.domain.fitting.model import running_time
from retentate.flux_model.domain.fitting.points import collected
from retentate.flux_model.domain.logs.refusals import require_one_condition, rising_gauges
from retentate.flux_model.domain.logs.run import MIN_VALUES, Run
from retentate.flux_model.domain.logs.unnamed import readings_of
from retentate.membrane import water


@dataclass(frozen=True)
class Course:
    """A run's flux (n,) in running time, at 20 °C if its temperature is known.

    If the run held its flux, this is the flux that its first pressure would have given.

    Attributes:
        to_20c: The factor by which its flux was corrected.
        conditions: What it was run at, by the name and unit to show.
        totals: The minutes and L/m² of a run that was read by hand, at one pressure and temperature.
    """

    time_min: Floats
    flux_lmh: Floats
    start_min: float
    end_min: float
    pressure_bar: float | None
    holds_flux: bool
    to_20c: float
    conditions: dict[tuple[str, str], float]
    totals: tuple[Floats, Floats] | None

    def smoothed(self, grid_min: Floats) -> Smoothed:
        return smoothed(self.time_min, self.flux_lmh, self.totals, grid_min)

    def until(self, end_min: float) -> "Course":
        """Keeps one value past the end, so that nothing is extrapolated."""
        count = max(int(np.searchsorted(self.time_min, end_min)) + 1, MIN_VALUES)
        totals = self.totals and (self.totals[0][: count + 1], self.totals[1][: count + 1])
        return replace(
            self, time_min=self.time_min[:count], flux_lmh=self.flux_lmh[:count], totals=totals
        )


def course_of(run: Run) -> Course:
    require_one_condition(run)
    if gauges := rising_gauges(run):
        raise InputError(
            f"The flux is held constant while {gauges[0]} rises. Name that column as the pressure."
        )
    series, (time_min, flux_lmh) = run.series, run.kept
    bar, holds_flux = run.description.pressure, run.description.held == "flux"
    conditions = _conditions(run, float(np.median(flux_lmh)) if holds_flux else None)
    to_20c = water.factor_to_20c(run.temperature_c(time_min))
    flux_lmh, usual_bar = flux_lmh * to_20c, None
    if bar is not None:
        usual_bar = float(bar[np.isfinite(bar)][0] if holds_flux else np.nanmedian(bar))
        flux_lmh = flux_lmh * usual_bar / bar if holds_flux else flux_lmh
    if (known := np.isfinite(flux_lmh)).sum() < MIN_VALUES:
        raise InputError(
            f"The run needs at least {MIN_VALUES} flux values that have a pressure and a "
            "temperature. Check those columns for gaps."
        )
    running = running_time(
        np.r_[time_min[known], series.end_min[series.kept][known][-1]], series.pauses()
    )
    running, factor = running + run.lead_min, float(np.nanmean(to_20c))
    span_min = (run.lead_min, float(running[-1]))
    totals = None
    if run.cumulative and len(run.totals[0]) <= 65 and not holds_flux and np.ptp(to_20c) < 0.02:
        minutes, volume_l_m2 = collected(run)
        totals = (minutes, volume_l_m2 * factor) if len(minutes) == len(time_min) + 1 else None
    return Course(
        running[:-1], flux_lmh[known], *span_min, usual_bar, holds_flux, factor, conditions, totals
    )


def _conditions(run: Run, held_lmh: float | None) -> dict[tuple[str, str], float]:
    """At constant flux, the pressure is a result of the run, so it is not one of its conditions."""
    found = {("flux", "LMH"): held_lmh} if held_lmh else {}
    for role, unit in [("temperature", "°C"), ("pressure", "bar")][: 1 if held_lmh else 2]:
        columns = [run[role]] if role in run else readings_of(role, [run.table]).values()
        if medians := [abs(float(np.nanmedian(values))) for values in columns]:
            found[role, unit] = max(medians)
    return found


def on_one_clock(courses: Sequence[Course]) -> list[Course]:
    """A warm run passes its volume sooner, and so fouls sooner. Each is timed as at the usual temperature."""
    usual = float(np.median([course.to_20c for course in courses]))
    paces = [1.0 if course.holds_flux else usual / course.to_20c for course in courses]
    return [
        replace(
            c,
            time_min=c.time_min * pace,
            start_min=c.start_min * pace,
            end_min=c.end_min * pace,
            totals=c.totals and (c.totals[0] * pace, c.totals[1] * pace),
        )
        for c, pace in zip(courses, paces, strict=True)
    ]


def shared_start(courses: Sequence[Course]) -> float:
    """A run that lacks its first values is extended to the others' start, by up to a fifth of its length."""
    start_min = min(course.start_min for course in courses)
    late = (
        c.time_min[0] for c in courses if c.time_min[0] - start_min > 0.2 * (c.end_min - start_min)
    )
    return max([start_min, *late])


def shared_minutes(courses: Sequence[Course], names: Sequence[str]) -> tuple[float, list[str]]:
    """Returns the time that all runs reach, with a caution if one run cuts the others short."""
    ends = np.array([course.end_min for course in courses])
    caution = (
        f"Run {names[int(ends.argmin())]} ends at {figure(ends.min())} min, so all runs are "
        f"compared only that far. The longest run lasts {figure(ends.max())} min."
    )
    return float(ends.min()), [caution] if ends.min() < 0.8 * ends.max() else []
