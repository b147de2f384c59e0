"""Which files in a folder are parts of a log, and in what order."""

import re
from collections.abc import Iterable

from retentate.core.batch_files import is_clutter

MAX_TABLE_FILES = 10_000
_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".log", ".prn", ".xlsx", ".xlsm")


def is_table_file(path: str) -> bool:
    return path.lower().endswith(_ENDINGS) and not is_clutter(path)


def in_natural_order(paths: Iterable[str]) -> list[str]:
    """Puts `log2` before `log10`."""
    return sorted(set(paths), key=lambda path: (re.sub(r"\d+", _padded, path.casefold()), path))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)
