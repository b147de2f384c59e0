"""Chooses terms where the runs are too few for all, and keeps the doubt that the choice leaves.

The method is Bayesian variable selection with heredity (Box and Meyer, 1993; Chipman, Hamada and Wu,
1997): few terms are active, main effects most often, and an interaction seldom without its parents.
Models are found by a beam search in order of name, so no order of factors or rows changes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from retentate.core.arrays import Floats
from retentate.rsm_designer.domain.leading_model import AS_LIKELY, has_curvature, leading_model
from retentate.rsm_designer.domain.mixture import is_linear_blending
from retentate.rsm_designer.domain.regression import Runs
from retentate.rsm_designer.domain.surface import Doubt
from retentate.rsm_designer.domain.terms import Term, by_name, in_order, term_columns

# The priors follow Chipman's, and were checked on the designs of `benchmarks/experiments.py`.
_MAIN = 0.3
_BY_PARENTS = np.array([0.004, 0.06, 0.25])  # with no active parent, some, and all
_SIZES = (2.0, 5.0, 15.0, 50.0, 300.0)  # an active effect's deviation, in those of the noise


@dataclass(frozen=True)
class Selection:
    """`models` has the likeliest sets of terms, with probabilities. `terms` is the first, with aliases."""

    terms: list[Term]
    models: list[tuple[list[Term], float]]
    inclusion: dict[Term, float]
    doubt: Doubt


def forced_terms(terms: Sequence[Term], runs: Runs) -> list[Term]:
    """A mixture's linear terms stand for its intercept. A category of many levels is never dropped."""
    return [
        term
        for term in terms
        if is_linear_blending(term, runs.factors)
        or (sum(term) == 1 and len(runs.factors[term.index(1)].levels) > 2)
    ]


def select(terms: Sequence[Term], runs: Runs, z: Floats) -> Selection | None:
    """Returns None if the terms that must stay leave too few runs to choose others."""
    order = np.lexsort([z, *runs.coded.T[np.argsort([f.name for f in runs.factors])]])
    forced = by_name(forced_terms(terms, runs), runs.factors)
    columns = {term: term_columns(term, runs.factors, runs.coded)[order] for term in terms}
    ones = np.ones((len(z), int(not runs.is_mixture)))
    fixed = np.hstack([ones, *(columns[term] for term in forced), runs.block_columns[order]])
    freedom, z = len(z) - fixed.shape[1], z[order]
    if freedom < 3 or np.linalg.matrix_rank(fixed) < fixed.shape[1]:
        return None
    basis = np.linalg.qr(fixed)[0]

    def rest(values: Floats) -> Floats:
        return np.asarray(values - basis @ (basis.T @ values))

    free = [
        term
        for term in by_name(terms, runs.factors)
        if term not in forced
        and columns[term].shape[1] == 1
        and rest(columns[term]).std() > 1e-7 * np.abs(columns[term]).max()
    ]
    if not free or rest(z).std() <= 1e-12 * np.abs(z).max():
        return None
    raw = np.hstack([columns[term] for term in free])
    table = rest(np.column_stack([raw, z]))
    scales = table.std(axis=0)
    gram = np.round((table / scales).T @ (table / scales), 10)
    # Among many models, one fits rounded values exactly by chance. None can beat the rounding itself.
    gram[-1, -1] += freedom * (_last_digit(z) / scales[-1]) ** 2 / 12
    search = _Search(gram, freedom, free, forced)
    found = search.models(needs_a_term=has_curvature(table, free, freedom))
    leading = leading_model({model: chance for model, chance, _ in found})
    found.sort(key=lambda entry: entry[0] != leading)
    best, posteriors = found[0][0], []
    for model, _, size in found:
        penalty = np.r_[np.zeros(fixed.shape[1]), (scales[list(model)] / size) ** 2]
        posteriors.append(_ridge(np.hstack([fixed, raw[:, list(model)]]), z, penalty, freedom))
    used = sorted({index for model, _, _ in found for index in model})
    own = fixed.shape[1] - runs.block_columns.shape[1]
    weights = np.array([weight for _, weight, _ in found])
    return Selection(
        in_order([*forced, *(free[index] for index in search.with_aliases(best))]),
        [(in_order([*forced, *(free[i] for i in model)]), weight) for model, weight, _ in found],
        {free[i]: float(weights @ [i in model for model, _, _ in found]) for i in used},
        _doubt(
            [*forced, *(free[i] for i in used)],
            [m for m, _, _ in found],
            used,
            weights,
            posteriors,
            own,
            runs,
        ),
    )


