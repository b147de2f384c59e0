"""The sheets of an xlsx workbook as rows of text, read as a stream.

The XML is walked here because no library both shows number formats, which tell 95.5% from 0.955,
and costs only what a sheet's filled cells do.
"""

import datetime
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal
from xml.parsers import expat

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from retentate.core.errors import InputError
from retentate.data_ingest.domain import limits
from retentate.data_ingest.domain.sheets import Row, Sheet

Display = Literal["number", "percent", "date", "elapsed"]
_EXCEL_COLUMNS = 16_384
_EXCEL_ROWS = 1_048_576
_MAX_DEPTH = 100
_MAX_TAG_BYTES = 1 << 20
_MAX_STYLE_ELEMENTS = 2_000_000
_MAX_SHARED_STRINGS = 5_000_000
# Excel shows a time of 25 hours as a day in January 1900. No log is from before 1910.
_LONGEST_ELAPSED_DAYS = 3653
# Built-in date formats of the Chinese, Japanese and Korean editions, which openpyxl does not list.
_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, ValueError, OSError)


@dataclass(frozen=True)
class _Book:
    archive: zipfile.ZipFile
    source: str
    strings: list[str]
    displays: list[Display]
    epoch: datetime.datetime


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "_rels/.rels" in archive.NameToInfo


def workbook_sheets(archive: zipfile.ZipFile, source: str, *, hidden_too: bool) -> list[Sheet]:
    try:
        main = next(part for kind, part in _links(archive, "").values() if kind == "officeDocument")
        links = _links(archive, main)
        parts = dict(links.values())
        epoch, listed = WINDOWS_EPOCH, []
        for tag, attributes in _openings(archive, main):
            if tag == "workbookPr" and attributes.get("date1904") in ("1", "true"):
                epoch = MAC_EPOCH
            if tag == "sheet" and (hidden_too or attributes.get("state", "visible") == "visible"):
                link = next(value for key, value in attributes.items() if key.endswith(":id"))
                listed.append((attributes["name"], *links[link]))
        strings = _strings(archive, parts.get("sharedStrings", ""), source)
        book = _Book(archive, source, strings, _displays(archive, parts.get("styles", "")), epoch)
    except (*DAMAGE, expat.ExpatError, StopIteration):
        raise InputError(f"{source} is not an xlsx workbook, or is damaged.") from None
    return [
        Sheet(name, "", _rows(book, part), from_1904=epoch == MAC_EPOCH)
        for name, kind, part in listed
        if kind == "worksheet"
    ]


def _events(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[str, Any]]:
    """Yields (tag, attributes) where an element opens, (tag, None) where it ends, and ("", text)."""
    events: list[tuple[str, Any]] = []

    def refuse(*declaration: object) -> None:
        raise ValueError("a document type")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = lambda tag, given: events.append((tag.rpartition(":")[2], given))
    parser.EndElementHandler = lambda tag: events.append((tag.rpartition(":")[2], None))
    parser.CharacterDataHandler = lambda text: events.append(("", text))
    depth = 0
    with archive.open(part) as file:
        while True:
            chunk = file.read(1 << 16)
            parser.Parse(chunk, not chunk)
            depth += sum([-1 if given is None else 1 for tag, given in events if tag])
            if depth > _MAX_DEPTH or file.tell() - parser.CurrentByteIndex > _MAX_TAG_BYTES:
                raise ValueError("an endless element")
            yield from events
            events.clear()
            if not chunk:
                return


def _openings(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[str, dict[str, str]]]:
    for count, (tag, attributes) in enumerate(_events(archive, part)):
        if count > 2 * _MAX_STYLE_ELEMENTS:
            raise ValueError("an endless part")
        if tag and attributes is not None:
            yield tag, attributes


