"""Carries a request's fields over to the dataclass that the science takes."""

from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

from google.protobuf.message import Message

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Options = TypeVar("Options", bound="DataclassInstance")


def options_from(message: Message, kind: type[Options]) -> Options:
    """Copies the fields that are set and that `kind` has. The rest keep their defaults."""
    wanted = {field.name for field in fields(kind)}
    return kind(
        **{field.name: value for field, value in message.ListFields() if field.name in wanted}
    )
