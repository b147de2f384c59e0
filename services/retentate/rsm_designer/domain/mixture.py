"""Mixtures: noticing a constant sum, and the terms of Scheffé's (1958) models."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import listed
from retentate.rsm_designer.domain.factors import Factor
from retentate.rsm_designer.domain.terms import Term, in_order, model_terms

_STEADIER = 0.7  # a minor additive is a component if it cuts the sum's spread to this share


def find_mixture(
    names: Sequence[str],
    settings: Floats,
    *,
    of_total: float = 0.035,
    of_range: float = 0.15,
    tried_runs: int = 12,
) -> tuple[list[int], float] | None:
    """Returns the columns of `settings` (runs, names) that have a constant sum, and that sum.

    Args:
        of_total: Rounding may move a sum by this share of itself.
        of_range: And by this share of a usual component's range.
        tried_runs: On which every set of columns is tried first.
    """
    usable = np.flatnonzero(settings.min(axis=0) >= 0)
    runs = np.unique(settings[:, usable], axis=0)
    if len(usable) < 2 or len(runs) < 3:
        return None
    # Every subset is tried on a few runs, by doubling the list of sums for each column.
    tried = runs[np.random.default_rng(0).permutation(len(runs))[:tried_runs]].astype(np.float32)
    sums = np.zeros((len(tried), 1), dtype=np.float32)
    for column in tried.T:
        sums = np.hstack([sums, sums + column[:, None]])
    found: list[tuple[set[int], Floats]] = []
    steady = np.flatnonzero(np.ptp(sums, axis=0) <= of_total * sums[0])
    for code in sorted(steady.tolist(), key=int.bit_count)[:20_000]:
        members = [bit for bit in range(len(usable)) if code >> bit & 1]
        met = [place for place, (earlier, _) in enumerate(found) if earlier & {*members}]
        if len(members) < 2 or len(met) > 1 or (met and not found[met[0]][0] < {*members}):
            continue
        totals, ranges = runs[:, members].sum(axis=1), np.ptp(runs[:, members], axis=0)
        if met:
            if np.ptp(totals) < _STEADIER * np.ptp(found[met[0]][1]):
                found[met[0]] = ({*members}, totals)
        elif np.ptp(totals) <= min(of_total * totals.mean(), of_range * np.median(ranges)):
            found.append(({*members}, totals))
    if len(found) > 1:
        groups = " and of ".join(
            listed([names[usable[i]] for i in sorted(members)]) for members, _ in found
        )
        raise InputError(
            f"The sums of {groups} are each constant. A model may have only one mixture, "
            "so leave out one component of each other mixture."
        )
    return (usable[sorted(found[0][0])].tolist(), _round_total(found[0][1])) if found else None


def _round_total(totals: Floats) -> float:
    middle, slack = float(np.median(totals)), float(np.ptp(totals)) + 1e-9 * totals.max()
    return next(
        v for digits in range(1, 17) if abs((v := float(f"{middle:.{digits}g}")) - middle) <= slack
    )


def blending_terms(factors: Sequence[Factor], degree: int) -> list[Term]:
    """Returns the products of `degree` different components."""
    parts = [index for index, factor in enumerate(factors) if factor.total]
    return [
        tuple(int(i in chosen) for i in range(len(factors)))
        for chosen in combinations(parts, degree)
    ]


def scheffe_terms(factors: Sequence[Factor], model: str) -> list[Term]:
    """With process factors, the quadratic is the model of Kowalski, Cornell and Vining (2000)."""
    degree = {"linear": 1, "main-effects": 1, "3fi": 3, "cubic": 3}.get(model, 2)
    terms = [term for size in range(1, degree + 1) for term in blending_terms(factors, size)]
    if model == "cubic":  # with the quadratic terms, a²b spans the same as Scheffé's ab(a - b)
        for pair in blending_terms(factors, 2):
            first = min(np.flatnonzero(pair).tolist(), key=lambda index: factors[index].name)
            terms.append(tuple(power + (index == first) for index, power in enumerate(pair)))
    own = process_terms(factors, "linear" if degree == 1 else "quadratic")
    if degree == 1:
        return in_order(terms + own)
    mains = [term for term in own if sum(term) == 1]
    return in_order(
        terms + crossed(blending_terms(factors, 1), mains) + [t for t in own if sum(t) > 1]
    )


def process_terms(factors: Sequence[Factor], model: str) -> list[Term]:
    others = [index for index, factor in enumerate(factors) if not factor.total]
    return [
        tuple(dict(zip(others, term, strict=True)).get(index, 0) for index in range(len(factors)))
        for term in model_terms([factors[index] for index in others], model)
    ]


def crossed(left: Sequence[Term], right: Sequence[Term]) -> list[Term]:
    return [tuple(map(sum, zip(a, b, strict=True))) for a, b in product(left, right)]


def is_linear_blending(term: Term, factors: Sequence[Factor]) -> bool:
    return sum(term) == 1 and bool(factors[term.index(1)].total)
