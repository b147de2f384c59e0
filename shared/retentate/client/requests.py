"""Builds request messages from a script's keyword arguments."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from google.protobuf.message import Message

from retentate.core.errors import InputError
from retentate.core.names import suggestion
from retentate.core.options import option

Request = TypeVar("Request", bound=Message)


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"There is no option {name}.", suggestion(name, known))


def build(kind: type[Request], **values: Any) -> Request:
    """Takes one value where a list is expected, and a number where text is. None is not given."""
    fields = kind.DESCRIPTOR.fields_by_name
    refuse_unknown(values, fields)
    request = kind()
    for name, value in values.items():
        field = fields[name]
        if field.is_repeated and isinstance(value, str | int | float):
            value = [value]
        if field.type == field.TYPE_STRING and value is not None:
            value = list(map(str, value)) if field.is_repeated else str(value)
        try:
            request.MergeFrom(kind(**{name: dict(value) if isinstance(value, Mapping) else value}))
        except (TypeError, ValueError):
            raise InputError(f"{value!r:.80} is not a valid value for {option(name)}.") from None
    return request
