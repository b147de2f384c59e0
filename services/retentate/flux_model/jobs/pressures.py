"""What the jobs on logs share."""

from collections.abc import Sequence
from dataclasses import replace

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import Quantity
from retentate.declared.options import PermeateLogOptions, PressureLogOptions
from retentate.flux_model.domain.logs.pressure_log import PressureLog

_LISTED = 50


def labels(options: PressureLogOptions, log: PressureLog) -> tuple[str, str, str, bool]:
    return log.flux_unit, log.tmp_unit, log.time_zero, options.temperature_degc is not None


def tmp_limit(given: Quantity, log: PressureLog) -> float:
    """The limit may be written as the gauge reads it: negative, or absolute."""
    limit = in_unit(given, log.tmp_unit and "bar(g)", option("tmp_limit"))
    is_absolute = units.is_absolute_pressure(given.unit)
    if log.gauge_zero and (is_absolute or limit < 0) and limit < log.gauge_zero:
        return log.gauge_zero - limit
    if not limit or (limit < 0 and not log.suction) or (is_absolute and limit > 0 and log.suction):
        raise InputError(
            f"{option('tmp_limit')} of {given} does not suit this log. Give the difference across the "
            "membrane, above zero and in a plain unit such as bar."
        )
    return abs(limit)


def in_unit(given: Quantity, unit: str, what: str, column: str = "pressure") -> float:
    """A column with no unit takes only bare numbers."""
    if given.unit and not unit:
        raise InputError(
            f"The {column} column has no unit. Give it one, or {what} as a bare number."
        )
    return units.quantity(str(given), unit, what) if unit else given.value


def logged_scale(logged: str, standard: str) -> tuple[str, float]:
    """Returns the unit to show a log's values in, and how many of it are one `standard`."""
    if not units.convertible(logged, standard):
        return standard, 1.0
    if units.is_absolute_pressure(logged):  # what is shown is a difference
        logged = "psi" if "psi" in logged.lower() else standard
    return logged, units.convert(1.0, standard, logged, logged)


def roles(**given: object) -> dict[str, str]:
    """Says which column or value played each role. A bare number is a temperature or a pressure."""
    said = {}
    for role, value in given.items():
        unit = "°C" if role == "temperature" else "bar"
        values = value if isinstance(value, list) else [value]
        if values not in ([], [None], [""]):
            said[role.replace("_", " ")] = ", ".join(
                f"{v:g} {unit}" if isinstance(v, float) else str(v) for v in values
            )
    return said


def permeate_roles(log: PermeateLogOptions) -> dict[str, str]:
    return roles(
        time=log.time,
        flux=log.flux,
        mass=log.mass,
        volume=log.volume,
        area=log.area_m2 and f"{log.area_m2:g} m²",
        pressure=log.pressure_bar,
        temperature=log.temperature_degc,
    )


def as_read(tables: Sequence[Table]) -> Table:
    """Gathers what was set aside and inferred in several runs' tables."""
    notes = dict.fromkeys(
        n for table in tables for n in table.notes if "joined into one log" not in n
    )
    set_aside = [entry for table in tables for entry in table.set_aside]
    return replace(tables[0], notes=[*notes][:_LISTED], set_aside=set_aside[:_LISTED])
