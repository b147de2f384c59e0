"""Finds the table in a sheet: its header, its units row, and which rows are data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.errors import InputError
from retentate.core.names import matching_columns, quoted
from retentate.core.units import is_common_unit
from retentate.data_ingest.domain import balances
from retentate.data_ingest.domain.cells import MISSING, STATUS
from retentate.data_ingest.domain.limits import MAX_HEADER_LENGTH, MAX_HEADING_ROWS
from retentate.data_ingest.domain.numbers import is_number
from retentate.data_ingest.domain.sheets import Block, Sheet
from retentate.data_ingest.domain.text_bytes import are_digits, filled, first_bytes, flags, matching
from retentate.data_ingest.domain.times import is_moment

_SUMMARY_WORD = re.compile(
    r"(?i)(grand )?(totals?|sum|summe|gesamt|average|avg|mean|mittelwert"
    r"|st(andard|d)?\.? ?(dev(iation)?|err(or)?)\.?|合计|合計|итого):?"
)
_STATISTIC = re.compile(r"(?i)(max|min)(imum)?\.?:?|(median|count|s\.?[de]\.?|std|r?sd|cv):?")
_COMMENT_MARKS = ("#", "##", "%", "%%", "//", "!")
_PLAIN_CELLS = re.compile(r"(?<![^\0])(?:-?[0-9]++(?:[.,][0-9]++)?+\0)++")
# A comment, a Markdown fence, or a row of WinCC's own such as `$RT_OFF$`.
_NO_DATA = re.compile(r"(?s)(```|# |\$RT_\w+\$).*")


def _is_value(cell: str) -> bool:
    return cell == "+" or is_moment(cell) or is_number(cell)


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)


def _counts_against_numbers(cell: str) -> bool:
    return _is_word(cell) and not (re.fullmatch(STATUS, cell[:100]) or balances.is_status(cell))


def _unplain(cells: Sequence[str]) -> list[str]:
    """Returns the cells that need a closer look, which in a wide table are few. None holds a zero byte."""
    return _PLAIN_CELLS.sub("", "\0".join([*cells, ""])).split("\0")[:-1]


def _at(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


@dataclass(frozen=True)
class Layout:
    """Where the table is.

    Attributes:
        names: A distinct name for each column; empty where the header has none.
        titles: The same as they are written, and so perhaps repeated.
        units: The units row's entry for each column.
        groups: For each column, its entry in the row above the header.
        heading: The header and units rows as written, since loggers repeat them.
        last_heading_row: Data begins after this row.
        typed: The columns that hold numbers or times.
        is_spaced: Whether spaces separate the cells, so that a comment has several.
    """

    names: list[str]
    titles: list[str]
    units: list[str]
    groups: list[str]
    heading: list[list[str]]
    last_heading_row: int
    typed: list[int]
    is_spaced: bool

    def data_in(self, blocks: Iterable[Block]) -> tuple[list[Block], list[int]]:
        """Returns the rows of data, and the numbers of the rows that are remarks or totals."""
        below = [block.where(block.numbers > self.last_heading_row) for block in blocks]
        skipped, possible_totals = list[int](), list[int]()
        for number, cells in (row for block in below for row in self._doubtful(block).rows()):
            used = [column for column, cell in enumerate(cells) if cell]
            if self._is_remark(cells, used):
                skipped.append(number)
            elif _SUMMARY_WORD.fullmatch(cells[used[0]]):
                possible_totals.append(number)
        # In a column of text, `Total` may be a level, unless no data follows it.
        doubted = skipped + possible_totals
        last = max(
            (b.numbers[~np.isin(b.numbers, doubted)].max(initial=0) for b in below), default=0
        )
        skipped += [number for number in possible_totals if number > last]
        data = [block.where(~np.isin(block.numbers, skipped)) for block in below]
        return [block for block in data if len(block.numbers)], sorted(skipped)

    def _doubtful(self, block: Block) -> Block:
        """Finds the few rows that may be no data, so that the many need no look from Python."""
        labels = block.labels
        worded = ~are_digits(first_bytes(labels))
        if not worded.any():
            return block.where(worded)
        known = [next(filter(None, cells)) for cells in self.heading]
        coded = labels.filter(worded).dictionary_encode()
        words = coded.dictionary
        is_odd = flags(pc.is_in(words, pa.array(known, pa.string())))
        for pattern in (_SUMMARY_WORD, _STATISTIC, _NO_DATA):
            is_odd |= matching(words, pattern.pattern)
        if self.is_spaced:
            is_odd |= flags(pc.starts_with(words, "#")) | matching(words, "(%|//|!).*")
        doubtful = worded.copy()
        doubtful[worded] = is_odd[coded.indices.to_numpy()]
        if len(self.typed) > 1:
            doubtful |= worded & (sum(filled(c).astype(np.int16) for c in block.columns) == 1)
        return block.where(doubtful)

    def _is_remark(self, cells: list[str], filled: list[int]) -> bool:
        label = cells[filled[0]]
        if cells in self.heading or _NO_DATA.fullmatch(label):
            return True
        if self.is_spaced and label.startswith(_COMMENT_MARKS):
            return True
        is_alone = len(filled) == 1 and len(self.typed) > 1 and _is_word(label)
        is_statistic = _SUMMARY_WORD.fullmatch(label) or _STATISTIC.fullmatch(label)
        return filled[0] in self.typed and bool(is_alone or is_statistic)


def find_layout(sheet: Sheet, header_row: int, source: str, wanted: Sequence[str]) -> Layout | None:
    """Finds the layout from a sheet's first rows and the `wanted` columns. None means no table."""
    written = sheet.head(MAX_HEADING_ROWS)
    below = [cells for number, cells in written if number > header_row]
    # A balance may be overloaded for most of a log, and such rows say nothing of the columns.
    telling = [cells for cells in below if not any(map(balances.is_status, _unplain(cells)))]
    below = telling if any(map(_is_value, telling[-1] if telling else ())) else below
    if not below:
        return None
    lower_half = below[len(below) // 2 :]
    is_spaced = sheet.separator == " "
    marks = _COMMENT_MARKS if is_spaced else ()
    lower_half = [cells for cells in lower_half if not cells[0].startswith(marks)] or lower_half
    width = max(map(len, lower_half))
    head = [(number, _aligned(cells, width, sheet.separator)) for number, cells in written]
    values, words = [], []
    for column in zip_longest(*lower_half, fillvalue=""):
        others = Counter(_unplain(column))
        values.append(len(column) - sum(n for cell, n in others.items() if not _is_value(cell)))
        words.append(sum(n for cell, n in others.items() if _counts_against_numbers(cell)))
    typed = [c for c in range(width) if values[c] and values[c] >= words[c]]
    used = [c for c in range(width) if values[c] or words[c]]

    if header_row:
        header = next((i for i, row in enumerate(head) if row[0] == header_row), None)
        if header is None:
            raise InputError(f"Row {header_row} of {source} is empty, so it cannot be the header.")
    else:
        header = _header_position([cells for _, cells in head], typed, used, wanted)
    if header is None:
        first = next(
            number for number, cells in head if _is_data(cells, typed) or _is_status(cells)
        )
        names = [f"column {c + 1}" for c in range(width)]
        return Layout(names, names, [], [], [], first - 1, typed, is_spaced)

    heading = [head[header]]
    rest = (block for block in sheet.blocks if block.numbers.max(initial=0) > heading[0][0])
    if (
        is_spaced
        and typed
        and len(heading[0][1]) > max((len(b.columns) for b in rest), default=width)
    ):
        raise InputError(
            f"Row {heading[0][0]} of {source} has {len(heading[0][1])} names for {width} columns. "
            "Spaces separate the columns, so put quotes around each name that contains a space, or "
            "save the file with commas or tabs."
        )
    if typed and header + 1 < len(head) and _is_units_row(head[header + 1][1]):
        heading.append(head[header + 1])
    groups = _groups(head[header - 1][1] if header else [], len(heading[0][1]))
    return Layout(
        distinct_names(heading[0][1], groups, source),
        [" ".join(cell.split()) for cell in heading[0][1]],
        [_unit(cell) for _, cells in heading[1:] for cell in cells],
        groups,
        [cells for _, cells in written[header : header + len(heading)]],
        heading[-1][0],
        typed,
        is_spaced,
    )


def _aligned(cells: list[str], width: int, separator: str) -> list[str]:
    """Undoes what gives a header more cells than the data: a comment mark, or a space before a unit."""
    if len(cells) <= width:
        return cells
    names = cells[1:] if cells[0] in _COMMENT_MARKS and len(cells) > 1 else cells
    if separator == " " and len(names) > width:
        names = re.findall(r"[^\0]+(?:\0[(\[][^)\]]*[)\]])?", "\0".join(names))
    return [name.replace("\0", " ") for name in names] if len(names) == width else cells


def _is_data(cells: list[str], typed: list[int]) -> bool:
    others = _unplain([_at(cells, column) for column in typed])
    return not any(map(_counts_against_numbers, others)) and (
        sum(not _is_value(cell) for cell in others) < len(typed) / 2
    )


def _is_status(cells: list[str]) -> bool:
    """Whether a row is a balance's status line, perhaps beside its time."""
    words = list(islice(filter(_is_word, cells), 2))
    return len(words) == 1 and not _counts_against_numbers(words[0])


def _header_position(
    rows: list[list[str]], typed: list[int], used: list[int], wanted: Sequence[str]
) -> int | None:
    """Of the rows above the data, picks the one that names most columns; of equals, the lowest."""

    def coverage(position: int) -> int:
        return sum(bool(_at(rows[position], column)) for column in used)

    starts = (position for position, cells in enumerate(rows) if _is_data(cells, typed))
    if (first := next(starts, None)) is None:
        return max(range(len(rows)), key=coverage)

    def rank(position: int) -> tuple[int, bool, bool, int, int]:
        cells = rows[position]
        only_words = not any(_is_value(_at(cells, column)) for column in typed)
        # A mistyped number in the first row of data is a word too.
        mistyped = all(re.match(r"[-+]?\d", _at(cells, column)) for column in typed)
        under_header = position > 0 and coverage(position - 1) == len(used)
        is_units = under_header and _is_units_row(cells)
        named = sum(bool(matching_columns(name, cells)) for name in wanted)
        return named, not is_units, only_words and not mistyped, coverage(position), position

    # A line of export details, such as "Area,3.77", can pass for data above the real header.
    start = next((p for p, after in pairwise(chain([first], starts)) if after == p + 1), first)
    candidates = [
        position
        for position in range(start)
        if 2 * coverage(position) >= len(used)
        and not _is_status(rows[position])
        and any(_is_word(_at(rows[position], column)) for column in typed)
    ]
    return max(candidates, key=rank) if len(candidates) > 1 else next(iter(candidates), None)


def _unit(cell: str) -> str:
    text = cell.removeprefix("#").strip()
    inner = text[1:-1].strip() if text[:1] + text[-1:] in ("()", "[]") else text
    return "" if inner.lower() in MISSING else inner


def _is_units_row(cells: list[str]) -> bool:
    entries = [cell.strip() for cell in cells if cell.strip()]
    like_units = (
        cell[0] in "([-–" or is_common_unit(cell) or bool(re.fullmatch(r"(?i)[dmyhs:/. -]+", cell))
        for cell in entries
    )
    return not any(map(_is_value, entries)) and 2 * sum(like_units) >= len(entries)


def _groups(cells: list[str], width: int) -> list[str]:
    """A merged cell names the columns to its right as well. A lone entry is a title."""
    if sum(bool(cell.strip()) for cell in cells) < 2:
        return []
    groups = [""]
    for column in range(width):
        groups.append(" ".join(_at(cells, column).split())[:MAX_HEADER_LENGTH] or groups[-1])
    return groups[1:]


def distinct_names(header: list[str], groups: list[str], source: str) -> list[str]:
    """Tells equal names apart by the group row above them, or else by number."""
    names = [" ".join(cell.split()) for cell in header]
    names[0] = names[0].removeprefix("# ")
    if len(longest := max(names, key=len)) > MAX_HEADER_LENGTH:
        raise InputError(
            f"The column name {quoted(longest)} in {source} is over {MAX_HEADER_LENGTH} characters. "
            "Shorten it."
        )
    counts = Counter(names)
    for column, group in enumerate(groups):
        if names[column] and counts[names[column]] > 1:
            names[column] = f"{group} {names[column]}".strip()
    counts = Counter(names)
    return [
        f"#{column + 1} {name}" if name and counts[name] > 1 else name
        for column, name in enumerate(names)
    ]
