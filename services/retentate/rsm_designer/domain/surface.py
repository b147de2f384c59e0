"""A fitted polynomial, as it is stored and predicted with."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.formats import FORMAT_VERSION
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
class Surface:
    """One response at the average block.

    Attributes:
        coefficients, covariance: Of the intercept and the effects, in coded units.
        noise_variance, quantile: For the 95% interval; NaN if no run was left to estimate them.
    """

    response: str
    transform: Transform
    effects: tuple[Effect, ...]
    coefficients: Floats
    covariance: Floats
    noise_variance: float
    quantile: float

    def predict(self, factors: Sequence[Factor], coded: Floats) -> tuple[Floats, Floats, Floats]:
        """Returns the value and its 95% prediction limits, each (points,), at `coded` (points, factors)."""
        matrix = effect_matrix(self.effects, factors, coded)
        variance = self.noise_variance + ((matrix @ self.covariance) * matrix).sum(axis=1)
        margin, column = self.quantile * np.sqrt(variance), 1
        for effect in self.effects:
            members = effect.members(factors, coded)
            # Any one of the inseparable terms could be the whole effect.
            margin += np.ptp(members[..., 0], axis=0) / 2 * abs(self.coefficients[column])
            column += members.shape[2]
        z = matrix @ self.coefficients
        ends = [self.transform.invert(z - margin), self.transform.invert(z + margin)]
        return self.transform.invert(z), np.minimum(*ends), np.maximum(*ends)


@dataclass(frozen=True)
class SurfaceModel:
    factors: tuple[Factor, ...]
    surfaces: tuple[Surface, ...]

    def predict(self, inputs: Mapping[str, Floats]) -> dict[str, tuple[Floats, Floats, Floats]]:
        coded = coded_matrix(self.factors, np.column_stack([inputs[f.name] for f in self.factors]))
        return {surface.response: surface.predict(self.factors, coded) for surface in self.surfaces}

    def to_json(self) -> bytes:
        def numbers(values: Floats | float) -> object:
            return np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]

        factors = [
            {"name": f.name, "low": f.low, "high": f.high, "levels": f.levels} for f in self.factors
        ]
        surfaces = [
            asdict(surface) | {name: numbers(getattr(surface, name)) for name in _NUMERIC}
            for surface in self.surfaces
        ]
        return json.dumps(
            {"format_version": FORMAT_VERSION, "factors": factors, "surfaces": surfaces}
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
            )
            for entry in stored["surfaces"]
        )
        return cls(factors, surfaces)


_NUMERIC = ("coefficients", "covariance", "noise_variance", "quantile")