def _last_digit(values: Floats) -> float:
    steps = 10.0 ** -np.arange(7)
    return float(
        next((s for s in steps if np.allclose(np.round(values / s), values / s, 0, 1e-6)), 0)
    )


def _ridge(
    matrix: Floats, z: Floats, penalty: Floats, freedom: int
) -> tuple[Floats, Floats, float]:
    """Returns one model's posterior mean and covariance, and its noise variance."""
    inverse = np.linalg.inv(matrix.T @ matrix + np.diag(penalty))
    mean = inverse @ matrix.T @ z
    variance = float(((z - matrix @ mean) ** 2).sum() + penalty @ mean**2) / freedom
    return mean, variance * inverse, variance


def _doubt(
    terms: list[Term],
    models: list[tuple[int, ...]],
    used: list[int],
    weights: Floats,
    posteriors: list[tuple[Floats, Floats, float]],
    own: int,
    runs: Runs,
) -> Doubt:
    """`own` counts the columns that every model has, but for those of blocks."""
    first = int(runs.is_mixture)  # whose intercept is zero
    size, blocks = first + own + len(used), runs.block_columns.shape[1]
    means, covariance = np.zeros((len(models), size)), np.zeros((size, size))
    for row, (model, (mean, spread, _)) in enumerate(zip(models, posteriors, strict=True)):
        places = first + np.r_[np.arange(own), own + np.searchsorted(used, model)].astype(int)
        kept = np.r_[np.arange(own), own + blocks + np.arange(len(model))].astype(int)
        means[row, places] = mean[kept]
        covariance[np.ix_(places, places)] += weights[row] * spread[np.ix_(kept, kept)]
    centre = weights @ means
    covariance += (weights * (means - centre).T) @ (means - centre)
    return Doubt(
        tuple(terms), centre, covariance, float(weights @ [variance for *_, variance in posteriors])
    )


