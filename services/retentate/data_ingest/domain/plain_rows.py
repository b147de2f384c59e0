"""Splits the rows of a long, plain log with Arrow, many times as fast as row by row."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from retentate.data_ingest.domain import limits
from retentate.data_ingest.domain.cells import trimmed

_LEAST_BYTES = 1 << 20
_MAX_HEADING_BYTES = 1 << 16


def plain_columns(
    data: bytes, separator: str, heading_rows: int, width: int
) -> list[pa.Array] | None:
    """Returns the text columns under the headings, or None unless every row is plain.

    A plain row is ASCII with no quotes, starts with a digit, and has a cell for each column.
    """
    if len(data) < _LEAST_BYTES or separator not in (",", ";", "\t", "|") or b"\0" in data:
        return None
    headings = data[:_MAX_HEADING_BYTES].splitlines(keepends=True)[:-1][:heading_rows]
    if len(headings) < heading_rows or any(line.count(b'"') % 2 for line in headings):
        return None
    start, rows = sum(map(len, headings)), max(data.count(b"\n"), data.count(b"\r")) + 1
    if data.find(b'"', start) >= 0 or rows > limits.MAX_ROWS or rows * width > limits.MAX_CELLS:
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data).slice(start)),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=max(width, 16) << 16
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    is_plain = [
        pc.ascii_is_decimal(pc.utf8_slice_codeunits(table[0], 0, 1)),
        *map(pc.string_is_ascii, table),
    ]
    if not all(pc.all(flags).as_py() for flags in is_plain):
        return None
    columns, table = table.columns, None
    return [pa.concat_arrays(list(map(trimmed, columns.pop(0).chunks))) for _ in names]
