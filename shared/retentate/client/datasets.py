"""Tables: uploading them, and turning whatever a user passes as data into a stored dataset."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict, Unpack

from retentate.client.catalog import Catalog
from retentate.client.requests import build
from retentate.core.errors import InputError, NotFoundError
from retentate.core.formats import CHUNK_BYTES, MAX_TABLE_BYTES
from retentate.core.names import quoted
from retentate.core.progress import Progress
from retentate.core.table import Table
from retentate.runtime.channels import TRANSFER_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1 import data_ingest_pb2
from retentate.v1.catalog_pb2 import KIND_DATASET, Item
from retentate.v1.data_ingest_pb2 import TableHeader, UploadTableRequest
from retentate.v1.data_ingest_pb2_grpc import DataIngestServiceStub

if TYPE_CHECKING:
    import pandas as pd

# A DataFrame, a file's path, or a stored dataset's name. A file wins over a dataset of its name.
Data: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"


class ReadOptions(TypedDict, total=False):
    """Settles what a file leaves open; see docs/tables.md."""

    units: Mapping[str, str]
    decimal: str
    date_order: str
    encoding: str
    separator: str
    sheet: str
    header_row: int
    text_columns: Sequence[str]


class Datasets(Catalog):
    def __init__(self, channels: Channels, progress: Progress) -> None:
        super().__init__(channels, KIND_DATASET)
        self._progress = progress

    def upload(
        self,
        data: Data,
        *,
        name: str = "",
        simulated: bool = False,
        needed_columns: Sequence[str] = (),
        lenient: bool = False,
        **options: Unpack[ReadOptions],
    ) -> Item:
        """Stores a file or DataFrame. `lenient` lets faults through, but for those in `needed_columns`."""
        header = TableHeader(
            name=name, simulated=simulated, needed_columns=needed_columns, lenient=lenient
        )
        with typed_errors():
            return self._ingest.UploadTable(
                self._messages(data, header, options), timeout=TRANSFER_TIMEOUT_S
            )

    def frame(self, data: Data, **options: Unpack[ReadOptions]) -> "pd.DataFrame":
        """Returns a dataset, or a file as Retentate reads it, indexed by its rows in the file."""
        import pandas as pd

        table = self.table(data, (), options)
        columns = {name: column.values.to_pandas() for name, column in table.columns.items()}
        return pd.DataFrame(columns).set_axis(pd.Index(table.rows, name="row"))

    def reference(self, data: Data, needed_columns: Sequence[str], options: ReadOptions) -> str:
        """Returns the stored dataset that `data` means, uploading it first if need be."""
        needed = [name for name in needed_columns if name]
        item = self._stored(data) or self.upload(
            data, needed_columns=needed, lenient=True, **options
        )
        return f"{item.name}@{item.version}"

    def table(self, data: Data, needed_columns: Sequence[str], options: ReadOptions) -> Table:
        """Reads `data` without storing it."""
        if item := self._stored(data):
            stored = Table.from_parquet(self.read(item, "table.parquet"))
            return stored.with_units(options.get("units", {}))
        messages = self._messages(data, TableHeader(needed_columns=needed_columns), options)
        with typed_errors():
            chunks = self._ingest.ParseTable(messages, timeout=TRANSFER_TIMEOUT_S)
            parsed = Table.from_parquet(b"".join(chunk.data for chunk in chunks))
        return parsed.with_units(options.get("units", {}))

    @property
    def _ingest(self) -> DataIngestServiceStub:
        return DataIngestServiceStub(self._channels.to("data-ingest"))

    def _stored(self, data: Data) -> Item | None:
        if not isinstance(data, str) or _is_readable_path(data):
            return None
        try:
            return self.get(data)
        except InputError as error:
            hint = str(error).partition("'. ")[2] if isinstance(error, NotFoundError) else ""
            raise NotFoundError(
                f"There is no file or dataset {quoted(data, 300)}. {hint}".strip()
            ) from None

    def _messages(
        self, data: Data, header: TableHeader, options: ReadOptions
    ) -> Iterator[UploadTableRequest]:
        if isinstance(data, str | os.PathLike):
            header.file_name, content = _printable(Path(data).name), _file_bytes(Path(data))
        else:
            named_index = any(name is not None for name in data.index.names)
            header.file_name, content = "table.csv", data.to_csv(index=named_index).encode()
            known: ReadOptions = {"encoding": "utf-8", "separator": ",", "header_row": 1}
            options = known | options
        header.size_bytes = len(content)
        header.options.CopyFrom(build(data_ingest_pb2.ReadOptions, **options))

        def messages() -> Iterator[UploadTableRequest]:
            yield UploadTableRequest(header=header)
            for start in range(0, len(content), CHUNK_BYTES):
                self._progress(start / len(content), f"Reading {header.file_name}")
                yield UploadTableRequest(data=content[start : start + CHUNK_BYTES])

        return messages()


def _printable(name: str) -> str:
    """Drops what protobuf cannot carry from a file name that is not valid Unicode."""
    return "".join(filter(str.isprintable, name))


def _file_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_TABLE_BYTES
            content = b"" if too_large else file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if too_large or len(content) > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over {MAX_TABLE_BYTES >> 20} MiB.")
    return content


def _is_readable_path(text: str) -> bool:
    """True for pipes too, and, unlike Path.exists, never raises on an overlong name."""
    return os.access(text, os.F_OK) and not Path(text).is_dir()
