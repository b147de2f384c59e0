"""Makes a monitor's definition from a result, and applies what a user changes in it."""

import datetime
import re
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from google.protobuf import json_format

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.names import listed, quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.flux_model.domain.history.events import MAX_EVENTS, event_rows
from retentate.flux_model.monitors.analysis import KINDS, request_of
from retentate.flux_model.monitors.clock import Clock
from retentate.flux_model.monitors.readings import TYPES
from retentate.runtime.manifests import reference_to
from retentate.runtime.repository import Repository
from retentate.runtime.validation import holder_of, options_of, settings_of
from retentate.v1.catalog_pb2 import KIND_DATASET, KIND_RESULT, Item, TableColumn
from retentate.v1.data_ingest_pb2 import ReadOptions
from retentate.v1.monitors_pb2 import MonitorDefinition, MonitorEvent, SetMonitorRequest

# Reads a file's bytes under its name, and finds these columns in it.
Parser = Callable[[bytes, str, ReadOptions, list[str]], Table]
_FIXED = ("time", "interval", "until", "name", "seed")
# What a long file shows by itself and a day's file may not, with a pattern that says when it can matter.
_WAYS = {
    "date_order": (rb"(?<![\d./-])\d{1,2}[./-]\d{1,2}[./-]\d{2,4}\b", ("dmy", "mdy")),
    "decimal": (rb"[;\t]-?[\d.]+,\d", ("comma", "point")),
}


def new_definition(
    request: SetMonitorRequest, repository: Repository, parse: Parser
) -> tuple[MonitorDefinition, Table]:
    """Also returns the log that it starts with."""
    result = _result(request.like, repository)
    analysis = request_of(result.type, result.settings)
    given = getattr(analysis, "log", analysis)
    dataset = repository.get(KIND_DATASET, given.dataset)
    table, original = (repository.read(dataset, file) for file in ("table.parquet", "original"))
    log = Table.from_parquet(table)
    if not given.time or log.column(given.time).type != "timestamp":
        raise InputError(
            f"A monitor needs readings with dates, and {log.source} has only elapsed times."
        )
    reading = json_format.ParseDict(
        json_format.MessageToDict(dataset.settings), ReadOptions(), True
    )
    clock = log.find(given.time)

    def read_with(**changes: str) -> Table:
        (options := ReadOptions()).CopyFrom(reading)
        options.MergeFrom(ReadOptions(**changes))  # type: ignore[arg-type]
        return parse(original, str(dataset.settings["file_name"]), options, list(log.columns))

    for way, (pattern, choices) in _WAYS.items():
        if not getattr(reading, way) and re.search(pattern, original[:65_536]):
            fitting = [own for own in choices if _reads_as(log, partial(read_with, **{way: own}))]
            setattr(reading, way, fitting[0] if len(fitting) == 1 else "")
    if request.time_zone and request.time_zone != reading.time_zone:
        log, reading.time_zone = read_with(time_zone=request.time_zone), request.time_zone
    reading.time_zone = reading.time_zone or log.column(clock).values.type.tz or ""
    del reading.cells[:]
    kept = [
        TableColumn(name=name, type=column.type, unit=column.unit)
        for name, column in log.columns.items()
        if column.type in TYPES and not column.problem
    ]
    definition = MonitorDefinition(
        name=request.name,
        id=uuid.uuid4().hex,
        type=result.type,
        columns=[TableColumn(name=clock, type="timestamp"), *kept],
        reading=reading,
        warn_within_days=14,
        every_min=15,
        simulated=result.simulated,
    )
    apply_changes(definition, request, repository)
    return definition, log


def _reads_as(log: Table, read: Callable[[], Table]) -> bool:
    with suppress(InputError):
        other = read().columns
        return all(
            name in other and other[name].values == own.values for name, own in log.columns.items()
        )
    return False


def _result(reference: str, repository: Repository) -> Item:
    if not reference:
        raise InputError(f"Name a result of `flux plant` or `flux ro` with {option('like')}.")
    if (result := repository.get(KIND_RESULT, reference)).type not in KINDS:
        raise InputError(f"{quoted(reference)} is not a result of `flux plant` or `flux ro`.")
    return result


