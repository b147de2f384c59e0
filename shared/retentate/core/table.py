"""A typed table with its units and source rows, and its Parquet form."""

import io
import json
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.names import find_column, matching_columns, quoted
from retentate.core.options import option
from retentate.core.units import convert, shown

ColumnType = Literal["number", "timestamp", "clock", "boolean", "text"]
# Headers are stripped, so no user's column can have these names.
_SOURCE_ROW = " source_row"
_WRITTEN, _OWN_ROWS = " written:", " source_row:"
_TYPE_TESTS: dict[ColumnType, Callable[[Any], bool]] = {
    "number": pa.types.is_floating,
    "timestamp": pa.types.is_timestamp,
    "clock": pa.types.is_duration,
    "boolean": pa.types.is_boolean,
}
_MANY_CELLS = 500_000  # from here on, how a table is stored shows in a command's time


@dataclass(frozen=True)
class Column:
    """One column.

    Attributes:
        problem: Why it was kept as text though it looks like numbers or times.
        group: What the header says above its name, such as `Factor 1`.
        role: What the user said that it is.
        written: The text of cells that are more than their value. Where the value is null, it is
            a mark for no value, such as `Bad Input`.
        rows: Each cell's row in the file, if that is not the table's.
        clock_changes: For timestamps, when local clocks changed, in minutes since 1970 on the
            column's own clock, and how many minutes they were ahead of it from then on.
    """

    values: pa.Array
    unit: str = ""
    problem: str = ""
    group: str = ""
    written: pa.Array | None = None
    rows: Integers | None = None
    clock_changes: Sequence[tuple[float, float]] = ()
    role: str = ""

    def take(self, indices: Integers) -> "Column":
        return replace(
            self,
            values=self.values.take(indices),
            written=None if self.written is None else self.written.take(indices),
            rows=None if self.rows is None else self.rows[indices],
        )

    @property
    def marked(self) -> Flags:
        """The cells that hold a mark for no value."""
        if self.written is None:
            return np.zeros(len(self.values), dtype=bool)
        marked = pc.and_(self.written.is_valid(), self.values.is_null())
        return np.asarray(marked.to_numpy(zero_copy_only=False))

    @property
    def type(self) -> ColumnType:
        kind = self.values.type
        return next((name for name, test in _TYPE_TESTS.items() if test(kind)), "text")


@dataclass(frozen=True)
class SetAside:
    """Readings of one column that were not used, for one reason. `rows` lists the first of them."""

    column: str
    reason: str
    count: int
    file: str
    rows: Sequence[int]


