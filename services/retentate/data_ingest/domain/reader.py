"""Reads a user's file into a Table. Every table enters the product here."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.errors import InputError
from retentate.core.table import Column, Table
from retentate.core.zones import zone_named
from retentate.data_ingest.domain import frames, levels
from retentate.data_ingest.domain.cells import Cells, as_microseconds
from retentate.data_ingest.domain.clock_changes import on_one_clock
from retentate.data_ingest.domain.corrections import Corrections
from retentate.data_ingest.domain.joining import read_grid
from retentate.data_ingest.domain.numbers import NumberCells, bare_numbers
from retentate.data_ingest.domain.serials import serial_times
from retentate.data_ingest.domain.sheets import Sheet
from retentate.data_ingest.domain.tags import by_tag
from retentate.data_ingest.domain.text_bytes import matching
from retentate.data_ingest.domain.time_format import formatted_times
from retentate.data_ingest.domain.times import is_clock, join_date_and_clock, read_times
from retentate.declared.options import ReadOptions


def read_table(
    data: bytes,
    source: str,
    options: ReadOptions,
    needed: Sequence[str] = (),
    preferred: Sequence[str] = (),
) -> Table:
    """Returns the table, with notes on what was skipped, joined or inferred.

    Args:
        data: A text file, a workbook, a zip of those, or an Arrow table.
        source: Its name, for messages.
        options: Settles what the file leaves open.
        needed: The columns or tags that will be used.
        preferred: More columns that will be used if they exist.

    A column with an unreadable or ambiguous cell is kept as text, and raises when it is used.
    """
    zone = zone_named(options.time_zone) if options.time_zone else None
    if data.startswith(frames.MAGIC):
        (table, labels), sheet = frames.read_frame(data, source), Sheet("", ",")
    else:
        grid = read_grid(data, source, options, [*needed, *preferred])
        table, labels, sheet = _with_lone_column_named(grid.table, needed), set(), grid.sheet
        del grid

    # A name that is no column yet may be a tag, or belong to a job's other table.
    table = table.with_units({n: unit for n, unit in options.units.items() if table.has(n)})
    labels |= {table.find(name) for name in options.text_columns if table.has(name)}
    corrections = Corrections(options.cells)
    table = _in_time_order(_with_times(corrections.taken_out(table), labels, sheet, options))
    for name in [name for name, column in table.columns.items() if column.type == "timestamp"]:
        column, note = on_one_clock(table, name, zone)
        table = table.with_columns({name: column}).noting(note)
    table = by_tag(table, needed, [*preferred, *options.text_columns], options.good_quality)

    labels |= {table.find(name) for name in options.text_columns}
    table = corrections.taken_out(table, is_last=True)
    table = replace(table, columns=(columns := dict(table.columns)))
    # Each column's text is freed as soon as its numbers take its place.
    columns.update(_typed_columns(table, labels, sheet, options))
    table = corrections.put_in(table)
    strict = not (needed or preferred)  # an analysis may give the units of a second file too
    return table.with_units({n: u for n, u in options.units.items() if table.has(n) or strict})


def _with_lone_column_named(table: Table, needed: Sequence[str]) -> Table:
    """A balance's log may be one column with no header, which any name must mean."""
    if len(needed) == 1 and list(table.columns) == ["column 1"] and not table.has(needed[0]):
        return replace(table, columns={" ".join(needed[0].split()): table.columns["column 1"]})
    return table


def _unread(table: Table, labels: Collection[str]) -> list[str]:
    return [
        name
        for name, column in table.columns.items()
        if column.type == "text" and not column.problem and name not in labels
    ]


def _with_times(table: Table, labels: Collection[str], sheet: Sheet, options: ReadOptions) -> Table:
    names = [name for name in table.columns if name not in labels]
    columns = dict(table.columns)
    if options.time_format:
        columns |= formatted_times(table, names, options.time_format)
    for name in _unread(replace(table, columns=columns), labels):
        try:
            if times := read_times(Cells.of(table, name), options.date_order, columns[name].unit):
                columns[name] = replace(times, unit=columns[name].unit)
        except InputError as error:
            columns[name] = replace(columns[name], problem=error.template)
    table = serial_times(replace(table, columns=columns), names, from_1904=sheet.from_1904)
    return join_date_and_clock(table)


def _in_time_order(table: Table) -> Table:
    """Orders a folder's files by their first timestamps, whatever their names."""
    column = next((c for c in table.columns.values() if c.type == "timestamp"), None)
    if len(table.files) < 2 or column is None:
        return table
    starts = np.searchsorted(table.rows, [offset for _, offset in table.files], "right")
    moments = as_microseconds(column)
    earliest = np.fmin.reduceat(moments, starts)
    steps = np.diff(moments)
    way = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
    key = np.repeat(way * earliest, np.diff(starts, append=len(moments)))
    return table.take(np.argsort(key, kind="stable"))


def _typed_columns(
    table: Table, labels: Collection[str], sheet: Sheet, options: ReadOptions
) -> Iterator[tuple[str, Column]]:
    """Yields those columns of text that are numbers or true and false, or that have a problem."""
    marks = set[str]()
    numeric: dict[str, NumberCells] = {}
    is_log = any(is_clock(table, name) for name in table.columns)
    for name in _unread(table, labels):
        cells, column = Cells.of(table, name), table.columns[name]
        try:
            if cells.text.null_count == len(cells.text):
                yield name, replace(column, values=pa.nulls(len(cells.text), pa.float64()))
            elif bare := bare_numbers(cells):
                marks.add(bare[1])
                yield name, replace(column, values=bare[0], written=None)
            elif (signs := levels.coded_signs(cells)) is not None:
                yield name, replace(column, values=signs, written=column.values)
            elif numbers := NumberCells.recognise(cells, any_word_is_a_mark=is_log):
                numeric[name] = numbers
            elif (matching(cells.text, "(?i)true|false") == cells.present).all():
                yield name, replace(column, values=pc.equal(pc.ascii_lower(cells.text), "true"))
        except InputError as error:
            yield name, replace(column, problem=error.template)

    marks = (marks | {numbers.evident_mark for numbers in numeric.values()}) - {""}
    shown = marks.pop() if len(marks) == 1 else ""
    # A comma-separated file has decimal points. A workbook's true numbers say nothing of its text.
    if_points = options.decimal or shown or ("point" if sheet.separator in (",", "") else "")
    if_commas = options.decimal or ("" if sheet.name and shown == "point" else shown)
    for name, numbers in numeric.items():
        column = table.columns[name]
        try:
            values, unit = numbers.typed(if_points, if_commas)
            yield (
                name,
                replace(column, values=values, unit=unit or column.unit, written=numbers.written),
            )
        except InputError as error:
            yield name, replace(column, problem=error.template)
