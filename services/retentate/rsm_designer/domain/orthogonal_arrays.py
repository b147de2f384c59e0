"""Chooses one of Taguchi's orthogonal arrays, and a column of it for each factor."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pydoe

from retentate.core.arrays import Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import joined


def orthogonal_array(level_counts: Sequence[int], runs: int = 0) -> Integers:
    """Returns each run's levels (runs, factors), from 0.

    It takes the smallest array in which every factor's levels are equally frequent. Failing that, a
    factor takes a column with more levels and repeats its first ones, which keeps it orthogonal.

    Args:
        level_counts: How many levels each factor has.
        runs: The size of the array, or 0 for the smallest.
    """
    arrays = [np.asarray(pydoe.get_orthogonal_array(n)) for n in pydoe.list_orthogonal_arrays()]
    arrays.sort(key=lambda array: (len(array), array.max()))
    for is_even in (True, False):
        for array in arrays:
            if runs in (0, len(array)) and (
                columns := _columns(array, level_counts, is_even=is_even)
            ):
                return np.asarray(array[:, columns] % level_counts, dtype=np.int64)
    if sizes := sorted({len(a) for a in arrays if _columns(a, level_counts, is_even=False)}):
        raise InputError(
            f"These factors fit the arrays of {joined(sizes, 20)} runs. Give one as {option('runs')}."
        )
    raise InputError(
        f"No orthogonal array has room for these levels. Use fewer, or {option('design', 'd-optimal')}."
    )


def _columns(array: Integers, level_counts: Sequence[int], *, is_even: bool) -> list[int]:
    """Returns each factor's column, or nothing if the array has too few.

    Of the columns that suit, it takes the one that is least aliased with the interactions of those taken.
    """
    sizes, taken = array.max(axis=0) + 1, dict[int, int]()

    def merit(column: int) -> tuple[int, int, int]:
        triples = (
            array[:, [*pair, column]] @ [100, 10, 1] for pair in combinations(taken.values(), 2)
        )
        distinct_runs = len(np.unique(array[:, [*taken.values(), column]], axis=0))
        return -sizes[column], distinct_runs, sum(len({*codes.tolist()}) for codes in triples)

    for factor, count in sorted(enumerate(level_counts), key=lambda entry: -entry[1]):
        suited = sizes % count == 0 if is_even else sizes >= count
        if not (free := [c for c in np.flatnonzero(suited).tolist() if c not in taken.values()]):
            return []
        taken[factor] = max(free, key=merit)
    return [taken[factor] for factor in range(len(level_counts))]
