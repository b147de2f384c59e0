"""Columns of numbers, with either decimal mark, thousands marks, and units in the cells."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Flags, Floats
from retentate.core.encoding import MAX_LEVELS
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import convertible, is_common_unit, same_unit
from retentate.data_ingest.domain import balances, levels
from retentate.data_ingest.domain.cells import STATUS, Cells
from retentate.data_ingest.domain.text_bytes import (
    blanked,
    flags,
    may_hold,
    or_else,
    parsed_as,
    with_replaced,
)


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:[{thousands}]\d{{3}})+|(?:[ ']\d{{3}})+)"
    return rf"[-+]? *(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_GRAMMARS = {"point": _grammar(".", ","), "comma": _grammar(",", ".")}
_WITH_UNIT = r"^(?P<number>[-+]? *[\d.,](?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?) *(?P<unit>\D.{0,30})?$"
_PLAIN = re.compile(r"-?\d+(?:[.,]\d+)?")
# Two letters or more and no digit, so that a mistyped number is never one.
_WORD = r"[^\d<>]*\pL\pL[^\d]*"


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any form that a column may have."""
    if _PLAIN.fullmatch(cell):
        return True
    text = re.sub(r" ?[×x·] ?10[⁻⁺]?[⁰¹²³⁴-⁹]+", "", re.sub("[−–]", "-", cell[:100]))
    if balances.is_reading(text) or re.fullmatch(f"{levels.WITH_SPREAD}|{levels.WITH_CODE}", text):
        return True
    match = re.match(_WITH_UNIT, text)
    return bool(match and re.search(r"\d", cell) and is_common_unit(match["unit"] or "%"))


def plain_numbers(table: Table, name: str) -> Floats | None:
    """Returns a column of bare numbers that need no other to settle their decimal mark, or None."""
    if table.columns[name].type != "text":
        return table.numbers(name) if table.columns[name].type == "number" else None
    values = parsed_as(_with_points(Cells.of(table, name).text), pa.float64())
    return None if values is None else np.asarray(values.to_numpy(zero_copy_only=False))


def _with_points(text: pa.Array) -> pa.Array:
    return with_replaced(text, ",", ",", ".") if may_hold(text, ",") else text


def bare_numbers(cells: Cells) -> tuple[pa.Array, str] | None:
    """Returns the numbers and the decimal mark that they show, if the column leaves nothing to judge.

    Every finite number that Arrow reads is in the grammar too, so here it is the whole check.
    """
    text = _with_points(cells.text)
    has_commas = text is not cells.text
    if has_commas and may_hold(cells.text, "."):
        return None
    mark, other = ("comma", "point") if has_commas else ("point", "comma")
    sample = cells.sample(sampled=9).to_pylist()
    is_shown = not all(re.fullmatch(_GRAMMARS[other], cell) for cell in sample)
    if not is_shown and may_hold(text, "."):
        return None
    values = parsed_as(text, pa.float64())
    if values is None or not pc.all(pc.is_finite(values)).as_py():
        return None
    return values, mark if is_shown else ""


