"""Simulated constant-pressure runs. Most families follow none of the laws that are fitted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid, odeint
from scipy.optimize import brentq
from scipy.signal import lfilter

from retentate.core.arrays import Floats

# Flux relative to the start, at times that are scaled by a fouling rate.
Shape = Callable[[Floats], Floats]
_WATER_G_L = 998.2  # physical: the density at 20 °C
_GRID = np.r_[0, np.geomspace(1e-5, 1e5, 1500)]


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _tabulated(values: Floats, times: Floats = _GRID) -> Shape:
    return lambda t: np.interp(t, times, values)


def _blocking(rng: np.random.Generator, floor: float) -> Shape:
    """The cross-flow law of Field and others (1995) with any exponent, integrated numerically."""
    power, steady = rng.uniform(0, 3), floor * rng.uniform(0, 0.95) * rng.integers(2)
    flux = odeint(lambda j, _: -(np.abs(j) ** power) * (j - steady), 1.0, _GRID)
    return _tabulated(np.maximum(flux[:, 0], 1e-9))


def _blockage_then_cake(rng: np.random.Generator, floor: float) -> Shape:
    """Ho and Zydney's (2000) open and blocked pores, with a deposit growing on the blocked."""
    deposit, growth = _log_uniform(rng, 0.3, 10), _log_uniform(rng, 0.05, 20)
    return lambda t: np.exp(-t) - np.expm1(-t) / ((1 + deposit) * np.sqrt(1 + growth * t / 10))


def _pore_distribution(rng: np.random.Generator, floor: float) -> Shape:
    """Log-normal pores in parallel, the small ones narrowing fastest."""
    radii = np.exp(rng.uniform(0.3, 1.2) * np.linspace(-2.5, 2.5, 21))
    shares = np.exp(-(np.linspace(-2.5, 2.5, 21) ** 2) / 2) * radii
    return lambda t: (1 + t[:, None] / radii**2) ** -2 @ shares / shares.sum()


def _polarisation_then_fouling(rng: np.random.Generator, floor: float) -> Shape:
    fast, rate = (1 / floor - 1) * rng.uniform(0.2, 0.9), _log_uniform(rng, 5, 100)
    power = rng.uniform(0.4, 1.1)
    return lambda t: 1 / (1 - fast * np.expm1(-rate * t) + t**power)


def _two_exponentials(rng: np.random.Generator, floor: float) -> Shape:
    slow_share, ratio = floor + (1 - floor) * rng.uniform(0, 0.7), _log_uniform(rng, 0.005, 0.2)
    return lambda t: (1 - slow_share) * np.exp(-t) + slow_share * np.exp(-ratio * t)


def _stretched_exponential(rng: np.random.Generator, floor: float) -> Shape:
    power, steady = rng.uniform(0.35, 1.1), floor * rng.uniform(0, 0.97)
    return lambda t: steady + (1 - steady) * np.exp(-(t**power))


def _ageing_cake(rng: np.random.Generator, floor: float) -> Shape:
    """Resistance grows as a power of the filtered volume."""
    resistance = 1 + _GRID ** rng.uniform(0.4, 2.2)
    return _tabulated(1 / resistance, cumulative_trapezoid(resistance, _GRID, initial=0))


def _plateau_with_creep(rng: np.random.Generator, floor: float) -> Shape:
    steady, creep = floor * rng.uniform(1.0, 1.25) ** (1 - floor), _log_uniform(rng, 0.001, 0.03)
    return lambda t: (steady + (1 - steady) / (1 + t) ** 2) / (1 + creep * t)


FAMILIES: dict[str, Callable[[np.random.Generator, float], Shape]] = {
    "blocking": _blocking,
    "blockage then cake": _blockage_then_cake,
    "pore distribution": _pore_distribution,
    "polarisation then fouling": _polarisation_then_fouling,
    "two exponentials": _two_exponentials,
    "stretched exponential": _stretched_exponential,
    "ageing cake": _ageing_cake,
    "plateau with creep": _plateau_with_creep,
}


