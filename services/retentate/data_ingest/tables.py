"""The DataIngestService calls for tables."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from retentate.core.errors import InputError
from retentate.core.formats import CHUNK_BYTES, MAX_TABLE_BYTES, SIMULATED_MARK
from retentate.core.marks import how_read, without_marks
from retentate.core.names import checked_name, name_from_file, printable
from retentate.core.records import plain
from retentate.core.table import Table
from retentate.core.table_files import left_out_note
from retentate.data_ingest.budget import Budget
from retentate.data_ingest.domain.grid import ZIP_SIGNATURE
from retentate.data_ingest.domain.number_formats import XLS_SIGNATURE
from retentate.data_ingest.domain.reader import read_table
from retentate.data_ingest.naming import own_name, share_most_columns
from retentate.runtime.repository import Repository
from retentate.runtime.validation import options_of, settings_of
from retentate.v1.catalog_pb2 import KIND_DATASET, FileChunk, Item, TableColumn
from retentate.v1.data_ingest_pb2 import TableHeader, UploadTableRequest

# Reading a table can take over 2 GiB, which its file's size does not foretell. So one is read at a
# time, beside a few small ones. With the uploads in hand, that comes to 3.6 GiB, which leaves
# a worker room for an image in the 6 GiB that deploy/ gives.
_RECEIVED_BYTES = 768 << 20
_SMALL_BYTES = 256 << 10  # so small a table need not wait behind a large one
_SMALL_AT_ONCE = 4  # small tables, which together take little memory
_WAIT_S = 600.0  # for room, which is longer than the largest table takes
_MAX_NOTES = 50  # more would not be read


class TablesApi:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._received = Budget(_RECEIVED_BYTES)
        self._large, self._small = Budget(1), Budget(_SMALL_AT_ONCE)

    def upload_table(self, requests: Iterator[UploadTableRequest]) -> Item:
        header = _header(requests)
        name = checked_name(header.name or name_from_file(header.file_name))
        with self._table(requests, header) as (data, table):
            item = self._store(
                name,
                header,
                data,
                table.noting(left_out_note(header.left_out)).with_roles(header.roles),
            )
        del data, table
        pa.default_memory_pool().release_unused()  # on a laptop, the analysis is next
        return item

    def parse_table(self, requests: Iterator[UploadTableRequest]) -> Iterator[FileChunk]:
        with self._table(requests, _header(requests)) as (_, table):
            parquet = table.to_parquet()
        del table, _
        for start in range(0, len(parquet), CHUNK_BYTES):
            yield FileChunk(data=parquet[start : start + CHUNK_BYTES])

    @contextmanager
    def _table(
        self, requests: Iterator[UploadTableRequest], header: TableHeader
    ) -> Iterator[tuple[bytes, Table]]:
        """Receives and reads a file once there is memory for it."""
        options = options_of(header.options)
        with self._received.share() as receive:
            data = _content(requests, header, receive)
            is_packed = data.startswith((ZIP_SIGNATURE, XLS_SIGNATURE))
            with (
                self._large if is_packed or len(data) > _SMALL_BYTES else self._small
            ).share() as turn:
                turn(1, _WAIT_S)
                pa.default_memory_pool().release_unused()  # what other threads' tables left
                wanted = (header.needed_columns, header.preferred_columns)
                table = read_table(data, header.file_name, options, *wanted)
                pa.default_memory_pool().release_unused()  # its text
                yield data, table

    def _store(self, name: str, header: TableHeader, data: bytes, table: Table) -> Item:
        for needed in header.needed_columns or (() if header.lenient else table.columns):
            table.column(needed)
        draft = Item(
            kind=KIND_DATASET,
            name=name if header.name else self._own_name(name, header, data, table),
            origin=header.origin[:100],
            type="table",
            service="data-ingest",
            simulated=header.simulated or data.startswith(SIMULATED_MARK.strip()),
            description=f"{len(table.rows):,} rows and {len(table.columns)} columns "
            f"from {header.file_name}",
            notes=plain(
                how_read(without_marks(table, table.columns))["reading_notes"][:_MAX_NOTES]
            ),
            columns=[
                TableColumn(
                    name=title,
                    type=column.type,
                    unit=column.unit,
                    problem=plain(column.problem),
                    role=column.role,
                )
                for title, column in table.columns.items()
            ],
        )
        draft.settings.update(settings_of(header.options) | {"file_name": header.file_name})
        files = {"original": data, "table.parquet": table.to_parquet()}
        return self._repository.commit(draft, files)

    def _own_name(self, name: str, header: TableHeader, data: bytes, table: Table) -> str:
        def is_edit_of(item: Item) -> bool:
            return (
                share_most_columns(list(table.columns), [column.name for column in item.columns])
                or item.files["original"].sha256 == hashlib.sha256(data).hexdigest()
            )

        return own_name(self._repository, KIND_DATASET, name, header.origin, is_edit_of)


def _header(requests: Iterator[UploadTableRequest]) -> TableHeader:
    first = next(requests, UploadTableRequest())
    if not first.HasField("header"):
        raise InputError("An upload must begin with its header.")
    base_name = re.split(r"[/\\]", first.header.file_name)[-1][-200:]
    first.header.file_name = printable(base_name).strip(". ") or "table"
    return first.header


def _content(
    requests: Iterator[UploadTableRequest], header: TableHeader, hold: Callable[[int, float], None]
) -> bytes:
    too_large = InputError(f"{header.file_name} is over {MAX_TABLE_BYTES >> 20} MiB.")
    if header.size_bytes > MAX_TABLE_BYTES:
        raise too_large
    hold(header.size_bytes, _WAIT_S)
    content = io.BytesIO()
    for request in requests:
        if content.tell() + len(request.data) > MAX_TABLE_BYTES:
            raise too_large
        # Two uploads that each waited with a part in hand could wait for each other.
        hold(content.tell() + len(request.data), 0)
        content.write(request.data)
    if header.size_bytes and header.size_bytes != content.tell():
        raise InputError(
            f"Only {content.tell():,} of {header.size_bytes:,} bytes of the file arrived."
        )
    return content.getvalue()
