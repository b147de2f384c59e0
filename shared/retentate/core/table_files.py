"""Which files in a folder are parts of a log, and in what order."""

import re
from collections.abc import Iterable, Sequence

from retentate.core.batch_files import is_clutter
from retentate.core.names import listed

MAX_TABLE_FILES = 10_000  # a file a day for 27 years
TABLE_KINDS = "CSV, TSV, text, xlsx, xls or ods"
_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".log", ".prn", ".xlsx", ".xlsm", ".xls", ".ods")


def is_table_file(path: str) -> bool:
    return path.lower().endswith(_ENDINGS) and not is_clutter(path)


def left_out_note(paths: Sequence[str]) -> str:
    """Names the files that are not read as tables, if there are any."""
    return (
        f"These files were left out, because they are not {TABLE_KINDS} files: {listed(paths, 30)}."
        if paths
        else ""
    )


def in_natural_order(paths: Iterable[str]) -> list[str]:
    """Puts `log2` before `log10`."""
    return sorted(set(paths), key=lambda path: (re.sub(r"\d+", _padded, path.casefold()), path))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)
