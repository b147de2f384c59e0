"""A typed table with its units and source rows, and its Parquet form."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.names import find_column, matching_columns, quoted
from retentate.core.units import convert, is_quantity

ColumnType = Literal["number", "timestamp", "clock", "boolean", "text"]
# Headers are stripped, so no user's column can have this name.
_SOURCE_ROW = " source_row"


@dataclass(frozen=True)
class Column:
    """One column. `problem` says why it was kept as text though it looks like numbers or times."""

    values: pa.Array
    unit: str = ""
    problem: str = ""

    @property
    def type(self) -> ColumnType:
        tests: dict[ColumnType, Callable[[Any], bool]] = {
            "number": pa.types.is_floating,
            "timestamp": pa.types.is_timestamp,
            "clock": pa.types.is_duration,
            "boolean": pa.types.is_boolean,
        }
        return next((name for name, test in tests.items() if test(self.values.type)), "text")


@dataclass(frozen=True)
class Table:
    """A table read from a user's file.

    Attributes:
        source: The file's name, for messages.
        columns: The columns by name, in the file's order.
        rows: For each row, its number in the file, counting from 1.
    """

    source: str
    columns: Mapping[str, Column]
    rows: Integers

    def has(self, wanted: str) -> bool:
        return bool(matching_columns(wanted, list(self.columns)))

    def find(self, wanted: str) -> str:
        return find_column(wanted, list(self.columns), self.source)

    def column(self, wanted: str) -> Column:
        """Returns a column, or raises the problem that kept it from being read."""
        column = self.columns[self.find(wanted)]
        if column.problem:
            raise InputError(column.problem)
        return column

    def describe(self, wanted: str) -> str:
        return f"Column {quoted(self.find(wanted))} of {self.source}"

    def numbers(self, wanted: str, unit: str | None = None) -> Floats:
        """Returns a numeric column, in `unit` if one is given. Empty cells are NaN."""
        column = self.column(wanted)
        if column.type != "number":
            cells = column.values[:1000].to_pylist()
            odd = (row for row, cell in enumerate(cells) if cell and not is_quantity(str(cell)))
            row = next(odd, 0)
            raise InputError(
                f"{self.describe(wanted)} should hold numbers, but row {self.rows[row]} has "
                f"{quoted(str(column.values[row]))}."
            )
        values: Floats = column.values.to_numpy(zero_copy_only=False)
        if unit is None:
            return values
        if not column.unit:
            raise InputError(
                f"{self.describe(wanted)} has no unit. Give one, as in "
                f"--unit {quoted(f'{wanted}={unit}')}."
            )
        return convert(values, column.unit, unit, self.describe(wanted))

    def with_units(self, units: Mapping[str, str]) -> "Table":
        columns = dict(self.columns)
        for wanted, unit in units.items():
            name = self.find(wanted)
            columns[name] = replace(columns[name], unit=unit.strip())
        return replace(self, columns=columns)

    def to_parquet(self) -> bytes:
        fields = [
            pa.field(name, c.values.type, metadata={"unit": c.unit, "problem": c.problem})
            for name, c in self.columns.items()
        ]
        schema = pa.schema([*fields, pa.field(_SOURCE_ROW, pa.int64())], {"source": self.source})
        arrays = [*(column.values for column in self.columns.values()), self.rows]
        return _parquet(pa.table(arrays, schema=schema))

    @classmethod
    def from_parquet(cls, data: bytes) -> "Table":
        stored = read_parquet(data)
        columns = {
            field.name: Column(
                stored[field.name].combine_chunks(),
                field.metadata[b"unit"].decode(),
                field.metadata[b"problem"].decode(),
            )
            for field in stored.schema
            if field.name != _SOURCE_ROW
        }
        source = stored.schema.metadata[b"source"].decode()
        return cls(source, columns, stored[_SOURCE_ROW].to_numpy())


def columns_to_parquet(columns: Mapping[str, Sequence[Any] | np.ndarray[Any, Any]]) -> bytes:
    """Serialises a result table."""
    return _parquet(pa.table(dict(columns)))


def pieces_to_parquet(pieces: Iterable[Mapping[str, np.ndarray[Any, Any]]]) -> bytes:
    """Serialises a result table that is too long to hold. There must be a piece."""
    tables = (pa.table(dict(piece)) for piece in pieces)
    first, sink = next(tables), pa.BufferOutputStream()
    schema = first.schema.with_metadata({"format_version": str(FORMAT_VERSION)})
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    return bytes(sink.getvalue())


def read_parquet(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read()


def _parquet(table: pa.Table) -> bytes:
    metadata = {**(table.schema.metadata or {}), "format_version": str(FORMAT_VERSION)}
    sink = pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata(metadata), sink, compression="zstd")
    return bytes(sink.getvalue())
