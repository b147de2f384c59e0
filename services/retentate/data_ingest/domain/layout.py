"""Finds the table in a sheet: its header, its units row, and which rows are data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.units import is_common_unit
from retentate.data_ingest.domain.cells import MISSING, STATUS
from retentate.data_ingest.domain.limits import MAX_HEADER_LENGTH
from retentate.data_ingest.domain.numbers import is_number
from retentate.data_ingest.domain.sheets import Row
from retentate.data_ingest.domain.times import is_moment

_SUMMARY_WORD = re.compile(
    r"(?i)(grand )?(totals?|sum|summe|gesamt|average|avg|mean|mittelwert"
    r"|st\.? ?dev|合计|合計|итого):?"
)
_STATISTIC = re.compile(r"(?i)(max|min)(imum)?\.?:?|median:?|count:?")


def _is_value(cell: str) -> bool:
    return cell == "+" or is_number(cell) or is_moment(cell)


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)


def _counts_against_numbers(cell: str) -> bool:
    return _is_word(cell) and not re.fullmatch(STATUS, cell[:100])


def _at(cells: list[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


@dataclass(frozen=True)
class Layout:
    """Where the table is.

    Attributes:
        names: A distinct name for each column; empty where the header has none.
        units: The units row's entry for each column.
        groups: For each column, its entry in the row above the header.
        heading: The header and units rows as written, since loggers repeat them.
        last_heading_row: Data begins after this row.
        typed: The columns that hold numbers or times.
    """

    names: list[str]
    units: list[str]
    groups: list[str]
    heading: list[list[str]]
    last_heading_row: int
    typed: list[int]

    def data_rows(self, rows: Iterable[Row], skipped: list[int]) -> Iterator[Row]:
        """Yields the rows of data, and adds to `skipped` those that are remarks or totals."""
        possible_totals: list[Row] = []
        for number, cells in rows:
            if number <= self.last_heading_row:
                continue
            if not (cells and cells[0][:1].isdigit()):
                filled = [column for column, cell in enumerate(cells) if cell.strip()]
                if not filled:
                    continue
                label = cells[filled[0]].strip()
                is_total = bool(_SUMMARY_WORD.fullmatch(label))
                # These may be levels too, in a column of text.
                is_statistic = is_total or _STATISTIC.fullmatch(label)
                if (is_statistic and filled[0] in self.typed) or self._is_remark(
                    cells, filled, label
                ):
                    skipped.append(number)
                    continue
                if is_total:  # in a text column, it is a total only if no data follows
                    possible_totals.append((number, cells))
                    continue
            if possible_totals:
                yield from possible_totals
                possible_totals.clear()
            yield number, cells
        skipped.extend(number for number, _ in possible_totals)

    def _is_remark(self, cells: list[str], filled: list[int], label: str) -> bool:
        if cells in self.heading or label.startswith(("```", "# ")):
            return True
        alone = len(filled) == 1 and len(self.typed) > 1 and filled[0] in self.typed
        return alone and _is_word(label) and not label[0].isdigit()


def find_layout(head: list[Row], header_row: int, source: str) -> Layout | None:
    """Finds the layout from a sheet's first rows, none of them blank. None means no table."""
    below = [row for row in head if row[0] > header_row]
    if not below:
        return None
    lower_half = [cells for _, cells in below[len(below) // 2 :]]
    width = max(map(len, lower_half))
    values = [sum(_is_value(_at(cells, c)) for cells in lower_half) for c in range(width)]
    words = [
        sum(_counts_against_numbers(_at(cells, c)) for cells in lower_half) for c in range(width)
    ]
    typed = [c for c in range(width) if values[c] and values[c] >= words[c]]
    used = [c for c in range(width) if values[c] or words[c]]

    if header_row:
        header = next((i for i, row in enumerate(head) if row[0] == header_row), None)
        if header is None:
            raise InputError(f"Row {header_row} of {source} is empty, so it cannot be the header.")
    else:
        header = _header_position([cells for _, cells in head], typed, used)
    if header is None:
        first = next(number for number, cells in head if _is_data(cells, typed))
        return Layout([f"column {c + 1}" for c in range(width)], [], [], [], first - 1, typed)

    heading = [head[header]]
    if typed and header + 1 < len(head) and _is_units_row(head[header + 1][1]):
        heading.append(head[header + 1])
    groups = _groups(head[header - 1][1] if header else [], len(heading[0][1]))
    return Layout(
        distinct_names(heading[0][1], groups, source),
        [_unit(cell) for _, cells in heading[1:] for cell in cells],
        groups,
        [cells for _, cells in heading],
        heading[-1][0],
        typed,
    )


def _is_data(cells: list[str], typed: list[int]) -> bool:
    values = sum(_is_value(_at(cells, column)) for column in typed)
    return values > len(typed) / 2 and not any(
        _counts_against_numbers(_at(cells, column)) for column in typed
    )


def _header_position(rows: list[list[str]], typed: list[int], used: list[int]) -> int | None:
    """Of the rows above the data, picks the one that names most columns; of equals, the lowest."""

    def coverage(position: int) -> int:
        return sum(bool(_at(rows[position], column)) for column in used)

    starts = [position for position, cells in enumerate(rows) if _is_data(cells, typed)]
    if not starts:
        return max(range(len(rows)), key=coverage)

    def rank(position: int) -> tuple[bool, bool, int, int]:
        cells = rows[position]
        only_words = not any(_is_value(_at(cells, column)) for column in typed)
        # A mistyped number in the first row of data is a word too.
        mistyped = all(re.match(r"[-+]?\d", _at(cells, column)) for column in typed)
        under_header = position > 0 and coverage(position - 1) == len(used)
        is_units = under_header and _is_units_row(cells)
        return not is_units, only_words and not mistyped, coverage(position), position

    # A line of export details, such as "Area,3.77", can pass for data above the real header.
    start = next((p for p in starts if p + 1 in starts), starts[0])
    candidates = [
        position
        for position in range(start)
        if 2 * coverage(position) >= len(used)
        and any(_is_word(_at(rows[position], column)) for column in typed)
    ]
    return max(candidates, key=rank, default=None)


def _unit(cell: str) -> str:
    text = cell.strip()
    inner = text[1:-1].strip() if text[:1] + text[-1:] in ("()", "[]") else text
    return "" if inner.lower() in MISSING else inner


def _is_units_row(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    like_units = [
        cell[0] in "([-–" or is_common_unit(cell) or bool(re.fullmatch(r"(?i)[dmyhs:/. -]+", cell))
        for cell in filled
    ]
    return 2 * sum(like_units) >= len(filled) and not any(map(_is_value, filled))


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
            f"The column name {quoted(longest)} in {source} is over {MAX_HEADER_LENGTH} characters."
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
