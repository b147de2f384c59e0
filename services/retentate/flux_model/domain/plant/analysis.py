"""A plant's long-term fouling: its cleanings, its present regime, and the time to a limit."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Integers
from retentate.declared.results import Estimate
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.plant.cleanings import cleaning_days, runs_between
from retentate.flux_model.domain.plant.cycles import (
    MIN_CYCLES,
    Filtration,
    filtration_of,
)
from retentate.flux_model.domain.plant.levels import DAY_MIN
from retentate.flux_model.domain.plant.outlook import Outlook, outlook_of
from retentate.flux_model.domain.plant.points import FLUX_CHANGE, Points, points_of
from retentate.flux_model.domain.plant.states import BACKWASH, FILTRATION

# All were chosen by judgement.
_SETTLED_DAYS = 0.5
_ROUTINE_DAYS = (
    3.5  # cleanings that come this often, such as chemical backwashes, are a longer cycle
)


@dataclass(frozen=True)
class PlantAnalysis:
    """A log's cleanings, and its outlook since the last.

    Attributes:
        clean_resistance: The lowest that lasted. Rates are shares of it.
        cleanings: The source of each, by its day.
        routine_cleanings: How many came so often that the trend runs across them.
        unseen_days: How long filtration went on after the last point.
        baseline, peak: The outlooks at the start and at the end of cycles.
    """

    filtration: Filtration
    points: Points
    clean_resistance: float
    cleanings: dict[float, str]
    routine_cleanings: int
    unseen_days: float
    baseline: Outlook | None
    peak: Outlook | None

    def days_to(self, resistance: float, doubt: float) -> Estimate | None:
        """Counts from the last point until the peaks reach `resistance`."""
        run = self.points.peaks.between(max(self.cleanings, default=0))
        if np.median(run.values[-3:]) >= resistance:
            return Estimate(0.0, 0.0, 0.0)
        return self.peak.days_to(resistance, doubt) if self.peak else None

    def reversible_share(self) -> float | None:
        """Of the resistance that built up within cycles, what the pauses removed."""
        cycles = self.filtration.cycles
        built = (cycles["end_resistance"] - cycles["start_resistance"])[:-1]
        removed = cycles["end_resistance"][:-1] - cycles["start_resistance"][1:]
        cleaned = np.searchsorted(cycles["start_min"] / DAY_MIN, list(self.cleanings)) - 1
        ordinary = ~np.isin(np.arange(len(built)), cleaned)
        if not self.points.has_cycles or len(built) < MIN_CYCLES - 1 or built[ordinary].sum() <= 0:
            return None
        return float(np.clip(removed[ordinary].sum() / built[ordinary].sum(), 0, 1))


def analyse_plant(
    log: PressureLog, states: Integers, given: list[tuple[float, float]], seed: int
) -> PlantAnalysis:
    """`states` (n,) classifies the readings, and `given` has the first and last day of known cleanings."""
    filtration = filtration_of(log, states)
    points = points_of(log, filtration)
    last_day, found = points.starts.days[-1], cleaning_days([points.starts], [])
    routine = list(found)
    if (
        len(routine) >= MIN_CYCLES
        and np.ptp(points.starts.days) / len(routine) <= _ROUTINE_DAYS
        and last_day - routine[-1] <= 2 * _ROUTINE_DAYS
    ):
        points = points.between_cleanings(routine)
    else:
        routine = []
    starts, days, cleanings = points.starts, points.starts.days, {}
    for day, is_given in (cleaning_days([starts], given) if routine or given else found).items():
        row = int(np.searchsorted(days, day))
        before, after = (
            np.median(points.flux[rows])
            for rows in (slice(max(row - 3, 0), row), slice(row, row + 3))
        )
        eased = filtration.held == "flux" and after < (1 - FLUX_CHANGE) * before
        cleanings[day] = "given" if is_given else "lower flux" if eased else "found"
    since = max(cleanings, default=0.0)
    # The first hours after a cleaning say little of the days to come.
    is_early = days[-1] - since < min(_SETTLED_DAYS, np.ptp(days) / 10)
    baseline = None if is_early else outlook_of(starts.between(since), seed)
    peak = (
        outlook_of(points.peaks.between(since), seed)
        if baseline and points.has_cycles
        else baseline
    )
    lasting = starts.thinned(int(np.clip(len(starts) // 3, 1, 100))).values.min()
    fresh = [run.level_at(0) for run in runs_between(starts, list(cleanings)) if len(run) >= 3]
    clean = min(
        lasting, np.median(fresh) if fresh else np.inf, baseline.now if baseline else np.inf
    )
    return PlantAnalysis(
        filtration,
        points,
        float(clean),
        cleanings,
        len(routine),
        last_day - days[-1],
        baseline,
        peak,
    )


def net_output(log: PressureLog, states: Integers) -> tuple[float, float | None]:
    """Returns the mean flux with pauses and backwashes, and the share of permeate that those leave."""
    steps = np.gradient(log.time_min)
    steps = np.minimum(steps, 5 * np.median(steps))
    made, spent = (
        float((np.abs(log.flux) * steps)[states == s].sum()) for s in (FILTRATION, BACKWASH)
    )
    is_metered = (
        spent > 0.05 * made * steps[states == BACKWASH].sum() / steps[states == FILTRATION].sum()
    )
    return (made - spent) / float(steps.sum()), max(1 - spent / made, 0.0) if is_metered else None