@dataclass(frozen=True)
class DeclineCurve:
    """`flux_lmh` is `true_lmh` as measured: with noise, and a few wild readings."""

    family: str
    time_min: Floats
    flux_lmh: Floats
    true_lmh: Floats


def decline_curve(seed: int) -> DeclineCurve:
    """Draws 16 to 400 readings that end at 8 to 85% of the first, with 0.3 to 3% noise."""
    rng = np.random.default_rng(seed)
    family = list(FAMILIES)[seed % len(FAMILIES)]
    floor = _log_uniform(rng, 0.08, 0.85)
    shape = FAMILIES[family](rng, floor)
    rate = np.exp(brentq(lambda log_rate: shape(np.exp([log_rate]))[0] - floor, -25, 11))
    count = int(_log_uniform(rng, 16, 400))
    share = np.linspace(rng.choice([0, 1 / count]), 1, count) ** rng.choice([1, 1, 1.5])

    # A linear drift and an AR(1) process stand for temperature changes and other disturbances.
    memory = np.exp(-1 / (count * rng.uniform(0.05, 0.5)))
    wander = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=count))
    drift = rng.normal(0, 0.015) * share + rng.uniform(0, 0.015) * wander
    true_lmh = _log_uniform(rng, 20, 3000) * shape(rate * share) * np.exp(drift)

    noise = _log_uniform(rng, 0.003, 0.03) * rng.standard_t(6, count)
    noise *= (true_lmh[-1] / true_lmh) ** rng.uniform(0, 1)
    noise += (rng.random(count) < 0.01) * rng.normal(0, 0.2, count)
    time_min = share * _log_uniform(rng, 20, 600)
    return DeclineCurve(family, time_min, true_lmh * np.exp(noise), true_lmh)


def steep_curve(seed: int) -> DeclineCurve:
    """Draws 180 readings with 1 to 2% scatter, which fall early and steeply to 20 to 50% of the first."""
    rng = np.random.default_rng(seed)
    share, floor = np.linspace(0, 1, 180), rng.uniform(0.2, 0.5)
    creep = rng.uniform(0.02, 0.4) * share ** rng.uniform(0.5, 1)
    age = share / _log_uniform(rng, 0.02, 0.2)
    fall = [np.exp(-age), (1 + age) ** -2, np.exp(-(age**0.6)), 1 / (1 + age**2)][seed % 4]
    true_lmh = 100 * (floor + (1 - floor) * fall) / (1 + creep)
    memory = np.exp(-1 / rng.uniform(5, 60))
    wander = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=180))
    true_lmh *= np.exp(rng.uniform(0, 0.025) * wander)
    noise = rng.normal(0, rng.uniform(0.01, 0.02), 180)
    return DeclineCurve("steep", 180 * share, true_lmh * np.exp(noise), true_lmh)


def balance_log(
    time_s: Floats,
    flux_lmh: Floats,
    area_m2: float,
    seed: int,
    *,
    vessel_g: float = 600.0,
    noise_g: float = 0.05,
) -> Floats:
    """Returns a balance's readings of water, with spikes, and a vessel emptied when it is full."""
    rng = np.random.default_rng(seed)
    collected_g = cumulative_trapezoid(flux_lmh, time_s / 3600, initial=0) * area_m2 * _WATER_G_L
    readings_g = 250 + collected_g % vessel_g
    for emptied in np.flatnonzero(np.diff(collected_g // vessel_g)):
        lifted = readings_g[emptied + 1 : emptied + int(rng.integers(4, 20))]
        lifted[:] = rng.normal(0, 20, len(lifted))
    spikes = (rng.random(len(time_s)) < 0.002) * rng.normal(0, 40, len(time_s))
    return np.asarray(readings_g + spikes + rng.normal(0, noise_g, len(time_s)))
