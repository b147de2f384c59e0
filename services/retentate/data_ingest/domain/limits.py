"""The limits on a table."""

from retentate.core.errors import InputError
from retentate.core.formats import MAX_TABLE_BYTES

MAX_ROWS = 10_000_000  # almost four months of readings each second
MAX_COLUMNS = 2_000  # more tags than a train has
MAX_CELLS = 50_000_000  # which bounds the memory
MAX_HEADING_ROWS = 400  # above the header; no instrument's preamble is longer
MAX_LINE_BYTES = 4 << 20  # room for the most columns
MAX_HEADER_LENGTH = 500  # characters; a longer cell is no name
MAX_CELL_LENGTH = 131_072  # characters, four times what a spreadsheet allows
MAX_TEXT_BYTES = MAX_TABLE_BYTES
MAX_WORKBOOK_BYTES = 1 << 30  # unpacked, against zip bombs
MAX_WORKBOOK_MEMORY_BYTES = 3 << 30  # for the reader, which holds a whole sheet


def too_wide(row: int, source: str) -> InputError:
    return InputError(
        f"Row {row} of {source} has over {MAX_COLUMNS:,} columns. Export only the columns that you "
        "need."
    )


def too_long(source: str) -> InputError:
    return InputError(
        f"{source} has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Export a shorter period, or "
        "fewer columns."
    )


def too_much_text(source: str) -> InputError:
    return InputError(
        f"{source} unpacks to more than {MAX_TEXT_BYTES >> 20} MiB of text. Export a shorter "
        "period, or fewer columns."
    )
