"""Polynomial terms. A term is a tuple with the power of each factor."""

import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import find_column, matching_columns, quoted
from retentate.core.options import option
from retentate.rsm_designer.domain.factors import Factor

Term = tuple[int, ...]
MAX_COLUMNS = 400  # of a model, which bounds the time
MAX_POWER = 12  # higher ones are lost in rounding
# Each model's highest degree, its highest power of one factor, and the most factors in a term.
MODELS = {
    "linear": (1, 1, 1),
    "main-effects": (2, 2, 1),
    "2fi": (2, 1, 2),
    "3fi": (3, 1, 3),
    "quadratic": (2, 2, 2),
    "cubic": (3, 3, 3),
}


def model_terms(factors: Sequence[Factor], model: str) -> list[Term]:
    """Returns main effects, then interactions, then powers."""
    degree, power, most_factors = MODELS[model]
    terms = []
    for size in range(1, degree + 1):
        for chosen in itertools.combinations_with_replacement(range(len(factors)), size):
            term = tuple(chosen.count(index) for index in range(len(factors)))
            if len({*chosen}) <= most_factors and all(
                p <= (1 if f.levels else power) for f, p in zip(factors, term, strict=True)
            ):
                terms.append(term)
    return in_order(terms)


def require_few(terms: list[Term], factors: Sequence[Factor]) -> list[Term]:
    width = sum(
        np.prod([len(f.levels) - 1 for f, p in zip(factors, t, strict=True) if p and f.levels])
        for t in terms
    )
    if width > MAX_COLUMNS:
        raise InputError(
            f"This model has over {MAX_COLUMNS} coefficients. Choose a smaller {option('model')}."
        )
    return terms


def in_order(terms: Iterable[Term]) -> list[Term]:
    """The order in which terms are shown."""
    return sorted(set(terms), key=lambda term: (sum(term), max(term), [-power for power in term]))


def by_name(terms: Iterable[Term], factors: Sequence[Factor]) -> list[Term]:
    """The order in which terms are tried, which does not depend on that of the factors."""
    named = sorted(range(len(factors)), key=lambda index: factors[index].name)
    return sorted(terms, key=lambda term: (sum(term), max(term), [-term[index] for index in named]))


def parsed_terms(texts: Sequence[str], factors: Sequence[Factor]) -> list[Term]:
    return [_parsed(text, factors) for text in texts]


def _parsed(text: str, factors: Sequence[Factor]) -> Term:
    names, powers = [factor.name for factor in factors], [0] * len(factors)
    for part in _parts(text, names):
        name, power = re.findall(r"(?s)^(.*?)(?:\^(\d{1,2}))?$", part.strip())[0]
        index = names.index(find_column(name, names, "the factors"))
        powers[index] += int(power or 1)
        if not 0 < powers[index] <= (1 if factors[index].levels else MAX_POWER):
            raise InputError(
                f"The term {quoted(text)} has a power that its factor cannot take. "
                f"A numeric factor takes 1 to {MAX_POWER}, and a category only 1."
            )
    return tuple(powers)


def _parts(text: str, names: list[str]) -> list[str]:
    """Splits at `*` and `:`, but not inside a factor's own name, such as `A:Temp`."""

    def is_factor(part: str) -> bool:
        return bool(matching_columns(re.sub(r"\^\d{1,2}$", "", part.strip()), names))

    # With factors named A and B, `A:B` is their product, and not B under the letter A.
    exact = [re.sub(r"\^\d{1,2}$", "", part.strip()).casefold() for part in text.split(":")]
    if text not in names and {*exact} <= {name.casefold() for name in names}:
        return text.split(":")
    text = text.replace("²", "^2").replace("³", "^3") if not is_factor(text) else text
    if not is_factor(text) and re.fullmatch(r"(?:[A-Z](?:\^\d)?)+", text.strip()):
        letters = re.findall(r"[A-Z](?:\^\d)?", text)  # Design-Expert writes AB for A times B
        if all(map(is_factor, letters)):
            return letters
    pieces, parts = re.split(r"([:*×])", text)[:200], []
    while pieces:
        ends = range(len(pieces), 1, -2)
        end = next((end for end in ends if is_factor("".join(pieces[:end]))), 1)
        parts.append("".join(pieces[:end]))
        pieces = pieces[end + 1 :]
    return parts


def term_name(term: Term, factors: Sequence[Factor]) -> str:
    return ":".join(
        factor.name + (f"^{power}" if power > 1 else "")
        for factor, power in zip(factors, term, strict=True)
        if power
    )


def contains(outer: Term, inner: Term) -> bool:
    return outer != inner and all(a >= b for a, b in zip(outer, inner, strict=True))


def contrasts(count: int) -> Floats:
    """Sum-to-zero codes (levels, levels - 1). Two levels are -1 and +1."""
    return np.vstack([-np.ones(count - 1), np.eye(count - 1)])


def term_columns(term: Term, factors: Sequence[Factor], coded: Floats) -> Floats:
    """Returns (runs, columns): one column, or more where a factor has over two levels."""
    columns = np.ones((len(coded), 1))
    for factor, power, values in zip(factors, term, coded.T, strict=True):
        if power and factor.levels:
            codes = contrasts(len(factor.levels))[values.astype(int)]
            columns = (columns[:, :, None] * codes[:, None, :]).reshape(len(coded), -1)
        elif power:
            columns = columns * values[:, None] ** power
    return columns


def column_names(term: Term, factors: Sequence[Factor]) -> list[str]:
    choices = [f.levels[1:] for f, power in zip(factors, term, strict=True) if power and f.levels]
    name = term_name(term, factors)
    return [f"{name}[{', '.join(ls)}]" if ls else name for ls in itertools.product(*choices)]


def model_matrix(terms: Sequence[Term], factors: Sequence[Factor], coded: Floats) -> Floats:
    """A mixture has no intercept, since its linear terms add up to one."""
    ones = np.ones((len(coded), int(not any(factor.total for factor in factors))))
    return np.hstack([ones, *(term_columns(t, factors, coded) for t in terms)])
