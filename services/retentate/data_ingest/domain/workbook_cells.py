"""Turns a workbook's cells into text, with python-calamine. It runs as a process of its own."""

import datetime
import io
import pickle
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import python_calamine as calamine

from retentate.core.errors import InputError
from retentate.core.names import listed, matching_columns, quoted
from retentate.data_ingest.domain import limits, number_formats

BETWEEN_CELLS = "\0"
# Excel shows a time of 25 hours as a day in January 1900. No log is from before 1910.
_FIRST_REAL_YEAR = 1910


class SheetCells(NamedTuple):
    """Each column is one text, from the sheet's first row on, which is quick to pass on."""

    name: str
    columns: list[str]
    from_1904: bool


def sheet_cells(data: bytes, source: str, only: str) -> list[SheetCells]:
    shown = number_formats.as_shown(data)
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(shown.data))
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [s.name for s in sheets if only or s.visible == calamine.SheetVisibleEnum.Visible]
    if len(chosen := matching_columns(only, names) if only else names) != 1 and only:
        raise InputError(f"{source} has no sheet {quoted(only)}. Its sheets are {listed(names)}.")
    found, cell_count, length = [], 0, 0
    for name in chosen:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        last_row, last_column = sheet.end or (-1, -1)
        if last_column >= limits.MAX_COLUMNS:
            raise InputError(f"{source} has over {limits.MAX_COLUMNS:,} columns on {quoted(name)}.")
        if (cell_count := cell_count + (last_row + 1) * (last_column + 1)) > limits.MAX_CELLS:
            raise limits.too_long(source)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
        for row, column in shown.percentages.get(name, ()):
            rows[row][column] = number_formats.percentage(rows[row][column])
        columns = [_joined(cells, shown.from_1904) for cells in zip(*rows, strict=True)]
        if (length := length + sum(map(len, columns))) > limits.MAX_TEXT_BYTES:
            raise limits.too_much_text(source)
        found.append(SheetCells(name, columns, shown.from_1904))
    return found


def _joined(cells: Iterable[Any], from_1904: bool) -> str:
    return BETWEEN_CELLS.join(
        [number_formats.number(c) if type(c) is float else _text(c, from_1904) for c in cells]
    )


def _text(cell: Any, from_1904: bool) -> str:
    if isinstance(cell, str):
        if cell.startswith("PT") and (long := re.fullmatch(r"PT(\d+)H(\d+)M([\d.]+)S", cell)):
            return ":".join(long.groups())  # calamine leaves an ods time of a day or more as text
        return cell.replace(BETWEEN_CELLS, "").replace("_x000D_", "")
    if type(cell) is datetime.date:
        cell = datetime.datetime.combine(cell, datetime.time())
    if isinstance(cell, datetime.datetime) and cell.year < _FIRST_REAL_YEAR:
        # Excel counts a 29th of February in 1900.
        is_before_leap = cell < datetime.datetime(1900, 3, 1)
        cell -= datetime.datetime(*(1904, 1, 1) if from_1904 else (1899, 12, 30 + is_before_leap))
    if isinstance(cell, datetime.timedelta):
        minutes, milliseconds = divmod(round(cell.total_seconds() * 1e3), 60_000)
        return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1e3:06.3f}"
    return str(cell)


def _answer(data: bytes, source: str, only: str) -> InputError | list[SheetCells]:
    try:
        return sheet_cells(data, source, only)
    except InputError as error:
        return error
    except calamine.PasswordError:
        return InputError(f"{source} has a password. Save it without one.")


def main() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS has no such limit
            resource.setrlimit(resource.RLIMIT_AS, (limits.MAX_WORKBOOK_MEMORY_BYTES,) * 2)
    pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


if __name__ == "__main__":
    # Under its own name, so that what it pickles can be found.
    from retentate.data_ingest.domain import workbook_cells

    workbook_cells.main()
