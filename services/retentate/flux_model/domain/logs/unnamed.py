"""Columns of pressure and temperature that bear on the flux, though the user did not name them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.marks import sentinels
from retentate.core.names import listed, quoted
from retentate.core.options import option
from retentate.core.roles import Claim, best_for, claim, unit_for
from retentate.core.table import Table

Options = TypeVar("Options", bound=Any)


def readings_of(
    role: str, tables: Sequence[Table], least: Claim = Claim.POSSIBLE
) -> dict[str, Floats]:
    """Returns up to 10,000 usable values from each table, of the columns with the best claim to a role."""
    shared = [name for name in tables[0].columns if all(name in table.columns for table in tables)]
    numeric = [
        name for name in shared if all(table.columns[name].type == "number" for table in tables)
    ]
    found = {}
    for name in best_for(role, ((name, tables[0].columns[name].unit) for name in numeric), least):
        parts = []
        for table in tables:
            rows = np.flatnonzero(np.isfinite(raw := table.numbers(name)))
            rows = rows[:: len(rows) // 10_000 + 1]
            unit = unit_for(role, table.columns[name].unit)
            parts.append(table.numbers(name, unit or None)[rows[~sentinels(raw[rows])]])
        if all(map(len, parts)) and (role == "pressure" or tables[0].columns[name].unit):
            found[name] = np.concatenate(parts)
    return found


def changing(role: str, tables: Sequence[Table], least: Claim = Claim.POSSIBLE) -> list[str]:
    """Names the thermometers or gauges whose changes, within or between tables, move a flux by 3%."""
    spans = {
        name: np.quantile(v, [0.15, 0.85]) for name, v in readings_of(role, tables, least).items()
    }
    if role == "temperature":
        return [name for name, (low, high) in spans.items() if high - low > 1]
    # A gauge that is open to the air drifts by 0.02 bar.
    return [name for name, (low, high) in spans.items() if high - low > max(0.03 * abs(low), 0.02)]


def only(role: str, names: Sequence[str]) -> str | None:
    if len(names) > 1:
        raise InputError(
            f"The columns {listed(names)} change. Name the one that is measured at the membrane "
            f"with {option(role)}."
        )
    return names[0] if names else None


def with_thermometer(
    options: Options, tables: Sequence[Table], *, strict: bool = False
) -> tuple[Options, Table]:
    """Names the liquid's temperature, if it changes. Returns the first table too, with a note of that.

    Of several thermometers in the liquid none is used, and with `strict` the user is asked which.
    """
    found = (
        [] if options.temperature_degc is not None else changing("temperature", tables, Claim.NAMED)
    )
    if not (name := only("temperature", found) if strict or len(found) == 1 else None):
        return options, tables[0]
    note = (
        f"{quoted(name)} changes, and was used as the liquid's temperature. To use another column "
        f"or a fixed value, give {option('temperature')}."
    )
    return replace(options, temperature_degc=name), tables[0].noting(note)


def with_gauge(options: Options, table: Table) -> tuple[Options, Table]:
    """Names the transmembrane pressure, if one column plainly is that and changes. The table gets a note."""
    found = [] if options.pressure_bar is not None else changing("pressure", [table], Claim.NAMED)
    if len(found) != 1:
        return options, table
    name, unit = found[0], table.columns[found[0]].unit
    # `dP` may be the drop along the module, which does not drive the flux.
    if not unit or claim("pressure_drop", name, unit) >= Claim.NAMED:
        return options, table
    note = (
        f"{quoted(name)} changes, and was used as the transmembrane pressure. To use another column "
        f"or a fixed value, give {option('pressure')}."
    )
    return replace(options, pressure_bar=name), table.noting(note)


def noting_thermometers(table: Table) -> Table:
    if not (unused := changing("temperature", [table])):
        return table
    return table.noting(
        f"{listed(unused, 3)} changed, and was not used. Each °C moves the flux by about 2%. If "
        f"that is the liquid's temperature, give it as {option('temperature')}."
    )
