"""Columns of numbers, with either decimal mark, thousands marks, and units in the cells."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Flags
from retentate.core.names import quoted
from retentate.core.table import Column
from retentate.core.units import is_common_unit
from retentate.data_ingest.domain.cells import Cells, flags, matching


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:[{thousands}]\d{{3}})+|(?:[ ']\d{{3}})+)"
    return rf"[-+]? *(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_GRAMMARS = {"point": _grammar(".", ","), "comma": _grammar(",", ".")}
_WITH_UNIT = r"^(?P<number>[-+]? *[\d.,](?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?) *(?P<unit>\D.{0,30})?$"
_MAX_UNITS_TRIED = 20


def is_number(cell: str) -> bool:
    match = re.match(_WITH_UNIT, cell[:100].replace("−", "-"))
    return bool(match and re.search(r"\d", cell) and is_common_unit(match["unit"] or "%"))


@dataclass(frozen=True)
class NumberCells:
    """A column that is mostly numbers, before its decimal mark is settled.

    Attributes:
        cells: The column.
        digits: Its text without units.
        units: The unit in each cell, or None if no cell has one.
        readable: For each decimal mark, the cells that are numbers under it.
    """

    cells: Cells
    digits: pa.Array
    units: pa.Array | None
    readable: dict[str, Flags]

    @classmethod
    def recognise(cls, cells: Cells) -> "NumberCells | None":
        digits, units = cells.text, None
        readable = {mark: matching(digits, grammar) for mark, grammar in _GRAMMARS.items()}
        if (cells.present & ~readable["point"] & ~readable["comma"]).any():
            digits, units = _without_units(cells.text)
            readable = {mark: matching(digits, grammar) for mark, grammar in _GRAMMARS.items()}
        is_numeric = cells.mostly(readable["point"] | readable["comma"])
        return cls(cells, digits, units, readable) if is_numeric else None

    @property
    def evident_mark(self) -> str:
        """The decimal mark that this column's own values show, if any."""
        point, comma = (int(self.readable[mark].sum()) for mark in ("point", "comma"))
        return "" if point == comma else "point" if point > comma else "comma"

    def typed(self, if_points: str, if_commas: str) -> Column:
        """Converts the column.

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
                "text with --text.",
            )
        plain = self.digits
        for sign in (" ", "'", "+", "," if mark == "point" else "."):
            plain = pc.replace_substring(plain, sign, "")
        values = pc.cast(pc.replace_substring(plain, ",", "."), pa.float64())
        if (overflow := flags(pc.is_inf(values))).any():
            raise self.cells.fault(overflow, "which is too large a number.")
        return Column(values, self._unit())

    def _settled_mark(self, if_points: str, if_commas: str) -> str:
        for sign, mark in ((",", if_commas), (".", if_points)):
            marked = flags(pc.match_substring(self.digits, sign)) & self.readable["point"]
            if marked.any() and not mark:
                raise self.cells.fault(
                    marked,
                    f"where {quoted(sign)} could be a thousands mark or a decimal mark. "
                    "Say which with --decimal point or --decimal comma.",
                )
            if marked.any():
                return mark
        return "point"

    def _unit(self) -> str:
        if self.units is None:
            return ""
        first = str(self.units.drop_null()[0])
        if (different := flags(pc.not_equal(self.units, first))).any():
            raise self.cells.fault(different, f"but earlier rows are in {first}. Use one unit.")
        return first


def _without_units(text: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    parts = pc.extract_regex(text, _WITH_UNIT)
    suffixes = pc.struct_field(parts, "unit")
    tried = pc.unique(suffixes.drop_null())[:_MAX_UNITS_TRIED].to_pylist()
    has_unit = pc.is_in(suffixes, pa.array(list(filter(is_common_unit, tried)), suffixes.type))
    if not np.any(flags(has_unit)):
        return text, None
    digits = pc.if_else(has_unit, pc.struct_field(parts, "number"), text)
    return digits, pc.if_else(has_unit, suffixes, None)
