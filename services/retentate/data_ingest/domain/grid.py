"""One file as tables whose columns are all still text."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.errors import InputError
from retentate.core.names import listed, matching_columns, quoted
from retentate.core.options import option
from retentate.core.table import Column, Table
from retentate.core.table_files import is_table_file
from retentate.core.units import is_common_unit, unit_in_header
from retentate.core.wording import counted
from retentate.data_ingest.domain import balances, limits
from retentate.data_ingest.domain.layout import Layout, find_layout
from retentate.data_ingest.domain.number_formats import XLS_SIGNATURE
from retentate.data_ingest.domain.numbers import is_number
from retentate.data_ingest.domain.sheets import Block, Row, Sheet, blocks_of
from retentate.data_ingest.domain.text_bytes import flags, lengths
from retentate.data_ingest.domain.text_files import text_sheet
from retentate.declared.options import ReadOptions

ZIP_SIGNATURE = b"PK\x03\x04"
ZIP_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    LookupError,
    ValueError,
    OSError,
)


class NoTableError(InputError):
    """A file has no rows of data, which in a folder is no fault."""


@dataclass(frozen=True)
class Grid:
    """`sheet` is the first that was read, less its cells. Its kind says which decimal mark to expect."""

    table: Table
    sheet: Sheet


def opened_zip(data: bytes, source: str) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except ZIP_DAMAGE:
        raise InputError(f"{source} is not an xlsx workbook or a zip, or is damaged.") from None
    if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{source} unpacks to more than {limits.MAX_WORKBOOK_BYTES >> 30} GiB. Split it, or "
            "save the table as CSV."
        )
    return archive


def file_grids(data: bytes, source: str, options: ReadOptions, wanted: Sequence[str]) -> list[Grid]:
    """Returns the file's table or, with `several_runs`, one for each sheet or repeated block of columns.

    `wanted` names columns, by which a workbook's sheets are chosen.
    """
    if data.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        from retentate.data_ingest.domain.workbook import workbook_sheets

        if data.startswith(ZIP_SIGNATURE):
            opened_zip(data, source)
        sheets = workbook_sheets(data, source, options.sheet)
    else:
        sheets = [text_sheet(data, source, options)]
    found, others = _suitable(sheets, source, options, wanted)
    if len(found) > 1 and not options.several_runs:
        raise InputError(
            f"{source} has tables on the sheets {listed([sheet.name for sheet, _ in found])}. "
            f"Choose one with {option('sheet')}, or take each as a run with {option('several_runs')}."
        )
    grids: list[Grid] = []
    for sheet, layout in found:
        table = _table(sheet, layout, sheet.name if len(found) > 1 else source)
        if options.several_runs and others and not grids:
            table = table.noting(
                "These sheets were left out, because they lack the columns in use: "
                f"{listed(others)}."
            )
        tables = _side_by_side(table, layout, wanted) if options.several_runs else [table]
        grids += [Grid(own, replace(sheet, blocks=())) for own in tables]
    return grids


def _suitable(
    sheets: list[Sheet], source: str, options: ReadOptions, wanted: Sequence[str]
) -> tuple[list[tuple[Sheet, Layout]], list[str]]:
    """Returns the sheets that suit best, and the names of the others that hold numbers."""
    found = []
    for sheet in sheets:
        try:
            if layout := find_layout(sheet, options.header_row, source, wanted):
                found.append((sheet, layout))
        except InputError:
            if len(sheets) == 1:
                raise
    if not found:
        raise NoTableError(f"{source} has no rows of data.")

    def suitability(layout: Layout) -> tuple[int, bool]:
        return sum(bool(matching_columns(n, layout.names)) for n in wanted), bool(layout.typed)

    best = max(suitability(layout) for _, layout in found)
    others = [sheet.name for sheet, layout in found if layout.typed and suitability(layout) < best]
    return [(sheet, layout) for sheet, layout in found if suitability(layout) == best], others


def _table(sheet: Sheet, layout: Layout, source: str) -> Table:
    listed_rows = 10  # more than this many are only counted
    width = len(layout.names)
    blocks, skipped = layout.data_in(sheet.blocks)
    if not (count := sum(len(block.numbers) for block in blocks)):
        raise NoTableError(f"{source} has no rows of data.")
    if count > limits.MAX_ROWS or count * width > limits.MAX_CELLS:
        raise limits.too_long(source)
    if layout.is_spaced:
        _require_no_gap(blocks, layout, source)
    blocks = [own for block in blocks for own in _fitted(block, width, sheet, source)]
    rows = np.concatenate([block.numbers for block in blocks])
    order = np.argsort(rows) if len(blocks) > 1 else None

    columns = {}
    units, groups = (_padded(row, width) for row in (layout.units, layout.groups))
    for index, (name, unit, group) in enumerate(zip(layout.names, units, groups, strict=True)):
        pieces = [block.columns[index] for block in blocks]
        text = pieces[0] if order is None else pa.concat_arrays(pieces).take(order)
        if lengths(text).max() > limits.MAX_CELL_LENGTH:
            raise InputError(
                f"{source} has a cell of over {limits.MAX_CELL_LENGTH:,} characters. Look for a "
                "quotation mark that is not closed."
            )
        if name or text.null_count < len(text):
            title = name or f"column {index + 1}"
            title += " (unnamed)" if not name and title in layout.names else ""
            own_unit = unit if is_common_unit(unit) else unit_in_header(title) or unit
            columns[title] = Column(text, own_unit, group=group)
    table = Table(source, columns, rows if order is None else rows[order])
    if not skipped:
        return table
    shown = ", ".join(map(str, skipped[:listed_rows])) + (
        " and more" if len(skipped) > listed_rows else ""
    )
    return table.noting(
        f"Skipped {counted(len(skipped), 'row')} as remarks, status lines, totals or repeated "
        f"headers: {shown}."
    )


def _require_no_gap(blocks: list[Block], layout: Layout, source: str) -> None:
    """Between spaces an empty cell leaves no trace, and the values after it would move left.

    The last row may have been cut short, and a last column may be filled only now and then.
    """
    short = [b for b in blocks if 1 < len(b.columns) <= max(layout.typed, default=0)]
    numbers = np.concatenate([block.numbers for block in blocks])
    if 2 * sum(len(block.numbers) for block in short) < len(numbers):
        for number, cells in (row for block in short for row in block.rows()):
            if number < numbers.max() and is_number(cells[-1]):
                raise InputError(
                    f"Row {number} of {source} lacks a value. Spaces separate the columns, so it is "
                    "not clear which value is missing. Write NA in its place, or save the file "
                    "with commas or tabs."
                )


def _padded(entries: list[str], length: int) -> list[str]:
    return (entries + [""] * length)[:length]


def _fitted(block: Block, width: int, sheet: Sheet, source: str) -> Iterator[Block]:
    """Gives every row as many cells as the header has."""
    if not sheet.name and len(block.columns) > width:
        is_long = flags(pc.coalesce(*block.columns[width:]).is_valid())
        rows = block.where(is_long).rows()
        yield from blocks_of(_shortened(row, width, sheet.separator, source) for row in rows)
        block = block.where(~is_long)
    empty = [pa.nulls(len(block.numbers), pa.string())] * (width - len(block.columns))
    yield Block(block.numbers, [*block.columns, *empty][:width])


def _shortened(row: Row, width: int, separator: str, source: str) -> Row:
    number, cells = row[0], balances.rejoined(row[1])
    if balances.is_status(last := " ".join(cells[width - 1 :])):
        return number, [*cells[: width - 1], last]
    # In a text file a stray number means that cells have shifted. Words are a remark.
    if any(map(is_number, cells[width:])):
        raise InputError(
            f"Row {number} of {source} has a value in column {len(cells)}, but the "
            f"header has {width} columns. If {quoted(separator)} also appears "
            "inside values, put them in quotes or save with another separator."
        )
    return number, _padded(cells, width)


def _side_by_side(table: Table, layout: Layout, wanted: Sequence[str]) -> list[Table]:
    """Splits a table whose columns repeat, as `time, flux, time, flux`, into one for each repeat."""
    titles = {name: title for name, title in zip(layout.names, layout.titles, strict=True) if name}
    folded = [title.casefold() for title in titles.values()]
    first = next((title for title in folded if folded.count(title) > 1), "")
    starts = np.cumsum([title == first for title in folded])
    blocks = {
        n: [name for _, name in own]
        for n, own in groupby(zip(starts, titles, strict=True), lambda p: p[0])
    }
    shared = blocks.pop(0, [])
    if (
        not first
        or min(map(len, blocks.values())) + len(shared) < 2
        or _are_distinct(table, wanted)
    ):
        return [table]
    tables = []
    stem = table.source.rpartition(".")[0] if is_table_file(table.source) else table.source
    labels = [table.columns[names[-1]].group for names in blocks.values()]
    for (number, names), label in zip(blocks.items(), labels, strict=True):
        filled = flags(pc.coalesce(*(table.columns[name].values for name in names)).is_valid())
        columns = {titles[name]: replace(table.columns[name], group="") for name in shared + names}
        own = Table(
            label
            if labels.count(label) == 1 and label
            else f"{label or stem}-{labels[:number].count(label)}",
            columns,
            table.rows,
        )
        tables += [own.take(np.flatnonzero(filled))] if filled.any() else []
    return [replace(tables[0], notes=table.notes), *tables[1:]] if tables else [table]


def _are_distinct(table: Table, wanted: Sequence[str]) -> bool:
    """Whether the user named columns of one block by their full names."""
    return bool(wanted) and all(len(matching_columns(n, list(table.columns))) == 1 for n in wanted)
