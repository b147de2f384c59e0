"""The headline of `flux plant`: how the fouling is going, and when the limit will come."""

from math import isfinite

from retentate.core.calendar import DAY_MIN, Calendar, duration
from retentate.core.options import option
from retentate.core.wording import counted, figure, span_of
from retentate.declared.results import PlantResult
from retentate.flux_model.domain.history.recoveries import staleness


def headline(result: PlantResult, calendar: Calendar) -> str:
    return f"{_fouling(result, calendar)} {_limit(result, calendar)}".strip() + staleness(
        result.end_min, calendar
    )


def _fouling(result: PlantResult, calendar: Calendar) -> str:
    since = " since the last cleaning" if result.cleanings else ""
    if not (regime := result.regime):
        needs = duration(result.days_needed or 1)
        return f"The log has too few readings{since} to show a trend, and needs about {needs} more."
    if result.conditions_explain:
        return (
            "The log cannot tell fouling from its changes of load. "
            "A trend needs a period of steady flux."
        )
    rate = f"{figure(regime.pct_per_day, 2)}% of the clean resistance a day"
    began = calendar.said(regime.since_min / DAY_MIN)
    earlier = (
        f"Before that, it added {figure(regime.earlier_pct_per_day, 2)}%."
        if regime.earlier_pct_per_day > regime.pct_per_day / 100
        else "Before that, it added none."
    )
    if regime.name == "jump":
        what = "A TMP jump" if result.held == "flux" else "A sharp fall in flux"
        return f"{what} began around {began}: fouling now adds {rate}. {earlier}"
    if regime.name == "accelerating":
        return f"Fouling is speeding up: it now adds {rate}. {earlier}"
    if regime.name != "flat":
        return f"Irreversible fouling adds {rate}{', and is slowing' if regime.name == 'slowing' else ''}."
    if result.days_to_limit and 0 < result.days_to_limit.value < float("inf"):
        return "Each cycle starts as clean as the last, but fouls more than the last."
    if (
        result.cleanings
        and (days := (result.end_min - result.trend.since_min) / DAY_MIN)
        < calendar.span_days / (len(result.cleanings) + 1) / 2
    ):
        return f"The last cleaning was {duration(days)} ago, which is too recent to show a trend."
    if (share := result.permeability_now / result.clean_permeability) < 0.9:
        return (
            f"The permeability is {1 - share:.0%} below its clean value, "
            "and shows no clear trend at present."
        )
    if result.days_to_limit and not result.days_to_limit.value:
        return "The resistance is high, though steady."
    return f"The log shows no clear irreversible fouling{since}."


def _limit(result: PlantResult, calendar: Calendar) -> str:
    shown = result.logged_units
    assert shown
    if result.flux_limit:
        limit = f"flux limit of {figure(result.flux_limit * shown.flux_scale)} {shown.flux}".strip()
    elif result.tmp_limit:
        limit = f"TMP limit of {figure(result.tmp_limit * shown.tmp_scale)} {shown.tmp}".strip()
    else:
        return ""
    if result.tmp_limit and result.held == "pressure":
        return f"The pressure is held, and the flux falls: give {option('flux_limit')} for a date."
    return f"{_outlook(result, calendar, limit)} {_past(result, calendar)}"


def _past(result: PlantResult, calendar: Calendar) -> str:
    if not (breach := result.breach):
        return ""
    shown = result.logged_units
    assert shown
    first, last = (calendar.said(t / DAY_MIN) for t in (breach.first_min, breach.last_min))
    worst = (
        f"down to {figure(breach.worst * shown.flux_scale)} {shown.flux}"
        if result.flux_limit
        else f"up to {figure(breach.worst * shown.tmp_scale)} {shown.tmp}"
    )
    return (
        f"The limit was first crossed on {first}, and last on {last}. "
        f"{counted(breach.readings, 'reading')} on {counted(breach.days, 'day')} went beyond it, "
        f"{worst.strip()}."
    )


def _outlook(result: PlantResult, calendar: Calendar, limit: str) -> str:
    days = result.days_to_limit
    if not days and (not result.regime or result.conditions_explain):
        return f"So there is no date for the {limit}."
    if not days:
        run = duration((result.end_min - result.trend.since_min) / DAY_MIN)
        return f"A run of {run} is too short to give a date for the {limit}."
    if not days.value:
        return f"The {limit} has been reached."
    if isfinite(days.value):
        date = calendar.said(calendar.span_days + days.value)
        span = span_of(days.low, days.high)
        return f"The {limit} is about {duration(days.value)} away ({span}), on {date}."
    soonest = (
        f", but the limit is not expected within {duration(days.low)}"
        if days.low >= 1
        else ", but the limit may come within a day"
    )
    return f"The log gives no date for the {limit}{soonest}."
