"""Tables of steady points, split into the series of each module or condition."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np
from scipy.special import fdtrc

from retentate.core import units
from retentate.core.arrays import Floats, Integers
from retentate.core.encoding import encode_levels
from retentate.core.errors import InputError
from retentate.core.marks import recorded
from retentate.core.names import listed, quoted
from retentate.core.options import option
from retentate.core.roles import RUN_COLUMN
from retentate.core.shares import possible_whole
from retentate.core.table import Table
from retentate.flux_model.domain.logs.cleaning import cleaned
from retentate.flux_model.domain.logs.replicates import MAX_RUNS, blamed_on, labels_of


def with_values(table: Table, names: Sequence[str]) -> Table:
    """Keeps the rows that have a number in each of these columns."""
    table = cleaned(table, "", names, None)
    lacks = np.isnan([table.numbers(name) for name in names])
    if not (is_whole := ~lacks.any(axis=0)).any():
        raise InputError(f"No row of {table.source} has a number in each of {listed(names)}.")
    for name, own in zip(names, lacks, strict=True):
        table = recorded(
            table, table.find(name), ~own & ~is_whole, "with no reading to go with them"
        )
    return table.take(np.flatnonzero(is_whole))


def shares_in(table: Table, name: str) -> Floats:
    """Returns a column of fractions or percentages (n,) as fractions."""
    values, unit = table.numbers(name), table.column(name).unit
    if unit and units.convertible(unit, "%"):
        whole = 1 / units.convert(0.01, unit, "%", name)
    else:
        whole = possible_whole(values, unit)
    if not whole or not (values / whole > -1).all() or (values / whole > 1.05).any():
        raise InputError(
            f"{table.describe(name)} should be a fraction up to 1, or a percentage up to 100."
        )
    return values / whole


def series_of(
    table: Table,
    by: Sequence[str],
    x: str,
    y: str,
    used: Sequence[object] = (),
    kinds: str = "membrane|module|element",
) -> dict[str, Table]:
    """Returns each series by its name.

    Without `by`, the columns that tell series of `y` against `x` apart are found. A text column whose
    name matches `kinds` always does.
    """
    taken = {
        table.find(name)
        for name in (x, y, *used)
        if isinstance(name, str) and name and table.has(name)
    }
    if not (names := [table.find(name) for name in by]):
        telling = _telling(table, table.numbers(x), table.numbers(y), taken)
        names = [
            name
            for name, column in table.columns.items()
            if name in telling
            or (
                column.type == "text"
                and re.match(f"(?i){kinds}", name)
                and len(encode_levels(table, name).levels) > 1
            )
        ]
    if not names:
        return {"": table}
    labels = [labels_of(table, name) for name in names]
    if (keys := _keys([codes for codes, _ in labels])).max() >= MAX_RUNS:
        raise InputError(
            f"{listed(names)} make {keys.max() + 1:,} series, but the limit is {MAX_RUNS}. Choose "
            f"other columns with {option('by')}."
        )
    if not by:
        table = table.noting(
            f"The rows were split into series by {listed(names)}. To split by other columns, give "
            f"{option('by')}."
        )
    found = {}
    for key in dict.fromkeys(keys.tolist()):
        rows = np.flatnonzero(keys == key)
        parts = (
            levels[codes[rows[0]]]
            if table.columns[name].type == "text"
            else f"{name} {levels[codes[rows[0]]]}"
            for name, (codes, levels) in zip(names, labels, strict=True)
        )
        found[", ".join(parts)] = table.take(rows)
    return found


def in_series(name: str) -> AbstractContextManager[None]:
    return blamed_on(name and f"Series {quoted(name)}")


def _keys(codes: Sequence[Integers]) -> Integers:
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()


def _telling(table: Table, x: Floats, y: Floats, taken: set[str]) -> list[str]:
    """Returns the columns under each of whose values x takes several. One of numbers must also move y."""
    known = np.isfinite(x + y)
    x, y, found = x[known], y[known], {}
    ranks = np.unique(x, return_inverse=True)[1]
    for name, column in table.columns.items():
        if name in taken or column.problem or column.values.null_count == len(known):
            continue
        if not 1 < len(encode_levels(table, name).levels) <= min(len(x) / 2, MAX_RUNS):
            continue
        codes = labels_of(table, name)[0][known]
        if np.mean([np.ptp(ranks[codes == n]) >= ranks.max() / 3 for n in np.unique(codes)]) > 0.75:
            found[name] = codes
    labels = [n for n in found if table.columns[n].type == "text" or RUN_COLUMN.fullmatch(n)]
    if len(labels) == len(found):
        return labels
    # Settings that are only noise, such as a temperature's last digit, would leave a curve no closer.
    misfits, freedoms = [], []
    for names in (labels, list(found)):
        keys = _keys([np.zeros(len(x), dtype=int), *(found[name] for name in names)])
        parts = [np.flatnonzero(keys == key) for key in range(keys.max() + 1)]
        curves = [(np.vander(np.log(np.abs(x[p]) + 1e-12), 3), y[p]) for p in parts]
        misfits.append(
            sum(np.sum((v - a @ np.linalg.lstsq(a, v)[0]) ** 2) for a, v in curves) + 1e-300
        )
        freedoms.append(sum(max(len(part) - 3, 0) for part in parts))
    spent = freedoms[0] - freedoms[1]
    if spent < 1 or freedoms[1] < 1:
        return labels
    p = fdtrc(spent, freedoms[1], (misfits[0] / misfits[1] - 1) * freedoms[1] / spent)
    return list(found) if p < 0.001 else labels
