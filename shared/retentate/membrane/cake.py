"""Cake filtration at constant pressure, from Ruth's line t / v = a v + b, where v is filtrate per area."""

from retentate.membrane._kinds import Numeric, same_kind
from retentate.membrane.water import factor_to_20c, viscosity_pa_s

MFI_BAR = 2.07  # the standard test's pressure
_MFI_M2 = 13.8e-4  # and its filter's area


@same_kind
def mfi_s_l2(
    slope_s_m4_l2: Numeric, pressure_bar: Numeric, temperature_c: Numeric = 20.0
) -> Numeric:
    """Returns the modified fouling index, at 2.07 bar, 20 °C and 13.8 cm², for an incompressible cake.

    MFI = a (P / P0) (μ20 / μ) / A0², which is Darcy's law at the standard conditions (Geankoplis).

    Args:
        slope_s_m4_l2: The slope, a, with t in seconds and v in L/m².
        pressure_bar: The test's pressure, P.
        temperature_c: Its temperature.

    >>> round(mfi_s_l2(1e-5, 2.07), 2)
    5.25
    """
    return slope_s_m4_l2 * pressure_bar / MFI_BAR / factor_to_20c(temperature_c) / _MFI_M2**2


@same_kind
def specific_resistance_m_kg(
    slope_s_m4_l2: Numeric,
    pressure_bar: Numeric,
    solids_kg_m3: Numeric,
    temperature_c: Numeric = 20.0,
) -> Numeric:
    """Returns the resistance of 1 kg of cake on 1 m², with water as the filtrate.

    α = 2 a P / (μ c) (Geankoplis).

    Args:
        slope_s_m4_l2: The slope, a, with t in seconds and v in L/m².
        pressure_bar: The pressure, P.
        solids_kg_m3: The dry solids for each volume of filtrate, c.
        temperature_c: The temperature.

    >>> f"{specific_resistance_m_kg(0.00578, 3.38, 23.47, 25):.2g}"
    '1.9e+11'
    """
    return (
        2 * slope_s_m4_l2 * 1e6 * pressure_bar * 1e5 / viscosity_pa_s(temperature_c) / solids_kg_m3
    )


@same_kind
def medium_resistance_per_m(
    intercept_s_m2_l: Numeric, pressure_bar: Numeric, temperature_c: Numeric = 20.0
) -> Numeric:
    """Returns the resistance of the filter medium under the cake, with water as the filtrate.

    Rm = b P / μ (Geankoplis).

    Args:
        intercept_s_m2_l: The intercept, b, with t in seconds and v in L/m².
        pressure_bar: The pressure, P.
        temperature_c: The temperature.

    >>> f"{medium_resistance_per_m(0.281, 3.38, 25):.3g}"
    '1.07e+11'
    """
    return intercept_s_m2_l * 1e3 * pressure_bar * 1e5 / viscosity_pa_s(temperature_c)
