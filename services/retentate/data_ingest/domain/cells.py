"""The text of one column, with what is needed to point at a cell in a message."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Flags, Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.table import Column, Table
from retentate.data_ingest.domain.shapes import Shapes
from retentate.data_ingest.domain.text_bytes import (
    Bytes,
    are_digits,
    blanked,
    bytes_of,
    filled,
    first_bytes,
    flags,
    last_bytes,
    lengths,
)

# What people, loggers and spreadsheets write where there is no value. None ends in a digit.
MISSING = frozenset(
    {
        *("", "-", "--", "---", "–", "—", "na", "n/a", "n.a.", "n.d.", "nan", "null", "none"),
        *(
            "*",
            ".",
            "•",
            "inf",
            "-inf",
            "1.#qnan",
            "-1.#ind",
            "1.#inf",
            "-1.#inf",
            "infinity",
            "-infinity",
        ),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"),
    }
)
# What historians and controllers write in place of a reading.
STATUS = (
    r"(?i)\[-?\d+\].*|bad(?:[ _]?[a-z][a-z _/]*)?(?: *[(\[].*)?"
    r"|i/o timeout|(?:scan )?time ?out|shut ?down|intf shut"
    r"|comms? (?:fail(?:ure)?|error|loss)|no (?:good )?(?:data|result|sample|value|signal).*|scan off"
    r"|calc (?:failed|off|overflow)|pt created|configure|not connect(?:ed)?|out of serv(?:ice)?"
    r"|(?:over|under)[ -]?(?:range|flow|load)|err(?:or)?\.?[ -]?[\d.]*|fail(?:ed)?|fault|invalid|missing"
    r"|(?:arc )?off-?line|unit down|uncertain|questionable|tag not found|\?+|#+|\*\*+"
)
DAY_US = 86_400e6  # microseconds in a day
_LAST_ASCII = 127


@dataclass(frozen=True)
class Cells:
    """A text column of `table`. `text` has plain digits and signs, and is null where a value is missing."""

    table: Table
    name: str
    text: pa.Array

    @classmethod
    def of(cls, table: Table, name: str) -> "Cells":
        text = table.columns[name].values
        if bytes_of(text).max(initial=0) > _LAST_ASCII:
            # Normalising alone would turn the footnote in 50² into 502.
            text = pc.replace_substring_regex(text, r"(\d)([⁻⁺]?[⁰¹²³⁴-⁹])", r"\1^\2")
            text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "’", "'")
            # A dash that opens a number is a minus. One between numbers is a range.
            text = pc.replace_substring_regex(text, r"(^|[(\[eE])[–—‐‒] *([\d.,α])", r"\1-\2")
            text = pc.replace_substring(text, "−", "-")
            text = pc.replace_substring_regex(text, r"([\d)]) ?[×x·] ?10\^([-+]?\d)", r"\1e\2")
        missing = filled(text) & ~(are_digits(last_bytes(text)) & (lengths(text) > 0))
        if missing.any():
            words = pc.ascii_lower(text.filter(missing))
            missing[missing] = flags(pc.is_in(words, pa.array(sorted(MISSING), text.type)))
        return cls(table, name, blanked(text, missing))

    @property
    def written(self) -> pa.Array:
        """The cells as the file has them."""
        return self.table.columns[self.name].values

    @functools.cached_property
    def shapes(self) -> Shapes:
        """The patterns of numbers and of balances' lines name the digits 0, 1 and 9, so those stay."""
        return Shapes.of(self.text, "2", "8")

    def without(self, where: Flags) -> "Cells":
        return replace(self, text=blanked(self.text, where)) if where.any() else self

    def sample(self, *, sampled: int = 101) -> pa.Array:
        """Returns values from all along the column.

        Args:
            sampled: How many cells are looked at, which is enough for a majority.
        """
        chosen = _evenly(len(self.text) - self.text.null_count, sampled)
        return self.text.take(
            pa.array(np.flatnonzero(self.present)).take(chosen) if self.text.null_count else chosen
        )

    @property
    def present(self) -> Flags:
        return filled(self.text)

    def mostly(self, readable: Flags) -> bool:
        return 2 * int(readable.sum()) > int(self.present.sum())

    def fault(self, where: Flags, cause: str) -> InputError:
        """Returns the error for the first of the marked cells."""
        index = int(where.argmax())
        file, row = self.table.locate(index, self.name)
        return InputError(
            f"Row {row} of {file} has {quoted(str(self.written[index]))} "
            f"in column {quoted(self.name)}, {cause}"
        )


@functools.lru_cache(16)
def _evenly(count: int, most: int) -> pa.Array:
    return pa.array(np.linspace(0, count - 1, min(count, most)).astype(int))


def trimmed(text: pa.Array) -> pa.Array:
    """Returns cells without outer spaces and control codes, and null for those that are then empty."""
    if _has_blanks(bytes_of(text)):
        is_full = lengths(text) > 0
        if _has_blanks(first_bytes(text)[is_full]) or _has_blanks(last_bytes(text)[is_full]):
            text = pc.utf8_trim(text, " \t\r\n\v\f\0\x02\x03\x1a\u00a0\u3000")
    return blanked(text, lengths(text) == 0)


def _has_blanks(data: Bytes) -> bool:
    """Whether any of these bytes could be of a space or a control code."""
    return bool(len(data) and (data.min() <= ord(" ") or data.max() > _LAST_ASCII))


def from_microseconds(
    values_us: Floats, kind: Literal["timestamp", "clock"], zone: str | None = None
) -> pa.Array:
    unknown = ~np.isfinite(values_us)
    whole = np.rint(np.where(unknown, 0, values_us) if unknown.any() else values_us).astype(
        np.int64
    )
    type_ = pa.timestamp("us", zone) if kind == "timestamp" else pa.duration("us")
    return pa.array(whole, type_, mask=unknown if unknown.any() else None)


def as_microseconds(column: Column) -> Floats:
    """Returns a column of times as numbers, and one of numbers as it is."""
    whole = column.values if column.type == "number" else column.values.view(pa.int64())
    return np.array(whole.to_numpy(zero_copy_only=False), dtype=float)
