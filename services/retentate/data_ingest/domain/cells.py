"""The text of one column, with what is needed to point at a cell in a message."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.arrays import Flags, Integers
from retentate.core.errors import InputError
from retentate.core.names import quoted

# What people, loggers and spreadsheets write where there is no value.
MISSING = frozenset(
    {
        *("", "-", "--", "---", "–", "—", "na", "n/a", "n.a.", "n.d.", "nan", "null", "none"),
        *("inf", "-inf", "infinity", "-infinity"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"),
    }
)


@dataclass(frozen=True)
class Cells:
    """`text` is trimmed, has plain digits and signs, and is null where a value is missing."""

    source: str
    name: str
    rows: Integers
    text: pa.Array

    @classmethod
    def tidied(cls, source: str, name: str, rows: Integers, raw: pa.Array) -> "Cells":
        text = raw
        if not pc.all(pc.string_is_ascii(text)).as_py():
            text = pc.utf8_normalize(text, "NFKC")
            text = pc.replace_substring(pc.replace_substring(text, "−", "-"), "’", "'")
        missing = pc.is_in(pc.ascii_lower(text), pa.array(sorted(MISSING), text.type))
        return cls(source, name, rows, pc.if_else(missing, None, text))

    @property
    def present(self) -> Flags:
        return flags(self.text.is_valid())

    def mostly(self, readable: Flags) -> bool:
        return 2 * int(readable.sum()) > int(self.present.sum())

    def fault(self, where: Flags, cause: str) -> InputError:
        """Returns the error for the first of the marked cells."""
        index = int(where.argmax())
        return InputError(
            f"Row {self.rows[index]} of {self.source} has {quoted(str(self.text[index]))} "
            f"in column {quoted(self.name)}, {cause}"
        )


def flags(values: pa.Array) -> Flags:
    return np.asarray(values.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def matching(text: pa.Array, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))
