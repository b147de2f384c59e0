"""Writing files for users: clear errors, and CSV that a spreadsheet cannot mistake for code."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from retentate.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def output_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or path}: {error.strerror}.") from None


def inert(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value):
        return value if re.fullmatch(r"[-+]?[\d.]*", value) else f"'{value}"
    return value


def write_csv(frame: "pd.DataFrame", target: Path | TextIO) -> None:
    """Writes UTF-8 with a header, no index, and `true` and `false` for flags."""
    safe = frame.copy()
    for name in frame.select_dtypes(include=["object", "str"]):
        safe[name] = frame[name].map(inert)
    for name in frame.select_dtypes(include="bool"):
        safe[name] = frame[name].map({True: "true", False: "false"})
    header = [str(inert(name)) for name in frame.columns]
    safe.to_csv(target, header=header, index=False, lineterminator="\n", float_format="%.12g")
