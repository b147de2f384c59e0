"""Typed results as they are stored in `result.json`, and back."""

import functools
import keyword
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from importlib import import_module
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from retentate.core.errors import StorageError
from retentate.core.options import as_flag, worded
from retentate.declared.forms import RESULT_TYPES

Record = TypeVar("Record")
# For a type and a version, what turns its result.json into that of the next version.
UPGRADES: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("surface", 1): dict,  # version 2 may be a mixture, or have a logit
    ("trained", 1): dict,  # version 2 may bound a share, which version 1 would ignore
}


def require_known_type(type_: str, version: int) -> None:
    if version > RESULT_TYPES.get(type_, ("", 0))[1] or type_ not in RESULT_TYPES:
        raise StorageError(
            f"This result has version {version or 1} of the type {type_}, which this Retentate cannot read. "
            "Upgrade Retentate to open it."
        )


def upgraded(type_: str, version: int, stored: dict[str, Any]) -> dict[str, Any]:
    require_known_type(type_, version)
    for step in range(version or 1, RESULT_TYPES[type_][1]):
        stored = UPGRADES[type_, step](stored)
    return stored


def details_of(type_: str, stored: Mapping[str, Any]) -> Any:
    """Returns an upgraded result.json as its dataclass."""
    return shaped(
        getattr(import_module("retentate.declared.results"), RESULT_TYPES[type_][0]), stored
    )


def plain(value: Any, not_finite: object = None) -> Any:
    """Returns a value as JSON can hold it. Options in its text are worded as flags."""
    if is_dataclass(value) and not isinstance(value, type):
        entries = {}
        for field in fields(value):
            entry, name = plain(getattr(value, field.name), not_finite), field.name
            if entry not in (None, []) or "sparse" not in field.metadata:
                name = name[:-1] if keyword.iskeyword(name[:-1]) else name
                entries[name] = entry or None if "nullable" in field.metadata else entry
        return entries
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), not_finite)
    if isinstance(value, Mapping):
        return {key: plain(entry, not_finite) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry, not_finite) for entry in value]
    if isinstance(value, str):
        return worded(value, as_flag)
    return not_finite if isinstance(value, float) and not math.isfinite(value) else value


def shaped(kind: type[Record], value: Any) -> Record:
    """Builds a result's dataclass from JSON, or from an object that has its fields."""
    return _revived(kind, plain(value))  # type: ignore[no-any-return]


_hints = functools.cache(get_type_hints)


def _revived(kind: Any, value: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if NoneType in parts:
        return None if value is None else _revived(parts[0], value)
    if origin is Sequence:
        return [_revived(parts[0], entry) for entry in value or ()]
    if origin is Mapping:
        return {key: _revived(parts[1], entry) for key, entry in (value or {}).items()}
    if isinstance(kind, type) and is_dataclass(kind):
        names = (field.name for field in fields(kind))
        return kind(**{n: _revived(_hints(kind)[n], value.get(n.removesuffix("_"))) for n in names})
    return math.nan if kind is float and value is None else value
