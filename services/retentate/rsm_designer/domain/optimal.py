"""D- and I-optimal designs by point exchange, and the assignment of runs to blocks.

pydoe's optimal designs take neither categorical factors nor a chosen set of terms.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.rsm_designer.domain.constraints import Constraints
from retentate.rsm_designer.domain.factors import Factor, coded_matrix, settings_matrix
from retentate.rsm_designer.domain.terms import Term, model_matrix

# The search's size and effort, chosen by judgement.
MAX_OPTIMAL_RUNS = 500
_CANDIDATES = 3000
_STARTS = 8
_PASSES = 12


def optimal_design(
    factors: tuple[Factor, ...],
    terms: Sequence[Term],
    constraints: Constraints,
    runs: int,
    criterion: str,
    rng: np.random.Generator,
    progress: Progress,
) -> Floats:
    """Modified Fedorov exchange (Cook and Nachtsheim, 1980). Returns (runs, factors) in actual units.

    `criterion` "d" minimises the coefficients' generalised variance, and "i" the mean prediction
    variance.
    """
    candidates, region = _candidates(factors, constraints, rng)
    rows = model_matrix(terms, factors, coded_matrix(factors, candidates))
    if not rows.shape[1] <= runs <= MAX_OPTIMAL_RUNS:
        raise InputError(
            f"For this model, {option('runs')} must be from {rows.shape[1]} to {MAX_OPTIMAL_RUNS}."
        )
    if np.linalg.matrix_rank(rows) < rows.shape[1]:
        raise InputError(
            f"The allowed settings are too few for this model. Choose a smaller {option('model')}."
        )
    inside = model_matrix(terms, factors, coded_matrix(factors, region))
    moments = inside.T @ inside / len(inside) if criterion == "i" else None
    starts = _STARTS if rows.shape[1] < 60 else 2
    tries = [
        _exchange(rows, moments, runs, rng, partial(progress, start / starts, "Searching"))
        for start in range(starts)
    ]
    return candidates[min(tries, key=lambda found: found[0])[1]]


def _candidates(
    factors: tuple[Factor, ...], constraints: Constraints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Returns allowed settings to choose from, and an even sample of the allowed region."""

    def drawn(count: int, levels: int | None) -> Floats:
        columns = [
            rng.integers(len(f.levels), size=count)
            if f.levels
            else rng.choice(np.linspace(-1, 1, levels), count)
            if levels
            else rng.uniform(-1, 1, count)
            for f in factors
        ]
        return settings_matrix(factors, np.column_stack(columns).astype(float))

    region = drawn(40 * _CANDIDATES, None)
    region = region[constraints.allow(region)][:_CANDIDATES]
    if not len(region):
        raise InputError("No settings within the factors' ranges satisfy the constraints.")
    lattice = np.vstack([drawn(_CANDIDATES // 2, levels) for levels in (2, 3, 3, 5)])
    # The best runs lie on the region's edges, so slide lattice points onto each constraint.
    pieces = [lattice, region[:200]]
    for slopes, limit in zip(constraints.matrix, constraints.limits, strict=True):
        for index in np.flatnonzero(slopes):
            factor, moved = factors[index], lattice.copy()
            edge = moved[:, index] + (limit - moved @ slopes) / slopes[index]
            on_edge = factor.setting(np.clip(factor.coded(edge), -1, 1))
            # Rounding must not carry a run across the constraint.
            step = (
                1.0
                if factor.integer
                else 10.0 ** (np.floor(np.log10(factor.high - factor.low)) - 3)
            )
            on_edge -= np.sign(slopes[index]) * step * ((on_edge - edge) * slopes[index] > 1e-12)
            moved[:, index] = factor.setting(np.clip(factor.coded(on_edge), -1, 1))
            pieces.append(moved)
    candidates = np.unique(np.vstack(pieces), axis=0)
    return rng.permutation(candidates[constraints.allow(candidates)])[: 2 * _CANDIDATES], region


def _exchange(
    rows: Floats,
    moments: Floats | None,
    runs: int,
    rng: np.random.Generator,
    heartbeat: Callable[[], None],
) -> tuple[float, Integers]:
    """Replaces each run in turn by the best candidate, until none changes. Returns the cost too."""
    chosen = rng.integers(len(rows), size=runs)
    ridge = 1e-7 * np.eye(rows.shape[1])
    for _ in range(_PASSES):
        before = chosen.copy()
        for position in range(runs):
            heartbeat()
            others = rows[np.delete(chosen, position)]
            reach = rows @ np.linalg.inv(others.T @ others + ridge)
            gains = (reach * rows).sum(axis=1)
            if moments is not None:
                gains = ((reach @ moments) * reach).sum(axis=1) / (1 + gains)
            if gains.max() > gains[chosen[position]] * (1 + 1e-12):
                chosen[position] = gains.argmax()
        if np.array_equal(before, chosen):
            break
    information = rows[chosen].T @ rows[chosen] + ridge
    if moments is None:
        return -float(np.linalg.slogdet(information)[1]), chosen
    return float(np.trace(np.linalg.solve(information, moments))), chosen


def assign_blocks(columns: Floats, count: int, rng: np.random.Generator) -> Integers:
    """Returns each run's block, by pairwise interchange that balances `columns` (runs, coefficients)."""
    centred = columns - columns.mean(axis=0)
    products = centred @ centred.T
    squared_distances = np.diag(products)[:, None] + np.diag(products) - 2 * products
    best, least = np.zeros(len(columns), dtype=np.int64), np.inf
    for _ in range(max(2, min(200, 20_000 // len(columns)) if len(columns) <= 256 else 1)):
        blocks = rng.permutation(len(columns)) % count
        for _ in range(len(columns)):
            pull = (products @ (blocks[:, None] == np.arange(count)))[:, blocks]
            # Half the change in the sum of squared block totals, if runs i and j trade places.
            changes = pull + pull.T - np.diag(pull)[:, None] - np.diag(pull) + squared_distances
            changes[blocks[:, None] == blocks] = 0
            i, j = np.unravel_index(changes.argmin(), changes.shape)
            if changes[i, j] > -1e-9:
                break
            blocks[[i, j]] = blocks[[j, i]]
        imbalance = float(products[blocks[:, None] == blocks].sum())
        if imbalance < least:
            best, least = blocks, imbalance
        if least < 1e-9:
            break
    return best
