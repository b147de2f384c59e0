"""Reads a user's file into a Table. Every table enters the product here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Integers
from retentate.core.errors import InputError
from retentate.core.names import find_column, listed, matching_columns, quoted
from retentate.core.table import Column, Table
from retentate.core.units import is_common_unit, unit_in_header
from retentate.data_ingest.domain import options as limits
from retentate.data_ingest.domain.cells import Cells, matching
from retentate.data_ingest.domain.layout import Layout, find_layout
from retentate.data_ingest.domain.numbers import NumberCells, is_number
from retentate.data_ingest.domain.options import ReadOptions
from retentate.data_ingest.domain.sheets import Row, Sheet, open_sheets
from retentate.data_ingest.domain.times import join_date_and_clock, read_times

_HEAD_ROWS = 400
_BATCH_CELLS = 200_000


def read_table(
    data: bytes, source: str, options: ReadOptions, needed: Sequence[str] = ()
) -> tuple[Table, list[str]]:
    """Returns the table, and notes on what was skipped or joined.

    Args:
        data: The file's bytes.
        source: Its name, for messages.
        options: Settles what the file leaves open.
        needed: The columns that will be used, by which a workbook's sheet is chosen.

    A column with an unreadable or ambiguous cell is kept as text, and raises when it is used.
    """
    sheet, layout = _choose_sheet(open_sheets(data, source, options), source, options, needed)
    skipped: list[int] = []
    rows, texts = _gather(layout.data_rows(sheet.rows, skipped), layout, sheet, source)

    names = _padded(layout.names, len(texts))
    raw, units = {}, {}
    for index, (text, unit) in enumerate(
        zip(texts, _padded(layout.units, len(texts)), strict=True)
    ):
        if names[index] or text.null_count < len(text):
            name = names[index] or f"column {index + 1}"
            name += " (unnamed)" * (not names[index] and name in names)
            raw[name] = text
            units[name] = unit if is_common_unit(unit) else unit_in_header(name) or unit
    given_units = {
        find_column(name, list(raw), source): unit
        for name, unit in options.units.items()
        if matching_columns(name, list(raw)) or not needed  # it may be in a job's other table
    }
    as_text = {find_column(name, list(raw), source) for name in options.text_columns}
    cells = {n: Cells.tidied(source, n, rows, text) for n, text in raw.items() if n not in as_text}
    typed = _typed_columns(cells, units | given_units, sheet, options)

    columns = {}
    for name, text in raw.items():
        column = typed.get(name) or Column(text)
        if column.problem:
            column = replace(column, values=text)
        columns[name] = replace(column, unit=given_units.get(name) or column.unit or units[name])
    notes = join_date_and_clock(columns)
    if skipped:
        shown = ", ".join(map(str, skipped[:10])) + (" and more" if len(skipped) > 10 else "")
        notes.append(f"Rows skipped as remarks, totals or repeated headers: {shown}.")
    return Table(source, columns, rows), notes


def _padded(entries: list[str], length: int) -> list[str]:
    return (entries + [""] * length)[:length]


def _choose_sheet(
    sheets: list[Sheet], source: str, options: ReadOptions, needed: Sequence[str]
) -> tuple[Sheet, Layout]:
    titles = [sheet.name for sheet in sheets]
    if options.sheet and any(titles):
        chosen = matching_columns(options.sheet, titles)
        if len(chosen) != 1:
            raise InputError(
                f"{source} has no sheet {quoted(options.sheet)}, only {listed(titles)}."
            )
        sheets = [sheets[titles.index(chosen[0])]]
    found = []
    for sheet in sheets:
        head = list(islice(_filled_rows(sheet.rows, source), _HEAD_ROWS))
        with suppress(*[InputError] * (len(sheets) > 1)):
            layout = find_layout(head, options.header_row, source)
            found.append((replace(sheet, rows=chain(head, sheet.rows)), layout))
    if not found:
        raise InputError(f"{source} has no rows of data.")

    def suitability(layout: Layout) -> tuple[bool, bool]:
        return all(matching_columns(name, layout.names) for name in needed), bool(layout.typed)

    best = max(suitability(layout) for _, layout in found)
    found = [(sheet, layout) for sheet, layout in found if suitability(layout) == best]
    if len(found) > 1:
        raise InputError(
            f"{source} has tables on the sheets {listed([sheet.name for sheet, _ in found])}. "
            "Choose one with --sheet."
        )
    return found[0]


def _filled_rows(rows: Iterator[Row], source: str) -> Iterator[Row]:
    for number, cells in rows:
        if any(map(str.strip, cells)):
            yield number, _within_limit(number, cells, source)


def _within_limit(number: int, cells: list[str], source: str) -> list[str]:
    if any(map(str.strip, cells[limits.MAX_COLUMNS :])):
        raise InputError(f"Row {number} of {source} has over {limits.MAX_COLUMNS:,} columns.")
    return cells[: limits.MAX_COLUMNS]


def _gather(
    rows: Iterator[Row], layout: Layout, sheet: Sheet, source: str
) -> tuple[Integers, list[pa.Array]]:
    """Turns rows into trimmed text columns a batch at a time, as Python strings are large."""
    width = len(layout.names)
    numbers: list[Integers] = []
    batches: list[pa.Array] = []
    count = 0
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        for number, cells in batch:
            if len(cells) != width:
                # In a text file a stray number means that cells have shifted. Words are a remark.
                if any(is_number(cell.strip()) for cell in cells[width:]) and not sheet.name:
                    raise InputError(
                        f"Row {number} of {source} has a value in column {len(cells)}, but the "
                        f"header has {width} columns. If {quoted(sheet.separator)} also appears "
                        "inside values, put them in quotes or save with another separator."
                    )
                cells[:] = _padded(cells, width)
        count += len(batch)
        if count > limits.MAX_ROWS or count * width > limits.MAX_CELLS:
            raise InputError(
                f"{source} has over {limits.MAX_ROWS:,} rows or {limits.MAX_CELLS:,} cells."
            )
        numbers.append(np.array([number for number, _ in batch]))
        text = pa.array([cell for _, cells in batch for cell in cells], pa.string())
        text = pc.utf8_trim(text, " \t\r\n\0\u00a0\u3000")
        batches.append(pc.if_else(pc.equal(text, ""), None, text))
    if not count:
        raise InputError(f"{source} has no rows of data.")
    columns = [pa.concat_arrays([text[index::width] for text in batches]) for index in range(width)]
    return np.concatenate(numbers), columns


def _typed_columns(
    columns: dict[str, Cells], units: dict[str, str], sheet: Sheet, options: ReadOptions
) -> dict[str, Column]:
    """Returns the columns that are not plain text."""
    typed: dict[str, Column] = {}
    numeric: dict[str, NumberCells] = {}
    for name, cells in columns.items():
        try:
            if not cells.present.any():
                typed[name] = Column(pa.nulls(len(cells.text), pa.float64()))
            elif times := read_times(cells, options.date_order, units[name]):
                typed[name] = times
            elif numbers := NumberCells.recognise(cells):
                numeric[name] = numbers
            elif (matching(cells.text, "(?i)true|false") == cells.present).all():
                typed[name] = Column(pc.equal(pc.ascii_lower(cells.text), "true"))
        except InputError as error:
            typed[name] = Column(cells.text, problem=str(error))

    marks = {numbers.evident_mark for numbers in numeric.values()} - {""}
    shown = marks.pop() if len(marks) == 1 else ""
    # A comma-separated file has decimal points. A workbook's true numbers say nothing of its text.
    if_points = options.decimal or shown or ("point" if sheet.separator in (",", "") else "")
    if_commas = options.decimal or ("" if sheet.name and shown == "point" else shown)
    for name, numbers in numeric.items():
        try:
            typed[name] = numbers.typed(if_points, if_commas)
        except InputError as error:
            typed[name] = Column(numbers.cells.text, problem=str(error))
    return typed
