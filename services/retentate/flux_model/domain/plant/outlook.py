"""The regime that a run is in now, and when it will reach a level."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.results import Estimate
from retentate.flux_model.domain.inference import estimate_of
from retentate.flux_model.domain.plant.levels import Levels
from retentate.flux_model.domain.plant.regimes import MIN_POINTS, present_regime
from retentate.flux_model.domain.plant.trend_fit import Trends

# All were chosen by judgement.
_MIN_DAYS = 1 / 24
_SURE = 0.975  # the share of draws that settles a rate's direction, as in a 95% interval
_LIKELY = 0.75  # which is enough if the rise over the last third is sure
# A forecast reaches this many times its run's length. Under a day, the daily cycle is unknown.
_REACH, _REACH_UNDER_A_DAY = 10, 2
_REASSURING = 2  # a run with no date vouches for at most this many times its length
_FASTER, _JUMP_FASTER = 1.5, 3
_JUMP_PER_DAY, _JUMP_SO_FAR = 0.005, 0.02  # shares of the present level


@dataclass(frozen=True)
class Outlook:
    """One run's trend.

    Attributes:
        regime: `flat`, `steady`, `slowing`, `accelerating` or `jump`.
        since_day: When that began, or the run did.
        per_day, earlier_per_day: The rise now, and before the regime or early in the run.
        mean_per_day: The rise over the whole run.
    """

    trends: Trends
    regime: str
    since_day: float
    now: float
    per_day: Estimate
    earlier_per_day: float
    run_days: float
    mean_per_day: float

    @property
    def reach_days(self) -> float:
        """How far ahead the run supports a date."""
        return self.run_days * (_REACH if self.run_days >= 1 else _REACH_UNDER_A_DAY)

    def ahead(self, days: Floats) -> Floats:
        """Returns each draw's level (d, m), this many days (m,) after the run's last point."""
        return self.trends.at(self.trends.end_day + days, wandering=True)

    def days_to(self, level: float, doubt: float = 0.0) -> Estimate:
        """Infinity means not within reach. `doubt` is the level's relative standard error."""
        days = np.r_[0, np.geomspace(1e-4, 3, 200) * self.reach_days]
        paths = self.ahead(days)
        paths -= level * (1 + doubt * np.random.default_rng(0).normal(size=(len(paths), 1)))
        after, rows = (paths >= 0).argmax(axis=1), np.arange(len(paths))
        before = np.maximum(after - 1, 0)
        short = -paths[rows, before] / np.maximum(paths[rows, after] - paths[rows, before], 1e-300)
        crossings = days[before] + np.clip(short, 0, 1) * (days[after] - days[before])
        found = estimate_of(np.where(paths[rows, after] >= 0, crossings, np.inf))
        if found.value and (self.regime == "flat" or found.value > self.reach_days):
            # A rise that has paused may take up its pace again.
            resumed = (level - self.now) / self.mean_per_day if self.mean_per_day > 0 else np.inf
            return Estimate(
                np.inf, max(min(found.low, resumed, _REASSURING * self.run_days), 0.0), np.inf
            )
        return found


def outlook_of(run: Levels, seed: int) -> Outlook | None:
    """Fits the run's latest regime, with enough of the one before to show where it began."""
    if len(run) < MIN_POINTS or np.ptp(run.days) < _MIN_DAYS:
        return None
    part, trends = present_regime(run, np.random.default_rng(seed))
    start_day, change = float(part.days[0]), trends.change(0.5)
    rates = trends.rates_at(trends.end_day)
    earlier = trends.rates_at(start_day + 0.1 * ((change or (trends.end_day,))[0] - start_day))
    now = float(np.median(trends.at(np.array([trends.end_day]), wandering=True)))
    per_day, regime = estimate_of(rates), "steady"
    since_day = change[0] if change else start_day
    lately = np.diff(trends.at(trends.end_day - np.array([trends.span_days / 3, 0])))
    if np.mean(rates > 0) < (_LIKELY if np.mean(lately > 0) > _SURE else _SURE):
        regime = "flat"
    elif np.mean(rates > _FASTER * earlier) > _SURE:
        risen = now - np.median(trends.at(np.array([since_day])))
        sharp = per_day.value > max(_JUMP_FASTER * np.median(earlier), _JUMP_PER_DAY * now)
        regime = "jump" if change and sharp and risen > _JUMP_SO_FAR * now else "accelerating"
    elif np.mean(_FASTER * rates < earlier) > _SURE:
        regime = "slowing"
    run_days = float(np.ptp(run.days))
    return Outlook(
        trends,
        regime,
        since_day,
        now,
        per_day,
        float(np.median(earlier)),
        run_days,
        (now - run.level_at(0)) / run_days,
    )