class _Search:
    """`gram` is that of the standardised candidates and, last, the response."""

    def __init__(self, gram: Floats, freedom: int, terms: list[Term], forced: list[Term]) -> None:
        self._gram, self._freedom = gram, freedom
        self._has = np.array(terms) > 0
        self._is_main = np.sum(terms, axis=1) == 1
        self._always = np.any(np.reshape(forced, (-1, len(terms[0]))), axis=0)
        self._alike = np.abs(gram[:-1, :-1]) > (1 - 1e-8) * gram[0, 0]

    def _chances(self, chosen: Floats) -> Floats:
        """Returns each term's prior probability (..., terms), given which are chosen (..., terms)."""
        active = ((chosen * self._is_main) @ self._has > 0) | self._always
        share = active.astype(float) @ self._has.T / self._has.sum(axis=1)
        return np.where(self._is_main, _MAIN, _BY_PARENTS[(share > 0).astype(int) + (share == 1)])

    def _log_prior(self, chosen: Floats) -> Floats:
        chances = self._chances(chosen)
        return np.asarray((chosen * logit(chances) + np.log1p(-chances)).sum(axis=-1))

    def with_aliases(self, model: tuple[int, ...]) -> list[int]:
        chances = self._chances(np.isin(np.arange(len(self._has)), model).astype(float))
        alike = [
            self._alike[i]
            & (AS_LIKELY * chances >= chances[i])
            & ~self._is_main
            & ~self._is_main[i]
            for i in model
        ]
        return sorted({*model, *np.flatnonzero(np.any(alike, axis=0)).tolist()} if model else ())

    def models(
        self, *, needs_a_term: bool, kept_count: int = 300
    ) -> list[tuple[tuple[int, ...], float, float]]:
        """Returns the likeliest models, each with its probability and the size of effect that suits it.

        Args:
            needs_a_term: Whether a test has ruled out the model with no term.
            kept_count: The best models, which hold nearly all the probability.
        """
        scores: dict[tuple[int, ...], dict[float, float]] = {}
        for size in _SIZES:
            for model, score in self._beam(size):
                scores.setdefault(model, {})[size] = score
        if needs_a_term and len(scores) > 1:
            scores.pop((), None)
        totals = {
            model: round(float(np.logaddexp.reduce([*by.values()])), 7)
            for model, by in scores.items()
        }
        best = sorted(totals, key=lambda model: (-totals[model], model))[:kept_count]
        weights = np.exp([totals[model] - totals[best[0]] for model in best])
        return [
            (model, float(weight), max(scores[model], key=scores[model].__getitem__))
            for model, weight in zip(best, weights / weights.sum(), strict=True)
        ]

    def _beam(
        self, size: float, *, beam: int = 250, most_terms: int = 24, hopeless: float = 12.0
    ) -> list[tuple[tuple[int, ...], float]]:
        """Adds a term at a time, keeping the rows of each model's Cholesky factor.

        Args:
            beam: Models that grow at each size, which bounds the work.
            most_terms: In a model, which bounds the work.
            hopeless: A model this far behind in log probability is dropped.
        """
        gram, count = self._gram, len(self._has)
        models: list[tuple[int, ...]] = [()]
        rows, log_volume, chosen = np.zeros((1, 0, count + 1)), np.zeros(1), np.zeros((1, count))
        found = [
            (
                models[0],
                float(self._log_prior(chosen)[0] - self._freedom / 2 * np.log(gram[-1, -1])),
            )
        ]
        for _ in range(min(self._freedom - 2, most_terms, count)):
            left = np.diag(gram) - (rows**2).sum(axis=1)
            pivots = np.maximum(left[:, :-1], 0) + size**-2
            along = gram[-1, :-1] - np.einsum("bsp,bs->bp", rows[..., :-1], rows[..., -1])
            squares = np.maximum(left[:, -1:] - along**2 / pivots, 1e-12)
            volumes = log_volume[:, None] + np.log(pivots * size**2) / 2
            priors = self._log_prior(chosen)[:, None] + logit(self._chances(chosen))
            for main in np.flatnonzero(self._is_main):  # which changes the chances of its children
                priors[:, main] = self._log_prior(np.maximum(chosen, np.arange(count) == main))
            scores = np.round(priors - volumes - self._freedom / 2 * np.log(squares), 7)
            scores[chosen @ self._alike > 0] = -np.inf
            grown: dict[tuple[int, ...], tuple[int, int]] = {}
            for flat in np.argsort(-scores, axis=None, kind="stable"):
                parent, term = divmod(int(flat), count)
                if len(grown) == beam or np.isinf(scores[parent, term]):
                    break
                grown.setdefault(tuple(sorted((*models[parent], term))), (parent, term))
            if not grown:
                break
            parents, terms = np.array(list(grown.values())).T
            fresh = gram[terms] - np.einsum("bs,bsp->bp", rows[parents, :, terms], rows[parents])
            fresh /= np.sqrt(pivots[parents, terms])[:, None]
            rows = np.concatenate([rows[parents], fresh[:, None]], axis=1)
            log_volume = volumes[parents, terms]
            models = list(grown)
            chosen = np.maximum(chosen[parents], np.arange(count) == terms[:, None])
            found += zip(models, scores[parents, terms].tolist(), strict=True)
        top = max(score for _, score in found)
        return [(model, score) for model, score in found if score > top - hopeless]
