"""Numbers as tables of runs print them: `56.2 ± 0.6`, `40 (0)`, and the levels `-`, `0` and `+`."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Floats
from retentate.core.options import option
from retentate.data_ingest.domain.cells import Cells
from retentate.data_ingest.domain.text_bytes import matching

_NUMBER = r"[-+]? *[\d.,]*\d(?:[eE][-+]?\d+)?"
# Letters after the spread say which means differ significantly.
WITH_SPREAD = (
    rf"\(?({_NUMBER}) *(%?) *\(?(?:±|\+/?-) *{_NUMBER}\)?(?: ?[a-fA-F](?:,?[a-fA-F]){{0,3}}\**$|\*+$)?"
    r"(.*)"
)
WITH_CODE = rf"({_NUMBER})([^\d(\[]{{0,12}}?) *[(\[] *({_NUMBER}[^\d)\]]{{0,12}}|[-+]? *[α+–-]|[-+]a) *[)\]]"
_SIGN = r"[-+–—0]|[-+]?1"
_AXIAL = r"[-+]?α|[-+]?[aA]|--|\+\+"
# No design has an axial run further out than this, in coded units.
_LARGEST_CODE = 4
_MOST_MISTYPED = 0.15  # beside the signs; more would be a level of their own


def coded_signs(cells: Cells) -> pa.Array | None:
    """Returns -1, 0 and 1 for a column of signs. Only a plus shows that a dash is not a gap."""
    if not pc.any(pc.starts_with(cells.sample(), "+")).as_py():
        return None
    text = pc.replace_substring(pc.utf8_normalize(cells.written, "NFKC"), "−", "-")
    signs, axial = matching(text, _SIGN), matching(text, _AXIAL)
    odd = cells.present & ~signs & ~axial
    if not matching(text, r"\+").any() or odd.sum() > _MOST_MISTYPED * signs.sum():
        return None
    if odd.any():
        raise cells.fault(
            odd,
            "but other rows have -, 0 or +. Correct the cell, or keep the column as text "
            f"with {option('text_columns')}.",
        )
    if axial.any():
        raise cells.fault(
            axial, "which is an axial level with no distance. Write its coded value, such as 1.68."
        )
    values = matching(text, r"\+1?|1").astype(float) - matching(text, r"[-–—]1?")
    return pa.array(values, mask=~signs)


def without_spreads(cells: Cells) -> Cells:
    if not cells.shapes.matching(WITH_SPREAD).any():
        return cells
    return replace(
        cells, text=pc.replace_substring_regex(cells.text, f"^{WITH_SPREAD}$", r"\1\2\3")
    )


def without_codes(cells: Cells) -> Cells:
    """Keeps the actual level, whether it or its code is the one in brackets."""
    outer, inner = (
        pc.replace_substring_regex(cells.text, f"^{WITH_CODE}$", kept) for kept in (r"\1\2", r"\3")
    )
    coded = matching(cells.text, WITH_CODE)
    pairs = pc.unique(pc.binary_join_element_wise(outer, inner, "\n").filter(coded))[:100]
    levels = {tuple(map(_leading_number, pair.split("\n", 1))) for pair in pairs.to_pylist()}
    codes, actual = (np.unique(column) for column in zip(*levels, strict=True))
    # A level has one code, where a mean in front of its deviation has any.
    paired = len(levels) == len(codes) == len(actual) and np.isfinite(actual).all()
    codes_first = paired and _are_codes(codes) and not _are_codes(actual)
    return replace(cells, text=inner if codes_first else outer)


def _leading_number(text: str) -> float:
    match = re.match(r"[-+]?\d*\.?\d+", text.replace(",", ".").replace(" ", ""))
    return float(match[0]) if match else np.nan


def _are_codes(values: Floats) -> bool:
    spans_zero = {-1, 1} <= set(values) or 0 < values.max() == -values.min()
    return bool(spans_zero and np.abs(values).max() <= _LARGEST_CODE and len(values) <= 9)
