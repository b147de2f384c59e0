"""A trained model: a weighted blend of candidates, with its interval. This is what is stored."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from safetensors.numpy import load, save

from retentate.core.arrays import Floats, clipped
from retentate.core.formats import FORMAT_VERSION
from retentate.flux_model.domain.learning.scale import Scale
from retentate.flux_model.domain.learning.terms import Term, total

MAX_OUTSIDE = 3.0  # widths of the trained ranges, beyond which the weights stop changing
_TIME_DISCOUNT = 0.03  # extrapolation in time counts for this share, since validation tested it


@dataclass(frozen=True)
class Member:
    """A candidate, which loses `fade` of its log weight for each range width of extrapolation."""

    name: str
    terms: list[Term]
    log_weight: float
    fade: float


@dataclass(frozen=True)
class Interval:
    """The 95% half-width on the model's scale: `size` × (value / `typical`) ^ `power`, widened.

    Outside the trained ranges it grows by `growth` for each range's width.
    """

    size: float
    power: float
    typical: float
    growth: float

    def half_width(self, z: Floats, outside: Floats) -> Floats:
        level = np.exp(self.power * clipped(z - self.typical, -2, 2))
        return np.asarray(self.size * level * (1 + self.growth * outside))


@dataclass(frozen=True)
class Ranges:
    """The inputs' trained ranges. `time` is the column of a series' time, or -1."""

    low: Floats
    high: Floats
    time: int

    def beyond(self, x: Floats) -> tuple[Floats, Floats]:
        """Returns the extrapolation (rows,) of x in range widths, with time discounted and without."""
        excess = np.abs(x - clipped(x, self.low, self.high))
        if not np.count_nonzero(excess):
            return np.zeros(len(x)), np.zeros(len(x))
        widths = np.where(self.high > self.low, self.high - self.low, np.abs(self.high) + 1e-12)
        excess = np.minimum(excess / widths, 1e3)
        # An input that was always zero, such as an unseen level, has no scale to measure by. Taken
        # as far outside, it would explain any miss in validation and shrink the interval to nothing.
        unscaled = (self.low == 0) & (self.high == 0)
        overall = np.where(unscaled, excess > 0, excess).max(axis=1)
        if self.time >= 0:
            excess[:, self.time] *= _TIME_DISCOUNT
        return excess.max(axis=1), overall


def mix(
    values: Floats, log_weights: Floats, fades: Floats, outside: Floats
) -> tuple[Floats, Floats]:
    """Returns the softmax-weighted mean and deviation (rows,) of `values` (members, rows)."""
    if len(values) == 1:
        return values[0], np.zeros(len(outside))
    faded = log_weights[:, None] - fades[:, None] * np.minimum(outside, MAX_OUTSIDE)
    weights = np.exp(faded - faded.max(axis=0))
    weights /= weights.sum(axis=0)
    mean = (weights * values).sum(axis=0)
    return mean, np.sqrt((weights * (values - mean) ** 2).sum(axis=0))


@dataclass(frozen=True)
class Blend:
    """The members model the target on `scale`. `inputs` names x's columns, in a model that stores them."""

    members: list[Member]
    ranges: Ranges
    interval: Interval
    scale: Scale
    inputs: Sequence[str] = ()

    def centre_and_spread(self, x: Floats) -> tuple[Floats, Floats]:
        """Returns the prediction on the model's scale, and the members' disagreement."""
        return self._mixed(x, self.ranges.beyond(x)[0])

    def _mixed(self, x: Floats, outside: Floats) -> tuple[Floats, Floats]:
        values = np.array([total(member.terms, x) for member in self.members])
        return mix(values, *self._log_weights_and_fades, outside)

    @cached_property
    def _log_weights_and_fades(self) -> tuple[Floats, Floats]:
        return (
            np.array([member.log_weight for member in self.members]),
            np.array([member.fade for member in self.members]),
        )

    def predict(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Returns the prediction and the ends of its 95% interval (rows,), in the target's unit."""
        outside, beyond = self.ranges.beyond(x)
        z, spread = self._mixed(x, outside)
        half_width = self.interval.half_width(z, beyond)
        # Inside the ranges, calibration has already seen the disagreement.
        if np.count_nonzero(outside):
            half_width = np.hypot(half_width, 2 * spread * np.minimum(5 * outside, 1))
        return self.band(z, half_width)

    def band(self, z: Floats, half_width: Floats) -> tuple[Floats, Floats, Floats]:
        half_width = np.minimum(half_width, 7) if self.scale.relative else half_width
        band = self.scale.restored(np.array([z, z - half_width, z + half_width]))
        return band[0], band[1], band[2]

    def to_files(self) -> dict[str, bytes]:
        description = {
            "format_version": FORMAT_VERSION,
            **vars(self.scale),
            "inputs": list(self.inputs),
            "interval": vars(self.interval),
            "ranges": [self.ranges.low.tolist(), self.ranges.high.tolist(), self.ranges.time],
            "members": [
                vars(member) | {"terms": [term.kind for term in member.terms]}
                for member in self.members
            ],
        }
        arrays = {
            f"{m}.{t}.{name}": np.ascontiguousarray(array)
            for m, member in enumerate(self.members)
            for t, term in enumerate(member.terms)
            for name, array in term.arrays.items()
        }
        return {
            "model/blend.json": json.dumps(description).encode(),
            "model/weights.safetensors": save(arrays, {"format_version": str(FORMAT_VERSION)}),
        }

    @classmethod
    def from_files(cls, read: Callable[[str], bytes]) -> "Blend":
        description = json.loads(read("model/blend.json"))
        arrays = load(read("model/weights.safetensors"))

        def term(kind: str, prefix: str) -> Term:
            own = {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
            return Term(kind, own)

        members = [
            Member(
                **entry | {"terms": [term(k, f"{m}.{t}.") for t, k in enumerate(entry["terms"])]}
            )
            for m, entry in enumerate(description["members"])
        ]
        low, high, time = description["ranges"]
        ranges = Ranges(np.array(low), np.array(high), time)
        scale = Scale(
            **{f.name: description[f.name] for f in fields(Scale) if f.name in description}
        )
        return cls(
            members,
            ranges,
            Interval(**description["interval"]),
            scale,
            description.get("inputs", ()),
        )


def one_hot(columns: list[Floats], level_counts: list[int]) -> Floats:
    """Builds x (rows, features) by one-hot encoding each column that has levels."""
    parts = [
        values[:, None] == np.arange(count) if count else values[:, None]
        for values, count in zip(columns, level_counts, strict=True)
    ]
    return np.concatenate(parts, axis=1, dtype=float)
