"""The numbers by which users know their runs, and the runs that are left out or missing."""

import re
from collections.abc import Sequence

import numpy as np

from retentate.core.arrays import Flags, Integers
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.wording import joined
from retentate.rsm_designer.domain.sheet import MAX_FITTED_RUNS


def run_numbers(table: Table, used: Sequence[str]) -> Integers:
    """Returns each row's number in the column `run`, or else its place from 1.

    A row that was added with no number follows the last. `used` names the columns that have
    another part to play.
    """
    places = np.arange(1, len(table.rows) + 1)
    name = next((n for n in table.columns if n.casefold() == "run" and n not in used), "")
    if not name or table.columns[name].type != "number":
        return places
    numbers = table.numbers(name)
    given = numbers[~(is_blank := np.isnan(numbers))]
    if (
        len(np.unique(given)) < len(given)
        or (given % 1).any()
        or not ((given >= 0) & (given < 2**31)).all()
    ):
        return places
    return np.where(is_blank, given.max(initial=0) + is_blank.cumsum(), numbers).astype(np.int64)


def parsed_runs(texts: Sequence[str]) -> list[int]:
    """Each text is a run's number, or several with commas between them."""
    words = " ".join(texts).replace(",", " ").split()
    if bad := [word for word in words if not re.fullmatch("[0-9]{1,9}", word)]:
        raise InputError(f"{option('leave_out')} takes the number of a run, not {quoted(bad[0])}.")
    return sorted({*map(int, words)})


def left_out(table: Table, numbers: Integers, asked: Sequence[int]) -> Flags:
    """Marks the rows of the runs that were `asked` to be left out."""
    if unknown := sorted({*asked} - {*numbers.tolist()}):
        raise InputError(
            f"{option('leave_out')} names run {joined(unknown)}, which {table.source} does not "
            f"have. Its runs are numbered {numbers.min()} to {numbers.max()}."
        )
    return np.isin(numbers, asked)


def planned_runs(numbers: Integers, recorded_count: int) -> Integers:
    """Returns the numbers of a sheet's runs, with those of deleted rows.

    An older sheet has no `recorded_count`, so only a gap in its numbers shows a deleted row.
    """
    count = recorded_count or int(numbers.max())
    return np.union1d(numbers, np.arange(1, count + 1) if count <= MAX_FITTED_RUNS else numbers)
