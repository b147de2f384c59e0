"""The blocking laws, for a feed that does not change. Times, volumes and rates are not negative.

Hermia's n is 2 for complete blocking, 1.5 for standard, 1 for intermediate and 0 for a cake. A rate k is
the relative change that its mechanism causes at the start. For example, 0.05 /min is 5% a minute.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from retentate.membrane import laws
from retentate.membrane._kinds import Numeric, same_kind
from retentate.membrane.series import fit_line


@same_kind
def hermia_flux(
    time_min: Numeric, initial_flux_lmh: Numeric, rate_per_min: Numeric, n: Numeric
) -> Numeric:
    """Returns the flux in LMH at constant pressure, with no cross-flow.

    J = J0 [1 + (2 − n) k t]^(1 / (n − 2)), and J0 exp(−k t) for n = 2 (Pereira, 2023).

    Args:
        time_min: The time since filtration began, t.
        initial_flux_lmh: The flux at the start, J0.
        rate_per_min: The initial relative decline, k.
        n: Hermia's exponent, which may be any number.

    >>> round(hermia_flux(30, 100, 0.05, n=0), 1)
    50.0
    """
    with np.errstate(divide="ignore"):
        return initial_flux_lmh * np.exp(laws.log_flux(time_min, rate_per_min, 2 - n))


@same_kind
def hermia_volume_l_m2(
    time_min: Numeric, initial_flux_lmh: Numeric, rate_per_min: Numeric, n: Numeric
) -> Numeric:
    """Returns the permeate so far at constant pressure, with no cross-flow.

    V = J0 [1 − (J / J0)^(n − 1)] / [(n − 1) k], and (J0 / k) ln(J0 / J) for n = 1 (Pereira, 2023).

    Args:
        time_min: The time since filtration began.
        initial_flux_lmh: The flux at the start, J0.
        rate_per_min: The initial relative decline, k.
        n: Hermia's exponent, which may be any number.

    >>> round(hermia_volume_l_m2(100, 600, 0.02, n=1.5))
    500
    """
    with np.errstate(divide="ignore"):
        return initial_flux_lmh / 60 * laws.throughput(time_min, rate_per_min, 2 - n)


@same_kind
def hermia_pressure_bar(
    volume_l_m2: Numeric, initial_bar: Numeric, rate_m2_l: Numeric, n: Numeric
) -> Numeric:
    """Returns the pressure at constant flux, until the filter has plugged.

    P = P0 [1 + (1 − n) k V]^(1 / (1 − n)), and P0 exp(k V) for n = 1 (Bolton, 2006).

    Args:
        volume_l_m2: The permeate so far, V.
        initial_bar: The pressure at the start, P0.
        rate_m2_l: The initial relative rise for each L/m², k.
        n: Hermia's exponent.

    >>> round(hermia_pressure_bar(100, 0.5, 0.01, n=1.5), 2)
    2.0
    """
    return initial_bar * np.exp(laws.log_pressure(volume_l_m2, rate_m2_l, 2 - n))


@same_kind
def crossflow_flux(
    time_min: Numeric,
    initial_flux_lmh: Numeric,
    steady_flux_lmh: Numeric,
    rate_per_min: Numeric,
    n: float,
) -> Numeric:
    """Returns the flux in LMH at constant pressure, as it falls to a steady flux between 0 and J0.

    It solves dj/dt = −k j^(2 − n) (j − Js / J0), where j = J / J0 (Field, 1995).

    Args:
        time_min: The time since filtration began, t.
        initial_flux_lmh: The flux at the start, J0.
        steady_flux_lmh: The flux at which the cross-flow removes what arrives, Js.
        rate_per_min: The initial relative decline that there would be with no cross-flow, k.
        n: Hermia's exponent: 2, 1.5, 1 or 0.

    >>> round(crossflow_flux(20, 100, 40, 0.05, n=2), 1)
    62.1
    """
    rates = {name: rate_per_min for name, exponent in laws.EXPONENTS.items() if exponent == n}
    steady = steady_flux_lmh / initial_flux_lmh
    return initial_flux_lmh * _ratio(laws.LAWS, time_min, rates | {"steady": steady})


@same_kind
def combined_flux(
    time_min: Numeric, initial_flux_lmh: Numeric, **rates_per_min: Numeric
) -> Numeric:
    """Returns the flux in LMH at constant pressure, under any two mechanisms that do not both seal pores.

    J = J0 f(t) g(v). Here f is the law of the cake or the narrowing, v is its integral, and g is the law
    of the sealing. Cake and narrowing add their resistances (Bolton, 2006).

    Args:
        time_min: The time since filtration began, t.
        initial_flux_lmh: The flux at the start, J0.
        rates_per_min: Two of `cake`, `standard`, `intermediate` and `complete`, each above zero.

    >>> round(combined_flux(30, 100, cake=0.05, complete=0.01), 1)
    40.9
    """
    return initial_flux_lmh * _ratio(laws.LAWS, time_min, rates_per_min)


@same_kind
def combined_pressure_bar(
    volume_l_m2: Numeric, initial_bar: Numeric, **rates_m2_l: Numeric
) -> Numeric:
    """Returns the pressure at constant flux, under any two mechanisms that do not both seal pores.

    P = P0 g(V) f(v). Here g is the law of the sealing, v is its integral, and f is the law of the cake or
    the narrowing. Cake and narrowing add their resistances (Bolton, 2006).

    Args:
        volume_l_m2: The permeate so far, V.
        initial_bar: The pressure at the start, P0.
        rates_m2_l: Two of `cake`, `standard`, `intermediate` and `complete`, each above zero.

    >>> round(combined_pressure_bar(100, 0.5, cake=0.01, standard=0.01), 2)
    2.5
    """
    return initial_bar * _ratio(laws.CONSTANT_FLUX_LAWS, volume_l_m2, rates_m2_l)


def _ratio(among: Sequence[laws.Law], along: Numeric, given: Mapping[str, Numeric]) -> Numeric:
    for law in among:
        if set(law.parameters) == set(given):
            return np.exp(law.log_ratio(along, *(given[name] for name in law.parameters)))
    raise ValueError(
        "No law has these mechanisms. Check the exponent n, or the names of the rates."
    )


class Vmax(NamedTuple):
    vmax_l_m2: float
    initial_flux_lmh: float
    r2: float


@same_kind
def fit_vmax(time_min: Numeric, volume_l_m2: Numeric) -> Vmax:
    """Fits the Vmax line, which suits standard blocking at constant pressure.

    t / V = t / Vmax + 1 / J0 (Pereira, 2023, for n = 1.5). Vmax is infinite if the flux does not fall.

    Args:
        time_min: The times of two or more readings after the start, t.
        volume_l_m2: The permeate by then, V.

    >>> round(fit_vmax([25, 100, 300], [200, 500, 750]).vmax_l_m2)
    1000
    """
    line = fit_line(time_min, time_min / volume_l_m2)
    return Vmax(1 / line.slope if line.slope > 0 else np.inf, 60 / line.intercept, line.r2)


@same_kind
def vmax_area_m2(
    batch_l: Numeric, batch_min: Numeric, vmax_l_m2: Numeric, initial_flux_lmh: Numeric
) -> Numeric:
    """Returns the least area for a batch under standard blocking, with no safety factor.

    A = VB / Vmax + VB / (J0 tB), which is the Vmax line solved for the area (Pereira, 2023).

    Args:
        batch_l: The batch's volume, VB.
        batch_min: The time that it may take, tB.
        vmax_l_m2: The filter's capacity, Vmax.
        initial_flux_lmh: The flux at the start, J0.

    >>> vmax_area_m2(1000, 100, 1000, 600)
    2.0
    """
    return batch_l / vmax_l_m2 + 60 * batch_l / (initial_flux_lmh * batch_min)
