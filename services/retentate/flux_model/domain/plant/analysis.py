"""A plant's long-term fouling: its cleanings, its present regime, and the time to a limit."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.declared.results import Estimate
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.plant.cleanings import cleaning_days, runs_between
from retentate.flux_model.domain.plant.cycles import (
    LONGEST_CYCLE_MIN,
    MIN_CYCLES,
    Filtration,
    filtration_of,
)
from retentate.flux_model.domain.plant.levels import DAY_MIN, Levels, block_medians, scatter
from retentate.flux_model.domain.plant.outlook import Outlook, outlook_of
from retentate.flux_model.domain.plant.states import BACKWASH, FILTRATION

# All were chosen by judgement.
_CONTINUOUS_POINTS = 20_000
_CYCLES_COVER = 0.5  # cycles stand for the log if they hold this share of its filtration
_FLUX_CHANGE = 0.08  # a set point has changed if the flux moves by this share
_MIN_FLUX_CHANGES = 8
_SETTLED_DAYS = 0.5
_LATEST_POINTS, _LATEST_DAYS = 5, 1.0


@dataclass(frozen=True)
class PlantAnalysis:
    """Each series has a point for each cycle, or for each reading of continuous filtration.

    Attributes:
        starts, peaks: The resistance at the start and at the end of cycles.
        flux, tmp, to_20c: The conditions (m,) at the peaks.
        clean_resistance: The lowest that lasted. Rates are shares of it.
        cleanings: The source of each, by its day.
        baseline, peak: The outlooks of `starts` and `peaks` since the last cleaning.
    """

    filtration: Filtration
    starts: Levels
    peaks: Levels
    flux: Floats
    tmp: Floats
    to_20c: Floats
    clean_resistance: float
    cleanings: dict[float, str]
    baseline: Outlook | None
    peak: Outlook | None

    def latest(self, values: Floats) -> tuple[float, float]:
        """Returns the highest of these (m,) in regular use over the last day, and its relative error."""
        values = values[self._last_day()]
        noise = scatter(np.diff(np.log(values))) / np.sqrt(2) if len(values) > 2 else 0.0
        high = np.quantile(values, 0.9, method="higher")
        alike = values[np.abs(values / high - 1) <= min(5 * noise, _FLUX_CHANGE)]
        return float(alike.mean()), noise / np.sqrt(len(alike))

    @property
    def latest_to_20c(self) -> float:
        return float(np.median(self.to_20c[self._last_day()]))

    def _last_day(self) -> slice:
        days = self.starts.days
        since = days[-1] - min(_LATEST_DAYS, np.ptp(days) / 4)
        return slice(-max(int((days >= since).sum()), _LATEST_POINTS), None)

    def days_to(self, resistance: float, doubt: float) -> Estimate | None:
        """Counts from the last point until the peaks reach `resistance`."""
        if np.median(self.peaks.between(max(self.cleanings, default=0)).values[-3:]) >= resistance:
            return Estimate(0.0, 0.0, 0.0)
        return self.peak.days_to(resistance, doubt) if self.peak else None

    def reversible_share(self) -> float | None:
        """Of the resistance that built up within cycles, what the pauses removed."""
        cycles = self.filtration.cycles
        built = (cycles["end_resistance"] - cycles["start_resistance"])[:-1]
        removed = cycles["end_resistance"][:-1] - cycles["start_resistance"][1:]
        cleaned = np.searchsorted(cycles["start_min"] / DAY_MIN, list(self.cleanings)) - 1
        ordinary = ~np.isin(np.arange(len(built)), cleaned)
        if self.starts is self.peaks or built[ordinary].sum() <= 0:
            return None
        return float(np.clip(removed[ordinary].sum() / built[ordinary].sum(), 0, 1))


def analyse_plant(
    log: PressureLog, states: Integers, given: list[tuple[float, float]], seed: int
) -> PlantAnalysis:
    """`states` (n,) classifies the readings, and `given` has the first and last day of known cleanings."""
    filtration = filtration_of(log, states)
    days, low, high, flux, tmp, to_20c = _points(log, filtration)
    if filtration.held == "flux":
        tmp = high * flux * to_20c + filtration.idle_tmp
    else:
        flux = (tmp - filtration.idle_tmp) / high / to_20c
    at_latest_flux = _flux_factor(high, flux) if filtration.held == "flux" else 1.0
    starts = Levels(days, low * at_latest_flux)
    peaks = starts if high is low else Levels(days, high * at_latest_flux)
    cleanings = {}
    for day, is_given in cleaning_days([starts], given).items():
        row = int(np.searchsorted(days, day))
        eased = np.median(flux[row : row + 3]) < (1 - _FLUX_CHANGE) * np.median(
            flux[max(row - 3, 0) : row]
        )
        cleanings[day] = (
            "given"
            if is_given
            else "lower flux"
            if eased and filtration.held == "flux"
            else "found"
        )
    since = max(cleanings, default=0.0)
    # The first hours after a cleaning say little of the days to come.
    is_early = days[-1] - since < min(_SETTLED_DAYS, np.ptp(days) / 10)
    baseline = None if is_early else outlook_of(starts.between(since), seed)
    peak = baseline if peaks is starts or is_early else outlook_of(peaks.between(since), seed)
    lasting = starts.thinned(int(np.clip(len(starts) // 3, 1, 100))).values.min()
    fresh = [run.level_at(0) for run in runs_between(starts, list(cleanings)) if len(run) >= 3]
    clean = float(
        min(lasting, np.median(fresh) if fresh else np.inf, baseline.now if baseline else np.inf)
    )
    return PlantAnalysis(
        filtration, starts, peaks, flux, tmp, to_20c, clean, cleanings, baseline, peak
    )


def _points(log: PressureLog, filtration: Filtration) -> tuple[Floats, ...]:
    """Returns the days, the lowest and highest resistance, the flux, the TMP and the temperature factor."""
    cycles, rows = filtration.cycles, np.flatnonzero(filtration.resistance > 0)
    sound = (cycles["start_resistance"] > 0) & (cycles["end_resistance"] > 0)
    # Filtration between stops that are days apart is continuous, and has cleanings within it.
    sound &= cycles["duration_min"] <= 2 * LONGEST_CYCLE_MIN
    spans = [
        np.searchsorted(
            log.time_min[rows], cycles["start_min"] + share * cycles["duration_min"] + share * 1e-6
        )
        for share in (0, 1)
    ]
    if sound.sum() >= MIN_CYCLES and (spans[1] - spans[0])[sound].sum() >= _CYCLES_COVER * len(
        rows
    ):
        # A cycle that was cut short, as by the end of the log, never reached its peak.
        whole = np.median(cycles["duration_min"][sound])
        sound[-1] &= cycles["duration_min"][-1] > 0.8 * whole
        start_min, *rest = (
            cycles[name][sound]
            for name in ("start_min", "start_resistance", "end_resistance", "flux", "tmp")
        )
        return start_min / DAY_MIN, *rest, np.interp(start_min, log.time_min, log.to_20c)
    size = -(-len(rows) // _CONTINUOUS_POINTS)
    days, resistance, *rest = (
        block_medians(values[rows], size)
        for values in (log.time_min / DAY_MIN, filtration.resistance, log.flux, log.tmp, log.to_20c)
    )
    return days, resistance, resistance, *rest


def _flux_factor(resistance: Floats, flux: Floats) -> Floats | float:
    """Brings each resistance (m,) to the latest flux, if many changes of flux show that it depends on it."""
    moves = np.diff(np.log(flux))
    changes = np.abs(moves) > max(_FLUX_CHANGE, 5 * scatter(moves))
    if changes.sum() < _MIN_FLUX_CHANGES:
        return 1.0
    power = np.clip(np.median(np.diff(np.log(resistance))[changes] / moves[changes]), -1, 2)
    return np.asarray(
        (np.quantile(flux[-max(len(flux) // 30, _LATEST_POINTS) :], 0.9) / flux) ** power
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
