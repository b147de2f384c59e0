"""The bytes that are uploaded for a file, a folder or a DataFrame."""

import io
import os
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retentate.core.errors import InputError
from retentate.core.files import files_under
from retentate.core.formats import MAX_TABLE_BYTES
from retentate.core.names import printable
from retentate.core.table_files import MAX_TABLE_FILES, in_natural_order, is_table_file

if TYPE_CHECKING:
    import pandas as pd


def path_contents(path: Path) -> tuple[str, bytes]:
    """Returns a file's name and bytes. A folder's tables go as one zip."""
    if not os.access(path, os.F_OK) or not path.is_dir():
        return printable(path.name), _file_bytes(path, MAX_TABLE_BYTES)
    names = table_files_in(path)
    if not 0 < len(names) <= MAX_TABLE_FILES:
        raise InputError(f"{path} must hold 1 to {MAX_TABLE_FILES:,} CSV, TSV, text or xlsx files.")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in names:
            # With no date in it, the same files give the same bytes, and so the same version.
            entry = zipfile.ZipInfo(printable(name))
            archive.writestr(entry, _file_bytes(path / name, MAX_TABLE_BYTES - packed.tell(), path))
    return f"{printable(path.resolve().name)}.zip", packed.getvalue()


def table_files_in(folder: Path) -> list[str]:
    """Leaves out folders that Retentate wrote, since a report may be kept beside its log."""
    tables = [entry.key for entry in files_under(folder) if is_table_file(entry.key)]
    parents = {(folder / name).parent for name in tables}
    reports = {parent for parent in parents - {folder} if any(parent.glob(".retentate-*"))}
    return in_natural_order(name for name in tables if (folder / name).parent not in reports)


def _file_bytes(path: Path, limit_bytes: int, whole: Path | None = None) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit_bytes
            content = b"" if too_large else file.read(limit_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if too_large or len(content) > limit_bytes:
        raise InputError(f"{whole or path} is over {MAX_TABLE_BYTES >> 20} MiB.")
    return content


def frame_contents(frame: "pd.DataFrame") -> tuple[str, bytes]:
    """Returns a DataFrame as an Arrow file. An index that has a name, or holds times, is a column."""
    import pandas as pd
    import pyarrow as pa

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Give the data as a DataFrame, a path or a dataset's name, not {type(frame).__name__}."
        )
    names = [_column_name(name) for name in frame.columns]
    columns = [frame.iloc[:, position] for position in range(len(names))]
    for level, name in reversed(list(enumerate(frame.index.names))):
        index = frame.index.get_level_values(level)
        holds_times = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex)
        title = "time" * holds_times if name is None else _column_name(name)
        if title and title.casefold() not in map(str.casefold, names):
            names, columns = [title, *names], [index.to_series(), *columns]
    table = pa.table([_array(column) for column in columns], names=names)
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return "table.arrow", bytes(sink.getvalue())


def _column_name(name: object) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return printable(" ".join(str(part) for part in parts if not str(part).startswith("Unnamed: ")))


def _array(column: "pd.Series[Any]") -> Any:
    """What Arrow has no plain type for, such as numbers mixed with words, goes as text."""
    import pandas as pd
    import pyarrow as pa

    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    if not is_category:
        try:
            array = pa.array(column, from_pandas=True)
            if not (pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType)):
                return array
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
            pass
    cells = column.astype(object).map(lambda cell: printable(str(cell)), na_action="ignore")
    text = pa.array(cells.astype(object), pa.string(), from_pandas=True)
    return text.dictionary_encode() if is_category else text
