"""Joins the files of a zip or folder, or the runs of one file, into one table of text."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa

from retentate.core.batch_files import is_clutter
from retentate.core.errors import InputError
from retentate.core.names import listed, matching_columns, quoted, split_suffix
from retentate.core.table import Column, Table
from retentate.core.table_files import (
    MAX_TABLE_FILES,
    TABLE_KINDS,
    in_natural_order,
    is_table_file,
    left_out_note,
)
from retentate.core.units import same_unit, unit_in_header
from retentate.data_ingest.domain import limits
from retentate.data_ingest.domain.grid import (
    ZIP_DAMAGE,
    ZIP_SIGNATURE,
    Grid,
    NoTableError,
    file_grids,
    opened_zip,
)
from retentate.data_ingest.domain.tags import VALUE_NAME
from retentate.declared.options import ReadOptions

_WORKBOOK_PARTS = {"_rels/.rels", "META-INF/manifest.xml"}


def read_grid(data: bytes, source: str, options: ReadOptions, wanted: Sequence[str]) -> Grid:
    """`wanted` names columns, by which a workbook's sheet and a folder's files are chosen."""
    archive = opened_zip(data, source) if data.startswith(ZIP_SIGNATURE) else None
    if archive is None or not _WORKBOOK_PARTS.isdisjoint(archive.NameToInfo):
        grids = file_grids(data, source, options, wanted)
        return grids[0] if len(grids) == 1 else _joined(grids, source, "runs were read")

    members = _members(archive, source, options, wanted)
    grids = _belonging([grid for own in members.values() for grid in own], source, wanted)
    grid = _joined(grids, source, "files were joined into one log")
    used = {g.table.source for g in grids}
    unused = [n for n, own in members.items() if used.isdisjoint(g.table.source for g in own)]
    others = [e.filename for e in archive.infolist() if not (e.is_dir() or e.filename in members)]
    table = grid.table.noting(
        f"These files were left out, because they hold no rows of this log: {listed(unused)}."
        if unused
        else ""
    )
    return replace(
        grid, table=table.noting(left_out_note([n for n in others if not is_clutter(n)]))
    )


def _members(
    archive: zipfile.ZipFile, source: str, options: ReadOptions, wanted: Sequence[str]
) -> dict[str, list[Grid]]:
    names = in_natural_order(filter(is_table_file, archive.namelist()))
    if not 0 < len(names) <= MAX_TABLE_FILES:
        raise InputError(f"{source} must hold 1 to {MAX_TABLE_FILES:,} {TABLE_KINDS} files.")
    if sum(archive.getinfo(name).file_size for name in names) > limits.MAX_TEXT_BYTES:
        raise limits.too_much_text(source)
    members: dict[str, list[Grid]] = {name: [] for name in names}
    cells = size_bytes = 0
    for name in names:
        try:
            with archive.open(name) as file:
                data = file.read(archive.getinfo(name).file_size)
        except ZIP_DAMAGE:
            raise InputError(f"{quoted(name)} in {source} is damaged or has a password.") from None
        with suppress(NoTableError):
            members[name] = grids = file_grids(data, name[-200:], options, wanted)
            members[name] = (
                [_named_by_file(grids[0], wanted)] if len(grids) == 1 else _within(name, grids)
            )
        for table in (grid.table for grid in members[name]):
            cells += len(table.rows) * len(table.columns)
            size_bytes += sum(column.values.nbytes for column in table.columns.values())
        if cells > limits.MAX_CELLS or size_bytes > limits.MAX_WORKBOOK_BYTES:
            raise limits.too_long(source)
    return members


def _within(file: str, grids: list[Grid]) -> list[Grid]:
    """A file that holds several runs is like a folder of them."""
    folder = file[-200:].rpartition(".")[0]
    return [replace(g, table=replace(g.table, source=f"{folder}/{g.table.source}")) for g in grids]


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


def _joined(grids: list[Grid], source: str, done: str) -> Grid:
    """Stacks the files' rows, matching columns by name. Rows are numbered on from file to file."""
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
    notes = [f"{len(tables):,} {done}."] * (len(tables) > 1)
    notes += [f"{table.source}: {note}" for table in tables for note in table.notes][:10]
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
