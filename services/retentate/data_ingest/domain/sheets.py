"""A text file or workbook as numbered rows of text cells."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import chardet
import clevercsv

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.data_ingest.domain.options import MAX_ROWS, MAX_WORKBOOK_BYTES, ReadOptions

Row = tuple[int, list[str]]

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
)
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 100_000


@dataclass(frozen=True)
class Sheet:
    """Rows with their numbers as a spreadsheet shows them.

    Attributes:
        name: The sheet's name in a workbook; empty for a text file.
        separator: A text file's separator; empty for a workbook or a single column.
        rows: Can be read once.
    """

    name: str
    separator: str
    rows: Iterator[Row]


def open_sheets(data: bytes, source: str, options: ReadOptions) -> list[Sheet]:
    if data.startswith(b"PK\x03\x04"):
        return _workbook_sheets(data, source, options.sheet)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{source} is an old .xls or a password-protected workbook. Save it as .xlsx or CSV."
        )
    text = _decode(data, source, options.encoding)
    separator = options.delimiter or _separator(text)
    return [Sheet("", separator, _text_rows(text, separator, source))]


def _decode(data: bytes, source: str, encoding: str) -> str:
    # Lines of bare digits say nothing of the encoding, and would drown the header that does.
    telling = (line for line in data.splitlines(True) if not line.isascii() or b"\0" in line)
    if not encoding:
        sample = b"".join(islice(telling, _SAMPLE_LINES))
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding {quoted(encoding)} is not a text encoding.") from None
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"Row {row} of {source} is not {encoding} text. If the file is a CSV or TSV table, "
            "name its encoding with --encoding."
        ) from None


def _separator(text: str) -> str:
    sample = text[:_SAMPLE_CHARACTERS].splitlines()[:_SAMPLE_LINES]
    lines = [line.strip(" ") for line in sample if line.strip()]
    if lines and (declared := re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)):
        return declared[1]
    unquoted = [re.sub(r'"[^"]*"', "x", line) for line in lines]
    named = [line for line in unquoted if re.match(r"\W*[^\W\d]", line)] or unquoted

    def splits_table(mark: str) -> bool:
        # A mark that no header has is a decimal comma or the space in a timestamp.
        in_rows = sum(mark in line for line in unquoted[len(unquoted) // 2 :])
        return in_rows > len(unquoted) / 4 and any(mark in line for line in named)

    candidates = [mark for mark in ",;\t|" if splits_table(mark)] or [" "] * splits_table(" ")
    if len(candidates) < 2:
        return "".join(candidates)
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[-1]


def _text_rows(text: str, separator: str, source: str) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    del text
    # With no separator, the ASCII unit separator keeps each line whole.
    reader = csv.reader(lines, delimiter=separator or "\x1f", skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"Row {number + 1} of {source} cannot be split into cells ({error}). "
            "Look for a quotation mark that is not closed."
        ) from None


def _workbook_sheets(data: bytes, source: str, wanted: str) -> list[Sheet]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{source} unpacks to more than {MAX_WORKBOOK_BYTES >> 30} GiB.")
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except InputError:
        raise
    except Exception:  # openpyxl lets through whatever its parsers raise
        raise InputError(f"{source} is not an xlsx workbook, or is damaged.") from None
    return [
        Sheet(sheet.title, "", _workbook_rows(sheet, source))
        for sheet in workbook.worksheets
        if wanted or sheet.sheet_state == "visible"
    ]


def _workbook_rows(sheet: Any, source: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs declare a wrong size
    number = 0
    try:
        for number, values in enumerate(islice(sheet.values, MAX_ROWS), 1):
            yield number, [_cell_text(value) for value in values]
    except Exception:
        raise InputError(f"{source} is damaged after row {number}.") from None


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps a true 1.234 from ever being read as 1234.
        return f"{value!r}0" if re.fullmatch(r"-?\d+\.\d{3}", repr(value)) else repr(value)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return "" if value is None else str(value)
