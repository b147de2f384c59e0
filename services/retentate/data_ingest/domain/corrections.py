"""Cells that the user corrected or left out. The file itself stays as it was."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core import units
from retentate.core.encoding import labels
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import Column, Table
from retentate.core.wording import counted, joined

_LISTED = 12  # corrections in the note, after which they are only counted


@dataclass(frozen=True)
class Correction:
    row: int
    column: str
    value: str

    @property
    def is_number(self) -> bool:
        return bool(re.fullmatch(r"[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?", self.value))


class Corrections:
    """A wrong cell is taken out before its column is read, since it may keep that from being read.

    A number is put in afterwards, so that its decimal mark need not be the file's.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._waiting, self._made = list(map(_parsed, texts)), list[tuple[Correction, str]]()

    def taken_out(self, table: Table, *, is_last: bool = False) -> Table:
        """Unless this `is_last`, those of a column that is not there yet wait for it."""
        own = [one for one in self._waiting if is_last or table.has(one.column)]
        self._waiting = [one for one in self._waiting if not (is_last or table.has(one.column))]
        latest = {(one.row, table.find(one.column)): one for one in own}
        for name in dict.fromkeys(name for _, name in latest):
            ones = [replace(one, column=name) for (_, n), one in latest.items() if n == name]
            column, places = table.columns[name], _places(table, ones)
            olds = labels(column.take(np.array(places))).to_pylist()
            self._made += zip(ones, (old or "" for old in olds), strict=True)
            texts = [None if one.is_number else one.value or None for one in ones]
            table = table.with_columns({name: _with_cells(table, name, places, texts)})
        return table

    def put_in(self, table: Table) -> Table:
        numbers = [one for one, _ in self._made if one.is_number]
        for name in dict.fromkeys(one.column for one in numbers):
            ones = [one for one in numbers if one.column == name]
            column = _with_cells(
                table, table.find(name), _places(table, ones), [o.value for o in ones]
            )
            table = table.with_columns({table.find(name): column})
        return table.noting(self._note() if self._made else "")

    def _note(self) -> str:
        said = [
            f"{quoted(one.column)} in row {one.row} "
            + (
                f"from {quoted(old)} to {quoted(one.value)}"
                if one.value
                else f"({quoted(old)}) is left out"
            )
            for one, old in self._made
        ]
        return f"{counted(len(said), 'cell')} changed by hand: {joined(said, _LISTED)}."


def _parsed(text: str) -> Correction:
    if not (found := re.fullmatch(r"\s*(\d{1,12}):(.+)=([^=]*)", text, re.DOTALL)):
        raise InputError(f"Write {option('cells')} as ROW:COLUMN=VALUE, not {quoted(text)}.")
    return Correction(int(found[1]), found[2].strip(), found[3].strip())


def _places(table: Table, ones: Sequence[Correction]) -> list[int]:
    places = pc.index_in(
        pa.array([one.row for one in ones]), pa.array(table.rows, pa.int64())
    ).to_pylist()
    if None in places:
        row = ones[places.index(None)].row
        raise InputError(
            f"{option('cells')} names row {row}, where {table.source} has no readings."
        )
    return list(places)


def _with_cells(table: Table, name: str, places: list[int], texts: Sequence[str | None]) -> Column:
    column, is_changed = table.columns[name], np.zeros(len(table.rows), dtype=bool)
    is_changed[places] = True
    given = [text for _, text in sorted(zip(places, texts, strict=True))]
    what = f"{option('cells')} for {quoted(name)}"
    if column.type == "number":
        values = pa.array([text and _number(text, what) for text in given], pa.float64())
    else:
        try:
            values = pa.array(given, pa.string()).cast(column.values.type)
        except pa.ArrowException:
            raise InputError(
                f"{what} has a value of another type than the rest of the column. Write it like the "
                "other cells."
            ) from None
    written = None if column.written is None else pc.if_else(is_changed, None, column.written)
    changed = pc.replace_with_mask(column.values, pa.array(is_changed), values)
    return replace(column, values=changed, written=written)


def _number(text: str, what: str) -> float:
    number, unit = units.split_quantity(text, what)
    if unit:
        raise InputError(f"{what} must be a plain number, in the column's own unit.")
    return number
