"""The headline of `flux ro`: the trigger that was or will be crossed first."""

import numpy as np

from retentate.core.calendar import DAY_MIN, Calendar, duration
from retentate.core.wording import span_of
from retentate.declared.results import RoMeasure, RoResult
from retentate.flux_model.domain.ro.causes import MARGIN

_FAR_DAYS = 30  # a cleaning can be arranged within that, so a later trigger needs no warning


def ro_headline(result: RoResult, calendar: Calendar) -> str:
    measures = [
        (f"normalised {m.name.replace('_', ' ')}" + f" in stage {n}" * (len(result.stages) > 1), m)
        for n, stage in enumerate(result.stages, 1)
        for m in stage.measures
    ]
    said, is_crossed = _next_trigger(result, measures)
    past = [
        (time_min, name)
        for name, m in measures
        for time_min in m.crossings_min
        if _counts(result, m)
        and (result.baseline_is_design or time_min > result.baseline_until_min)
    ]
    if past and not is_crossed:
        time_min, name = min(past)
        said += (
            f" Earlier, {name} first crossed its trigger on {calendar.said(time_min / DAY_MIN)}."
        )
    return said + " The sensors disagree, so check them first." * bool(result.imbalance)


def _counts(result: RoResult, measure: RoMeasure) -> bool:
    """Whether the season is ruled out."""
    return (
        result.temperature_corrected
        or measure.name == "pressure_drop"
        or bool(measure.beyond_season)
    )


def _state(name: str, measure: RoMeasure) -> str:
    if abs(off := measure.ratio_now - 1) < 0.005:
        return f"{name} is at its baseline"
    return f"{name} is {abs(off):.0%} {'below' if off < 0 else 'above'} its baseline"


def _next_trigger(result: RoResult, measures: list[tuple[str, RoMeasure]]) -> tuple[str, bool]:
    """Returns the sentence, and whether it speaks of a trigger that is crossed now."""
    timed = [(m.days_to_trigger, name, m) for name, m in measures if m.days_to_trigger]
    lowest = _state(
        *min((e for e in measures if e[1].name == "flow"), key=lambda e: e[1].ratio_now)
    )
    if not timed:
        needs = duration(result.days_needed or 1)
        return (
            f"No trigger is crossed: {lowest}. A forecast needs readings for about {needs} more.",
            False,
        )

    def urgency(m: RoMeasure) -> tuple[bool, float]:
        return not _counts(result, m), -(m.ratio_now - 1) / (m.trigger_ratio - 1)

    days, name, measure = min(timed, key=lambda entry: (entry[0].value, *urgency(entry[2])))
    state = _state(name, measure)
    if np.isfinite(days.value):
        if 0.03 < abs(measure.ratio_now - 1) < MARGIN * measure.method_error:
            return (
                f"The {state}, but the change in operating conditions could explain that.",
                not days.value,
            )
        if not _counts(result, measure):
            return (
                f"The {state}, but the log has no temperature, so the season could explain that.",
                not days.value,
            )
        if not days.value:
            return f"A trigger was crossed on {measure.trigger_time}, and {state}.", True
        when = f"{duration(days.value)} away ({span_of(days.low, days.high)}), on {measure.trigger_time}"
        return f"A trigger is about {when}: {state}.", False
    days, name, measure = min(timed, key=lambda entry: entry[0].low)
    if days.low >= _FAR_DAYS:
        return f"No trigger is crossed or in sight for the next {_FAR_DAYS} days: {lowest}.", False
    if days.low >= 7:
        return f"No trigger is crossed, or expected within {duration(days.low)}: {lowest}.", False
    return f"No trigger is crossed, but one may come within days: {_state(name, measure)}.", False
