"""Sets aside the marks that stand for no value, and says what was set aside."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Flags, Floats
from retentate.core.names import listed, quoted
from retentate.core.table import SetAside, Table
from retentate.core.wording import counted, joined

_NINES = [10.0**digits - last for digits in range(2, 16) for last in (1, 0.1, 0.01, 0.001)]
# The ends of 16-bit and 32-bit registers, as they are or scaled by ten or a hundred.
_REGISTER_ENDS = [
    end / scale
    for end in (32_767, 32_768, 65_535, 2**31 - 1, 2**31, 2**32 - 1)
    for scale in (1, 10, 100)
]
_NEGATIVE_MARKS = -np.round([*_NINES, *_REGISTER_ENDS, 999.25, 9998, 8888, 7999, 6999], 3)
_POSITIVE_MARKS = np.round([*_NINES, *_REGISTER_ENDS], 3)
_LEAST_MARK = _POSITIVE_MARKS.min() - 0.001
# Beyond any quantity here, even a specific cake resistance. Overflows are written so.
_OVERFLOW = 1e24


def sentinels(values: Floats) -> Flags:
    """Marks numbers such as -9999 and 32767, where they lie far beyond the column's other values."""
    marks = np.zeros(len(values), dtype=bool)
    rows = np.flatnonzero((values > _LEAST_MARK) | (values < -_LEAST_MARK))
    with np.errstate(over="ignore"):
        rounded = np.round(large := values[rows], 3)
    overflowed = np.abs(large) >= _OVERFLOW
    negative, positive = _among(rounded, _NEGATIVE_MARKS), _among(rounded, _POSITIVE_MARKS)
    marks[rows] = negative | positive | overflowed
    if not marks.any():
        return marks
    if not len(others := values[np.isfinite(values) & ~marks]):
        marks[rows] = negative
        return marks
    low, high = np.quantile(others, [0.01, 0.99])
    # Shares do take values such as 99.9, and a flux may start at 999, so those must lie further out.
    margin = np.select([large < 100, large < 1000], [20, 5], 2)
    beyond = (negative & (large < 2 * low)) | (positive & (large > margin * max(high, -low)))
    beyond &= (large > 100) | (large < 0) | (high > 0)
    marks[rows] = beyond | (overflowed & (max(high, -low) < _OVERFLOW / 1e3))
    return marks


def _among(values: Floats, marks: Floats) -> Flags:
    """Arrow looks them up in one pass, where NumPy makes one for each mark."""
    return np.asarray(pc.is_in(values, pa.array(marks)))


def without_marks(table: Table, names: Iterable[str]) -> Table:
    """Empties the cells of these numeric columns that are marks, and records all of them."""
    for name in dict.fromkeys(map(table.find, names)):
        if table.columns[name].type != "number":
            continue
        table = emptied(table, name, sentinels(table.numbers(name)))
        column = table.columns[name]
        if column.written is not None and (marked := column.marked).any():
            marks = pc.unique(column.written.filter(marked)).to_pylist()
            table = recorded(table, name, marked, f"marked as no value ({listed(marks, 3)})")
    return table


def emptied(table: Table, name: str, where: Flags) -> Table:
    """Turns these cells into marks for no value."""
    if not where.any():
        return table
    column = table.columns[name]
    text = pc.if_else(where, column.values, None).cast(pa.string())
    written = text if column.written is None else pc.coalesce(column.written, text)
    values = pc.if_else(where, None, column.values)
    return table.with_columns({name: replace(column, values=values, written=written)})


def recorded(table: Table, name: str, where: Flags, reason: str, *, most_rows: int = 200) -> Table:
    """Notes that these cells were not used. The rows listed are those in the first one's file.

    Args:
        most_rows: That are listed. The rest are only counted.
    """
    if not where.any():
        return table
    places = [table.locate(index, name) for index in np.flatnonzero(where)[:most_rows]]
    rows = sorted(row for file, row in places if file == places[0][0])
    entry = SetAside(name, reason, int(where.sum()), places[0][0], rows)
    return replace(table, set_aside=[*table.set_aside, entry])


def how_read(table: Table) -> dict[str, Any]:
    """The part of a result that says how its table was read."""
    notes = [*map(_sentence, table.set_aside), *table.notes]
    return {"reading_notes": notes, "set_aside": table.set_aside}


def _sentence(entry: SetAside) -> str:
    shown = list(entry.rows[:6])
    more = [f"{entry.count - len(shown):,} more"] * (entry.count > len(shown))
    return (
        f"Set aside {counted(entry.count, 'reading')} of {quoted(entry.column)}, {entry.reason}: "
        f"row{'s' * (entry.count > 1)} {joined([*shown, *more])} of {entry.file}."
    )
