"""Darcy's law: pressure, permeability and resistance."""

from retentate.membrane._kinds import Numeric, same_kind
from retentate.membrane.water import factor_to_20c, viscosity_pa_s


@same_kind
def tmp_bar(feed_bar: Numeric, retentate_bar: Numeric, permeate_bar: Numeric = 0.0) -> Numeric:
    """Returns the mean transmembrane pressure, if the pressure falls evenly along the module.

    TMP = (Pf + Pr) / 2 − Pp (ASTM D4516).

    Args:
        feed_bar: The pressure at the inlet, Pf.
        retentate_bar: The pressure at the outlet, Pr.
        permeate_bar: The pressure of the permeate, Pp.

    >>> tmp_bar(2.2, 1.8, 0.5)
    1.5
    """
    return (feed_bar + retentate_bar) / 2 - permeate_bar


@same_kind
def permeability_lmh_bar(
    flux_lmh: Numeric, tmp_bar: Numeric, temperature_c: Numeric = 20.0
) -> Numeric:
    """Returns a porous membrane's permeability at 20 °C, below its limiting flux.

    Lp = (J / TMP) μ(t) / μ(20 °C) (Gaudio, 2023, equation 2).

    Args:
        flux_lmh: The flux, J.
        tmp_bar: The transmembrane pressure, less any osmotic pressure.
        temperature_c: The temperature at which they were measured, t.

    >>> round(permeability_lmh_bar(100, 0.5, 10))
    261
    """
    return flux_lmh / tmp_bar * factor_to_20c(temperature_c)


@same_kind
def resistance_per_m(permeability_20c_lmh_bar: Numeric) -> Numeric:
    """Returns the hydraulic resistance. Those of a membrane and its fouling add up, in laminar flow.

    R = TMP / (μ J) (Gaudio, 2023, equation 2).

    Args:
        permeability_20c_lmh_bar: J / TMP for water at 20 °C.

    >>> f"{resistance_per_m(100):.3g}"
    '3.59e+12'
    """
    return 1e5 / (viscosity_pa_s(20.0) * permeability_20c_lmh_bar / 3.6e6)  # in Pa and m/s
