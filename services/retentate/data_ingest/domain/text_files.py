"""Splits a text file into cells, with Arrow's CSV parser."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, filterfalse, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.data_ingest.domain import balances, limits
from retentate.data_ingest.domain.captures import capture_blocks
from retentate.data_ingest.domain.sheets import Block, Sheet
from retentate.data_ingest.domain.text_bytes import GrowingText, count_of
from retentate.declared.options import ReadOptions

_SAMPLE_LINES = 200  # enough to get past a preamble
_SAMPLE_BYTES = 400_000  # enough for those lines in a wide table
_STRETCH_BYTES = 2 << 20  # parsed at once
_COLUMN_BYTES = 12_000  # of each column in a stretch, or Python would take longer than Arrow
# Digits and units, such as °C and m²·h, say nothing of the encoding, and would mislead its detector.
_SCRIPT = re.compile(rb"[ -~]\0[ -~]\0|(?![\xb2\xb3]\xb7)[\x80-\xff]{2}")
# Of marks that split a file equally well, the first is the least likely to be part of a cell.
_SEPARATORS = "\t;|,"
# With no separator, ASCII's unit separator keeps each line whole.
_NO_SEPARATOR = "\x1f"


def text_sheet(data: bytes, source: str, options: ReadOptions) -> Sheet:
    """Reads a delimited table, or a terminal's capture of a balance."""
    given = {"tab": "\t", "\\t": "\t", "space": " "}.get(options.separator, options.separator)
    if len(given.encode()) > 1 or given in ('"', "\n", "\r"):
        raise InputError(f"{option('separator')} must be one ASCII character, tab or space.")
    is_plain = _is_ascii(data) and not options.encoding
    text = data if is_plain else _as_utf8(data, options.encoding, source)
    line_count = max(count_of(np.frombuffer(text, np.uint8), end) for end in "\n\r")
    if line_count > limits.MAX_ROWS + limits.MAX_HEADING_ROWS:
        raise limits.too_long(source)
    head = text[:_SAMPLE_BYTES].decode(errors="ignore")
    sample = _filled_lines(head)
    if not given and (blocks := capture_blocks(sample, text)) is not None:
        return Sheet("", "", blocks)

    unquoted = _filled_lines(re.sub(r'"(?<![^\s,;|]")[^"]*"', "x", head))
    unquoted = [line for line in unquoted if not balances.is_status(line)]
    separator = given or _separator(sample, unquoted)
    mark = separator or _NO_SEPARATOR
    widths = Counter(
        len(re.split(r"\s+" if mark == " " else re.escape(mark), line)) for line in unquoted
    )
    width = min(max(widths, key=widths.__getitem__, default=1), limits.MAX_COLUMNS)
    if (line_count - limits.MAX_HEADING_ROWS) * width > limits.MAX_CELLS:
        raise limits.too_long(source)
    text = _tidied(text, mark.encode(), width, source)
    return Sheet(
        "", separator, list(_blocks(text, mark, width, line_count, source)) if sample else []
    )


def _filled_lines(text: str) -> list[str]:
    return [line.strip(" ") for line in text.splitlines()[:_SAMPLE_LINES] if line.strip()]


def _as_utf8(data: bytes, encoding: str, source: str) -> bytes:
    import chardet

    telling = filter(_SCRIPT.search, _lines_beyond_ascii(data))
    encoding = encoding or str(
        chardet.detect(
            b"".join(islice(telling, _SAMPLE_LINES)),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
            empty_input_encoding="cp1252",
        )["encoding"]
    )
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode().replace(b"\0", b"")
    except (LookupError, UnicodeError):
        raise InputError(
            f"{source} is not a workbook, and cannot be read as text. "
            f"If it is a CSV or TSV table, name its encoding with {option('encoding')}."
        ) from None


def _lines_beyond_ascii(data: bytes) -> Iterator[bytes]:
    """Passes over long stretches at once, since often only the header has any."""
    for start, end in _stretches(data, _STRETCH_BYTES):
        if not _is_ascii(piece := data[start:end]):
            yield from filterfalse(_is_ascii, io.BytesIO(piece.replace(b"\r", b"\n")))


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and 0 not in data


