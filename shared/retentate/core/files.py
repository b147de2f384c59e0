"""Writing files for users: clear errors, and CSV that a spreadsheet cannot mistake for code."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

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


def write_csv(frame: "pd.DataFrame", target: BinaryIO) -> None:
    """Writes UTF-8 with a header, no index, and `true` and `false` for flags."""
    import pyarrow as pa
    import pyarrow.csv

    texts = frame.select_dtypes(include=["object", "str"])
    safe = frame.assign(**{str(name): texts[name].map(inert) for name in texts})
    # Arrow would put every name in quotes.
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(map(inert, frame.columns))
    target.write(header.getvalue().encode())
    rows = pa.Table.from_pandas(safe, preserve_index=False)
    pyarrow.csv.write_csv(rows, target, pyarrow.csv.WriteOptions(include_header=False))
