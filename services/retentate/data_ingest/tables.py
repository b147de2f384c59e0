"""The DataIngestService calls for tables."""

import io
import re
from collections.abc import Iterator

from google.protobuf import json_format

from retentate.core.errors import InputError
from retentate.core.formats import CHUNK_BYTES, MAX_TABLE_BYTES, SIMULATED_MARK
from retentate.core.names import checked_name, name_from_file
from retentate.core.table import Table
from retentate.data_ingest.domain.options import ReadOptions
from retentate.data_ingest.domain.reader import read_table
from retentate.runtime.messages import options_from
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_DATASET, FileChunk, Item, TableColumn
from retentate.v1.data_ingest_pb2 import TableHeader, UploadTableRequest


class TablesApi:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def upload_table(self, requests: Iterator[UploadTableRequest]) -> Item:
        header = _header(requests)
        name = checked_name(header.name or name_from_file(header.file_name))
        data = _content(requests, header)
        table, notes = _read(data, header)
        for needed in header.needed_columns or (() if header.lenient else table.columns):
            table.column(needed)

        draft = Item(
            kind=KIND_DATASET,
            name=name,
            type="table",
            service="data-ingest",
            simulated=header.simulated or data.startswith(SIMULATED_MARK.strip()),
            description=f"{len(table.rows):,} rows and {len(table.columns)} columns "
            f"from {header.file_name}",
            notes=notes,
            columns=[
                TableColumn(name=title, type=column.type, unit=column.unit, problem=column.problem)
                for title, column in table.columns.items()
            ],
        )
        draft.settings.update(
            json_format.MessageToDict(header.options, preserving_proto_field_name=True)
            | {"file_name": header.file_name}
        )
        files = {"original": data, "table.parquet": table.to_parquet()}
        return self._repository.commit(draft, files)

    def parse_table(self, requests: Iterator[UploadTableRequest]) -> Iterator[FileChunk]:
        header = _header(requests)
        parquet = _read(_content(requests, header), header)[0].to_parquet()
        for start in range(0, len(parquet), CHUNK_BYTES):
            yield FileChunk(data=parquet[start : start + CHUNK_BYTES])


def _header(requests: Iterator[UploadTableRequest]) -> TableHeader:
    first = next(requests, UploadTableRequest())
    if not first.HasField("header"):
        raise InputError("An upload must begin with its header.")
    base_name = re.split(r"[/\\]", first.header.file_name)[-1][-200:]
    first.header.file_name = "".join(filter(str.isprintable, base_name)).strip(". ") or "table"
    return first.header


def _content(requests: Iterator[UploadTableRequest], header: TableHeader) -> bytes:
    content = io.BytesIO()
    for request in requests:
        content.write(request.data)
        if max(content.tell(), header.size_bytes) > MAX_TABLE_BYTES:
            raise InputError(f"{header.file_name} is over {MAX_TABLE_BYTES >> 20} MiB.")
    if header.size_bytes and header.size_bytes != content.tell():
        raise InputError(
            f"Only {content.tell():,} of {header.size_bytes:,} bytes of the file arrived."
        )
    return content.getvalue()


def _read(data: bytes, header: TableHeader) -> tuple[Table, list[str]]:
    options = options_from(header.options, ReadOptions)
    return read_table(data, header.file_name, options, header.needed_columns)
