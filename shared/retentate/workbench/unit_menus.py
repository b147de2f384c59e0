"""The units that menus offer. Any other can be typed."""

from collections.abc import Sequence
from typing import NamedTuple

from retentate.core import units


class Choice(NamedTuple):
    """An entry of a menu. Neighbours with one `group` stand under that heading."""

    value: str
    label: str
    group: str = ""


_USUAL = {
    "Time": "s min h d",
    "Mass": "mg g kg",
    "Volume": "mL L m3 gal",
    "Flux": "LMH gfd kg/m2/h m/d m/s",
    "Flow": "mL/min L/min L/h m3/h m3/d gpm kg/h",
    "Pressure": "bar mbar kPa MPa psi",
    "Temperature": "degC degF K",
    "Concentration": "mg/L g/L kg/m3 mmol/L mol/L ppm",
    "Conductivity": "uS/cm mS/cm",
    "Share": "%",
    "Area": "um2 mm2 cm2 m2 ft2",
    "Length": "nm um mm",
    "Throughput": "L/m2",
    "Permeability": "LMH/bar gfd/psi",
    "Pressure rise": "mbar/min kPa/min bar/h",
    "Molar mass": "Da kDa g/mol",
    "Density": "kg/L g/cm3",
}
_SYMBOLS = {"deg": "°", "uS": "µS", "um": "µm", "2": "²", "3": "³"}


def unit_menu(targets: Sequence[str] = ("any",), about: str = "") -> list[Choice]:
    """Returns the usual units that convert to one of `targets`.

    Args:
        targets: As an option declares them.
        about: The option's keyword. The kind of quantity that it names comes first.
    """
    menu = [
        Choice(unit, _printed(unit), kind)
        for kind in sorted(_USUAL, key=lambda kind: kind.lower() not in about)
        for unit in _USUAL[kind].split()
        if any(own == "any" or units.convertible(unit, own) for own in targets)
    ]
    return [*menu, Choice("px", "pixels", "Image")] if "px" in targets else menu


def _printed(unit: str) -> str:
    for plain, symbol in _SYMBOLS.items():
        unit = unit.replace(plain, symbol)
    return unit
