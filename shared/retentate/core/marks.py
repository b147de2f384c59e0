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
# Beyond any quantity here, even a specific cake resistance. Overflows are written so.
_OVERFLOW = 1e24


def sentinels(values: Floats) -> Flags:
    """Marks numbers such as -9999 and 32767, where they lie far beyond the column's other values."""
    least, most = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    # Most columns come near few of the marks, or none.
    near = [m[(m > least - 0.01) & (m < most + 0.01)] for m in (_NEGATIVE_MARKS, _POSITIVE_MARKS)]
    if not any(map(len, near)) and max(most, -least) < _OVERFLOW:
        return np.zeros(values.shape, dtype=bool)
    with np.errstate(over="ignore"):
        rounded = np.round(values, 3)
    overflowed = np.abs(values) >= _OVERFLOW
    negative, positive = (np.isin(rounded, marks) for marks in near)
    suspects = negative | positive | overflowed
    if not suspects.any() or not len(others := values[np.isfinite(values) & ~suspects]):
        return negative
    low, high = np.quantile(others, [0.01, 0.99], overwrite_input=True)
    own = values[suspects]
    # Shares do take values such as 99.9, and a flux may start at 999, so those must lie further out.
    margin = np.select([own < 100, own < 1000], [20, 5], 2)
    beyond = negative[suspects] & (own < 2 * low)
    beyond |= positive[suspects] & (own > margin * max(high, -low))
    beyond &= (own > 100) | (own < 0) | (high > 0)
    suspects[suspects] = beyond | (overflowed[suspects] & (max(high, -low) < _OVERFLOW / 1e3))
    return np.asarray(suspects)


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
        most_rows: The most rows to list. The rest are only counted.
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
