"""What the user recorded beside a plant's log: cleanings, replacements, new baselines and notes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from retentate.core.calendar import DAY_MIN
from retentate.core.errors import InputError
from retentate.core.names import listed, quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.declared.results import PlantEvent
from retentate.flux_model.domain.logs.log import Log

CLEANING, REPLACEMENT, NEW_BASELINE = "cleaning", "replacement", "new baseline"
_FORMS = {
    CLEANING: r"(chemical |membranes? )?(clean(ing|ed)?|cip)",
    REPLACEMENT: r"((membrane|element)s? )?(replacement|replaced)",
    NEW_BASELINE: "new baseline",
}
MAX_EVENTS = 5000  # several a day for years


@dataclass(frozen=True)
class Event:
    """It lies between two days of the log, which differ if it has only a date. Stages count from 1."""

    kind: str
    first_day: float
    last_day: float
    stage: int | None = None

    @property
    def starts_run(self) -> bool:
        return self.kind in (CLEANING, REPLACEMENT)

    @property
    def starts_baseline(self) -> bool:
        return self.kind in (REPLACEMENT, NEW_BASELINE)


def events_of(
    log: Log, cleanings: Sequence[str], table: Table | None, stages: int = 1
) -> list[Event]:
    """Returns the events within the log, in time order. Those outside it are noted."""
    given: list[tuple[str, str, str, int | None]] = [
        (text, option("cleanings"), CLEANING, None) for text in cleanings
    ]
    events, end_day = [], (log.time_min[-1] + log.silent_min) / DAY_MIN
    for text, what, kind, stage in [*given, *(event_rows(table, stages) if table else ())]:
        first, last = (
            (minute - log.origin_min) / DAY_MIN for minute in log.timeline.stretch(text, what)
        )
        events.append(Event(kind, first, last, stage))
    within = [event for event in events if event.last_day >= 0 and event.first_day <= end_day]
    if outside := len(events) - len(within):
        which = "events" if table else "cleanings"
        log.note(f"{outside} of the {which} that were given lie outside the log.")
    if alike := [
        e.kind for e in within if e.kind not in _FORMS and re.search("(?i)clean|cip|replac", e.kind)
    ]:
        log.note(
            f"These events were read only as notes: {listed([*dict.fromkeys(alike)], 3)}. "
            "To start a new run, write `cleaning` or `replacement`."
        )
    return sorted(within, key=lambda event: event.first_day)


def shown(events: Sequence[Event]) -> list[PlantEvent]:
    others = (event for event in events if event.kind != CLEANING)
    return [PlantEvent(max(e.first_day, 0) * DAY_MIN, e.kind, stage=e.stage) for e in others]


def event_rows(table: Table, stages: int) -> Iterator[tuple[str, str, str, int | None]]:
    """Yields each row's time as it would be typed, its place in words, its kind and its stage."""
    if len(table.rows) > MAX_EVENTS:
        raise InputError(
            f"{table.source} has {len(table.rows):,} events, and the limit is {MAX_EVENTS:,}. "
            "Remove some notes or old events."
        )
    time = table.column("date" if table.has("date") and not table.has("time") else "time")
    kinds = table.column("event").values.to_pylist()
    places = table.column("stage").values.to_pylist() if table.has("stage") else [None] * len(kinds)
    for row, (moment, kind, place) in enumerate(
        zip(time.values.to_pylist(), kinds, places, strict=True)
    ):
        if moment is None and kind is None:
            continue
        if moment is None or kind is None:
            raise InputError(
                f"An event needs a time and a name. Fill in the empty cell in {table.place(row)}."
            )
        plain = " ".join(str(kind).casefold().replace("_", " ").split())
        yield (
            _as_typed(moment, time.unit),
            f"The time in {table.place(row)}",
            next(
                (own for own, form in _FORMS.items() if re.fullmatch(form, plain)), str(kind)[:200]
            ),
            _stage(place, stages, table.place(row)),
        )


def _as_typed(moment: Any, unit: str) -> str:
    """A date among moments is stored as its midnight, and means its whole day."""
    if isinstance(moment, float):
        return f"{moment} {unit}".strip()
    return str(moment).removesuffix(" 00:00:00")


def _stage(cell: object, stages: int, place: str) -> int | None:
    text = "" if cell is None else str(cell).strip().casefold()
    if text in ("", "all") or stages == 1:
        return None
    number = re.fullmatch(r"(?:stage ?)?(\d)(?:\.0)?", text)
    if not number or not 1 <= int(number[1]) <= stages:
        raise InputError(
            f"The stage in {place} is {quoted(text)}. Give 1 to {stages}, or leave it empty for all stages."
        )
    return int(number[1])
