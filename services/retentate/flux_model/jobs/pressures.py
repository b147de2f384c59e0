"""What the jobs on a log of flux and pressure share."""

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.units import Quantity
from retentate.declared.options import PressureLogOptions
from retentate.flux_model.domain.logs.pressure_log import PressureLog


def labels(options: PressureLogOptions, log: PressureLog) -> tuple[str, str, str, bool]:
    return log.flux_unit, log.tmp_unit, log.time_zero, options.temperature_degc is not None


def tmp_limit(given: Quantity, log: PressureLog) -> float:
    """The limit may be written as the gauge reads it: negative, or absolute."""
    limit = in_unit(given, log.tmp_unit and "bar(g)", option("tmp_limit"))
    is_absolute = units.is_absolute_pressure(given.unit)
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
