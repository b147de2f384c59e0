"""Linear constraints on the factors, as people type them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted, split_suffix
from retentate.rsm_designer.domain.factors import Factor

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"


@dataclass(frozen=True)
class Constraints:
    """`matrix` @ settings <= `limits`, in the factors' own units."""

    matrix: Floats
    limits: Floats

    def allow(self, settings: Floats) -> Flags:
        slack = 1e-12 * (np.abs(settings) @ np.abs(self.matrix.T) + np.abs(self.limits))
        return np.asarray((settings @ self.matrix.T <= self.limits + slack).all(axis=1))


def parse_constraints(texts: Sequence[str], factors: Sequence[Factor]) -> Constraints:
    """Reads inequalities such as `2*a + b <= 10` or `1 <= a - b <= 3`."""
    spellings = {
        spelling.casefold(): index
        for index, factor in enumerate(factors)
        for spelling in (split_suffix(factor.name)[0], factor.name)
        if not factor.levels
    }
    names = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"
    summand = re.compile(
        rf"\s*(?P<sign>[-+])?\s*(?:(?:(?P<times>{_NUMBER})\s*\*?\s*)?(?P<name>{names})|(?P<number>{_NUMBER}))\s*"
    )
    rows = []
    for text in texts:
        typed = text.casefold().replace("≤", "<=").replace("≥", ">=")
        sides, relations, position = [np.zeros(len(factors) + 1)], [], 0
        opening = True
        while (match := summand.match(typed, position)) and (opening or match["sign"]):
            size = float(match["times"] or match["number"] or 1) * (
                -1 if match["sign"] == "-" else 1
            )
            sides[-1][spellings[match["name"]] if match["name"] else -1] += size
            position, opening = match.end(), False
            if relation := re.compile(r"[<>]=?").match(typed, position):
                sides.append(np.zeros(len(factors) + 1))
                relations.append(1 if relation[0][0] == "<" else -1)
                position, opening = relation.end(), True
        if position < len(typed) or opening or not relations:
            raise InputError(
                f"The constraint {quoted(text)} must be a linear inequality in the numeric factors, "
                "such as '2*a + b <= 10'."
            )
        rows += [sign * (a - b) for sign, a, b in zip(relations, sides, sides[1:], strict=False)]
    table = np.array(rows).reshape(-1, len(factors) + 1)
    return Constraints(table[:, :-1], -table[:, -1])
