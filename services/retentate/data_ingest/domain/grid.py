"""A file, or a zip of files that continue each other, as a table whose columns are all still text."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa

from retentate.core.arrays import Integers
from retentate.core.errors import InputError
from retentate.core.names import listed, matching_columns, quoted, split_suffix
from retentate.core.options import option
from retentate.core.table import Column, Table
from retentate.core.table_files import MAX_TABLE_FILES, in_natural_order, is_table_file
from retentate.core.units import is_common_unit, same_unit, unit_in_header
from retentate.data_ingest.domain import balances, limits
from retentate.data_ingest.domain.cells import trimmed
from retentate.data_ingest.domain.layout import Layout, find_layout
from retentate.data_ingest.domain.numbers import is_number
from retentate.data_ingest.domain.plain_rows import plain_columns
from retentate.data_ingest.domain.sheets import Row, Sheet, text_sheet
from retentate.data_ingest.domain.tags import VALUE_NAME
from retentate.declared.options import ReadOptions

_ZIP = b"PK\x03\x04"
_HEAD_ROWS = 400
_BATCH_CELLS = 200_000
# Fewer would make the work on each column of a wide table grow with its width.
_MIN_BATCH_ROWS = 250


class _NoTableError(InputError):
    """A file has no rows of data, which in a folder is no fault."""


@dataclass(frozen=True)
class Grid:
    """`sheet` is the first that was read. Its kind says which decimal mark to expect."""

    table: Table
    sheet: Sheet


def unpacked_bytes(data: bytes) -> int:
    """Returns how large a file is once unpacked, as far as it says."""
    try:
        entries = zipfile.ZipFile(io.BytesIO(data)).infolist() if data.startswith(_ZIP) else []
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        entries = []
    if any(entry.filename.lower().endswith((".xlsx", ".xlsm")) for entry in entries):
        return limits.MAX_WORKBOOK_BYTES
    return max(len(data), sum(entry.file_size for entry in entries))


def read_grid(data: bytes, source: str, options: ReadOptions, wanted: Sequence[str]) -> Grid:
    """`wanted` names columns, by which a workbook's sheet and a folder's files are chosen."""
    if data.startswith(_ZIP):
        from retentate.data_ingest.domain.workbook import is_workbook

        if not is_workbook(archive := _archive(data, source)):
            return _joined(_members(archive, source, options, wanted), source, wanted)
    return _file(data, source, options, wanted)


def _archive(data: bytes, source: str) -> zipfile.ZipFile:
    from retentate.data_ingest.domain.workbook import DAMAGE

    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except DAMAGE:
        raise InputError(f"{source} is not an xlsx workbook or a zip, or is damaged.") from None
    if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(f"{source} unpacks to more than {limits.MAX_WORKBOOK_BYTES >> 30} GiB.")
    return archive


def _file(data: bytes, source: str, options: ReadOptions, wanted: Sequence[str]) -> Grid:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{source} is an old .xls or a password-protected workbook. Save it as .xlsx or CSV."
        )
    if data.startswith(_ZIP):
        from retentate.data_ingest.domain.workbook import workbook_sheets

        sheets = workbook_sheets(_archive(data, source), source, hidden_too=bool(options.sheet))
    else:
        sheets = [text_sheet(data, source, options)]
    sheet, layout = _choose_sheet(sheets, source, options, wanted)
    skipped: list[int] = []
    if plain := plain_columns(data, sheet.separator, layout.last_heading_row, len(layout.names)):
        rows, texts = layout.last_heading_row + 1 + np.arange(len(plain[0])), plain
    else:
        rows, texts = _gather(layout.data_rows(sheet.rows, skipped), layout, sheet, source)

    names, units, groups = (
        _padded(row, len(texts)) for row in (layout.names, layout.units, layout.groups)
    )
    columns = {}
    for index, (text, unit, group) in enumerate(zip(texts, units, groups, strict=True)):
        if names[index] or text.null_count < len(text):
            name = names[index] or f"column {index + 1}"
            name += " (unnamed)" * (not names[index] and name in names)
            own_unit = unit if is_common_unit(unit) else unit_in_header(name) or unit
            columns[name] = Column(text, own_unit, group=group)
    shown = ", ".join(map(str, skipped[:10])) + (" and more" if len(skipped) > 10 else "")
    notes = [f"Rows skipped as remarks, totals or repeated headers: {shown}."] * bool(skipped)
    return Grid(Table(source, columns, rows, notes=notes), sheet)


def _padded(entries: list[str], length: int) -> list[str]:
    return (entries + [""] * length)[:length]


def _choose_sheet(
    sheets: list[Sheet], source: str, options: ReadOptions, wanted: Sequence[str]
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
        try:
            if layout := find_layout(head, options.header_row, source):
                found.append((replace(sheet, rows=chain(head, sheet.rows)), layout))
        except InputError:
            if len(sheets) == 1:
                raise
    if not found:
        raise _NoTableError(f"{source} has no rows of data.")

    def suitability(layout: Layout) -> tuple[int, bool]:
        return sum(bool(matching_columns(n, layout.names)) for n in wanted), bool(layout.typed)

    best = max(suitability(layout) for _, layout in found)
    found = [(sheet, layout) for sheet, layout in found if suitability(layout) == best]
    if len(found) > 1:
        raise InputError(
            f"{source} has tables on the sheets {listed([sheet.name for sheet, _ in found])}. "
            f"Choose one with {option('sheet')}."
        )
    return found[0]


def _filled_rows(rows: Iterator[Row], source: str) -> Iterator[Row]:
    for number, cells in rows:
        if any(map(str.strip, cells)):
            if any(map(str.strip, cells[limits.MAX_COLUMNS :])):
                raise limits.too_wide(number, source)
            yield number, cells[: limits.MAX_COLUMNS]


def _gather(
    rows: Iterator[Row], layout: Layout, sheet: Sheet, source: str
) -> tuple[Integers, list[pa.Array]]:
    """Turns rows into trimmed text columns a batch at a time, as Python strings are large."""
    width = len(layout.names)
    numbers: list[Integers] = []
    pieces: list[list[pa.Array]] = [[] for _ in range(width)]
    count = length = 0
    while True:
        # Rows that were kept as lists would set off the garbage collector again and again.
        batch, cells = [], []
        for number, row in islice(rows, max(_BATCH_CELLS // width, _MIN_BATCH_ROWS)):
            batch.append(number)
            cells += row if len(row) == width else _fitted(number, row, width, sheet, source)
        if not batch:
            break
        count, length = count + len(batch), length + sum(map(len, cells))
        if count > limits.MAX_ROWS or count * width > limits.MAX_CELLS:
            raise limits.too_long(source)
        if length > limits.MAX_TEXT_BYTES:
            raise limits.too_much_text(source)
        numbers.append(np.array(batch))
        text = trimmed(pa.array(cells, pa.string()))
        for index, column in enumerate(pieces):
            column.append(text[index::width])
    if not count:
        raise _NoTableError(f"{source} has no rows of data.")
    return np.concatenate(numbers), [pa.concat_arrays(pieces.pop(0)) for _ in range(width)]


def _fitted(number: int, cells: list[str], width: int, sheet: Sheet, source: str) -> list[str]:
    if len(cells) > width and not sheet.name:
        cells = balances.rejoined(cells)
        # In a text file a stray number means that cells have shifted. Words are a remark.
        if any(is_number(cell.strip()) for cell in cells[width:]):
            raise InputError(
                f"Row {number} of {source} has a value in column {len(cells)}, but the "
                f"header has {width} columns. If {quoted(sheet.separator)} also appears "
                "inside values, put them in quotes or save with another separator."
            )
    return _padded(cells, width)


def _members(
    archive: zipfile.ZipFile, source: str, options: ReadOptions, wanted: Sequence[str]
) -> dict[str, Grid | None]:
    from retentate.data_ingest.domain.workbook import DAMAGE

    names = in_natural_order(filter(is_table_file, archive.namelist()))
    if not 0 < len(names) <= MAX_TABLE_FILES:
        raise InputError(
            f"{source} must hold 1 to {MAX_TABLE_FILES:,} CSV, TSV, text or xlsx files."
        )
    if sum(archive.getinfo(name).file_size for name in names) > limits.MAX_TEXT_BYTES:
        raise limits.too_much_text(source)
    grids: dict[str, Grid | None] = {}
    cells = size = 0
    for name in names:
        try:
            with archive.open(name) as file:
                data = file.read(archive.getinfo(name).file_size)
        except DAMAGE:
            raise InputError(f"{quoted(name)} in {source} is damaged or has a password.") from None
        if (size := size + unpacked_bytes(data)) > limits.MAX_WORKBOOK_BYTES:
            raise limits.too_much_text(source)
        try:
            grids[name] = grid = _named_by_file(_file(data, name[-200:], options, wanted), wanted)
        except _NoTableError:
            grids[name] = None
            continue
        if (cells := cells + len(grid.table.rows) * len(grid.table.columns)) > limits.MAX_CELLS:
            raise limits.too_long(source)
    return grids


def _named_by_file(grid: Grid, wanted: Sequence[str]) -> Grid:
    """A file for each tag may call its readings just `Value`, and name the tag in its own name."""
    table, tag = grid.table, PurePosixPath(grid.table.source).stem.strip()
    values = [name for name in table.columns if re.fullmatch(VALUE_NAME, split_suffix(name)[0])]
    if (
        len(values) != 1
        or table.has(tag)
        or not any(matching_columns(name, [tag]) for name in wanted)
    ):
        return grid
    columns = dict(table.columns)
    column = columns.pop(values[0])
    columns[tag] = replace(column, unit=column.unit or unit_in_header(tag))
    return replace(grid, table=replace(table, columns=columns))


def _joined(members: dict[str, Grid | None], source: str, wanted: Sequence[str]) -> Grid:
    """Stacks the files' rows, matching columns by name. Rows are numbered on from file to file."""
    grids = _belonging([grid for grid in members.values() if grid], source, wanted)
    tables = [grid.table for grid in grids]
    places: dict[str, dict[int, Column]] = {}
    spelled: dict[str, str] = {}
    for position, table in enumerate(tables):
        for name, column in table.columns.items():
            places.setdefault(spelled.setdefault(name.casefold(), name), {})
            own = spelled[name.casefold()]
            places.setdefault(name if position in places[own] else own, {})[position] = column
    count = sum(len(table.rows) for table in tables)
    if (
        len(places) > limits.MAX_COLUMNS
        or count > limits.MAX_ROWS
        or count * len(places) > limits.MAX_CELLS
    ):
        raise limits.too_long(source)

    columns = {}
    for name, parts in places.items():
        texts = [
            parts[position].values if position in parts else pa.nulls(len(table.rows), pa.string())
            for position, table in enumerate(tables)
        ]
        first, *others = [p for p in parts if parts[p].unit] or list(parts)
        problem = next(
            (
                f"{quoted(name)} is in {parts[first].unit} in {tables[first].source}, and in "
                f"{parts[other].unit} in {tables[other].source}. Use one unit."
                for other in others
                if not same_unit(parts[first].unit, parts[other].unit)
            ),
            "",
        )
        columns[name] = replace(parts[first], values=pa.concat_arrays(texts), problem=problem)
    offsets = np.cumsum([0, *(table.rows.max() for table in tables)])[:-1].tolist()
    rows = np.concatenate([t.rows + offset for t, offset in zip(tables, offsets, strict=True)])
    notes = [f"{len(tables):,} files were joined into one log."] * (len(tables) > 1)
    notes += [f"{table.source}: {note}" for table in tables for note in table.notes][:10]
    used = {table.source for table in tables}
    if unused := [name for name in members if name[-200:] not in used]:
        notes.append(f"Files left out, as they hold no rows of this log: {listed(unused)}.")
    files = [(table.source, offset) for table, offset in zip(tables, offsets, strict=True)]
    return Grid(Table(source, columns, rows, files, notes), grids[0].sheet)


def _belonging(grids: list[Grid], source: str, wanted: Sequence[str]) -> list[Grid]:
    """Leaves out the notes and settings that lie beside a log. A file with no header takes the last."""
    if not grids:
        raise InputError(f"{source} has no rows of data.")
    for position, grid in enumerate(grids[1:], 1):
        earlier, own = grids[position - 1].table.columns, grid.table.columns
        if len(earlier) == len(own) and all(re.fullmatch(r"column \d+", name) for name in own):
            pairs = zip(earlier.items(), own.values(), strict=True)
            columns = {name: replace(new, unit=old.unit) for (name, old), new in pairs}
            grids[position] = replace(grid, table=replace(grid.table, columns=columns))
    main = max(grids, key=lambda g: (sum(map(g.table.has, wanted)), len(g.table.rows))).table
    shared = [name for name in wanted if main.has(name)] or list(main.columns)[:1]
    return [grid for grid in grids if any(map(grid.table.has, shared))]
