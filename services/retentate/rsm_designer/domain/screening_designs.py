"""Designs for many factors in few runs, in coded units."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np
import pydoe

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import matching_columns, quoted
from retentate.core.options import option
from retentate.rsm_designer.domain import classical
from retentate.rsm_designer.domain.factors import Factor

_MOST_RUNS = 48  # the largest Plackett-Burman design that is built


def plackett_burman(count: int, runs: int) -> Floats:
    """By default it has 12, 20 or 24 runs, in which no interaction is wholly aliased with a main effect."""
    runs = runs or next(size for size in (12, 20, 24) if size > count)
    if runs % 4 or not count < runs <= _MOST_RUNS:
        raise InputError(
            f"{option('runs')} must be a multiple of 4, above the number of factors and at most {_MOST_RUNS}."
        )
    try:
        return np.asarray(pydoe.pbdesign(runs - 1), dtype=float)[:, :count]
    except (AssertionError, ValueError):
        raise InputError(
            f"Retentate has no such design with {runs} runs. Add 4 to {option('runs')}."
        ) from None


def definitive_screening(factors: Sequence[Factor], runs: int) -> Floats:
    """Jones and Nachtsheim (2011), with two unused columns by default, which measure the noise (2017)."""
    count = len(factors)
    columns = (runs - 1) // 2 if runs else min(max(count + count % 2 + 2, 6), 20)
    if (runs and runs % 4 != 1) or not max(count, 4) <= columns <= 20:
        raise InputError(
            f"{option('runs')} must be 9, 13, 17 and so on to 41, and over twice the number of factors."
        )
    signs = np.asarray(pydoe.definitive_screening_design(columns), dtype=float)[:, :count]
    is_category = np.array([bool(factor.levels) for factor in factors])
    if is_category.any():  # which has no middle, so each pair of zeros becomes its two levels
        signs = np.vstack([signs[signs.any(axis=1)], np.zeros((2, count))])
        for index in np.flatnonzero(is_category):
            signs[signs[:, index] == 0, index] = (-1, 1, -1, 1)
    return signs


def from_generators(factors: Sequence[Factor], texts: Sequence[str]) -> Floats:
    """Reads each as `D=ABC`, `D=-AB` or `pH=TMP*Temp`. The other factors form a full factorial."""
    names, words = [factor.name for factor in factors], {}
    for text in texts:
        left, _, right = text.partition("=")
        sign = -1.0 if right.strip().startswith("-") else 1.0
        target, sources = _indices(left, names), _indices(right.strip().lstrip("+-"), names)
        if (
            len(target) != 1
            or len({*sources}) != len(sources)
            or len(sources) < 2
            or target[0] in words
        ):
            raise InputError(
                f"Write the generator {quoted(text)} as one factor equal to a product of two or more others, "
                "such as D=ABC. A factor may have only one generator."
            )
        words[target[0]] = (sign, sources)
    base = [index for index in range(len(names)) if index not in words]
    if any(source in words for _, sources in words.values() for source in sources):
        raise InputError(
            f"A factor that one of {option('generators')} defines cannot be used in another generator."
        )
    if len({frozenset(sources) for _, sources in words.values()}) < len(words):
        raise InputError(
            f"Two of {option('generators')} have the same product, so their factors would be aliased."
        )
    corners = classical.grid([np.array([-1.0, 1.0])] * len(base))
    signs = np.zeros((len(corners), len(names)))
    signs[:, base] = corners
    for target_index, (sign, sources) in words.items():
        signs[:, target_index] = sign * signs[:, sources].prod(axis=1)
    return signs


def _indices(text: str, names: list[str]) -> list[int]:
    """A letter is a factor of that name if there is one, and otherwise counts the factors from A."""

    def index_of(word: str) -> int | None:
        if found := matching_columns(word.strip(), names):
            return names.index(found[0])
        return ascii_uppercase.index(word) if word in [*ascii_uppercase[: len(names)]] else None

    for words in ([text], re.split(r"[*:×]", text), list(re.sub(r"[\s*:×]", "", text))):
        if None not in (indices := [index_of(word.strip()) for word in words]):
            return [index for index in indices if index is not None]
    return []
