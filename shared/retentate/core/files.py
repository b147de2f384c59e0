"""Writing files for users: clear errors, and CSV that a spreadsheet cannot mistake for code."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from retentate.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def output_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or path}: {error.strerror}.") from None


def inert(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value):
        return value if re.fullmatch(r"[-+]?[\d.]*", value) else f"'{value}"
    return value


def write_csv(frame: "pd.DataFrame", target: BinaryIO) -> None:
    """Writes UTF-8 with a header, no index, and `true` and `false` for flags."""
    import pyarrow as pa
    import pyarrow.csv

    texts = frame.select_dtypes(include=["object", "str"])
    safe = frame.assign(**{str(name): texts[name].map(inert) for name in texts})
    # Arrow would put every name in quotes.
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(map(inert, frame.columns))
    target.write(header.getvalue().encode())
    rows = pa.Table.from_pandas(safe, preserve_index=False)
    pyarrow.csv.write_csv(rows, target, pyarrow.csv.WriteOptions(include_header=False))


def write_xlsx(frame: "pd.DataFrame", path: Path) -> None:
    """Text is stored as text, so that nothing in it can run as a formula."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    rows = [
        list(frame.columns),
        *frame.astype(object).where(frame.notna(), None).to_numpy().tolist(),
    ]
    for row, values in enumerate(rows, 1):
        for column, value in enumerate(values, 1):
            is_text = isinstance(value, str)
            cell = sheet.cell(
                row, column, ILLEGAL_CHARACTERS_RE.sub("", value) if is_text else value
            )
            if is_text:
                cell.data_type = "s"
            if row == 1:
                sheet.column_dimensions[cell.column_letter].width = min(len(str(value)) + 4, 40)
    sheet.freeze_panes = "A2"
    book.save(path)
