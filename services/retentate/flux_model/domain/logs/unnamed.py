"""Columns of pressure and temperature that bear on the flux, though the user did not name them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.marks import sentinels
from retentate.core.names import listed
from retentate.core.options import option
from retentate.core.shares import words_of
from retentate.core.table import Table
from retentate.declared.options import PermeateLogOptions

# All were chosen by judgement. Smaller changes move the flux by under 3%.
_SAME_PRESSURE, _GAUGE_DRIFT_BAR, _SAME_DEGC = 1.03, 0.02, 1.0
_ELSEWHERE = r"\bamb|\bair\b|room|outside|motor|baro"
# A rig has many thermometers, so only one that is plainly in the liquid is trusted.
_OF_LIQUID = (
    r"(\b(t|temp\w*|feed|water|liquid|solution|tank|cell|inlet|perm\w*|retentate|process)\b ?)+"
)


def readings_in(table: Table, unit: str) -> dict[str, Floats]:
    """Returns the usable values of each column of the rig that can be had in `unit`."""
    found = {}
    for name, column in sorted(table.columns.items()):
        if column.type == "number" and units.convertible(column.unit, unit):
            raw, words = table.numbers(name), words_of(units.without_unit(name))
            if (usable := np.isfinite(raw) & ~sentinels(raw)).any() and not re.search(
                _ELSEWHERE, words
            ):
                found[name] = table.numbers(name, "bar(g)" if unit == "bar" else unit)[usable]
    liquid = {name: values for name, values in found.items() if _is_of_liquid(name)}
    return liquid if unit == "degC" and liquid else found


def _is_of_liquid(name: str) -> bool:
    return bool(re.fullmatch(_OF_LIQUID, words_of(units.without_unit(name))))


def changing_gauge(table: Table) -> str:
    """Returns the column of pressure that changes too much to ignore, if there is one."""
    found = [
        name
        for name, (low, high) in _spans([table], "bar").items()
        if high > _SAME_PRESSURE * low and high - low > _GAUGE_DRIFT_BAR
    ]
    return _only(found, f"the transmembrane pressure with {option('pressure')}")


def changing_thermometers(tables: Sequence[Table]) -> list[str]:
    return [name for name, (low, high) in _spans(tables, "degC").items() if high - low > _SAME_DEGC]


def with_thermometer(log: PermeateLogOptions, tables: Sequence[Table]) -> PermeateLogOptions:
    """Names the liquid's temperature, if it changes too much to ignore within or between the tables."""
    if log.temperature_degc is not None:
        return log
    found = list(filter(_is_of_liquid, changing_thermometers(tables)))
    name = _only(found, f"the one at the membrane with {option('temperature')}")
    return replace(log, temperature_degc=name or None)


def _spans(tables: Sequence[Table], unit: str) -> dict[str, Floats]:
    """The usual range of each column that every table has."""
    each = [readings_in(table, unit) for table in tables]
    return {
        name: np.quantile(np.concatenate([own[name] for own in each]), [0.15, 0.85])
        for name in each[0]
        if all(name in own for own in each)
    }


def _only(names: list[str], wanted: str) -> str:
    if len(names) > 1:
        raise InputError(f"{listed(names)} change. Name {wanted}.")
    return names[0] if names else ""
