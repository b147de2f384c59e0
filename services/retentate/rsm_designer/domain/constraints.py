"""Inequality constraints as a matrix over the factors, for planning runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.constraints import parse_constraints
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.rsm_designer.domain.factors import Factor


@dataclass(frozen=True)
class Constraints:
    """`matrix` @ settings <= `limits`, in the factors' own units."""

    matrix: Floats
    limits: Floats

    @classmethod
    def of(cls, texts: Sequence[str], factors: Sequence[Factor]) -> "Constraints":
        rows = parse_constraints(texts, [factor.name for factor in factors if not factor.levels])
        if any(row.is_equality for row in rows):
            raise InputError(
                f"A constant sum is a mixture. Name its parts with {option('components')}."
            )
        matrix = [[row.slopes.get(factor.name, 0.0) for factor in factors] for row in rows]
        return cls(np.reshape(matrix, (-1, len(factors))), np.array([row.limit for row in rows]))

    def allow(self, settings: Floats) -> Flags:
        slack = 1e-12 * (np.abs(settings) @ np.abs(self.matrix.T) + np.abs(self.limits))
        return np.asarray((settings @ self.matrix.T <= self.limits + slack).all(axis=1))