def apply_changes(
    definition: MonitorDefinition, request: SetMonitorRequest, repository: Repository
) -> None:
    if request.like:
        _take_settings(definition, _result(request.like, repository), repository)
    if request.options:
        _set_options(definition, dict(request.options))
    if request.warn_within:
        definition.warn_within_days = _within(request.warn_within, "warn_within", "d", 365)
    if request.every:
        definition.every_min = _within(request.every, "every", "min", 1440)
    for event in (_checked(own, definition) for own in request.retract):
        if event not in definition.events:
            raise InputError(f"There is no event {quoted(event.event)} at {event.time}.")
        definition.events.remove(event)
    for event in (_checked(own, definition) for own in request.record):
        if event not in definition.events:
            definition.events.append(event)
    if len(definition.events) > MAX_EVENTS:
        raise InputError(f"A monitor may have {MAX_EVENTS:,} events. Take back an old one first.")


def _within(text: str, keyword: str, unit: str, most: float) -> float:
    if not 0 <= (value := units.quantity(text, unit, option(keyword))) <= most:
        raise InputError(f"{option(keyword)} must be from 0 to {most:g} {unit}.")
    return value


def _take_settings(definition: MonitorDefinition, result: Item, repository: Repository) -> None:
    """An end to the log is dropped, since it would hide every new reading."""
    if result.type != definition.type:
        raise InputError(f"This monitor needs a result of `{KINDS[definition.type].command}`.")
    analysis = request_of(result.type, result.settings)
    if analysis.events:
        table = Table.from_parquet(
            repository.read(repository.get(KIND_DATASET, analysis.events), "table.parquet")
        )
        events = (
            MonitorEvent(time=at, event=kind, stage=stage or 0)
            for at, _, kind, stage in event_rows(table, _stages(analysis))
        )
        definition.events.extend(event for event in events if event not in definition.events)
    analysis.events = getattr(analysis, "log", analysis).until = ""
    definition.like = reference_to(repository.labelled(result))
    definition.settings.Clear()
    definition.settings.update(settings_of(analysis))


def _stages(analysis: object) -> int:
    return len(getattr(analysis, "permeate_flow", "1"))


def _set_options(definition: MonitorDefinition, texts: dict[str, str]) -> None:
    analysis = request_of(definition.type, definition.settings)
    single = {
        own.keyword: own
        for own in KINDS[definition.type].options
        if not (own.repeated or own.refers_to or own.keyword in _FIXED)
    }
    for keyword, text in texts.items():
        if keyword not in single:
            raise InputError(
                f"This monitor has no setting {quoted(keyword)}. It has {listed(list(single), 40)}."
            )
        holder, name = holder_of(analysis, single[keyword])
        holder.ClearField(name)
        if text.strip():
            is_number = single[keyword].kind == "number"
            setattr(
                holder, name, units.split_quantity(text, option(keyword))[0] if is_number else text
            )
    options_of(analysis)
    definition.settings.Clear()
    definition.settings.update(settings_of(analysis))


def _checked(event: MonitorEvent, definition: MonitorDefinition) -> MonitorEvent:
    """Returns it with its time in one form, on the plant's clock."""
    clock, text = Clock.named(definition.reading.time_zone), event.time.strip()
    if not 0 < len(words := " ".join(event.event.split())) <= 200:
        raise InputError(
            "An event is `cleaning`, `replacement`, `new baseline` or a note of up to 200 characters."
        )
    if event.stage > (stages := _stages(request_of(definition.type, definition.settings))):
        raise InputError(f"{option('stage')} must be from 1 to {stages}.")
    try:
        at_us = (
            clock.of_moment(datetime.datetime.fromisoformat(text))
            if text
            else clock.of_epoch(time.time_ns() // 1000)
        )
        moment = clock.iso(at_us).replace("T", " ")
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f'The time {quoted(text)} is not like 2025-03-14 or "2025-03-14 09:30".'
        ) from None
    if not "1980" <= moment < "2200":
        raise InputError(f"The time {quoted(text)} is not between 1980 and 2200.")
    return MonitorEvent(
        time=moment[:10] if 0 < len(text) <= 10 else moment, event=words, stage=event.stage
    )
