"""Normalising one stage of RO or NF. It suits a high rejection, and a recovery Y between 0 and 1."""

import numpy as np

from retentate.membrane._kinds import Numeric, same_kind
from retentate.membrane.darcy import tmp_bar
from retentate.membrane.osmosis import osmotic_pressure_bar
from retentate.membrane.water import factor_to_20c


@same_kind
def mean_salinity_mg_l(
    feed_mg_l: Numeric, recovery: Numeric, permeate_mg_l: Numeric = 0.0
) -> Numeric:
    """Returns the mean salinity along the feed channel, if the flux is even.

    Cm = Cp + (Cf − Cp) ln[1 / (1 − Y)] / Y. With no Cp, this is the log-mean (Desalination Wiki).

    Args:
        feed_mg_l: The feed's salinity, Cf.
        recovery: The permeate's flow over the feed's, Y.
        permeate_mg_l: The permeate's salinity, Cp.

    >>> round(mean_salinity_mg_l(2000, 0.75))
    3697
    """
    return permeate_mg_l + (feed_mg_l - permeate_mg_l) * -np.log1p(-recovery) / recovery


@same_kind
def concentrate_mg_l(
    feed_mg_l: Numeric, recovery: Numeric, permeate_mg_l: Numeric = 0.0
) -> Numeric:
    """Returns the concentrate's salinity, by the balance of salt in steady operation.

    Cc = (Cf − Y Cp) / (1 − Y) (WaterTAP).

    Args:
        feed_mg_l: The feed's salinity, Cf.
        recovery: The permeate's flow over the feed's, Y.
        permeate_mg_l: The permeate's salinity, Cp.

    >>> concentrate_mg_l(2000, 0.75, 40)
    7880.0
    """
    return (feed_mg_l - recovery * permeate_mg_l) / (1 - recovery)


@same_kind
def net_driving_pressure_bar(
    feed_bar: Numeric, concentrate_bar: Numeric, permeate_bar: Numeric, osmotic_bar: Numeric
) -> Numeric:
    """Returns the mean pressure that drives water through. No water passes unless it is positive.

    NDP = (Pf + Pc) / 2 − Pp − Δπ (ASTM D4516).

    Args:
        feed_bar: The pressure at the inlet, Pf.
        concentrate_bar: The pressure at the outlet, Pc.
        permeate_bar: The pressure of the permeate, Pp.
        osmotic_bar: The osmotic pressure at the mean salinity, less the permeate's, Δπ.

    >>> net_driving_pressure_bar(12, 10, 1, 2.5)
    7.5
    """
    return tmp_bar(feed_bar, concentrate_bar, permeate_bar) - osmotic_bar


@same_kind
def vessel_driving_pressure_bar(
    feed_bar: Numeric,
    concentrate_bar: Numeric,
    feed_mg_l: Numeric,
    recovery: Numeric,
    temperature_c: Numeric = 25.0,
    *,
    polarisation: Numeric = 0.05,
    passage: float = 0.003,
    of_nacl: Numeric = 0.88,
) -> Numeric:
    """Returns the mean net driving pressure along a vessel whose flux falls towards its end, as on seawater.

    At each place J = A [P − π exp(J / k) J / (J + B)], by solution-diffusion and film theory (WaterTAP).
    Where the flux is very low, more salt passes, so the function also gives an answer at the osmotic limit.

    Args:
        feed_bar: The pressure at the inlet, above the permeate's.
        concentrate_bar: The pressure at the outlet.
        feed_mg_l: The feed's salinity.
        recovery: The permeate's flow over the feed's.
        temperature_c: The feed's temperature.
        polarisation: The mean flux over the mass-transfer coefficient, k.
        passage: The salt permeability, B, over the mean flux.
        of_nacl: The salt's osmotic pressure, relative to the same mass of NaCl.

    >>> round(vessel_driving_pressure_bar(60, 58.5, 36_000, 0.45), 1)
    20.3
    """
    # The vessel is cut where equal shares of the permeate have been made, more finely towards its end.
    shape = np.broadcast(feed_bar, concentrate_bar, feed_mg_l, recovery, temperature_c).shape
    edges = 1 - np.linspace(1, 0, 11).reshape(-1, *[1] * len(shape)) ** 1.5
    made, shares = (edges[1:] + edges[:-1]) / 2, np.diff(edges, axis=0)
    bulk_bar = osmotic_pressure_bar(feed_mg_l / (1 - recovery * made), temperature_c, of_nacl)
    place, mean_bar, flux = made, np.maximum(feed_bar - bulk_bar[5], feed_bar / 20), 1.0
    for _ in range(8):
        applied_bar = feed_bar + (concentrate_bar - feed_bar) * place
        # With polarisation as a straight line about the last flux, each place is a quadratic in J.
        wall_bar = bulk_bar * np.exp(polarisation * (flux := np.minimum(flux, 5)))
        square = mean_bar + wall_bar * polarisation
        linear = mean_bar * passage + wall_bar * (1 - polarisation * flux) - applied_bar
        flux = (np.sqrt(linear**2 + 4 * square * applied_bar * passage) - linear) / (2 * square)
        lengths = shares / flux
        total = lengths.sum(axis=0)
        place = (lengths.cumsum(axis=0) - lengths / 2) / total
        mean_bar, flux = mean_bar / total, flux * total
    return mean_bar


@same_kind
def water_permeability_lmh_bar(
    flux_lmh: Numeric, driving_bar: Numeric, factor: Numeric = 1.0
) -> Numeric:
    """Returns A at 25 °C, for a positive NDP. Its ratio to a baseline is the normalised flow.

    A = J / (NDP × TCF) (ASTM D4516).

    Args:
        flux_lmh: The flux, J. For a ratio, the flow will do.
        driving_bar: The net driving pressure, NDP.
        factor: The temperature factor, TCF.

    >>> water_permeability_lmh_bar(24, 7.5, 0.8)
    4.0
    """
    return flux_lmh / driving_bar / factor


@same_kind
def salt_permeability_lmh(
    flux_lmh: Numeric, mean_mg_l: Numeric, permeate_mg_l: Numeric, factor: Numeric = 1.0
) -> Numeric:
    """Returns B at 25 °C, for Cp under Cm. Its ratio to a baseline is the normalised salt passage.

    B = J Cp / [(Cm − Cp) TCF], from the solution-diffusion model (WaterTAP).

    Args:
        flux_lmh: The flux, J. For a ratio, the flow will do.
        mean_mg_l: The mean salinity in the feed channel, Cm.
        permeate_mg_l: The permeate's salinity, Cp.
        factor: The temperature factor, TCF.

    >>> salt_permeability_lmh(25, 4040, 40)
    0.25
    """
    return flux_lmh * permeate_mg_l / (mean_mg_l - permeate_mg_l) / factor


@same_kind
def normalised_drop_bar(
    drop_bar: Numeric, flow_ratio: Numeric, temperature_c: Numeric = 20.0
) -> Numeric:
    """Returns the pressure drop along a spiral element's feed channel, at a standard flow and 20 °C.

    ΔPn = ΔP / (q^1.5 (μ / μ20)^0.3). The exponent of flow is the one that makers use (Desalination Wiki).

    Args:
        drop_bar: The feed's pressure less the concentrate's, ΔP.
        flow_ratio: The mean of the feed and concentrate flows, over the standard flow, q.
        temperature_c: The feed's temperature.

    >>> round(normalised_drop_bar(2, 1.2), 2)
    1.52
    """
    return drop_bar / flow_ratio**1.5 / factor_to_20c(temperature_c) ** 0.3
