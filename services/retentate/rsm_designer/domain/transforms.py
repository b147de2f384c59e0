"""Power transforms of a response, and the Box-Cox method for choosing one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import listed, quoted
from retentate.core.options import option

POWERS = {"none": 1.0, "sqrt": 0.5, "ln": 0.0, "log10": 0.0, "inverse-sqrt": -0.5, "inverse": -1.0}
# The 95% point of chi-squared with one degree of freedom.
_CHI_SQUARED = 3.841458820694124


@dataclass(frozen=True)
class Transform:
    """(y + shift) ^ power, its logarithm if the power is zero, or a logit.

    A share has its `whole`, and predictions from `least` to that. In a logit, `shift` keeps it off both ends.
    """

    name: str = "none"
    power: float = 1.0
    shift: float = 0.0
    whole: float = 0.0
    least: float = 0.0

    @classmethod
    def logit(cls, y: Floats, whole: float) -> "Transform":
        """A value at an end is taken to be half as far from it as the nearest other."""
        gaps = np.minimum(y, whole - y)
        return cls("logit", 0.0, float(gaps[gaps > 0].min(initial=whole / 100)) / 2, whole)

    @classmethod
    def named(cls, name: str, shift: float = 0.0) -> "Transform":
        name = {"log": "ln", "": "none"}.get(name.strip().lower(), name.strip().lower())
        try:
            power = POWERS[name] if name in POWERS else float(name)
        except ValueError:
            power = np.nan
        if not abs(power) <= 3:
            choices = listed([*POWERS, "logit", "boxcox"])
            raise InputError(
                f"{option('transform')} must be {choices} or a power from -3 to 3, not {quoted(name)}."
            )
        return cls(name, power, shift * (power != 1))

    def allows(self, y: Floats) -> np.typing.NDArray[np.bool_]:
        shifted = y + self.shift
        return np.asarray((shifted > 0) | ((shifted == 0) & (self.power > 0)) | (self.power == 1))

    def apply(self, y: Floats) -> Floats:
        if self.name == "logit":
            return np.asarray(logit(np.clip(y, self.shift, self.whole - self.shift) / self.whole))
        if self.power:
            return np.asarray((y + self.shift) ** self.power)
        return np.log10(y + self.shift) if self.name == "log10" else np.log(y + self.shift)

    def invert(self, z: Floats) -> Floats:
        y = self.whole * expit(z) if self.name == "logit" else self._unpowered(z)
        return np.clip(y, self.least, self.whole) if self.whole else y

    def _unpowered(self, z: Floats) -> Floats:
        """Beyond the transform's range, a value goes to zero or towards infinity."""
        if self.power == 1:
            return z
        if not self.power:
            return np.asarray(
                np.exp(np.minimum(z * np.log(10 if self.name == "log10" else np.e), 700))
                - self.shift
            )
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(np.maximum(z, 0) ** (1 / self.power) - self.shift)

    def label(self, response: str) -> str:
        if self.name == "logit":
            return f"logit({response}{' / 100' * (self.whole == 100)})"
        inner = f"{response} + {self.shift:g}" if self.shift else response
        if self.power == 1:
            return response
        return f"{self.name}({inner})" if self.name in POWERS else f"({inner})^{self.power:g}"


@dataclass(frozen=True)
class BoxCox:
    """The best power with its 95% interval, whose ends are None beyond -3..3."""

    power: float
    low: float | None
    high: float | None
    advised: str
    grid: Floats
    log_likelihood: Floats

    def admits(self, power: float) -> bool:
        return (self.low is None or self.low <= power) and (self.high is None or power <= self.high)


def box_cox(y: Floats, design: Floats) -> BoxCox | None:
    """Box and Cox's (1964) profile likelihood, for a positive `y` (runs,) and `design` (runs, columns)."""
    if y.min() <= 0 or len(y) - design.shape[1] < 2:
        return None
    basis, logs = np.linalg.qr(design)[0], np.log(y) - np.log(y).mean()

    def log_likelihood(powers: Floats) -> Floats:
        safe = np.where(np.abs(powers) < 1e-12, 1e-12, powers)
        z = np.expm1(np.outer(logs, safe)) / safe
        squares = ((z - basis @ (basis.T @ z)) ** 2).sum(axis=0)
        return np.asarray(-len(y) / 2 * np.log(squares + 1e-26 * (z**2).sum(axis=0) + 1e-300))

    grid = np.linspace(-3, 3, 601)
    values = log_likelihood(grid)
    near = np.clip(grid[values.argmax()] + np.linspace(-0.01, 0.01, 201), -3, 3)
    refined = log_likelihood(near)
    power, cut = float(near[refined.argmax()]), refined.max() - _CHI_SQUARED / 2
    first, last = np.flatnonzero(values >= min(cut, values.max()))[[0, -1]]
    low = (
        float(np.interp(cut, values[[first - 1, first]], grid[[first - 1, first]]))
        if first
        else None
    )
    high = (
        float(np.interp(cut, values[[last + 1, last]], grid[[last + 1, last]]))
        if last < 600
        else None
    )
    profile = BoxCox(power, low, high, "", grid[::5], values[::5] - refined.max())
    usual = [name for name, value in POWERS.items() if profile.admits(value) and name != "log10"]
    halves = np.arange(-3, 3.1, 0.5)
    rounded = min(halves, key=lambda half: (not profile.admits(half), abs(half - power)))
    named = next((name for name, value in POWERS.items() if value == rounded), f"{rounded:g}")
    nearest = min(usual, key=lambda name: abs(POWERS[name] - power), default=named)
    return replace(profile, advised="none" if "none" in usual else nearest)
