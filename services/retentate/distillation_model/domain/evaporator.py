"""An isothermal, well-mixed film that evaporates by the Langmuir-Knudsen equation (Langmuir, 1913).

Along the evaporator, dn_i/dz = -k_i n_i / Σn for z from 0 to 1. With dτ = dz / Σn this becomes
n_i = n_i(0) exp(-k_i τ), and the length used up is Σ n_i(0) (1 - exp(-k_i τ)) / k_i. So the integral
is exact, and needs only the τ at which that sum is 1. Components are along the last axis.
"""

import numpy as np
from scipy.constants import Boltzmann, gas_constant, zero_Celsius

from retentate.core.arrays import Floats
from retentate.distillation_model.domain.case import Case, Stage

# Physical, but assumed rather than measured: between an ester's molecule and one of air.
_COLLISION_DIAMETER_M = 0.65e-9
_DRY = 1 - 1e-12  # a numerical tolerance


def collision_factor(
    stage: Stage, temperature_k: Floats, pressure_ratio: Floats | float = 1.0
) -> Floats:
    """The share of evaporating molecules that cross the gap: 1 in a vacuum, and as 1/P in a dense gas."""
    collisions_per_m = (
        np.sqrt(2)
        * np.pi
        * _COLLISION_DIAMETER_M**2
        * stage.pressure_pa
        * pressure_ratio
        / (Boltzmann * temperature_k)
    )
    return np.asarray(1 / (1 + 3 / 8 * stage.gap_m * collisions_per_m))


def log_capacities(case: Case, stage: Stage, temperature_degc: Floats) -> Floats:
    """ln k_i (settings, components): the mol of each pure component that could evaporate per kg fed."""
    kelvin = temperature_degc[..., None] + zero_Celsius
    a, b, c = np.transpose([component.constants for component in case.components])
    log_pressure_pa = np.clip(a - b / np.maximum(kelvin + c, 1), -60, 20)
    scale = stage.efficiency * collision_factor(stage, kelvin) * stage.area_m2 / case.feed_rate_kg_s
    return np.asarray(
        log_pressure_pa
        + np.log(scale / np.sqrt(2 * np.pi * molar_masses(case) * gas_constant * kelvin))
    )


def molar_masses(case: Case) -> Floats:
    return np.array([component.molar_mass_kg_mol for component in case.components])


def depletion(moles: Floats, capacities: Floats) -> Floats:
    """Returns k_i τ by Newton's method, from mol per kg fed (..., components); infinite if the film dries."""
    # Components go first, since NumPy is slow along a short last axis.
    amounts, rates = (
        np.ascontiguousarray(np.moveaxis(v, -1, 0)) for v in np.broadcast_arrays(moles, capacities)
    )
    lengths = amounts / rates
    dries = lengths.sum(axis=0) * _DRY <= 1
    tau = ~dries / np.maximum(amounts.sum(axis=0), 1e-300)
    # The sum is concave in τ, so Newton's method rises to the root without passing it.
    for _ in range(200):
        change = np.expm1(-rates * tau)
        residual = ~dries * (1 + np.einsum("i...,i...->...", lengths, change))
        tau = tau + residual / np.maximum(np.einsum("i...,i...->...", amounts, 1 + change), 1e-300)
        if residual.max() < 1e-7:  # convergence is quadratic, so the error is now far smaller
            break
    return capacities * np.where(dries, np.inf, tau)[..., None]


def total(flows: Floats) -> Floats:
    """Sums over the components several times as quickly as `sum` does, and keeps their axis."""
    return flows @ np.ones((flows.shape[-1], 1))


def distillates(case: Case, temperatures_degc: Floats) -> Floats:
    """From (settings, stages) to (settings, stages + 1, components): kg for each kg of feed.

    The last stream is the final residue.
    """
    flows, streams = np.tile(case.feed, (len(temperatures_degc), 1)), []
    for stage, temperature in zip(case.stages, temperatures_degc.T, strict=True):
        exponent = depletion(
            flows / molar_masses(case), np.exp(log_capacities(case, stage, temperature))
        )
        streams.append(-flows * np.expm1(-exponent))
        flows = flows * np.exp(-exponent)
    return np.stack([*streams, flows], axis=-2)
