"""What an analysis means for a train, and how its outlook moves without flapping."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.calendar import DAY_MIN
from retentate.declared.results import Estimate, PlantResult, RoMeasure, RoResult
from retentate.flux_model.domain.findings import Findings

OK, DUE_SOON, DUE, STALE = "ok", "due soon", "due", "stale"
URGENCY = {OK: 0, STALE: 1, DUE_SOON: 2, DUE: 3}
_TREND_DAYS, _TREND_POINTS = 90, 60


@dataclass(frozen=True)
class Verdict:
    """Days count from the start of the log.

    Attributes:
        days_left: To the first limit, or None if none is foreseen.
        crossed_day: When that was crossed, if it has been and the analysis says when.
        is_near: Whether noise could carry the readings across a limit.
    """

    end_day: float
    days_left: Estimate | None
    crossed_day: float | None
    is_near: bool
    cleaning_days: list[float]
    trend_label: str
    trend: list[float]

    def outlook(self, warn_within_days: float) -> str:
        if not self.days_left or self.days_left.value > warn_within_days:
            return OK
        return DUE_SOON if self.days_left.value else DUE

    def bears_out(self, outlook: str, warn_within_days: float) -> bool:
        """Whether an outlook that was reached earlier may stay, which takes less than reaching it."""
        reach_days = warn_within_days * (1.5 if outlook == DUE_SOON else 1)
        return self.is_near or self.outlook(reach_days) != OK


def verdict_of(found: Findings) -> Verdict:
    result = found.details
    return (
        _of_ro(result, found.tables)
        if isinstance(result, RoResult)
        else _of_plant(result, found.tables)
    )


def _of_plant(
    result: PlantResult, tables: Mapping[str, Mapping[str, Any]], margin: float = 0.05
) -> Verdict:
    history, shown, days = tables["history"], result.logged_units, result.days_to_limit
    assert shown
    tmp, flux, permeability = (
        next(np.asarray(own) for name, own in history.items() if name.startswith(word))
        for word in ("tmp", "flux", "permeability")
    )
    is_near = False
    if limit := result.tmp_limit:
        is_near = np.median(tmp[-5:]) / shown.tmp_scale > limit - margin * abs(limit)
    elif limit := result.flux_limit:
        is_near = np.median(flux[-5:]) / shown.flux_scale < limit * (1 + margin)
    # A run that is too short to forecast may be over its limit all the same.
    if not days and is_near and result.breach and result.breach.last_min > result.end_min - DAY_MIN:
        days = Estimate(0.0, 0.0, 0.0)
    cleaning_days = [cleaning.time_min / DAY_MIN for cleaning in result.cleanings]
    return Verdict(
        result.end_min / DAY_MIN,
        days if days and np.isfinite(days.value) else None,
        result.breach.latest_run_min / DAY_MIN
        if days and not days.value and result.breach and result.breach.latest_run_min
        else None,
        bool(is_near),
        cleaning_days,
        "Permeability",
        _trend(np.asarray(history["day"]), permeability),
    )


def _of_ro(result: RoResult, tables: Mapping[str, Mapping[str, Any]], near: float = 0.8) -> Verdict:
    def way(measure: RoMeasure) -> float:
        """From 0 at the baseline to 1 at the trigger."""
        return (measure.ratio_now - 1) / (measure.trigger_ratio - 1)

    def left(measure: RoMeasure) -> float:
        return (
            np.nan_to_num(measure.days_to_trigger.value, nan=np.inf, posinf=np.inf)
            if measure.days_to_trigger
            else np.inf
        )

    measures = [
        (number, own) for number, stage in enumerate(result.stages, 1) for own in stage.measures
    ]
    stage, first = min(measures, key=lambda entry: (left(entry[1]), -way(entry[1])))
    crossings = [
        own.crossings_min[-1] for _, own in measures if not left(own) and own.crossings_min
    ]
    table = tables["normalised"]
    rows = np.asarray(table["stage"]) == stage
    where = f" in stage {stage}" if len(result.stages) > 1 else ""
    return Verdict(
        result.end_min / DAY_MIN,
        first.days_to_trigger if np.isfinite(left(first)) else None,
        min(crossings) / DAY_MIN if crossings else None,
        any(way(own) > near for _, own in measures),
        [cleaning.time_min / DAY_MIN for cleaning in result.cleanings],
        f"Normalised {first.name.replace('_', ' ')}{where}",
        _trend(np.asarray(table["day"])[rows], np.asarray(table[f"{first.name}_ratio"])[rows]),
    )


def _trend(days: Floats, values: Floats) -> list[float]:
    known = np.isfinite(values) & (days >= days[-1] - _TREND_DAYS)
    days, values = days[known], values[known]
    if len(days) < 2:
        return []
    edges = np.linspace(days[0], days[-1], min(_TREND_POINTS, len(days)) + 1)[1:-1]
    parts = np.split(values, np.searchsorted(days, edges))
    return [float(f"{np.median(part):.4g}") if len(part) else np.nan for part in parts]