def _links(archive: zipfile.ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """Returns the kind and path of each part that `part` refers to, by the link's id."""
    folder, name = posixpath.split(part)
    return {
        link["Id"]: (
            posixpath.basename(link["Type"]),
            posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/"),
        )
        for tag, link in _openings(archive, posixpath.join(folder, "_rels", f"{name}.rels"))
        if tag == "Relationship"
    }


def _strings(archive: zipfile.ZipFile, part: str, source: str) -> list[str]:
    if part not in archive.NameToInfo:
        return []
    too_much = InputError(f"{source} has over {_MAX_SHARED_STRINGS:,} texts, or 256 MiB of them.")
    if archive.getinfo(part).file_size > 256 << 20:
        raise too_much
    strings: list[str] = []
    pieces: list[str] = []
    wanted = phonetic = False
    for tag, detail in _events(archive, part):
        if not tag and wanted:
            pieces.append(detail)
        elif tag == "t":
            wanted = detail is not None and not phonetic
        elif tag == "rPh":
            phonetic = detail is not None
        elif tag == "si" and detail is None:
            strings.append("".join(pieces).replace("_x000D_", ""))
            pieces.clear()
            if len(strings) > _MAX_SHARED_STRINGS:
                raise too_much
    return strings


def _displays(archive: zipfile.ZipFile, part: str) -> list[Display]:
    """Returns how each cell style shows a number."""
    formats = BUILTIN_FORMATS | _EAST_ASIAN_DATES
    numbers, section = [], ""
    for tag, attributes in _openings(archive, part) if part in archive.NameToInfo else ():
        if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
            section = tag
        elif (section, tag) == ("numFmts", "numFmt"):
            formats[int(attributes["numFmtId"])] = attributes["formatCode"][:255]
        elif (section, tag) == ("cellXfs", "xf"):
            numbers.append(int(attributes.get("numFmtId", 0)))
    shown = {number: _display(formats.get(number, "")) for number in set(numbers)}
    return [shown[number] for number in numbers]


def _display(code: str) -> Display:
    # Quoted and escaped signs are only printed, so 0.0"%" does not multiply by 100.
    active = re.sub(r'(?i)"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general', "", code).split(";")[0]
    if re.search(r"(?i)\[[hms]+\]", active):
        return "elapsed"
    if re.search(r"(?i)[dmyhs]", active):
        return "date"
    return "percent" if "%" in active else "number"


def _rows(book: _Book, part: str) -> Iterator[Row]:
    number = column = count = 0
    cells: list[str] = []
    cell: dict[str, str] = {}
    text = ""
    wanted = phonetic = False
    try:
        for tag, detail in _events(book.archive, part):
            if not tag:
                if wanted and len(text := text + detail) > limits.MAX_CELL_LENGTH:
                    raise ValueError("an endless cell")
            elif tag in ("v", "t"):
                wanted = detail is not None and not phonetic
            elif tag == "c" and detail is not None:
                cell, text, count = detail, "", count + 1
                letters = detail.get("r", "").rstrip("0123456789")
                column = column_index_from_string(letters) if letters else column + 1
                if column > _EXCEL_COLUMNS:
                    raise limits.too_wide(number, book.source)
                if count > limits.MAX_CELLS:
                    raise limits.too_long(book.source)
            elif tag == "c" and (text := text and _cell_text(book, cell, text)).strip():
                if column > limits.MAX_COLUMNS:
                    raise limits.too_wide(number, book.source)
                cells += [""] * (column - len(cells))
                cells[column - 1] = text
            elif tag == "row" and detail is not None:
                number, column, cells = int(detail.get("r", number + 1)), 0, []
                if not 0 < number <= max(limits.MAX_ROWS, _EXCEL_ROWS):
                    raise limits.too_long(book.source)
            elif tag == "row" and cells:
                yield number, cells
            elif tag == "rPh":
                phonetic = detail is not None
            elif tag == "sheetData" and detail is None:
                return
    except (*DAMAGE, expat.ExpatError):
        raise InputError(f"{book.source} is damaged after row {number}.") from None


def _cell_text(book: _Book, cell: dict[str, str], text: str) -> str:
    kind = cell.get("t", "n")
    if kind == "s":
        return book.strings[int(text)]
    if kind == "b":
        return str(text == "1")
    if kind != "n":
        return text
    value, style = float(text), int(cell.get("s", 0))
    display = book.displays[style] if style < len(book.displays) else "number"
    if display == "percent":
        return f"{_number_text(float(f'{100 * value:.15g}'))} %"
    if display == "number" or not 0 <= value < 1e6:
        return text if text.isdigit() else _number_text(value)
    if display == "elapsed" or value < _LONGEST_ELAPSED_DAYS:
        minutes, milliseconds = divmod(round(value * 86_400e3), 60_000)
        return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1e3:06.3f}"
    return str(from_excel(value, book.epoch))


def _number_text(value: float) -> str:
    # A fourth decimal keeps a true 1.234 from ever being read as 1234.
    text = repr(value).removesuffix(".0")
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
