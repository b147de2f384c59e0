"""Factors, goals and ranges, written as on the command line or as Python values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from retentate.core.errors import InputError
from retentate.core.names import matching_columns, quoted
from retentate.core.options import option
from retentate.core.units import split_quantity

# "a=1:3", "b=x,y" or "c"; a list of those; or {"a": (1, 3), "b": ["x", "y"], "c": None}.
Specs = str | Sequence[str] | Mapping[str, Any]
_NUMBER = r"\s*(?:[-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?)?\s*"


@dataclass(frozen=True)
class Spec:
    """A name with numbers, of which any may be None, or with levels, or with neither."""

    name: str
    numbers: tuple[float | None, ...] = ()
    levels: tuple[str, ...] = ()

    def ends(self, keyword: str, low: str = "low", high: str = "high") -> dict[str, Any]:
        if self.levels or len(self.numbers) not in (0, 2):
            raise InputError(
                f"Write {option(keyword)} for {quoted(self.name)} as NAME=LOW:HIGH, with plain numbers."
            )
        return dict(zip((low, high), self.numbers, strict=False))

    def number(self, keyword: str) -> float:
        if len(self.numbers) != 1 or self.numbers[0] is None:
            raise InputError(f"Write {option(keyword)} for {quoted(self.name)} as NAME=NUMBER.")
        return self.numbers[0]


def parse_specs(given: Specs) -> list[Spec]:
    if isinstance(given, Mapping):
        return [_from_value(name, value) for name, value in given.items()]
    return [_from_text(text) for text in ([given] if isinstance(given, str) else given)]


def by_name(specs: Specs, names: Sequence[str], keyword: str) -> dict[str, Spec]:
    """Attaches each of an option's entries to one of `names`."""
    found = {}
    for spec in parse_specs(specs):
        if len(matches := matching_columns(spec.name, names)) != 1:
            raise InputError(
                f"{option(keyword)} names {quoted(spec.name)}, which is not among {', '.join(names)}."
            )
        found[matches[0]] = spec
    return found


def _from_text(text: str) -> Spec:
    name, _, value = text.rpartition("=")
    # An equals sign that opens the name, or stands in its brackets, belongs to it.
    return (
        _from_value(name, value)
        if name.strip() and not re.match(r"[^(\[]*[)\]]", value)
        else Spec(text)
    )


def _from_value(name: str, value: Any) -> Spec:
    if value is None:
        return Spec(name)
    if isinstance(value, str):
        parts = value.split(":")
        # In a range a comma is a decimal mark; otherwise it separates levels.
        if all(re.fullmatch(_NUMBER, part) for part in parts) and (
            len(parts) > 1 or "," not in value
        ):
            return Spec(
                name,
                tuple(split_quantity(p, quoted(name))[0] if p.strip() else None for p in parts),
            )
        return Spec(name, levels=tuple(level.strip() for level in value.split(",")))
    values = list(value) if isinstance(value, Sequence) else [value]
    if any(isinstance(entry, str) for entry in values):
        return Spec(name, levels=tuple(map(str, values)))
    return Spec(name, tuple(None if entry is None else float(entry) for entry in values))