@dataclass(frozen=True)
class Table:
    """A table read from a user's file.

    Attributes:
        source: The file's name, for messages.
        columns: The columns by name, in the file's order.
        rows: For each row, its number in the file, counting from 1.
        files: For a folder, each file's name and what was added to the numbers of its rows.
        notes: What was skipped, joined or inferred in reading it.
        set_aside: The readings that an analysis took out. They are not stored.
    """

    source: str
    columns: Mapping[str, Column]
    rows: Integers
    files: Sequence[tuple[str, int]] = ()
    notes: Sequence[str] = ()
    set_aside: Sequence[SetAside] = ()

    def has(self, wanted: str) -> bool:
        return wanted in self.columns or bool(matching_columns(wanted, list(self.columns)))

    def find(self, wanted: str) -> str:
        if wanted in self.columns:
            return wanted
        return find_column(wanted, list(self.columns), self.source)

    def column(self, wanted: str) -> Column:
        """Returns a column, or raises the problem that kept it from being read."""
        column = self.columns[self.find(wanted)]
        if column.problem:
            raise InputError(column.problem)
        return column

    def describe(self, wanted: str) -> str:
        return f"Column {quoted(self.find(wanted))} of {self.source}"

    def locate(self, index: int | np.integer[Any], name: str = "") -> tuple[str, int]:
        """Returns the file and row that a row, or its cell in the column `name`, came from."""
        own = self.columns[name].rows if name else None
        row = int((0 if own is None else own[index]) or self.rows[index])
        if not self.files:
            return self.source, row
        file, offset = self.files[bisect_left(self.files, row, key=lambda file: file[1]) - 1]
        return file, row - offset

    def place(self, index: int | np.integer[Any], name: str = "") -> str:
        """Returns "row 12 of log.csv"."""
        file, row = self.locate(index, name)
        return f"row {row} of {file}"

    def numbers(self, wanted: str, unit: str | None = None) -> Floats:
        """Returns a numeric column, in `unit` if one is given. Empty cells are NaN."""
        column = self.column(wanted)
        if column.type != "number":
            text = column.values.cast(pa.string())
            plain = pc.match_substring_regex(text, r"^[-+]?[\d.,]+([eE][-+]?\d+)?$")
            index = pc.index(plain, False).as_py()
            if index < 0:
                raise InputError(f"{self.describe(wanted)} should hold numbers, but is text.")
            raise InputError(
                f"Column {quoted(self.find(wanted))} should hold numbers, but "
                f"{self.place(index, self.find(wanted))} has {quoted(str(text[index]))}."
            )
        values: Floats = column.values.to_numpy(zero_copy_only=False)
        if unit is None:
            return values
        if not column.unit:
            raise InputError(
                f"{self.describe(wanted)} has no unit. Give one, as in "
                f"{option('units', f'{wanted}={shown(unit)}')}."
            )
        return convert(values, column.unit, unit, self.describe(wanted))

    def with_units(self, units: Mapping[str, str]) -> "Table":
        columns = dict(self.columns)
        for wanted, unit in units.items():
            name = self.find(wanted)
            columns[name] = replace(columns[name], unit=unit.strip())
        return replace(self, columns=columns)

    def with_roles(self, roles: Mapping[str, str]) -> "Table":
        """A name that is no column is passed over."""
        own = {n: replace(c, role=roles[n][:50]) for n, c in self.columns.items() if n in roles}
        return self.with_columns(own)

    def with_columns(self, columns: Mapping[str, Column]) -> "Table":
        return replace(self, columns={**self.columns, **columns})

    def noting(self, note: str) -> "Table":
        return replace(self, notes=[*self.notes, note]) if note and note not in self.notes else self

    def take(self, indices: Integers) -> "Table":
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[indices])

    def to_parquet(self) -> bytes:
        arrays = {name: column.values for name, column in self.columns.items()}
        metadata = {
            name: {"unit": c.unit, "problem": c.problem} for name, c in self.columns.items()
        }
        for name, column in self.columns.items():
            metadata[name] |= _as_json(
                group=column.group, clock_changes=column.clock_changes, role=column.role
            )
            for prefix, extra in ((_WRITTEN, column.written), (_OWN_ROWS, column.rows)):
                if extra is not None:
                    arrays[prefix + name] = pa.array(extra) if prefix == _OWN_ROWS else extra
                    metadata[prefix + name] = {"unit": "", "problem": ""}
        arrays[_SOURCE_ROW] = pa.array(self.rows, pa.int64())
        schema = pa.schema(
            [
                pa.field(name, array.type, metadata=metadata.get(name))
                for name, array in arrays.items()
            ],
            {"source": self.source} | _as_json(files=self.files, notes=self.notes),
        )
        table = pa.table(list(arrays.values()), schema=schema)
        is_large = table.num_rows * table.num_columns >= _MANY_CELLS
        return _parquet(table, **(_quick_settings(schema) if is_large else {}))

    @classmethod
    def from_parquet(cls, data: bytes) -> "Table":
        stored = read_parquet(data)
        arrays = {
            name: chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            for name, chunks in zip(stored.column_names, stored.columns, strict=True)
        }
        columns = {
            field.name: Column(
                arrays[field.name],
                field.metadata[b"unit"].decode(),
                field.metadata[b"problem"].decode(),
                written=arrays.get(_WRITTEN + field.name),
                rows=rows.to_numpy() if (rows := arrays.get(_OWN_ROWS + field.name)) else None,
                **_from_json(field.metadata, "group", "clock_changes", "role"),
            )
            for field in stored.schema
            if not field.name.startswith((_SOURCE_ROW, _WRITTEN))
        }
        metadata = stored.schema.metadata
        source, rows = metadata[b"source"].decode(), arrays[_SOURCE_ROW].to_numpy()
        return cls(source, columns, rows, **_from_json(metadata, "files", "notes"))


def _as_json(**values: Any) -> dict[str, str]:
    return {key: json.dumps(value) for key, value in values.items() if value}


def _from_json(metadata: Mapping[bytes, bytes], *keys: str) -> dict[str, Any]:
    return {key: json.loads(metadata[key.encode()]) for key in keys if key.encode() in metadata}


def columns_of(rows: Sequence[Any]) -> dict[str, list[Any]]:
    """Turns rows, as mappings or dataclasses, into a result table. There must be one."""
    rows = [row if isinstance(row, Mapping) else vars(row) for row in rows]
    return {name: [row[name] for row in rows] for name in rows[0]}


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


def _quick_settings(schema: pa.Schema) -> dict[str, Any]:
    """Zstandard only halves measured values, and takes longer than reading them from text did.

    Times and row numbers rise by even steps, which take almost no room.
    """
    types = pa.types
    rising = {f.name for f in schema if types.is_temporal(f.type) or types.is_integer(f.type)}
    return {
        "compression": {f.name: "none" if types.is_floating(f.type) else "zstd" for f in schema},
        "use_dictionary": [f.name for f in schema if types.is_string(f.type)],
        "column_encoding": dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        "write_statistics": False,
    }


def _parquet(table: pa.Table, **settings: Any) -> bytes:
    metadata = {**(table.schema.metadata or {}), "format_version": str(FORMAT_VERSION)}
    # A dictionary of measured values saves nothing, and takes longer than the rest.
    repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    settings = {"compression": "zstd", "use_dictionary": repeating} | settings
    pq.write_table(table.replace_schema_metadata(metadata), sink := io.BytesIO(), **settings)
    return sink.getvalue()
