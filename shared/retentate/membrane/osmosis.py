"""Salinity and osmotic pressure."""

import numpy as np

from retentate.membrane._kinds import Numeric, same_kind
from retentate.membrane.water import ZERO_C_K


@same_kind
def tds_mg_l(conductivity_us_cm: Numeric) -> Numeric:
    """Returns the dissolved solids of water whose salts are in the proportions of sea salt.

    TDS = f × conductivity, where f rises from 0.47 at 100 µS/cm to 0.80 at 120,000 (PSS-78, which
    holds from 3,800 to 62,000).

    Args:
        conductivity_us_cm: The conductivity at 25 °C.

    >>> round(tds_mg_l(1000))
    495
    """
    knots_us_cm = np.log([100, 1_000, 3_000, 10_000, 30_000, 53_070, 80_000, 120_000])
    factors = [0.47, 0.495, 0.52, 0.567, 0.63, 0.678, 0.728, 0.80]
    logs = np.log(np.maximum(conductivity_us_cm, 1))
    return conductivity_us_cm * np.interp(logs, knots_us_cm, factors)


@same_kind
def osmotic_pressure_bar(
    tds_mg_l: Numeric, temperature_c: Numeric, of_nacl: float = 1.0
) -> Numeric:
    """Returns the osmotic pressure of salt water, up to about 70,000 mg/L.

    π = 0.002654 T C / (1 − C / 1000), with T in K and C in g/L of NaCl (ASTM D4516).

    Args:
        tds_mg_l: The dissolved solids.
        temperature_c: The temperature.
        of_nacl: The salt's osmotic pressure, relative to the same mass of NaCl. For sea salt it is 0.88.

    >>> round(osmotic_pressure_bar(2000, 25), 2)
    1.59
    """
    g_l = np.minimum(tds_mg_l, 3e5) / 1000  # no more dissolves
    return of_nacl * 0.002654 * (temperature_c + ZERO_C_K) * g_l / (1 - g_l / 1000)


@same_kind
def van_t_hoff_bar(
    concentration_mol_l: Numeric, temperature_c: Numeric, ions: float = 1
) -> Numeric:
    """Returns the osmotic pressure of a dilute solution, under about 1 mol/L.

    π = i c R T, which is van 't Hoff's law (WaterTAP, with an osmotic coefficient of 1).

    Args:
        concentration_mol_l: The solute's concentration, c.
        temperature_c: The temperature.
        ions: The particles that one formula unit gives, i.

    >>> round(van_t_hoff_bar(0.1, 25, ions=2), 2)
    4.96
    """
    return ions * concentration_mol_l * 0.0831446 * (temperature_c + ZERO_C_K)
