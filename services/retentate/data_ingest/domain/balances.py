"""The lines that balances print: Mettler Toledo, Sartorius, Ohaus, Kern and A&D."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from retentate.core.arrays import Flags
from retentate.data_ingest.domain.cells import Cells
from retentate.data_ingest.domain.text_bytes import flags, may_hold, or_else

# Stable or not, and net, gross or tare. Permeate keeps a balance unstable, so all count.
_BEFORE = (
    r"(?:SI?[ ]+[SD]|S[SD]?|ST|US|WT|QT|NT|GS|TR|NET|Net|GROSS|Gross|TARE|Tare|[NGTM]1?#?|[?*])"
)
_AFTER = r"(?:NET|Net|GS|NT|PT|[NGTBSU?*!])"
_UNIT = r"(?i:[mk]?g|gr|lb|oz)"
_DIGITS = r"\d[\d.,]*(?:\[\d\])?"
LINE = (
    rf"(?P<before>(?:{_BEFORE}[ ,:]*)*)(?P<sign>[-+]?) *(?P<digits>{_DIGITS})"
    rf"(?:[ ,]*(?P<unit>{_UNIT}))?(?P<after>(?: +{_AFTER}|[?*])*)"
)
# Overload, underload, busy, and commands that were not understood.
FAULT = (
    r"SI? *[-+I]|Stat\b.*|OL\b.*|EC, ?E\d+|[-+]? *9{6,}E\+?\d+|-*O[LF]-*"
    r"|(?i:hi(?:gh)?|low?|(?:over|under) ?load|err(?:or)?\.? *[\d.]*)|-?E[STL]?|[HL]{1,2}"
)
# Echoed commands, counters, rules and a terminal's banner, none of which is a reading.
CHATTER = re.compile(r"SI?R?|I?P|Q|No\.? ?\d+|[-=_*]{4,}|=~=~.*")
_LINE, _FAULT = re.compile(LINE), re.compile(FAULT)
_COMMA_IN_LINE = re.compile(
    rf"(?:ST|US|QT|OL),(?:(?:GS|NT|TR),)? *[-+][ \d.]+(?:E\+\d+)?(?:,? *{_UNIT})?|EC,E\d+"
)


def is_reading(cell: str) -> bool:
    """Whether a cell is plainly a balance's line, and not a label such as `N 1` or `T2`."""
    match = _LINE.fullmatch(cell[:100])
    return bool(match and (match["unit"] or (match["before"] and match["sign"])))


def is_line(cell: str) -> bool:
    return bool(_LINE.fullmatch(cell[:100]))


def is_status(cell: str) -> bool:
    """Whether a cell is what a balance prints in place of a weight."""
    return bool(_FAULT.fullmatch(cell[:100]))


def rejoined(cells: list[str]) -> list[str]:
    """Puts together a line such as `ST,+0012.34 g`, which a comma-separated file has split."""
    for first, cell in enumerate(cells):
        if cell in ("ST", "US", "QT", "OL", "EC"):
            for end in range(min(first + 4, len(cells)), first + 1, -1):
                if _COMMA_IN_LINE.fullmatch(line := ",".join(cells[first:end]).strip()):
                    return [*cells[:first], line, *cells[end:]]
    return cells


def as_weights(cells: Cells) -> tuple[Cells, Flags] | None:
    """Returns a column of balance lines as numbers with units, and the lines that are tares."""
    sample = cells.sample().to_pylist()
    readings = [match for cell in sample if is_reading(cell) and (match := _LINE.fullmatch(cell))]
    if not readings or 2 * sum(map(is_line, sample)) <= len(sample):
        return None
    shapes, groups = cells.shapes, cells.shapes.groups(f"^{LINE}$")
    before, sign, unit, after = (
        groups[name].of_shapes.fill_null("") for name in ("before", "sign", "unit", "after")
    )
    marks = pc.binary_join_element_wise(before, after, " ")
    tare, gross = (
        shapes.each(flags(pc.match_substring_regex(marks, rf"(?i)\b(?:{words})1?\b")))
        for words in ("T|TR|PT|TARE", "G|GS|B|GROSS")
    )
    kinds = (tare + np.int8(2) * gross)[groups["digits"].present]
    if np.count_nonzero(np.diff(kinds)) > max(4, len(kinds) / 4):
        raise cells.fault(
            tare | gross,
            "which is a tare or gross weight, but other rows have the net weight. Keep one "
            "kind of line.",
        )
    digits = groups["digits"].text
    for bracket in "[]":
        digits = pc.replace_substring(digits, bracket, "") if may_hold(digits, bracket) else digits
    digits = pc.utf8_rtrim(digits, ",") if may_hold(digits, ",") else digits
    sign, unit = (text.take(shapes.index) for text in (sign, pc.ascii_lower(unit)))
    weights = pc.binary_join_element_wise(sign, digits, unit, "")
    return replace(cells, text=or_else(weights, cells.text)), tare
