"""Salinity, osmotic pressure and a membrane's response to temperature."""

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted

# Sea salt's mg/L for each µS/cm at 25 °C, from the Practical Salinity Scale (1978). The two ends
# lie beyond that scale's range, and are extrapolated.
_US_CM = (100, 1_000, 3_000, 10_000, 30_000, 53_070, 80_000, 120_000)
_MG_L_PER_US_CM = (0.47, 0.495, 0.52, 0.567, 0.63, 0.678, 0.728, 0.80)
_NACL_BAR_PER_K = 0.002654  # ASTM D4516's constant, for a salinity in g/kg
# Chosen by judgement: sea salt exerts about 10% less than as much NaCl, and polarisation adds about 5%.
_OF_NACL = 0.95
_ZERO_C_K, _STANDARD_K = 273.15, 298.15


def is_conductivity(unit: str) -> bool:
    """Meters often leave out the "per cm"."""
    return units.convertible(unit, "uS/cm") or units.convertible(unit, "uS")


def tds_mg_l(values: Floats, unit: str, what: str) -> Floats:
    """Converts TDS, or conductivity at 25 °C, according to `unit`. As in the trade, ppm is mg/L."""
    if is_conductivity(unit):
        us_cm = units.convert(
            values, unit, "uS" if units.convertible(unit, "uS") else "uS/cm", what
        )
        return us_cm * np.interp(np.log(np.maximum(us_cm, 1)), np.log(_US_CM), _MG_L_PER_US_CM)
    for target in ("mg/L", "ppm"):
        if units.convertible(unit, target):
            return units.convert(values, unit, target, what)
    units.require_unambiguous(unit, what)
    raise InputError(
        f"{what} is in {quoted(unit)}, which is neither TDS (mg/L) nor conductivity (uS/cm)."
    )


def osmotic_bar(tds_mg_l: Floats, celsius: Floats | float) -> Floats:
    """ASTM D4516's formula for NaCl, scaled to natural waters."""
    g_l = np.minimum(tds_mg_l, 3e5) / 1000
    return _OF_NACL * _NACL_BAR_PER_K * (celsius + _ZERO_C_K) * g_l / (1 - g_l / 1000)


def temperature_factor(celsius: Floats, constant_k: float) -> Floats:
    """Returns a membrane's permeability as a multiple of that at 25 °C, by Arrhenius's law."""
    return np.exp(constant_k * (1 / _STANDARD_K - 1 / (celsius + _ZERO_C_K)))
