"""Checks a request against its declaration, and turns it into the numbers that science takes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from operator import attrgetter
from typing import Any

from google.protobuf.json_format import MessageToDict

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.forms import Analysis, Option
from retentate.core.names import (
    MAX_NAME_LENGTH,
    Reference,
    checked_name,
    find_column,
    matching_columns,
    quoted,
)
from retentate.core.options import option
from retentate.core.wording import joined
from retentate.declared.forms import FIELDS
from retentate.runtime.manifests import reference_to
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_DATASET, KIND_MODEL, KIND_RESULT, GetItemRequest, Kind

_MADE = (KIND_MODEL, KIND_RESULT)
_NUMBERS: dict[str, type] = {"integer": int, "number": float}


def holder_of(request: Any, declared: Option) -> tuple[Any, str]:
    """Returns the message that has an option's field, and the field's name."""
    within, _, name = declared.path.rpartition(".")
    return attrgetter(within)(request) if within else request, name


def accept(analysis: Analysis, request: Any, repository: Repository) -> list[GetItemRequest]:
    """Refuses a faulty request. In a sound one, fills in the defaults and pins each reference.

    Every attempt at the job then reads the same things. Returns them, by the names that were given.
    """
    inputs = []
    given = {o.keyword for o in analysis.options if getattr(*holder_of(request, o))}
    for declared in analysis.options:
        holder, name = holder_of(request, declared)
        if declared.keyword in given and (lacking := set(declared.needs) - given):
            raise InputError(
                f"{option(declared.keyword)} needs {joined(map(option, sorted(lacking)))}."
            )
        if not declared.refers_to or (value := getattr(holder, name)) in ("", *declared.choices):
            continue
        kind = Kind.Value(f"KIND_{declared.refers_to.upper()}")
        texts = [value] if isinstance(value, str) else list(value)
        items = [repository.get(kind, text) for text in texts]
        _put(holder, name, [reference_to(item) for item in items])
        for text, item in zip(texts, items, strict=True):
            as_given = Reference(Reference.parse(text).name, item.version)
            inputs.append(GetItemRequest(kind=kind, reference=str(as_given)))
    options_of(request, repository)
    if analysis.job:
        request.job.name = checked_name(
            request.job.name or _usual_name(analysis, inputs, repository)
        )
    return inputs


def _usual_name(analysis: Analysis, inputs: list[GetItemRequest], repository: Repository) -> str:
    """After an input is renamed, its results go on under the name that scripts know them by."""

    def named(*names: str) -> str:
        return analysis.name.format(*names)[-MAX_NAME_LENGTH:].lstrip(" .-")

    names = [Reference.parse(own.reference).name for own in inputs]
    if inputs:
        label = repository.labels.of(repository.get(inputs[0].kind, inputs[0].reference))
        for former in (named(name, *names[1:]) for name in label.former_names):
            if any(repository.next_version(kind, former) > 1 for kind in _MADE):
                return former
    return named(*names)


def options_of(message: Any, repository: Repository | None = None) -> Any:
    """Returns a message as its dataclass in `retentate.declared.options`.

    Given the repository, it looks for the columns that are named in the message's dataset.
    """
    return _Reading(repository).dataclass_of(message)


def check_quantity(declared: Option, text: str) -> None:
    """Raises what a request would, for an option that has a unit."""
    _quantity(text, replace(declared, path=declared.path.rpartition(".")[2]))


def settings_of(message: Any) -> dict[str, Any]:
    """Returns what is stored of a request: every field that has a value, the defaults too."""
    fields = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    return {name: value for name, value in fields.items() if name != "job"}


def _put(holder: Any, name: str, values: Sequence[Any]) -> None:
    if holder.DESCRIPTOR.fields_by_name[name].is_repeated:
        getattr(holder, name)[:] = values
    else:
        setattr(holder, name, values[0])


class _Reading:
    """Goes through one request, whose dataset comes before the fields that name its columns."""

    def __init__(self, repository: Repository | None) -> None:
        self._repository = repository
        self._columns: list[str] = []
        self._source = ""

    def dataclass_of(self, message: Any) -> Any:
        name = message.DESCRIPTOR.name
        fields = {o.attribute: o for o in reversed(FIELDS[name]) if o.kind != "JobOptions"}
        kind = name.removesuffix("Request").removesuffix("Options") + "Options"
        values = {a: self._field(message, o) for a, o in reversed(fields.items())}
        return getattr(import_module("retentate.declared.options"), kind)(**values)

    def _field(self, message: Any, declared: Option) -> Any:
        name, named = declared.path, option(declared.keyword)
        field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
        if declared.kind == "map":
            return dict(value)
        if declared.kind in FIELDS and not field.is_repeated:
            return self.dataclass_of(value)
        if not (message.HasField(name) if declared.optional else value):
            if declared.required:
                raise InputError(
                    f"Give {'the ' + declared.keyword if declared.argument else named}."
                )
            if not declared.default:
                return (
                    []
                    if field.is_repeated
                    else None
                    if declared.optional or declared.unit
                    else value
                )
            _put(
                message,
                name,
                list(map(_NUMBERS.get(declared.kind, str), declared.default.split(";"))),
            )
            value = getattr(message, name)
        if not field.is_repeated:
            if field.enum_type:
                return (
                    field.enum_type.values_by_number[value].name.rpartition("_")[2].lower()
                    if value in field.enum_type.values_by_number
                    else ""
                )
            return self._value(value, declared)
        if not declared.unit and len(value) > (declared.max or math.inf):
            raise InputError(f"There may be at most {declared.max:g} of {named}.")
        values = [
            self.dataclass_of(v) if declared.kind in FIELDS else self._value(v, declared)
            for v in value
        ]
        return values if declared.repeated else values[0]

    def _value(self, value: Any, declared: Option) -> Any:
        named = option(declared.keyword)
        if declared.refers_to == "dataset" and declared.argument and self._repository:
            dataset = self._repository.get(KIND_DATASET, value, pinned=True)
            self._columns = [column.name for column in dataset.columns]
            self._source = str(dataset.settings["file_name"])
        if declared.choices and not declared.refers_to:
            if value.lower() not in declared.choices:
                choices = ", ".join(declared.choices)
                raise InputError(f"{named} must be one of {choices}, not {quoted(value)}.")
            return value.lower()
        if declared.column and (
            not declared.unit
            or matching_columns(value, self._columns)
            or not units.is_quantity(value)
        ):
            if self._columns and not declared.lenient:
                find_column(value, self._columns, self._source)
            return value
        if declared.unit:
            return _quantity(value, declared)
        if declared.kind in ("integer", "number") and not declared.repeated:
            _require_within(value, declared, f"{named} {value:g}")
        return value


def _quantity(text: str, declared: Option) -> float | units.Quantity:
    named = option(declared.keyword)
    if declared.attribute != declared.path:
        number = units.quantity(text, declared.unit[0], named)
        _require_within(
            number, declared, f"{named} {quoted(text)}", f" {units.shown(declared.unit[0])}"
        )
        return number
    found = units.Quantity(*units.split_quantity(text, named))
    unit = "px" if found.unit.lower() in ("px", "pixel", "pixels") else found.unit
    if not any(own in (unit, "any") or units.convertible(unit, own) for own in declared.unit):
        units.quantity(
            text, next(own for own in declared.unit if own != "px"), named
        )  # which says why not
    _require_within(found.value, declared, f"{named} {quoted(text)}")
    return found


def _require_within(number: float, declared: Option, what: str, unit: str = "") -> None:
    if declared.unit and declared.min is None and number <= 0:
        raise InputError(f"{what} must be greater than zero.")
    low = -math.inf if declared.min is None else declared.min
    high = math.inf if declared.max is None else declared.max
    if not low <= number <= high:
        ends = [f"at least {low:,g}"] * math.isfinite(low) + [f"at most {high:,g}"] * math.isfinite(
            high
        )
        raise InputError(f"{what} must be {joined(ends) or 'a number'}{unit}.")
