"""Simulated experiments whose true response is known: sparse truths, and peaks."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from retentate.core.arrays import Floats


@dataclass(frozen=True)
class Truth:
    """A polynomial in coded factors, each term being the factors that it multiplies."""

    level: float
    terms: dict[tuple[str, ...], float]

    @classmethod
    def sparse(cls, factors: list[str], seed: int, *, squares: bool) -> "Truth":
        """Two to four main effects and up to two other terms, each 3 to 6 where the noise is 1."""
        rng = np.random.default_rng([seed, 21])
        active = sorted(rng.choice(factors, rng.integers(2, 5), replace=False).tolist())
        second = [*combinations(active, 2), *((name, name) for name in active if squares)]
        if rng.random() < 0.3:  # an interaction with only one active parent
            second.append((active[0], next(name for name in factors if name not in active)))
        chosen = rng.permutation(len(second))[: rng.integers(0, 3)]
        terms = [*((name,) for name in active), *(second[index] for index in chosen)]
        return cls(50.0, {term: rng.uniform(3, 6) * rng.choice([-1, 1]) for term in terms})

    @classmethod
    def peak(cls, factors: list[str], seed: int) -> "Truth":
        rng = np.random.default_rng([seed, 22])
        terms: dict[tuple[str, ...], float] = {(name,): rng.normal(0, 4) for name in factors}
        terms |= {(name, name): -rng.uniform(0, 6) for name in factors}
        terms |= {
            pair: rng.normal(0, 3) * (rng.random() < 0.6) for pair in combinations(factors, 2)
        }
        return cls(80.0, terms)

    def at(self, settings: pd.DataFrame) -> Floats:
        parts = (size * settings[list(term)].prod(axis=1) for term, size in self.terms.items())
        return np.asarray(self.level + sum(parts), float)

    def measured(self, settings: pd.DataFrame, seed: int) -> pd.DataFrame:
        noise = np.random.default_rng([seed, 23]).standard_normal(len(settings))
        return settings.assign(y=np.round(self.at(settings) + noise, 2))
