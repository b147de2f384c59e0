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
from retentate.rsm_designer.domain.exchange import exchange, exchange_independent, information_of
from retentate.rsm_designer.domain.factors import Factor, coded_matrix
from retentate.rsm_designer.domain.sampling import candidate_settings
from retentate.rsm_designer.domain.terms import Term, model_matrix

MAX_OPTIMAL_RUNS = 500  # which bounds the time
_STARTS = 8  # random designs, since an exchange ends in a local best
PLOT_VARIANCE = 1.0  # between whole plots, relative to that within them
_BLOCK_VARIANCE = 1000.0  # so large that a block's level is unknown, as it is in the fit


class Search:
    """Modified Fedorov exchange (Cook and Nachtsheim, 1980). Its designs are (runs, factors) in actual units.

    `criterion` "d" minimises the coefficients' generalised variance, and "i" the mean prediction
    variance.
    """

    def __init__(
        self,
        factors: tuple[Factor, ...],
        terms: Sequence[Term],
        constraints: Constraints,
        criterion: str,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self._factors, self._terms, self._constraints = factors, terms, constraints
        self._rng, self._progress = rng, progress
        self._candidates, region = candidate_settings(factors, constraints, rng)
        rows = model_matrix(terms, factors, coded_matrix(factors, self._candidates))
        if np.linalg.matrix_rank(rows) < rows.shape[1]:
            raise InputError(
                f"The allowed settings are too few for this model. Choose a smaller {option('model')}."
            )
        # Neither criterion depends on the basis, and an orthonormal one keeps a narrow range in sight.
        self._basis = np.linalg.inv(np.linalg.qr(rows, mode="r")) * np.sqrt(len(rows))
        self._rows, inside = rows @ self._basis, self._model_rows(region)
        self._mean = inside.mean(axis=0)
        self._moments = inside.T @ inside / len(inside) if criterion == "i" else None

    def design(self, runs: int) -> Floats:
        self._require(runs, self._rows.shape[1])
        return self._candidates[
            self._best(partial(exchange_independent, self._rows, runs, self._moments))
        ]

    def added_to(self, made: Floats, blocks: Integers, runs: int) -> Floats:
        """`made` has the model's columns for the earlier runs. Each block, old or new, has its own level."""
        self._require(runs, max(self._rows.shape[1] - int(np.linalg.matrix_rank(made)), 2))
        known, moments = information_of(made @ self._basis, blocks, _BLOCK_VARIANCE), self._moments
        if moments is not None:  # only differences within the region can be learnt
            moments = moments - np.outer(self._mean, self._mean)
        aim = (_BLOCK_VARIANCE, known, moments)
        return self._candidates[
            self._best(partial(exchange, [self._rows] * runs, np.zeros(runs, dtype=np.int64), aim))
        ]

    def in_plots(self, hard: Sequence[int], held: Floats, plots: Integers) -> Floats:
        """Chooses the easy factors, given the hard ones' settings (plots, hard) and each run's plot."""
        self._require(len(plots), self._rows.shape[1])
        choices = []
        for setting in held:
            own = self._candidates.copy()
            own[:, hard] = setting
            choices.append(np.unique(own[self._constraints.allow(own)], axis=0))
        rows = list(map(self._model_rows, choices))
        chosen = self._best(
            partial(
                exchange, [rows[plot] for plot in plots], plots, (PLOT_VARIANCE, 0.0, self._moments)
            )
        )
        return np.array([choices[plot][index] for plot, index in zip(plots, chosen, strict=True)])

    def plot_settings(self, hard: Sequence[int], terms: Sequence[Term], count: int) -> Floats:
        """Returns D-optimal settings (count, hard) of the hard factors, for their own `terms`."""
        settings = np.unique(self._candidates[:, hard], axis=0)
        own = tuple(self._factors[i] for i in hard)
        rows = model_matrix(terms, own, coded_matrix(own, settings))
        if count <= rows.shape[1]:
            raise InputError(
                f"For this model, {option('whole_plots')} must be at least {rows.shape[1] + 1}."
            )
        tries = [
            exchange([rows] * count, np.arange(count), (0.0, 0.0, None), self._rng, lambda: None)
            for _ in range(_STARTS)
        ]
        return settings[min(tries, key=lambda found: found[0])[1]]

    def _model_rows(self, settings: Floats) -> Floats:
        coded = coded_matrix(self._factors, settings)
        return np.asarray(model_matrix(self._terms, self._factors, coded) @ self._basis)

    def _require(self, runs: int, least: int) -> None:
        if not least <= runs <= MAX_OPTIMAL_RUNS:
            raise InputError(
                f"For this model, {option('runs')} must be from {least} to {MAX_OPTIMAL_RUNS}."
            )

    def _best(self, search: Callable[..., tuple[float, Integers]]) -> Integers:
        starts = _STARTS if self._rows.shape[1] < 60 else 2
        tries = [
            search(self._rng, partial(self._progress, n / starts, "Searching"))
            for n in range(starts)
        ]
        return min(tries, key=lambda found: found[0])[1]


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
