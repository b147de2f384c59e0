"""Tables: uploading them, and turning whatever a user passes as data into a stored dataset."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack, cast

from google.protobuf import json_format

from retentate.client.catalog import Catalog, pinned
from retentate.client.contents import Contents, frame_contents, path_contents
from retentate.client.requests import build
from retentate.core.errors import InputError, NotFoundError
from retentate.core.formats import CHUNK_BYTES
from retentate.core.names import matching_columns, quoted
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.core.table import Table
from retentate.core.wording import joined
from retentate.declared.methods import ReadOptions
from retentate.runtime.channels import CALL_TIMEOUT_S, TRANSFER_TIMEOUT_S, Channels
from retentate.runtime.manifests import reference_to
from retentate.runtime.status import typed_errors
from retentate.v1 import data_ingest_pb2
from retentate.v1.catalog_pb2 import KIND_DATASET, Item
from retentate.v1.data_ingest_pb2 import TableHeader, UploadTableRequest
from retentate.v1.data_ingest_pb2_grpc import DataIngestServiceStub
from retentate.v1.flux_model_pb2 import SuggestAnalysesRequest
from retentate.v1.flux_model_pb2_grpc import FluxModelServiceStub

if TYPE_CHECKING:
    import pandas as pd

# A DataFrame, a file's or folder's path, or a stored dataset's name. A file wins over a dataset of
# its name, and so does a folder of which it was made. Any other dataset wins over a folder. An Item is
# always the stored dataset.
Data: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | Item | Contents"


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
        left_out: Sequence[str] = (),
        roles: Mapping[str, str] | None = None,
        **options: Unpack[ReadOptions],
    ) -> Item:
        """Stores a file, folder or DataFrame.

        `lenient` allows faults outside `needed_columns`, and `left_out` names files that came with
        it and are no tables, for its notes. `roles` says what columns are, for the workbench's forms.
        """
        header = TableHeader(
            name=name,
            simulated=simulated,
            needed_columns=needed_columns,
            lenient=lenient,
            left_out=left_out,
            roles=roles,
        )
        return self._upload(contents_of(data), header, options)

    def read_again(
        self, item: Item, roles: Mapping[str, str] | None = None, **options: Unpack[ReadOptions]
    ) -> Item:
        """Stores the next version of a dataset, read as it was but for these options and roles."""
        return self._again(item, TableHeader(lenient=True, roles=roles), options)

    def described(
        self, item: Item, units: Mapping[str, str], roles: Mapping[str, str] | None = None
    ) -> Item:
        """Gives those of these columns that it has their units and roles, in a new version if need be."""
        own = {column.name: column for column in item.columns}
        found = ((matching_columns(name, list(own)), unit) for name, unit in units.items())
        new = {names[0]: unit for names, unit in found if names and own[names[0]].unit != unit}
        if not new and all(own[n].role == role for n, role in (roles or {}).items() if n in own):
            return item
        return self.read_again(item, roles, units={**(reading_of(item).get("units") or {}), **new})

    def frame(self, data: Data, **options: Unpack[ReadOptions]) -> "pd.DataFrame":
        """Returns a dataset, or a file as Retentate reads it, indexed by its rows in the file."""
        import pandas as pd

        table = self.table(data, (), options)
        columns = {name: column.values.to_pandas() for name, column in table.columns.items()}
        return pd.DataFrame(columns).set_axis(pd.Index(table.rows, name="row"))

    def suited(self, item: Item, *, is_one_of_several: bool = False) -> list[str]:
        """Returns the `flux` commands that suit a stored log, with the likeliest first.

        The units and roles are those of `item`, which may have been changed.
        """
        request = SuggestAnalysesRequest(
            dataset=reference_to(item),
            is_one_of_several=is_one_of_several,
            units={column.name: column.unit for column in item.columns},
            roles={column.name: column.role for column in item.columns},
        )
        with typed_errors():
            stub = FluxModelServiceStub(self._channels.to("flux-model"))
            return list(stub.SuggestAnalyses(request, timeout=CALL_TIMEOUT_S).commands)

    def reference(
        self,
        data: Data,
        needed_columns: Sequence[str],
        options: ReadOptions,
        preferred_columns: Sequence[str] = (),
        *,
        several_runs: bool = False,
    ) -> str:
        """Returns the stored dataset that `data` means, uploading it first if need be.

        With `several_runs`, a stored one that lacks the columns is read again, as its next version.
        """
        header = TableHeader(
            needed_columns=filter(None, needed_columns),
            preferred_columns=filter(None, preferred_columns),
            lenient=True,
        )
        item, as_runs = self._stored(data, options), ReadOptions(several_runs=several_runs)
        if item is None:
            item = self._upload(contents_of(data), header, as_runs | options)
        elif several_runs and not _has_columns(item, header.needed_columns):
            item = self._again(item, header, as_runs)
        return pinned(item, data)

    def table(self, data: Data, needed_columns: Sequence[str], options: ReadOptions) -> Table:
        """Reads `data` without storing it."""
        if item := self._stored(data, options):
            table = Table.from_parquet(self.read(item, "table.parquet"))
        else:
            table = self._parsed(
                contents_of(data), TableHeader(needed_columns=needed_columns), options
            )
        return table.with_units(options.get("units") or {})

    @property
    def _ingest(self) -> DataIngestServiceStub:
        return DataIngestServiceStub(self._channels.to("data-ingest"))

    def _original(self, item: Item) -> Contents:
        return Contents(str(item.settings["file_name"]), self.read(item, "original"), item.origin)

    def _again(self, item: Item, header: TableHeader, options: ReadOptions) -> Item:
        header.name, header.simulated = item.name, item.simulated
        for column in (c for c in item.columns if c.role and c.name not in header.roles):
            header.roles[column.name] = column.role
        return self._upload(self._original(item), header, reading_of(item) | options)

    def _upload(self, file: Contents, header: TableHeader, options: ReadOptions) -> Item:
        with self._messages(file, header, options) as messages, typed_errors():
            return self._ingest.UploadTable(messages, timeout=TRANSFER_TIMEOUT_S)

    def _parsed(self, file: Contents, header: TableHeader, options: ReadOptions) -> Table:
        with self._messages(file, header, options) as messages, typed_errors():
            chunks = self._ingest.ParseTable(messages, timeout=TRANSFER_TIMEOUT_S)
            return Table.from_parquet(b"".join(chunk.data for chunk in chunks))

    def _stored(self, data: Data, options: ReadOptions) -> Item | None:
        given = json_format.MessageToDict(
            build(data_ingest_pb2.ReadOptions, **options), preserving_proto_field_name=True
        )
        if isinstance(data, Item):
            self._require_same_reading(data, {key: v for key, v in given.items() if key != "units"})
            return data
        if not isinstance(data, str) or _is_table_path(data):
            return None
        try:
            item = self.get(data)
        except InputError as error:
            if os.access(data, os.F_OK):
                return None
            raise NotFoundError(
                f"There is no file or dataset {quoted(data, 300)}.", error.hint
            ) from None
        if item.settings["file_name"] == f"{data}.zip" and os.access(data, os.F_OK):
            return None  # the folder may have gained files since
        given.pop("units", None)  # these apply to a stored table too
        self._require_same_reading(item, given)
        return item

    def _require_same_reading(self, item: Item, given: dict[str, Any]) -> None:
        """A dataset has been read already, so options that would read it otherwise cannot apply."""
        settings = reading_of(item)
        if not (changed := [name for name in given if given[name] != settings.get(name)]):
            return
        stored = Table.from_parquet(self.read(item, "table.parquet"))
        header = TableHeader(preferred_columns=list(stored.columns))
        again = self._parsed(self._original(item), header, settings | cast(ReadOptions, given))
        if [c.values for c in again.columns.values()] != [
            c.values for c in stored.columns.values()
        ]:
            raise InputError(
                f"The dataset {quoted(item.name)} has been read already, and {joined(map(option, changed))} "
                "would read it differently. Give the original file instead. `data download` saves a copy."
            )

    @contextmanager
    def _messages(
        self, file: Contents, header: TableHeader, options: ReadOptions
    ) -> Iterator[Iterator[UploadTableRequest]]:
        header.file_name, header.origin = file.file_name, file.origin
        header.left_out.extend(file.left_out)
        header.options.CopyFrom(build(data_ingest_pb2.ReadOptions, **options))

        def messages() -> Iterator[UploadTableRequest]:
            yield UploadTableRequest(header=header)
            for number, chunk in enumerate(chunks):
                share = number * CHUNK_BYTES / header.size_bytes
                self._progress(share, f"Reading {header.file_name}")
                yield UploadTableRequest(data=chunk)

        with file.opened() as (header.size_bytes, chunks):
            yield messages()


def reading_of(item: Item) -> ReadOptions:
    """Returns the options with which a dataset was read."""
    settings = json_format.MessageToDict(item.settings)
    del settings["file_name"]
    return cast(ReadOptions, settings | {"header_row": int(settings.get("header_row", 0))})


def _has_columns(item: Item, wanted: Sequence[str]) -> bool:
    return all(matching_columns(name, [column.name for column in item.columns]) for name in wanted)


def contents_of(data: Data) -> Contents:
    if isinstance(data, Contents):
        return data
    if isinstance(data, Item):
        raise InputError(
            f"{quoted(data.name)} is already a stored dataset. Give a file or a DataFrame."
        )
    return (
        path_contents(Path(data)) if isinstance(data, str | os.PathLike) else frame_contents(data)
    )


def _is_table_path(text: str) -> bool:
    """True for pipes too, and, unlike Path.exists, never raises on an overlong name."""
    return os.access(text, os.F_OK) and not Path(text).is_dir()
