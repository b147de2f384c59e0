"""A fitted polynomial, as it is stored and predicted with."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.names import listed
from retentate.rsm_designer.domain.factors import Factor, coded_matrix
from retentate.rsm_designer.domain.terms import Term, term_columns, term_name
from retentate.rsm_designer.domain.transforms import Transform


@dataclass(frozen=True)
class Effect:
    """A term, or several that the design cannot separate, each with the sign of its column."""

    terms: tuple[Term, ...]
    signs: tuple[float, ...] = (1.0,)

    def name(self, factors: Sequence[Factor]) -> str:
        names = [term_name(term, factors) for term in self.terms]
        return names[0] + "".join(
            f" {'+' if sign > 0 else '-'} {name}"
            for sign, name in zip(self.signs[1:], names[1:], strict=True)
        )

    def members(self, factors: Sequence[Factor], coded: Floats) -> Floats:
        """Returns (terms, runs, columns). The effect's own column is their mean."""
        return np.array(
            [
                s * term_columns(t, factors, coded)
                for t, s in zip(self.terms, self.signs, strict=True)
            ]
        )


def effect_matrix(effects: Sequence[Effect], factors: Sequence[Factor], coded: Floats) -> Floats:
    columns = (effect.members(factors, coded).mean(axis=0) for effect in effects)
    return np.hstack([np.ones((len(coded), 1)), *columns])


@dataclass(frozen=True)
class Doubt:
    """The mean and covariance of the coefficients of the intercept and `terms`, over all models that fit."""

    terms: tuple[Term, ...]
    mean: Floats
    covariance: Floats
    noise_variance: float

    def squared_error(self, factors: Sequence[Factor], coded: Floats, z: Floats) -> Floats:
        """Returns how far (points,) a new run is expected to lie from one model's prediction `z`."""
        matrix = effect_matrix([Effect((term,)) for term in self.terms], factors, coded)
        spread = np.maximum(((matrix @ self.covariance) * matrix).sum(axis=1), 0)
        return np.asarray(self.noise_variance + spread + (matrix @ self.mean - z) ** 2)


@dataclass(frozen=True)
class Surface:
    """One response at the average block.

    Attributes:
        coefficients, covariance: Of the intercept (zero in a mixture) and the effects, in coded units.
        noise_variance, quantile: For the 95% interval; NaN if no run was left to estimate them.
        doubt: For terms that were chosen by the response, what the other models would say.
    """

    response: str
    transform: Transform
    effects: tuple[Effect, ...]
    coefficients: Floats
    covariance: Floats
    noise_variance: float
    quantile: float
    doubt: Doubt | None = None

    def predict(self, factors: Sequence[Factor], coded: Floats) -> tuple[Floats, Floats, Floats]:
        """Returns the value and its 95% prediction limits, each (points,), at `coded` (points, factors)."""
        matrix = effect_matrix(self.effects, factors, coded)
        variance = self.noise_variance + ((matrix @ self.covariance) * matrix).sum(axis=1)
        z = matrix @ self.coefficients
        if self.doubt:
            variance = np.fmax(variance, self.doubt.squared_error(factors, coded, z))
        margin, column = self.quantile * np.sqrt(variance), 1
        for effect in self.effects:
            members = effect.members(factors, coded)
            # Any one of the inseparable terms could be the whole effect.
            margin += np.ptp(members[..., 0], axis=0) / 2 * abs(self.coefficients[column])
            column += members.shape[2]
        ends = [self.transform.invert(z - margin), self.transform.invert(z + margin)]
        return self.transform.invert(z), np.minimum(*ends), np.maximum(*ends)


@dataclass(frozen=True)
class SurfaceModel:
    factors: tuple[Factor, ...]
    surfaces: tuple[Surface, ...]

    def predict(self, inputs: Mapping[str, Floats]) -> dict[str, tuple[Floats, Floats, Floats]]:
        if parts := [factor for factor in self.factors if factor.total]:
            totals = np.sum([inputs[part.name] for part in parts], axis=0)
            if (off := np.abs(totals / parts[0].total - 1) > _ROUNDED_SUM).any():
                raise InputError(
                    f"At point {off.argmax() + 1}, {listed([part.name for part in parts])} add up to "
                    f"{totals[off][0]:g}. They are a mixture, whose total is {parts[0].total:g}."
                )
        coded = coded_matrix(self.factors, np.column_stack([inputs[f.name] for f in self.factors]))
        return {surface.response: surface.predict(self.factors, coded) for surface in self.surfaces}

    def to_json(self) -> bytes:
        def numbers(values: Floats | float) -> object:
            return np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]

        factors = [
            {"name": f.name, "low": f.low, "high": f.high, "levels": f.levels, "total": f.total}
            for f in self.factors
        ]
        surfaces = [
            asdict(surface) | {name: numbers(getattr(surface, name)) for name in _NUMERIC}
            for surface in self.surfaces
        ]
        return json.dumps(
            {"format_version": FORMAT_VERSION, "factors": factors, "surfaces": surfaces},
            default=np.ndarray.tolist,
        ).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "SurfaceModel":
        stored = json.loads(data)
        factors = tuple(Factor(**f | {"levels": tuple(f["levels"])}) for f in stored["factors"])
        surfaces = tuple(
            Surface(
                entry["response"],
                Transform(**entry["transform"]),
                tuple(
                    Effect(tuple(map(tuple, e["terms"])), tuple(e["signs"]))
                    for e in entry["effects"]
                ),
                **{name: np.array(entry[name], dtype=float)[()] for name in _NUMERIC},  # type: ignore[arg-type]
                doubt=_doubt_from(entry.get("doubt")),
            )
            for entry in stored["surfaces"]
        )
        return cls(factors, surfaces)


def _doubt_from(stored: dict[str, Any] | None) -> Doubt | None:
    if not stored:
        return None
    terms = tuple(map(tuple, stored["terms"]))
    return Doubt(
        terms, np.array(stored["mean"]), np.array(stored["covariance"]), stored["noise_variance"]
    )


_ROUNDED_SUM = 0.035  # as when a mixture is recognised
_NUMERIC = ("coefficients", "covariance", "noise_variance", "quantile")
