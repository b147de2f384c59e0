"""Properties of liquid water at atmospheric pressure, from 0 to 100 °C."""

from retentate.core.units import Magnitude


def density_kg_m3(temperature_c: Magnitude) -> Magnitude:
    """Thiesen's equation with Tilton and Taylor's constants (1937)."""
    t = temperature_c
    return 999.973 * (1 - (t - 3.9863) ** 2 * (t + 288.9414) / (508929.2 * (t + 68.12963)))


def viscosity_pa_s(temperature_c: Magnitude) -> Magnitude:
    """Kestin, Sokolov and Wakeham's correlation (1978), anchored at 1.0016 mPa s at 20 °C."""
    below = 20 - temperature_c
    series = 1.2378 - 1.303e-3 * below + 3.06e-6 * below**2 + 2.55e-8 * below**3
    ratio: Magnitude = 10.0 ** (below / (temperature_c + 96) * series)
    return 1.0016e-3 * ratio


def factor_to_20c(temperature_c: Magnitude) -> Magnitude:
    """Multiplies a flux or permeability measured at `temperature_c` to give it at 20 °C."""
    return viscosity_pa_s(temperature_c) / viscosity_pa_s(20.0)
