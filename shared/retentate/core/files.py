"""Users' files: clear errors, and CSV that a spreadsheet cannot mistake for code."""

import csv
import hashlib
import io
import itertools
import os
import re
import stat
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.ports import ObjectInfo

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# A name that cannot leave its folder.
PLAIN_PATH = r"(\w+/)?\w+\.\w+"
_WRITTEN = ".retentate-written"


@contextmanager
def output_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def write_folder(folder: Path, files: Mapping[str, bytes]) -> dict[str, str]:
    """Writes all the files or none. It replaces only files that it wrote, and nobody has edited.

    That protects an input that shares an output's name, and a run sheet that has been filled in.
    Returns each file's checksum.
    """
    digests = {name: _digest(data) for name, data in files.items()}
    with output_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        ledger = folder / _WRITTEN
        known = set(ledger.read_text("ascii", "replace").split()) if ledger.exists() else set()
        for name, data in files.items():
            path = folder / name
            old = path.read_bytes() if path.exists() else b""
            if not data.startswith(old) and _digest(old) not in known:
                raise InputError(
                    f"{path} was not replaced, because Retentate did not write it or it has been edited. "
                    "Move it, or choose another folder."
                )
        # Noted first, so that an interrupted write does not block the next.
        with ledger.open("a", encoding="ascii") as lines:
            lines.write("\n" if known else f"format_version={FORMAT_VERSION}\n")
            lines.writelines(f"{digest}\n" for digest in set(digests.values()) - known)
        write_whole({folder / name: data for name, data in files.items()})
    return digests


def write_whole(files: Mapping[Path, bytes]) -> None:
    """No file gets its name until all are written, so a full disk leaves none cut short."""
    aside = {path: path.with_name(f".retentate-{uuid.uuid4().hex[:12]}.partial") for path in files}
    try:
        for path, data in files.items():
            with output_errors(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                aside[path].write_bytes(data)
        for path in files:
            with output_errors(path):
                aside[path].replace(path)
    finally:
        for partial in aside.values():
            with suppress(OSError):
                partial.unlink()


def write_many(folder: Path, files: Iterable[tuple[str, bytes]]) -> dict[str, str]:
    """As `write_folder`, for more files than memory holds."""
    digests, remaining = dict[str, str](), iter(files)
    while some := dict(itertools.islice(remaining, 200)):
        digests |= write_folder(folder, some)
    return digests


def drop_stale(folder: Path, kind: str, now: Mapping[str, str]) -> None:
    """Deletes what the last report of this kind put in the folder and this one did not, unless edited."""
    record = folder / f".retentate-{kind}"
    with output_errors(folder):
        for path, digest in reported_in(folder, [record.name]).items():
            if path.relative_to(folder).as_posix() not in now and is_as_written(path, digest):
                path.unlink()
        listing = "".join(f"{digest} {name}\n" for name, digest in now.items())
        record.write_text(f"format_version={FORMAT_VERSION}\n{listing}", "ascii", "replace")


def reported_in(folder: Path, names: Iterable[str]) -> dict[Path, str]:
    """Returns the checksum of each file that the records of reports among a folder's `names` list."""
    found: dict[Path, str] = {}
    for record in (folder / name for name in names if re.fullmatch(r"\.retentate-\w+", name)):
        with suppress(OSError):
            entries = (
                line.partition(" ") for line in record.read_text("ascii", "replace").splitlines()
            )
            found |= {folder / n: digest for digest, _, n in entries if re.fullmatch(PLAIN_PATH, n)}
    return found


def is_as_written(path: Path, digest: str) -> bool:
    return path.is_file() and _digest(path.read_bytes()) == digest


def files_under(folder: Path) -> list[ObjectInfo]:
    """Lists a folder's files at any depth, without entering links to folders."""
    found = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a broken link, or gone since it was listed
            if stat.S_ISREG((facts := path.stat()).st_mode):
                found.append(object_info(path.relative_to(folder).as_posix(), facts))
    return sorted(found, key=lambda entry: entry.key)


def object_info(key: str, facts: os.stat_result) -> ObjectInfo:
    return ObjectInfo(key, facts.st_size, facts.st_mtime, f"{facts.st_size}-{facts.st_mtime_ns}")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def inert(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value):
        return value if re.fullmatch(r"[-+]?[\d.]*", value) else f"'{value}"
    return value


def csv_bytes(frame: "pd.DataFrame") -> bytes:
    import pyarrow as pa

    return arrow_csv_bytes(pa.Table.from_pandas(frame, preserve_index=False))


def arrow_csv_bytes(table: "pa.Table") -> bytes:
    """Returns UTF-8 with a header, `true` and `false` for flags, and an empty cell for no value."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    def safe(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_floating(column.type):
            return pc.if_else(pc.is_nan(column), None, column)
        if column.type in (pa.string(), pa.large_string()):
            texts = pc.unique(column)
            inert_texts = pa.array(map(inert, texts.to_pylist()), column.type)
            return pc.take(inert_texts, pc.index_in(column, texts))
        return column

    # Arrow would put every name in quotes.
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(
        map(inert, table.column_names)
    )
    target = io.BytesIO()
    target.write(header.getvalue().encode())
    rows = pa.table(list(map(safe, table.columns)), table.column_names)
    pyarrow.csv.write_csv(rows, target, pyarrow.csv.WriteOptions(include_header=False))
    return target.getvalue()
