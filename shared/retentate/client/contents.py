"""The bytes that are uploaded for a file, a folder or a DataFrame."""

import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from retentate.core.errors import InputError
from retentate.core.folders import origin_of, own_files
from retentate.core.formats import CHUNK_BYTES, MAX_TABLE_BYTES
from retentate.core.names import printable
from retentate.core.table_files import MAX_TABLE_FILES, TABLE_KINDS, in_natural_order, is_table_file

if TYPE_CHECKING:
    import pandas as pd


class Contents(NamedTuple):
    """`data` may be a file that is still to be read. `left_out` names a folder's files that are no tables."""

    file_name: str
    data: bytes | Path
    origin: str = ""
    left_out: Sequence[str] = ()

    @contextmanager
    def opened(self) -> Iterator[tuple[int, Iterator[bytes]]]:
        """Gives the size and the chunks. A file that a logger is adding to goes as it is now."""
        failures = list[OSError]()

        def chunks(size: int) -> Iterator[bytes]:
            try:
                for start in range(0, size, CHUNK_BYTES):
                    yield file.read(min(CHUNK_BYTES, size - start))
            except OSError as error:  # gRPC would hide it
                failures.append(error)
            except ValueError:  # closed, since the server has answered
                return

        with _read_errors(self.data):
            file = self.data.open("rb") if isinstance(self.data, Path) else io.BytesIO(self.data)
        try:
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            yield size, chunks(size)
        finally:
            file.close()
            if failures:
                with _read_errors(self.data):
                    raise failures[0]


def path_contents(path: Path) -> Contents:
    """A folder's tables go as one zip."""
    if not os.access(path, os.F_OK) or not path.is_dir():
        # A pipe has no size until it has been read.
        is_large = os.access(path, os.R_OK) and CHUNK_BYTES < path.stat().st_size <= MAX_TABLE_BYTES
        data = path if is_large else _file_bytes(path, MAX_TABLE_BYTES)
        return Contents(printable(path.name), data, origin_of(path))
    every = own_files(path)
    names = in_natural_order(filter(is_table_file, every))
    others = [printable(name)[-200:] for name in every if not is_table_file(name)][:MAX_TABLE_FILES]
    return _zipped(path, names, others)


def files_in_folders(given: Sequence[object]) -> Contents | None:
    """Files that a user has sorted into several folders go as one zip, which keeps those folders."""
    paths = [Path(own).absolute() for own in given if isinstance(own, str | os.PathLike)]
    folders = {path.parent for path in paths}
    if not 1 < len(folders) < len(paths) == len(given) or not all(
        os.access(path, os.F_OK) and path.is_file() for path in paths
    ):
        return None
    if (
        not all(is_table_file(path.name) for path in paths)
        or len({path.anchor for path in paths}) > 1
    ):
        return None
    top = Path(os.path.commonpath([os.path.normpath(path) for path in paths]))
    return _zipped(
        top, in_natural_order({Path(os.path.relpath(path, top)).as_posix() for path in paths}), []
    )


def _zipped(path: Path, names: Sequence[str], others: list[str]) -> Contents:
    if not 0 < len(names) <= MAX_TABLE_FILES:
        raise InputError(f"{path} must hold 1 to {MAX_TABLE_FILES:,} {TABLE_KINDS} files.")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in names:
            # With no date in it, the same files give the same bytes, and so the same version.
            entry = zipfile.ZipInfo(printable(name))
            archive.writestr(entry, _file_bytes(path / name, MAX_TABLE_BYTES - packed.tell(), path))
    return Contents(
        f"{printable(path.resolve().name)}.zip", packed.getvalue(), origin_of(path), others
    )


@contextmanager
def _read_errors(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _file_bytes(path: Path, limit_bytes: int, whole: Path | None = None) -> bytes:
    with _read_errors(path), path.open("rb") as file:
        too_large = os.fstat(file.fileno()).st_size > limit_bytes
        content = b"" if too_large else file.read(limit_bytes + 1)
    if too_large or len(content) > limit_bytes:
        raise InputError(f"{whole or path} is over {MAX_TABLE_BYTES >> 20} MiB.")
    return content


def frame_contents(frame: "pd.DataFrame") -> Contents:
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
        title = ("time" if holds_times else "") if name is None else _column_name(name)
        if title and title.casefold() not in map(str.casefold, names):
            names, columns = [title, *names], [index.to_series(), *columns]
    table = pa.table([_array(column) for column in columns], names=names)
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return Contents("table.arrow", bytes(sink.getvalue()))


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
