"""Which analyses suit a table, by what its columns are and by what was done in its log."""

import re
from typing import Any

import numpy as np

from retentate.core.calendar import DAY_MIN
from retentate.core.encoding import encode
from retentate.core.errors import InputError
from retentate.core.roles import ROLES, best_for
from retentate.core.table import Table
from retentate.declared.options import PermeateLogOptions
from retentate.flux_model.domain.logs.run import Run

_LONGEST_BENCH_DAYS = 5  # a longer log with dates is a plant's
_WATER = r"(?i)water|wasser|pwf"  # in the name of a file, as one phase of a recovery test has


def _days_in(table: Table, name: str) -> float:
    """Returns 0 for a column of clock times."""
    if table.columns[name].type != "timestamp":
        return 0
    minutes = encode(table, name).values
    return (
        float(np.ptp(minutes[np.isfinite(minutes)])) / DAY_MIN if np.isfinite(minutes).any() else 0
    )


def suited_commands(table: Table, *, is_several: bool) -> list[str]:
    """Returns them with the likeliest first."""
    numeric = [
        (name, column.unit) for name, column in table.columns.items() if column.type == "number"
    ]
    texts = [(name, "") for name, column in table.columns.items() if column.type == "text"]
    chosen = {name: column.role for name, column in table.columns.items() if column.role}
    has = {
        role: names[0]
        for role in ROLES
        if (
            names := best_for(
                role, numeric + (texts if not ROLES[role].units else []), chosen=chosen
            )
        )
    }
    has |= {role: name for name, role in chosen.items()}
    dated = [
        name for name, column in table.columns.items() if column.type in ("timestamp", "clock")
    ]
    reading = next((role for role in ("flux", "mass", "volume") if role in has), "")
    if not (time := has.get("time") or next(iter(dated), "")):
        untimed = {
            "flux cutoff": {"molar_mass", "rejection"},
            "flux rejection": {
                "flux",
                "rejection" if "rejection" in has else "permeate_concentration",
            },
            "flux permeability": {"flux", "pressure"},
            "flux steps": {"flux", "pressure"},
        }
        return [command for command, needed in untimed.items() if needed <= {*has}]
    is_collected = bool({"mass", "volume"} & {*has})
    is_salty = bool({"feed_salinity", "permeate_salinity"} & {*has})
    is_gauged = "flux" in has and bool({"pressure", "feed_pressure"} & {*has})
    days = max((_days_in(table, name) for name in dated), default=0)
    is_ro = "feed_pressure" in has and (
        is_salty or ("concentrate_flow" in has and "pressure" not in has)
    )
    if days > _LONGEST_BENCH_DAYS:
        return [*sorted(["flux plant", "flux ro"], reverse=is_ro), "flux train"]
    # Runs may be a folder's files, or stand side by side.
    are_runs = len(best_for(reading or "flux", numeric, chosen=chosen)) > 1 or (
        len(table.files) > 1 and not any(table.columns[name].type == "timestamp" for name in dated)
    )
    allowed = {
        "flux ro": is_salty and "feed_pressure" in has,
        "flux compare": reading and (is_several or are_runs or {"group", "by"} & {*has}),
        "flux recovery": reading and ("phase" in has or is_several or len(table.files) > 2),
        "flux fit": reading and not (is_gauged and days and not is_collected),
        "flux size": is_collected,
        # A plant's flow meter may be known only by its tag.
        "flux plant": (is_gauged or (days and "pressure" in has and not reading)) and not is_salty,
        "flux steps": is_gauged and not is_salty,
        "flux permeability": reading and "pressure" in has and not days,
        "flux batch": is_collected,
        "flux cake": is_collected,
        "flux train": not is_collected,
    }
    commands = [command for command, is_allowed in allowed.items() if is_allowed]
    files = [table.source, *(name for name, _ in table.files)]
    if "flux recovery" in commands and any(re.search(_WATER, name) for name in files):
        commands.sort(key=lambda command: command != "flux recovery")
    if "flux fit" not in commands or "flux compare" in commands or "flux ro" in commands:
        return commands
    columns: dict[str, Any] = {reading: has[reading], "pressure_bar": has.get("pressure")}
    try:
        # The shape of a run does not depend on its area.
        done = Run(table, PermeateLogOptions(time=time, area_m2=0.01, **columns)).description
    except InputError:
        return commands
    shown = {
        "flux recovery": done.is_recovery,
        "flux permeability": done.rises_with_pressure,
        "flux size": done.held == "flux",
    }
    first = [command for command, is_shown in shown.items() if is_shown]
    return first + [c for c in commands if c not in first and not (first and c == "flux fit")]