@dataclass(frozen=True)
class NumberCells:
    """A column that is mostly numbers, before its decimal mark is settled.

    Attributes:
        cells: The column, with marks for no value made null.
        digits: Its text without units.
        units: The unit in each cell, or None if no cell has one.
        readable: For each decimal mark, the cells that are numbers under it.
        written: The text of its marks and coded levels, or None if it has none.
    """

    cells: Cells
    digits: pa.Array
    units: pa.Array | None
    readable: dict[str, Flags]
    written: pa.Array | None = None

    @classmethod
    def recognise(cls, cells: Cells, *, any_word_is_a_mark: bool) -> "NumberCells | None":
        """In a log, any word may stand for a reading. Elsewhere only known ones do."""
        readable = _readable(cells)
        if not (cells.present & ~readable["point"] & ~readable["comma"]).any():
            return cls(cells, cells.text, None, readable)

        marks, coded, faults = map(
            cells.shapes.matching, (STATUS, levels.WITH_CODE, balances.FAULT)
        )
        if weights := balances.as_weights(cells.without(marks | faults)):
            cells, marks = weights[0], marks | faults | weights[1]
        # Elsewhere `Low` and `H` are likelier to be levels of a factor.
        elif any_word_is_a_mark or _may_be_weights(cells):
            marks |= faults
        cells = levels.without_spreads(levels.without_codes(cells) if coded.any() else cells)
        digits, units = _without_units(cells, marks)
        readable = _readable(digits)
        numbers = readable["point"] | readable["comma"]
        is_numeric = 2 * numbers.sum() > (cells.present & ~marks).sum()
        if any_word_is_a_mark:
            marks |= cells.shapes.matching(_WORD)
            # A plant may stand still for most of a log, but labels never take so many values.
            is_numeric = is_numeric or (
                2 * numbers.sum() > (cells.present & ~marks).sum()
                and len(pc.unique(digits.text.filter(numbers))) > MAX_LEVELS
            )
        if not is_numeric:
            return None
        written = blanked(cells.written, ~(marks | coded)) if (marks | coded).any() else None
        return cls(cells.without(marks), blanked(digits.text, marks), units, readable, written)

    @property
    def evident_mark(self) -> str:
        """The decimal mark that this column's own values show, if any."""
        point, comma = (int(self.readable[mark].sum()) for mark in ("point", "comma"))
        return "" if point == comma else "point" if point > comma else "comma"

    def typed(self, if_points: str, if_commas: str) -> tuple[pa.Array, str]:
        """Returns the numbers, and the unit that their cells give.

        Args:
            if_points: The decimal mark to take if the only clue is like 1.234; empty to refuse.
            if_commas: The same for 1,234.
        """
        mark = self.evident_mark or self._settled_mark(if_points, if_commas)
        unreadable = self.cells.present & ~self.readable[mark]
        if unreadable.any():
            other = self.readable["point" if mark == "comma" else "comma"][unreadable.argmax()]
            raise self.cells.fault(
                unreadable,
                f"but other rows have a decimal {mark}. Use one mark throughout."
                if other
                else "which is not a number. Correct or empty the cell, or keep the column as "
                f"text with {option('text_columns')}.",
            )
        plain = self.digits
        for sign in (" ", "'", "+", "," if mark == "point" else "."):
            plain = pc.replace_substring(plain, sign, "") if may_hold(plain, sign) else plain
        values = pc.cast(_with_points(plain), pa.float64())
        if (overflow := flags(pc.is_inf(values))).any():
            raise self.cells.fault(overflow, "which is too large a number.")
        return values, self._unit(values)

    def _settled_mark(self, if_points: str, if_commas: str) -> str:
        for sign, mark in ((",", if_commas), (".", if_points)):
            if not may_hold(self.digits, sign):
                continue
            marked = flags(pc.match_substring(self.digits, sign)) & self.readable["point"]
            if marked.any() and not mark:
                raise self.cells.fault(
                    marked,
                    f"where {quoted(sign)} could be a thousands mark or a decimal mark. "
                    f"Say which with {option('decimal', 'point')} or {option('decimal', 'comma')}.",
                )
            if marked.any():
                return mark
        return "point"

    def _unit(self, values: pa.Array) -> str:
        if self.units is None:
            return ""
        counts = pc.value_counts(self.units.drop_null()).to_pylist()
        usual, *others = (c["values"] for c in sorted(counts, key=lambda c: -c["counts"]))
        odd = pa.array([other for other in others if not same_unit(usual, other)], pa.string())
        if len(odd) and (different := flags(pc.is_in(self.units, odd))).any():
            raise self.cells.fault(different, f"but other rows are in {usual}. Use one unit.")
        if usual == "%":
            sizes = np.abs(values.to_numpy(zero_copy_only=False))
            signed = flags(self.units.is_valid())
            fractions = (
                ~signed & (sizes > 0) & (sizes <= 1) & (10 * sizes < np.median(sizes[signed]))
            )
            if fractions.any():
                raise self.cells.fault(
                    fractions, "which could be a fraction, but other rows are in %. Use one form."
                )
        return str(usual)


def _may_be_weights(cells: Cells) -> bool:
    unit = cells.table.columns[cells.name].unit
    return len(cells.table.columns) == 1 or bool(unit and convertible(unit, "g"))


def _readable(cells: Cells) -> dict[str, Flags]:
    return {mark: cells.shapes.matching(grammar) for mark, grammar in _GRAMMARS.items()}


def _without_units(cells: Cells, marks: Flags) -> tuple[Cells, pa.Array | None]:
    """Returns the cells that are no marks, less their units; and those units."""
    most_units = 20  # a column with more different endings is text
    groups = cells.shapes.groups(_WITH_UNIT)
    if not (groups["unit"].present & ~marks).any():
        return cells.without(marks), None
    suffixes = blanked(groups["unit"].text.fill_null(""), marks | ~groups["number"].present)
    coded = suffixes.dictionary_encode()
    tried = coded.dictionary[:most_units].to_pylist()
    is_unit = np.array([*map(is_common_unit, tried), False])
    has_unit = is_unit.take(coded.indices.fill_null(most_units).to_numpy(), mode="clip")
    if not has_unit.any():
        return cells.without(marks), None
    digits = or_else(blanked(groups["number"].text, ~has_unit), blanked(cells.text, marks))
    return replace(cells, text=digits), blanked(suffixes, ~has_unit)
