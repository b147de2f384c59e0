"""Decides which terms a response is fitted with, given what the runs can support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from retentate.core.arrays import Floats
from retentate.core.names import matching_columns
from retentate.rsm_designer.domain import mixture
from retentate.rsm_designer.domain.lenth import corner_signs
from retentate.rsm_designer.domain.regression import (
    LINEAR_BLENDING,
    SIGNIFICANCE,
    Regression,
    Runs,
    estimable,
)
from retentate.rsm_designer.domain.screening import Selection, select
from retentate.rsm_designer.domain.split_plot import plot_freedom
from retentate.rsm_designer.domain.surface import Effect, effect_matrix
from retentate.rsm_designer.domain.terms import (
    Term,
    in_order,
    model_terms,
    parsed_terms,
    require_few,
)


@dataclass(frozen=True)
class Asked:
    """`model` is empty if the user named none. `planned` is then the run sheet's, if there is one.

    `only_terms` replace both the model and the `terms` that add to it.
    """

    model: str
    terms: Sequence[str]
    planned: str = ""
    only_terms: Sequence[str] = ()

    def of(self, response: str, responses: Sequence[str]) -> "Asked":
        """Returns what is asked of one response. A term written as `RESPONSE=TERM` is only its own."""

        def split(text: str) -> tuple[str, str]:
            for place in (place for place, letter in enumerate(text) if letter == "="):
                if found := matching_columns(text[:place], responses):
                    return found[0], text[place + 1 :]
            return response, text

        pairs = map(split, self.only_terms)
        return replace(self, only_terms=[term for owner, term in pairs if owner == response])


@dataclass(frozen=True)
class Choice:
    """`selection` is set if the terms were chosen by the response. `lost` could not be estimated."""

    effects: list[Effect]
    lost: list[Term]
    selection: Selection | None = None


def choose(asked: Asked, runs: Runs, z: Floats) -> Choice:
    if asked.only_terms:
        return Choice(*estimable(_exactly(asked.only_terms, runs), runs))
    terms = _candidates(asked, runs)
    effects, lost = estimable(terms, runs)
    is_free = not (asked.model or asked.terms)
    if not asked.terms and _needs_screening(effects, lost, runs, is_free=is_free):
        # A plan for main effects alone is no reason to overlook an interaction.
        terms = _candidates(replace(asked, planned=""), runs)
        plain = replace(runs, blocks=runs.blocks * (not runs.hard_factors))
        if selection := select(terms, plain, z):
            mains = [term for term in terms if sum(term) == 1 and runs.hard_factors]
            return Choice(*estimable(in_order([*selection.terms, *mains]), runs), selection)
    if is_free and runs.is_mixture and not lost:
        effects = _with_richer_blending(terms, effects, runs, z)
    if is_free and runs.hard_factors:
        effects = _leaving_plot_error(_with_curves_by_level(effects, runs), runs)
    return Choice(effects, lost)


def _exactly(texts: Sequence[str], runs: Runs) -> list[Term]:
    """A mixture keeps its linear terms, which stand for its intercept."""
    always = {"intercept", LINEAR_BLENDING} - {factor.name for factor in runs.factors}
    named = parsed_terms([text for text in texts if text not in always], runs.factors)
    return require_few(in_order([*mixture.blending_terms(runs.factors, 1), *named]), runs.factors)


def _candidates(asked: Asked, runs: Runs) -> list[Term]:
    factors, extra = runs.factors, parsed_terms(asked.terms, runs.factors)
    model = asked.model or ("" if extra else asked.planned or "quadratic")
    if runs.is_mixture:
        usual = (
            mixture.scheffe_terms(factors, model) if model else mixture.blending_terms(factors, 1)
        )
    else:
        usual = model_terms(factors, model) if model else []
    return require_few(in_order([*supported(usual, runs), *extra]), factors)


def supported(terms: Sequence[Term], runs: Runs) -> list[Term]:
    """A factor with two values has no square, and one with three no cube."""
    highest = [max(len(np.unique(np.round(values, 9))) - 1, 1) for values in runs.coded.T]
    return [term for term in terms if np.all(np.array(term) <= highest)]


def _left(effects: Sequence[Effect], runs: Runs) -> int:
    width = effect_matrix(effects, runs.factors, runs.coded[:1]).shape[1] - runs.is_mixture
    return int(len(runs.coded) - width - runs.block_columns.shape[1])


def _needs_screening(effects: list[Effect], lost: list[Term], runs: Runs, *, is_free: bool) -> bool:
    few_left = 2  # an unreplicated factorial with no more degrees of freedom is screened
    unblocked = replace(runs, blocks=0 * runs.blocks)
    # What a plan gave up to its blocks is no sign of too few runs.
    if lost and any(
        sum(term) > 1
        for term in estimable([*(t for e in effects for t in e.terms), *lost], unblocked)[1]
    ):
        return True
    if not is_free or len(runs.factors) < 3 or runs.is_mixture or runs.hard_factors:
        return False
    if not corner_signs(runs):
        return _left(effects, runs) == 0 or max(sum(effect.terms[0]) for effect in effects) == 1
    is_aliased = any(len(effect.terms) > 1 and max(effect.terms[0]) == 1 for effect in effects)
    is_linear = all(sum(effect.terms[0]) == 1 for effect in effects)
    return is_aliased or is_linear or _left(effects, runs) <= few_left


def _with_richer_blending(
    terms: list[Term], effects: list[Effect], runs: Runs, z: Floats
) -> list[Effect]:
    """Adds three-way blending, and blending that changes with the process, where an F test calls for them."""
    factors = runs.factors
    mains, pairs = mixture.process_terms(factors, "linear"), mixture.blending_terms(factors, 2)
    cubic = [
        term
        for term in mixture.scheffe_terms(factors, "cubic")
        if max(term) == 2 and sum(term) == 3
    ]
    triples = mixture.blending_terms(factors, 3)
    for more in (triples, triples + cubic, mixture.crossed(pairs, mains)):
        if not more or len(terms) + len(more) >= len(z):
            continue
        richer, lost = estimable(in_order(terms + more), runs)
        if lost or _left(richer, runs) < 1:
            continue
        small, large = Regression(runs, effects, z), Regression(runs, richer, z)
        gained = small.degrees_of_freedom - large.degrees_of_freedom
        if gained and small.residual_ss:
            f = (small.residual_ss - large.residual_ss) / gained / max(large.variance, 1e-300)
            if fdtrc(gained, large.degrees_of_freedom, max(f, 0)) < SIGNIFICANCE:
                terms, effects = in_order(terms + more), richer
    return effects


def _with_curves_by_level(effects: list[Effect], runs: Runs) -> list[Effect]:
    """Lets each level of a category have its own curve, as the classical analysis of a split plot does."""
    terms = [term for effect in effects for term in effect.terms]
    categories = [t for t in terms if sum(t) == 1 and runs.factors[t.index(1)].levels]
    curves = mixture.crossed([term for term in terms if max(term) == 2], categories)
    richer, lost = estimable(in_order(terms + curves), runs)
    return (
        richer if curves and not lost and _left(richer, runs) > runs.blocks.max() + 3 else effects
    )


def _leaving_plot_error(effects: list[Effect], runs: Runs) -> list[Effect]:
    """Gives up hard factors' squares, and then their interactions, to measure the plots' error."""
    easy = [index not in runs.hard_factors for index in range(len(runs.factors))]
    for degree, power in ((9, 9), (9, 1), (1, 1)):
        kept = [
            effect
            for effect in effects
            if np.dot(term := effect.terms[0], easy) or (sum(term) <= degree and max(term) <= power)
        ]
        if plot_freedom(runs, effect_matrix(kept, runs.factors, runs.coded)):
            return kept
    return effects
