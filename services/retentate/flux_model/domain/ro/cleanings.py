"""The cleanings of an RO train, and which of its stages each was for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.flux_model.domain.history.cleanings import (
    LEAST_FALL,
    found_cleanings,
    matched,
    runs_between,
)
from retentate.flux_model.domain.history.events import Event
from retentate.flux_model.domain.history.levels import Levels
from retentate.flux_model.domain.ro.normalisation import Stage

TREND_POINTS = 20_000  # which bounds the search for cleanings, and keeps two years by the hour


@dataclass(frozen=True)
class Cleaning:
    """`source` is `found`, `given` or `replacement`, and `stages` count from 1."""

    source: str
    stages: frozenset[int]


def train_resistance(stages: Sequence[Stage], flows: Sequence[Floats], rows: Integers) -> Floats:
    """Returns the mean driving pressure over the whole flow, at 25 °C. Stages weigh by their usual flow."""
    weights = np.array([np.median(flow[rows]) for flow in flows])
    driving = np.array([stage.driving_bar[rows] for stage in stages])
    at_25c = np.array([stage.measures["flow"][rows] for stage in stages]) * driving
    return np.asarray(np.average(driving, axis=0, weights=weights) / at_25c.sum(axis=0))


def _falls(series: Levels, days: Sequence[float]) -> Floats:
    runs = runs_between(series, days)
    return np.log([before.level_at(-1) / after.level_at(0) for before, after in pairwise(runs)])


def cleanings_of(
    train: Levels,
    stages: Sequence[Levels],
    drop: Levels | None,
    doubt: Levels,
    events: Sequence[Event],
) -> tuple[dict[float, Cleaning], list[Event]]:
    """Returns the cleanings by the day on which their runs began, and the events moved to those days.

    `drop` is the train's normalised pressure drop, and `doubt` what a usual error of the osmotic pressure
    multiplies its resistance by. A gain that comes with a step in `doubt` is not counted as a cleaning.
    """
    found = found_cleanings(train, stages if len(stages) > 1 else ())
    gains, doubts = (_falls(series, found) for series in (train, doubt))
    found = [
        day for day, is_own in zip(found, np.abs(gains) > 6 * np.abs(doubts), strict=True) if is_own
    ]
    # A biofilm may block the channels and leave the flow alone. Gauges show a drop less closely than a flow.
    for day in found_cleanings(drop, least=0.08) if drop else ():
        if np.abs(np.array(found) - day).min(initial=np.inf) > min(7, np.ptp(train.days) / 20):
            found = sorted([*found, day])
    every = frozenset(range(1, len(stages) + 1))
    cleanings, moved = {}, []
    for day, falls in zip(found, np.array([_falls(own, found) for own in stages]).T, strict=True):
        gained = frozenset(
            number
            for number in every
            if falls[number - 1] > max(LEAST_FALL, 3 * stages[number - 1].noise)
        )
        cleanings[day] = Cleaning("found", gained or every)
    for event in events:
        series = stages[event.stage - 1] if event.stage else train
        if event.starts_run and (day_ := matched(series, found, event.first_day, event.last_day)):
            own, old = frozenset([event.stage]) if event.stage else every, cleanings.get(day_)
            is_new = event.starts_baseline or (old and old.source == "replacement")
            both = own | old.stages if old and old.source != "found" else own
            cleanings[day_] = Cleaning("replacement" if is_new else "given", both)
            moved.append(replace(event, first_day=day_))
        else:
            moved.append(event)
    return dict(sorted(cleanings.items())), moved
