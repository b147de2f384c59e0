"""Linear constraints on settings, as people type them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from retentate.core.errors import InputError
from retentate.core.names import FACTOR_LETTER, quoted, split_suffix

MAX_CONSTRAINTS = 50  # far more than a study has
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_RELATION = re.compile(r"[<>]=?|==?")


@dataclass(frozen=True)
class Constraint:
    """The sum of each setting times its slope is at most `limit`, or exactly that.

    With `centres`, each setting is replaced by its squared distance from its centre. An `inferred`
    constraint was read off the runs, and gives way to a user's own bounds.
    """

    text: str
    slopes: Mapping[str, float]
    limit: float
    is_equality: bool = False
    centres: Mapping[str, float] | None = None
    inferred: bool = False


def parse_constraints(texts: Sequence[str], names: Sequence[str]) -> list[Constraint]:
    """Reads texts such as `2*a + b <= 10`, `1 <= a - b <= 3` or `a + b = 100`, in these numeric settings."""
    if len(texts) > MAX_CONSTRAINTS:
        raise InputError(f"Give at most {MAX_CONSTRAINTS} constraints.")
    spellings = _spellings(names)
    known = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"
    summand = re.compile(
        rf"\s*(?P<sign>[-+])?\s*(?:(?:(?P<times>{_NUMBER})\s*\*?\s*)?(?P<name>{known})"
        rf"(?:\s*\*\s*(?P<after>{_NUMBER}))?|(?P<number>{_NUMBER}))\s*"
    )
    found = []
    for text in texts:
        typed = text.casefold().translate(str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "×": "*"}))
        sides: list[dict[str, float]] = [{}]
        relations, position, opening = [], 0, True
        while (match := summand.match(typed, position)) and (opening or match["sign"]):
            size = math.prod(float(match[part] or 1) for part in ("times", "after", "number"))
            name = spellings[match["name"]] if match["name"] else ""
            sides[-1][name] = sides[-1].get(name, 0) + (-size if match["sign"] == "-" else size)
            position, opening = match.end(), False
            if relation := _RELATION.match(typed, position):
                sides.append({})
                relations.append(relation[0][0])
                position, opening = relation.end(), True
        rows = [_row(text, *parts) for parts in zip(relations, sides, sides[1:], strict=False)]
        if position < len(typed) or opening or not rows or not all(map(_is_sound, rows)):
            raise InputError(
                f"The constraint {quoted(text)} must be a linear inequality in the numeric factors, "
                "such as '2*a + b <= 10'."
            )
        found += rows
    return found


def _spellings(names: Sequence[str]) -> dict[str, str]:
    """A name may go without its unit or its letter, unless that makes it like another."""
    short: dict[str, set[str]] = {}
    for name in names:
        stem = split_suffix(name)[0]
        lettered = FACTOR_LETTER.fullmatch(stem)
        for spelling in (stem, *(lettered.groups()[:2] if lettered else ())):
            short.setdefault(spelling.casefold(), set()).add(name)
    unique = {spelling: min(owners) for spelling, owners in short.items() if len(owners) == 1}
    return unique | {name.casefold(): name for name in names}


def _row(text: str, relation: str, left: dict[str, float], right: dict[str, float]) -> Constraint:
    sign = -1 if relation == ">" else 1
    terms = {name: sign * (left.get(name, 0) - right.get(name, 0)) for name in sorted(left | right)}
    limit = -terms.pop("", 0.0)
    return Constraint(text.strip(), {n: s for n, s in terms.items() if s}, limit, relation == "=")


def _is_sound(row: Constraint) -> bool:
    return bool(row.slopes) and all(map(math.isfinite, [row.limit, *row.slopes.values()]))
