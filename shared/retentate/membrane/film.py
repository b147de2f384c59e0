"""Flux that is limited by concentration polarisation, in cross-flow."""

import numpy as np
from scipy.special import wrightomega

from retentate.membrane._kinds import Numeric, same_kind


@same_kind
def gel_flux_lmh(
    concentration: Numeric, gel_concentration: Numeric, transfer_lmh: Numeric
) -> Numeric:
    """Returns the limiting flux of a solute that is wholly held back. It is zero from Cg on.

    J = k ln(Cg / C) (Paulen, 2011).

    Args:
        concentration: The concentration in the bulk, C, in any unit.
        gel_concentration: The highest concentration at the wall, Cg, in the same unit.
        transfer_lmh: The mass-transfer coefficient, k.

    >>> round(gel_flux_lmh(92, 250, 30), 1)
    30.0
    """
    return transfer_lmh * np.maximum(np.log(gel_concentration / concentration), 0)


@same_kind
def osmotic_flux_lmh(
    concentration: Numeric,
    limit: Numeric,
    water_lmh: Numeric,
    transfer_lmh: Numeric,
    power: Numeric,
) -> Numeric:
    """Returns the flux against the osmotic pressure at the wall. It is zero from C* on.

    J = J0 [1 − (Cw / C*)^m], with Cw = C exp(J / k) (Foley, 2000).

    Args:
        concentration: The concentration in the bulk, C, in any unit.
        limit: C*, whose osmotic pressure equals the pressure that is applied.
        water_lmh: The flux of pure water at that pressure, J0.
        transfer_lmh: The mass-transfer coefficient, k.
        power: The power of concentration in the osmotic pressure, m.

    >>> round(osmotic_flux_lmh(50, 300, 100, 30, 2), 1)
    44.8
    """
    room, steep = np.maximum(np.log(limit / concentration), 0), power * water_lmh / transfer_lmh
    # The implicit equation has a closed form in Wright's omega function.
    held = wrightomega(np.log(steep) + steep - power * room) / steep
    return water_lmh * np.maximum(1 - held, 0) * (room > 0)


@same_kind
def rejection(feed: Numeric, permeate: Numeric) -> Numeric:
    """Returns the observed rejection, which is at most 1.

    R = 1 − Cp / Cf (WaterTAP).

    Args:
        feed: The concentration beside the membrane at that time, Cf, in any unit.
        permeate: The permeate's concentration, Cp, in the same unit.

    >>> rejection(2000, 40)
    0.98
    """
    return 1 - permeate / feed
