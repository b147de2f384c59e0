"""Constant-pressure fouling laws, each as log(J / J0) against time.

Every rate constant is in 1/time and is scaled so that it equals the initial relative rate of
decline that its mechanism causes alone. In the notation of Bolton, LaCasse and Kuriyel (2006),
complete = Kb, standard = Ks J0, intermediate = Ki J0 and cake = Kc J0².

The cross-flow forms solve dJ/dt = -K J^(2-n) (J - Js) (Field and others, 1995), with
`steady` = Js / J0. All functions broadcast over their arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats

# These are Hermia's (1982) exponents n in d²t/dV² = k (dt/dV)^n.
EXPONENTS = {"complete": 2.0, "standard": 1.5, "intermediate": 1.0, "cake": 0.0}
_NEWTON_STEPS = 8  # chosen by judgement


@dataclass(frozen=True)
class Law:
    """A parameter is a mechanism's rate, `rate`, `steady`, or `order` (2 - n)."""

    name: str
    parameters: tuple[str, ...]
    log_flux: Callable[..., Floats]

    @property
    def short_name(self) -> str:
        """What a user calls it by: `standard`, `cake-complete` or `cake-crossflow`."""
        return self.name.split()[0] + "-crossflow" * ("steady" in self.parameters)

    @property
    def mechanisms(self) -> tuple[str, ...]:
        return tuple(name for name in self.parameters if name in EXPONENTS)


def parameter_value(name: str, coordinate: Floats) -> Floats:
    """Laws are fitted in the logit of `steady`, and the logs of the other parameters."""
    return 1 / (1 + np.exp(-coordinate)) if name == "steady" else np.exp(coordinate)


def _complete(t: Floats, k: Floats) -> Floats:
    return -k * t


def _standard(t: Floats, k: Floats) -> Floats:
    return -2 * np.log1p(k * t / 2)


def _intermediate(t: Floats, k: Floats) -> Floats:
    return -np.log1p(k * t)


def _cake(t: Floats, k: Floats) -> Floats:
    return -np.log1p(2 * k * t) / 2


def _free_exponent(t: Floats, k: Floats, order: Floats) -> Floats:
    return -np.log1p(order * k * t) / order


def _complete_crossflow(t: Floats, k: Floats, steady: Floats) -> Floats:
    return np.log(steady + (1 - steady) * np.exp(-k * t))


def _standard_crossflow(t: Floats, k: Floats, steady: Floats) -> Floats:
    root = np.sqrt(steady)
    progress = np.tanh(root * k * t / 2)
    return np.asarray(2 * (np.log1p(root * progress) - np.log1p(progress / root)))


def _intermediate_crossflow(t: Floats, k: Floats, steady: Floats) -> Floats:
    return -np.log1p(-np.expm1(-steady * k * t) * (1 - steady) / steady)


def _cake_crossflow(t: Floats, k: Floats, steady: Floats) -> Floats:
    """Solves the implicit law for w = ln[(1 - s) / (1 - s J0 / J)], in which it is convex."""
    rest, goal = 1 - steady, steady**2 * k * t
    w = 2 * goal / (steady + np.sqrt(steady**2 + 2 * rest * goal))
    for _ in range(_NEWTON_STEPS):
        decayed = np.expm1(-w)
        w = w - (steady * w + rest * (w + decayed) - goal) / (steady - rest * decayed)
    return -np.log1p(-np.expm1(-w) * rest / steady)


def _cake_throughput(t: Floats, k: Floats) -> Floats:
    """V / J0 under the cake law."""
    return np.asarray(2 * t / (1 + np.sqrt(1 + 2 * k * t)))


def _standard_throughput(t: Floats, k: Floats) -> Floats:
    return t / (1 + k * t / 2)


def _cake_complete(t: Floats, cake: Floats, complete: Floats) -> Floats:
    return _cake(t, cake) + _complete(_cake_throughput(t, cake), complete)


def _cake_intermediate(t: Floats, cake: Floats, intermediate: Floats) -> Floats:
    return _cake(t, cake) + _intermediate(_cake_throughput(t, cake), intermediate)


def _complete_standard(t: Floats, complete: Floats, standard: Floats) -> Floats:
    return _standard(t, standard) + _complete(_standard_throughput(t, standard), complete)


def _intermediate_standard(t: Floats, intermediate: Floats, standard: Floats) -> Floats:
    return _standard(t, standard) + _intermediate(_standard_throughput(t, standard), intermediate)


def _cake_standard(t: Floats, cake: Floats, standard: Floats) -> Floats:
    """Solves t = v / (1 - ks v / 2) + kc v² / 2 for v = V / J0, from above."""
    v = np.minimum(_cake_throughput(t, cake), _standard_throughput(t, standard))
    for _ in range(_NEWTON_STEPS):
        open_share = 1 - standard * v / 2
        v = v - (v / open_share + cake * v**2 / 2 - t) / (open_share**-2 + cake * v)
    return -np.log((1 - standard * v / 2) ** -2 + cake * v)


HERMIA = (
    Law("complete blocking", ("complete",), _complete),
    Law("standard blocking", ("standard",), _standard),
    Law("intermediate blocking", ("intermediate",), _intermediate),
    Law("cake filtration", ("cake",), _cake),
)
LAWS = (
    *HERMIA,
    Law("complete blocking with cross-flow", ("complete", "steady"), _complete_crossflow),
    Law("standard blocking with cross-flow", ("standard", "steady"), _standard_crossflow),
    Law(
        "intermediate blocking with cross-flow", ("intermediate", "steady"), _intermediate_crossflow
    ),
    Law("cake filtration with cross-flow", ("cake", "steady"), _cake_crossflow),
    Law("free exponent", ("rate", "order"), _free_exponent),
    Law("cake-complete", ("cake", "complete"), _cake_complete),
    Law("cake-intermediate", ("cake", "intermediate"), _cake_intermediate),
    Law("complete-standard", ("complete", "standard"), _complete_standard),
    Law("intermediate-standard", ("intermediate", "standard"), _intermediate_standard),
    Law("cake-standard", ("cake", "standard"), _cake_standard),
)
