"""Groups a design's runs into whole plots, within which the hard factors are not reset."""

from collections.abc import Sequence

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.names import find_column
from retentate.core.options import option
from retentate.rsm_designer.domain.factors import Factor
from retentate.rsm_designer.domain.terms import Term


def hard_indices(factors: Sequence[Factor], asked: Sequence[str]) -> list[int]:
    names = [factor.name for factor in factors]
    hard = sorted({names.index(find_column(name, names, "the factors")) for name in asked})
    if hard and (len(hard) == len(factors) or any(factors[index].total for index in hard)):
        raise InputError(
            f"{option('hard_to_change')} cannot name every factor, or a component of a mixture."
        )
    return hard


def plot_terms(terms: Sequence[Term], hard: Sequence[int]) -> list[Term]:
    """Returns each term's part in the hard factors. In a mixture, a main effect is only such a part."""
    return [
        part for part in dict.fromkeys(tuple(term[i] for i in hard) for term in terms) if any(part)
    ]


def plots_of(settings: Floats, hard: Sequence[int], replicates: Integers) -> Integers:
    """Each replicate of each setting of the hard factors is one whole plot."""
    keys = np.column_stack([replicates, settings[:, hard]])
    return np.unique(keys, axis=0, return_inverse=True)[1].astype(np.int64).ravel()
