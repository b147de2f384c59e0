"""Columns of pressure and temperature that bear on the flux, though the user did not name them."""

import re
from collections.abc import Sequence

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.marks import sentinels
from retentate.core.names import listed
from retentate.core.options import option
from retentate.core.table import Table

# All were chosen by judgement. Smaller changes move the flux by under 3%.
_SAME_PRESSURE, _GAUGE_DRIFT_BAR, _SAME_DEGC = 1.03, 0.02, 1.0
_ELSEWHERE = r"(?i)ambient|\bair\b|room|outside|motor|baro"


def readings_in(table: Table, unit: str) -> dict[str, Floats]:
    """Returns the usable values of each column of the liquid that can be had in `unit`."""
    found = {}
    for name, column in sorted(table.columns.items()):
        if column.type == "number" and units.convertible(column.unit, unit):
            raw = table.numbers(name)
            if (usable := np.isfinite(raw) & ~sentinels(raw)).any() and not re.search(
                _ELSEWHERE, name
            ):
                found[name] = table.numbers(name, "bar(g)" if unit == "bar" else unit)[usable]
    return found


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


def changing_thermometer(tables: Sequence[Table]) -> str:
    """Returns the column of temperature that changes too much to ignore, within or between tables."""
    return _only(changing_thermometers(tables), f"the liquid's with {option('temperature')}")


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
