"""What a design can show, before any run is made: its power, its aliasing and its precision."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtri, ncfdtr

from retentate.core.arrays import Floats
from retentate.rsm_designer.domain.constraints import Constraints
from retentate.rsm_designer.domain.factors import Factor, coded_matrix
from retentate.rsm_designer.domain.mixture import blending_terms, is_linear_blending
from retentate.rsm_designer.domain.optimal import PLOT_VARIANCE
from retentate.rsm_designer.domain.regression import LINEAR_BLENDING, SIGNIFICANCE, Regression, Runs
from retentate.rsm_designer.domain.sampling import candidate_settings, drawn
from retentate.rsm_designer.domain.split_plot import SplitPlot
from retentate.rsm_designer.domain.surface import Effect, effect_matrix
from retentate.rsm_designer.domain.terms import (
    Term,
    model_matrix,
    model_terms,
    term_columns,
    term_name,
)


@dataclass(frozen=True)
class TermPower:
    """`power` is NaN if no degree of freedom is left to test the term."""

    term: str
    power: float
    power_one_sd: float
    power_three_sd: float
    df: int
    error_df: float


@dataclass(frozen=True)
class Alias:
    term: str
    other: str
    correlation: float
    other_in_model: bool


class _PlannedSplitPlot(SplitPlot):
    ratio = PLOT_VARIANCE


class Evaluation:
    """Variances are relative to that of one run, which in a split plot has both errors in it."""

    def __init__(self, runs: Runs, effects: Sequence[Effect]) -> None:
        self._factors = runs.factors
        self._runs = replace(runs, coded=_in_pseudo_components(runs.factors, runs.coded))
        kind = _PlannedSplitPlot if runs.hard_factors else Regression
        self._fit = kind(self._runs, effects, np.zeros(len(runs.coded)))
        self._covariance = self._fit.unscaled_covariance / (
            1 + PLOT_VARIANCE if runs.hard_factors else 1
        )

    def _matrix(self, effects: Sequence[Effect], settings: Floats) -> Floats:
        coded = _in_pseudo_components(self._factors, coded_matrix(self._factors, settings))
        return effect_matrix(effects, self._factors, coded)

    def powers(self) -> list[TermPower]:
        """The power of each F test that the fit will make, from the noncentral F distribution.

        An effect's size is how far it moves the response over the factors' ranges. A term with
        several coefficients takes the pattern of that size which is hardest to find.
        """
        fit, found = self._fit, []
        lattice = drawn(self._factors, 2000, 3, np.random.default_rng(0))
        matrix = self._matrix([Effect(effect.terms[:1]) for effect in fit.effects], lattice)
        for name, contrasts in fit.contrasts_by_term.items():
            if (
                name == LINEAR_BLENDING
            ):  # which is tested by the steps from each component to the next
                shapes = np.cumsum(matrix[:, len(contrasts) + 1 : 1 : -1], axis=1)[:, ::-1]
            else:
                shapes = matrix[:, (contrasts == 1).argmax(axis=1)]
            variance = (
                _widest_difference(shapes, contrasts @ self._covariance @ contrasts.T) or np.inf
            )
            freedom = float(fit.degrees_of_freedom)
            if isinstance(fit, SplitPlot):
                freedom = min(fit.freedom_of(row[None]) for row in contrasts)
            two, one, three = (
                _power(size**2 / variance, len(contrasts), freedom) for size in (2, 1, 3)
            )
            found.append(TermPower(name, two, one, three, len(contrasts), freedom))
        return found

    def prediction_variances(self, constraints: Constraints) -> tuple[Floats, float]:
        """Returns the fitted mean's variance at an even sample of the region, and the greatest found."""
        edges, region = candidate_settings(self._factors, constraints, np.random.default_rng(0))
        rows = self._matrix(self._fit.effects, np.vstack([region, edges]))
        own = slice(self._fit.model_width)
        variances = np.einsum("np,np->n", rows @ self._covariance[own, own], rows)
        return variances[: len(region)], float(variances.max())

    def aliases(self, planned: Sequence[Term], *, least: float = 0.005) -> list[Alias]:
        """Correlates the model's terms with each other and with two-factor interactions, largest first.

        Terms of several columns have their largest canonical correlation. A mixture's linear terms
        stand for its intercept, so they are taken out first.

        Args:
            planned: The model's terms, whether the runs can estimate them or not.
            least: A smaller correlation is not listed.
        """
        bases = dict(self._bases(planned))
        if not bases:
            return []
        terms, whole = list(bases), np.hstack(list(bases.values()))
        starts = np.cumsum([0, *(basis.shape[1] for basis in bases.values())])
        names, own = [term_name(term, self._factors) for term in terms], {*planned}
        found = []
        for first in range(sum(term in own for term in terms)):
            products = bases[terms[first]].T @ whole
            sizes = np.sqrt(np.add.reduceat((products**2).sum(axis=0), starts[:-1]))
            for second in first + 1 + np.flatnonzero(sizes[first + 1 :] > least):
                block = products[:, starts[second] : starts[second + 1]]
                size = np.linalg.norm(block, 2) if min(block.shape) > 1 else sizes[second]
                found.append(
                    Alias(names[first], names[second], round(float(size), 9), terms[second] in own)
                )
        return sorted(found, key=lambda alias: -alias.correlation)

    def _bases(self, planned: Sequence[Term], *, widest: int = 25) -> Iterator[tuple[Term, Floats]]:
        """Yields each term that varies, with an orthonormal basis of its centred columns.

        Args:
            planned: These come first.
            widest: An interaction outside the model may have this many columns, which bounds the memory.
        """
        factors, coded = self._factors, self._runs.coded
        level = np.linalg.qr(model_matrix(blending_terms(factors, 1), factors, coded))[0]
        for term in dict.fromkeys([*planned, *model_terms(factors, "2fi")]):
            width = term_columns(term, factors, coded[:1]).shape[1]
            if is_linear_blending(term, factors) or (width > widest and term not in planned):
                continue
            columns = term_columns(term, factors, coded)
            basis, sizes, _ = np.linalg.svd(
                columns - level @ (level.T @ columns), full_matrices=False
            )
            if (varies := sizes > 1e-8).any():
                yield term, basis[:, varies]


def _in_pseudo_components(factors: Sequence[Factor], coded: Floats) -> Floats:
    """Measures each component from its lower end, so that a blending term is not mostly a slope."""
    lows = np.array([factor.low / factor.total if factor.total else 0.0 for factor in factors])
    return np.where([bool(f.total) for f in factors], (coded - lows) / (1 - lows.sum()), coded)


def _widest_difference(shapes: Floats, covariance: Floats) -> float:
    """Returns the greatest variance of the difference that a term makes between two points."""
    if shapes.shape[1] == 1:
        return float(np.ptp(shapes) ** 2 * covariance[0, 0])
    shapes = np.unique(shapes, axis=0)
    products = shapes @ covariance @ shapes.T
    return float((np.diag(products)[:, None] + np.diag(products) - 2 * products).max())


def _power(noncentrality: float, df: int, error_df: float) -> float:
    if not error_df:
        return np.nan
    missed = ncfdtr(df, error_df, noncentrality, float(fdtri(df, error_df, 1 - SIGNIFICANCE)))
    return float(1 - np.nan_to_num(missed))  # which is NaN where it is too small to compute