def _separator(lines: list[str], unquoted: list[str]) -> str:
    if lines and (declared := re.match(r'"?sep=([\t -~])', lines[0], re.IGNORECASE)):
        return declared[1]
    named = [line for line in unquoted if re.match(r"\W*[^\W\d]", line)] or unquoted
    late = unquoted[len(unquoted) // 2 :]

    def splits_table(mark: str) -> bool:
        # A mark that no header has is a decimal comma or the space in a timestamp.
        return 2 * sum(mark in line for line in late) > len(late) and mark in "".join(named)

    def even_lines(mark: str) -> int:
        usual = Counter(line.count(mark) for line in late).most_common(1)[0][0]
        return sum(line.count(mark) == usual for line in unquoted)

    candidates = list(filter(splits_table, _SEPARATORS))
    # Titles and remarks may have any mark, so a few lines do not decide.
    evenest = max(map(even_lines, candidates), default=0)
    is_spaced = " " in "".join(named) and 2 * sum(len(line.split()) > 1 for line in late) > len(
        late
    )
    return next((m for m in candidates if 2 * even_lines(m) > evenest), (" " if is_spaced else ""))


def _tidied(text: bytes, mark: bytes, width: int, source: str) -> bytes:
    """Removes the spaces that only align cells, and refuses quotes that would swallow rows."""
    if mark == b" ":
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\t", b" ")
        while b"  " in text:
            text = text.replace(b"  ", b" ")
        text = text.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
    if b'"' not in text:
        return text
    ends = re.escape(mark) + b"\r\n"
    if b' "' in text:
        text = re.sub(rb'(?<![^%b]) +"' % ends, b'"', text)
    # Two ditto marks would quote all that lies between them, which then has a whole row's cells.
    cell = rb'[^"%b]*%b' % (re.escape(mark), re.escape(mark))
    rows = rb'(?=[^"]*[\r\n])(?=[^"]*\d)(?:%b){%d}' % (cell, max(width - 1, 1))
    cell = rb'"(?!%b)(?:[^"]++|"")*+"|(?!")[^%b]*+' % (rows, ends)
    # Nothing can be amiss after the last line with a quote, which is often the header.
    end = text.find(b"\n", text.rfind(b'"')) + 1 or len(text)
    cells = re.compile(rb"(?:(?:%b)(?:[%b]|\Z))*+" % (cell, ends)).match(text, 0, end)
    if cells and cells.end() < end:
        raise InputError(
            f"Row {len(text[: cells.end() + 1].splitlines())} of {source} cannot be split into cells. "
            "Look for a quotation mark that is not closed."
        )
    return text


def _blocks(text: bytes, mark: str, width: int, line_count: int, source: str) -> Iterator[Block]:
    """Arrow reads rows of one width, so the others are gathered and read by their own widths."""
    numbers, lines = defaultdict[int, list[int]](list), defaultdict[int, list[str]](list)
    rows_before = 0

    def set_apart(row: pyarrow.csv.InvalidRow) -> str:
        # A spreadsheet may write thousands of empty cells after the last filled one.
        line = row.text.rstrip(mark) if row.actual_columns > limits.MAX_COLUMNS else row.text
        own_width = row.actual_columns - (len(row.text) - len(line))
        numbers[own_width].append(rows_before + row.number)
        lines[own_width].append(line)
        return "skip"

    def columns(content: bytes, count: int, rows: int) -> Iterator[pa.Array]:
        nonlocal rows_before
        names = list(map(str, range(count)))
        whole = [GrowingText(rows) for _ in names]
        reading = pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=limits.MAX_LINE_BYTES
        )
        as_text = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        )
        # A stretch at a time, so that the text is never held twice. A quoted cell may span lines.
        size = max(_STRETCH_BYTES, count * _COLUMN_BYTES)
        for start, end in _stretches(content, size, content.rfind(b'"')):
            parsing = pyarrow.csv.ParseOptions(
                delimiter=mark,
                ignore_empty_lines=False,
                newlines_in_values=content.find(b'"', start, end) >= 0,
                invalid_row_handler=set_apart,
            )
            stretch = pa.BufferReader(pa.py_buffer(content)[start:end])
            try:
                parts = pyarrow.csv.read_csv(stretch, reading, parsing, as_text).columns[::-1]
            except pa.ArrowInvalid:
                raise InputError(
                    f"{source} has a row of over {limits.MAX_LINE_BYTES >> 20} MiB. Check that the "
                    "file is a table with one row on each line."
                ) from None
            for column in whole:
                column.extend(parts.pop())
            rows_before = len(whole[0]) + sum(map(len, numbers.values()))
        return (whole.pop(0).whole() for _ in names)

    usual = columns(text if text.endswith((b"\n", b"\r")) else text + b"\n", width, line_count + 1)
    first = next(usual)
    apart = [number for own in numbers.values() for number in own]
    if too_wide := [own[0] for count, own in numbers.items() if count > limits.MAX_COLUMNS]:
        raise limits.too_wide(min(too_wide), source)
    if len(first) * width + sum(n * len(own) for n, own in numbers.items()) > 2 * limits.MAX_CELLS:
        raise limits.too_long(source)
    every = np.arange(1, len(first) + len(apart) + 1)
    yield Block.of(np.delete(every, np.array(apart) - 1) if apart else every, chain([first], usual))
    for count, own in lines.items():
        content = ("\n".join(own) + "\n").encode()
        yield Block.of(np.array(numbers[count]), columns(content, count, len(own)))


def _stretches(text: bytes, size: int, first_size: int = 0) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each run of whole lines, which has at least these sizes."""
    start = 0
    while start < len(text):
        end = text.find(b"\n", max(start + size, first_size)) + 1 or len(text)
        yield start, end
        start = end
