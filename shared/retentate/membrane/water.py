"""Pure water, and how its temperature changes a flux."""

import numpy as np

from retentate.membrane._kinds import Numeric, same_kind

ZERO_C_K = 273.15  # 0 °C, in kelvin


@same_kind
def density_kg_m3(temperature_c: Numeric) -> Numeric:
    """Returns the density of water at atmospheric pressure, from 0 to 100 °C.

    ρ = 999.973 [1 − (t − 3.9863)² (t + 288.9414) / (508929.2 (t + 68.12963))] (McCutcheon, 1993).

    Args:
        temperature_c: The temperature, t.

    >>> round(density_kg_m3(20), 1)
    998.2
    """
    t = temperature_c
    return 999.973 * (1 - (t - 3.9863) ** 2 * (t + 288.9414) / (508929.2 * (t + 68.12963)))


@same_kind
def viscosity_pa_s(temperature_c: Numeric) -> Numeric:
    """Returns the dynamic viscosity of liquid water, from −8 to 150 °C.

    With d = 20 − t, log₁₀(μ / 1.0016 mPa s) = d (1.2378 − 1.303e-3 d + 3.06e-6 d² + 2.55e-8 d³) / (t + 96)
    (Kestin, 1978).

    Args:
        temperature_c: The temperature, t.

    >>> round(1000 * viscosity_pa_s(25), 3)
    0.89
    """
    below = 20 - temperature_c
    series = 1.2378 + below * (-1.303e-3 + below * (3.06e-6 + below * 2.55e-8))
    return 1.0016e-3 * 10.0 ** (below / (temperature_c + 96) * series)


@same_kind
def factor_to_20c(temperature_c: Numeric) -> Numeric:
    """Returns μ(t) / μ(20 °C), by which a flux or a permeability is multiplied to give it at 20 °C.

    It holds for porous membranes, whose flux follows the viscosity (Gaudio, 2023, equation 2).

    Args:
        temperature_c: The temperature at which it was measured, t.

    >>> round(factor_to_20c(10), 2)
    1.3
    """
    return viscosity_pa_s(temperature_c) / viscosity_pa_s(20.0)


@same_kind
def temperature_factor(temperature_c: Numeric, constant_k: Numeric) -> Numeric:
    """Returns a dense membrane's permeability as a multiple of that at 25 °C.

    TCF = exp[U (1/298.15 − 1/T)] (Desalination Wiki). Makers give U for about 5 to 45 °C.

    Args:
        temperature_c: The feed's temperature.
        constant_k: The membrane's constant, U.

    >>> round(temperature_factor(15, 3020), 3)
    0.704
    """
    return np.exp(constant_k * (1 / (25 + ZERO_C_K) - 1 / (temperature_c + ZERO_C_K)))
