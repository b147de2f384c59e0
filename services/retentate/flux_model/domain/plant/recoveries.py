"""What each cleaning restored, and the days that a user's list of cleanings means."""

from collections.abc import Mapping, Sequence

import numpy as np

from retentate.core.calendar import Calendar
from retentate.core.options import option
from retentate.core.table import Table
from retentate.declared.results import CleaningEvent
from retentate.flux_model.domain.logs.timeline import Timeline
from retentate.flux_model.domain.plant.cleanings import runs_between
from retentate.flux_model.domain.plant.levels import DAY_MIN, Levels

_LISTED = 200


def given_days(
    timeline: Timeline, zero_min: float, cleanings: Sequence[str]
) -> list[tuple[float, float]]:
    """Returns the first and last day, from `zero_min`, in which each cleaning may lie."""
    stretches = [timeline.stretch(text, option("cleanings")) for text in cleanings]
    return [
        ((first - zero_min) / DAY_MIN, (last - zero_min) / DAY_MIN) for first, last in stretches
    ]


def noting_strays(table: Table, given: Sequence[tuple[float, float]], span_days: float) -> Table:
    """A cleaning outside the log is most often a mistyped date."""
    outside = sum(last <= 0 or first > span_days for first, last in given)
    note = f"{outside} of the cleanings that were given lie outside the log."
    return table.noting(note) if outside else table


def recoveries(
    resistance: Levels, cleanings: Mapping[float, str], calendar: Calendar
) -> list[CleaningEvent]:
    """Compares the permeability on the two sides of each of the latest cleanings."""
    runs = runs_between(resistance, list(cleanings))
    first = runs[0].level_at(0) if cleanings else np.nan
    events = []
    for number, (day, source) in list(enumerate(cleanings.items()))[-_LISTED:]:
        began, before, after = (
            100 * first / runs[number + later].level_at(end)
            for later, end in ((0, 0), (0, -1), (1, 0))
        )
        recovered = (
            100 * min((after - before) / (began - before), 1) if began > 1.01 * before else np.nan
        )
        events.append(
            CleaningEvent(
                calendar.said(day),
                day * DAY_MIN,
                source,
                before,
                after,
                100 * (1 - before / after),
                recovered,
            )
        )
    return events
