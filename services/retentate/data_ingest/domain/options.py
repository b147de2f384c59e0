"""The choices that settle what a file leaves open, and the limits on a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from retentate.core.errors import InputError
from retentate.core.formats import MAX_TABLE_BYTES
from retentate.core.names import quoted

MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
MAX_HEADER_LENGTH = 500
MAX_CELL_LENGTH = 131_072
MAX_TEXT_BYTES = MAX_TABLE_BYTES
MAX_WORKBOOK_BYTES = 1 << 30


def too_wide(row: int, source: str) -> InputError:
    return InputError(f"Row {row} of {source} has over {MAX_COLUMNS:,} columns.")


def too_long(source: str) -> InputError:
    return InputError(f"{source} has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")


def too_much_text(source: str) -> InputError:
    return InputError(f"{source} unpacks to more than {MAX_TEXT_BYTES >> 20} MiB of text.")


@dataclass(frozen=True)
class ReadOptions:
    """The fields of the ReadOptions message, where each is explained. Empty means not given."""

    decimal: str = ""
    date_order: str = ""
    encoding: str = ""
    separator: str = ""
    sheet: str = ""
    header_row: int = 0
    units: Mapping[str, str] = field(default_factory=dict)
    text_columns: Sequence[str] = ()
    time_zone: str = ""
    time_format: str = ""

    def __post_init__(self) -> None:
        if self.decimal not in ("", "point", "comma"):
            raise InputError(f"--decimal must be point or comma, not {quoted(self.decimal)}.")
        if self.date_order not in ("", "dmy", "mdy", "ymd"):
            raise InputError(
                f"--date-order must be dmy, mdy or ymd, not {quoted(self.date_order)}."
            )
        if len(self.time_format) > 100:
            raise InputError("--time-format may have 100 characters.")
        if len(self.delimiter) > 1 or self.delimiter in ('"', "\n", "\r"):
            raise InputError("--separator must be one character, tab or space.")

    @property
    def delimiter(self) -> str:
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator, self.separator)
