"""A text file as numbered rows of text cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.data_ingest.domain import balances
from retentate.data_ingest.domain.times import is_moment
from retentate.declared.options import ReadOptions

Row = tuple[int, list[str]]

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
)
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 100_000
_MAX_LINE_LENGTH = 2_000_000
_STAMPED = re.compile(
    r"(?i)\[?(?P<time>(?:[\d./-]{6,10}[ t]+)?\d+:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[ap]m)?)\]?"
    r"(?: *->|:)?[ \t,;|]+(?P<rest>.*)"
)


@dataclass(frozen=True)
class Sheet:
    """Rows with their numbers as a spreadsheet shows them.

    Attributes:
        name: The sheet's name in a workbook; empty for a text file.
        separator: A text file's separator; empty for a workbook or a single column.
        rows: Can be read once.
        from_1904: Whether date serials count from 1904, as in old workbooks from a Mac.
    """

    name: str
    separator: str
    rows: Iterator[Row]
    from_1904: bool = False


def text_sheet(data: bytes, source: str, options: ReadOptions) -> Sheet:
    given = {"tab": "\t", "\\t": "\t", "space": " "}.get(options.separator, options.separator)
    if len(given) > 1 or given in ('"', "\n", "\r"):
        raise InputError(f"{option('separator')} must be one character, tab or space.")
    encoding = options.encoding or _encoding(data)
    head = "".join(islice(_lines(data, encoding, source), _SAMPLE_LINES))[:_SAMPLE_CHARACTERS]
    sample = [line.strip(" ") for line in head.splitlines() if line.strip()]
    lines = _lines(data, encoding, source)
    if not given and (split := _balance_splitter(list(filter(None, _captured(sample))))):
        return Sheet("", "", enumerate(map(split, _captured(lines)), 1))
    separator = given or _separator(sample)
    return Sheet("", separator, _text_rows(lines, separator, source))


def _encoding(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:
        return "utf-8"
    import chardet

    # Lines of bare digits say nothing of the encoding, and would drown the header that does.
    telling = re.finditer(rb"(?<![^\r\n])[\x01-\t\v\f\x0e-\x7f]*+[\0\x80-\xff][^\r\n]*\r?\n?", data)
    sample = b"".join(line[0][:_SAMPLE_CHARACTERS] for line in islice(telling, _SAMPLE_LINES))
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _lines(data: bytes, encoding: str, source: str) -> Iterator[str]:
    """Decodes as it goes, since a file's whole text would take up to four times its size."""
    file = io.BytesIO(data)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
        for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_LENGTH), ""), 1):
            if len(line) == _MAX_LINE_LENGTH:
                raise InputError(
                    f"Row {number} of {source} has over {_MAX_LINE_LENGTH:,} characters."
                )
            yield line if number > 1 else line.removeprefix("\ufeff")
    except LookupError:
        raise InputError(
            f"{option('encoding')} {quoted(encoding)} is not a text encoding."
        ) from None
    except UnicodeError as error:
        unread = len(getattr(error, "object", b"")) - getattr(error, "start", 0)
        row = data.count(b"\n", 0, file.tell() - unread) + 1
        raise InputError(
            f"Row {row} of {source} is not {encoding} text. If the file is a CSV or TSV table, "
            f"name its encoding with {option('encoding')}."
        ) from None


def _captured(lines: Iterable[str]) -> Iterator[str]:
    """Empties the lines between a balance's readings. A time on its own line joins the next."""
    waiting: list[str] = []
    for line in map(str.strip, lines):
        if is_moment(line):
            waiting, line = [*waiting[-1:], line], ""
        elif balances.CHATTER.fullmatch(line):
            line = ""
        elif line:
            waiting, line = [], " ".join([*waiting, line])
        yield line


def _balance_splitter(sample: list[str]) -> Callable[[str], list[str]] | None:
    """Splits a terminal's capture of a balance, whose lines hold spaces and commas of their own.

    Each line is a reading, perhaps after a time. Returns None for any other file.
    """
    if not sample:
        return None
    late = [_time_and_rest(line) for line in sample[len(sample) // 2 :]]
    lines = [rest for _, rest in late if balances.is_line(rest)]
    # `0,12.5 g` is two cells, and `12,5 g` under a header with a comma may be.
    if any(re.search(r"\d,\d.*[.,]", rest) for rest in lines) or (
        any(re.search(r"\d,\d", rest) for rest in lines) and re.search(r"\D,", sample[0])
    ):
        return None
    if 2 * len(lines) <= len(late) or not any(map(balances.is_reading, lines)):
        return None
    if not any(time for time, _ in late):
        return lambda line: [line.strip()]
    headings = [line for line in sample[: len(sample) // 2] if not _time_and_rest(line)[0]]
    if any(mark in "".join(sample[-2:]) and mark in "".join(headings) for mark in ",;\t|"):
        return None  # it has a header, and the separator of any table
    # Under `Date Time Weight`, the date and the clock are a cell each.
    cuts = 1 + any(re.match(r"(?i)dat\w+ +(time|zeit|uhrzeit) +\S", line) for line in headings)

    def split(line: str) -> list[str]:
        time, rest = _time_and_rest(line)
        return [*time.split(maxsplit=cuts - 1), rest] if time else rest.split(maxsplit=cuts)

    return split


def _time_and_rest(line: str) -> tuple[str, str]:
    match = _STAMPED.fullmatch(line := line.strip())
    return (match["time"], match["rest"]) if match and is_moment(match["time"]) else ("", line)


def _separator(lines: list[str]) -> str:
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
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[-1]


def _text_rows(lines: Iterator[str], separator: str, source: str) -> Iterator[Row]:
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
