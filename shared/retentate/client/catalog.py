"""Listing, finding, showing, labelling, downloading and deleting one kind of stored thing."""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from retentate.client.result import MoreTables, Result
from retentate.core.errors import InputError
from retentate.core.files import write_whole
from retentate.core.formats import BULK_FILE, bulk_files
from retentate.runtime.channels import CALL_TIMEOUT_S, TRANSFER_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1 import catalog_pb2
from retentate.v1.catalog_pb2 import FindItemsResponse, Item, Kind
from retentate.v1.catalog_pb2_grpc import CatalogServiceStub


class Library:
    """Datasets, batches, models and results together. No call costs more as the store grows."""

    def __init__(self, channels: Channels) -> None:
        self._channels = channels

    def page(
        self,
        size: int = 50,
        *,
        kinds: Iterable[Kind.ValueType] = (),
        types: Iterable[str] = (),
        project: str = "",
        search: str = "",
        page_token: str = "",
    ) -> FindItemsResponse:
        """Returns up to 200 `items`, newest first, and the `next_page_token` of any older ones."""
        request = catalog_pb2.FindItemsRequest(
            kinds=kinds,
            types=types,
            project=project,
            search=search,
            page_size=size,
            page_token=page_token,
        )
        # The first call on an older store reads every manifest.
        with typed_errors():
            stub = CatalogServiceStub(self._channels.to("data-ingest"))
            return stub.FindItems(request, timeout=TRANSFER_TIMEOUT_S)

    def projects(self) -> list[str]:
        """Returns the names of those that have something in them."""
        return list(self.page(1).projects)


class Catalog:
    """A reference is `name` for the latest version, or `name@3`."""

    def __init__(self, channels: Channels, kind: Kind.ValueType) -> None:
        self._channels = channels
        self._kind = kind

    @property
    def _stub(self) -> CatalogServiceStub:
        return CatalogServiceStub(self._channels.to("data-ingest"))

    def all(self) -> list[Item]:
        """Returns every version of everything that can be read, by name and version."""
        return self.listing()[0]

    def listing(self) -> tuple[list[Item], list[str]]:
        """Returns the same, and a sentence about each item that cannot be read."""
        request = catalog_pb2.ListItemsRequest(kind=self._kind)
        items, unreadable = list[Item](), list[str]()
        while True:
            with typed_errors():
                page = self._stub.ListItems(request, timeout=CALL_TIMEOUT_S)
            items += page.items
            unreadable += page.unreadable
            request.page_token = page.next_page_token
            if not page.next_page_token:
                return sorted(items, key=lambda item: (item.name, item.version)), unreadable

    def newest(
        self,
        count: int = 50,
        *,
        types: str | Iterable[str] = (),
        project: str = "",
        search: str = "",
    ) -> list[Item]:
        """Returns the latest versions stored, newest first, at a cost that does not grow with the store.

        They lack their files, columns, notes, settings and signatures, which `get` has.

        Args:
            count: The most to return.
            types: Only these, such as `fouling`.
            project: Only those in this project.
            search: Words that must each be in its names, type, description, project or note.
        """
        items, token = list[Item](), ""
        types = [types] if isinstance(types, str) else list(types)
        while len(items) < count:
            page = Library(self._channels).page(
                min(count - len(items), 200),
                kinds=[self._kind],
                types=types,
                project=project,
                search=search,
                page_token=token,
            )
            items += page.items
            if not (token := page.next_page_token):
                break
        return items

    def rename(self, reference: str, name: str) -> Item:
        """Gives every version a new name. The old ones still resolve."""
        return self.label(reference, name=name)

    def label(
        self,
        reference: str,
        *,
        name: str | None = None,
        project: str | None = None,
        note: str | None = None,
    ) -> Item:
        """Changes what is given, for every version. An empty project or note removes it."""
        request = catalog_pb2.LabelItemRequest(
            kind=self._kind, reference=reference, name=name, project=project, note=note
        )
        with typed_errors():
            return self._stub.LabelItem(request, timeout=CALL_TIMEOUT_S)

    def get(self, reference: str, *, without_label: bool = False) -> Item:
        request = catalog_pb2.GetItemRequest(
            kind=self._kind, reference=reference, without_label=without_label
        )
        with typed_errors():
            return self._stub.GetItem(request, timeout=CALL_TIMEOUT_S)

    def read(self, item: Item, file: str) -> bytes:
        return b"".join(self._chunks(item, file))

    def download(self, reference: str, folder: str | Path) -> list[Path]:
        """Saves an item's files in a folder, and returns their paths. It overwrites nothing.

        Of a batch, it saves the files as they were uploaded.
        """
        item = self.get(reference)
        files = sorted(item.files)
        if BULK_FILE in files:
            listed = bulk_files(self.read(item, BULK_FILE))
            files = [file for file in listed if file.startswith("originals/")]
        paths = {file: Path(folder) / _local_name(item, file) for file in files}
        for path in paths.values():
            if path.exists():
                raise InputError(f"{path} already exists. Choose another folder.")
        for file, path in paths.items():
            write_whole({path: self.read(item, file)})
        return list(paths.values())

    def delete(self, reference: str, *, all_versions: bool = False) -> list[str]:
        """Returns the references of the versions that were deleted."""
        request = catalog_pb2.DeleteItemRequest(
            kind=self._kind, reference=reference, all_versions=all_versions
        )
        with typed_errors():
            return list(self._stub.DeleteItem(request, timeout=CALL_TIMEOUT_S).references)

    def _chunks(self, item: Item, file: str) -> Iterator[bytes]:
        request = catalog_pb2.DownloadFileRequest(
            kind=item.kind, reference=f"{item.name}@{item.version}", file=file
        )
        with typed_errors():
            for chunk in self._stub.DownloadFile(request, timeout=TRANSFER_TIMEOUT_S):
                yield chunk.data


class Results(Catalog):
    """The catalogue of models, results or batches, all of which have reports."""

    def __init__(
        self, channels: Channels, kind: Kind.ValueType, more_tables: MoreTables = lambda result: {}
    ) -> None:
        super().__init__(channels, kind)
        self._more_tables = more_tables

    def open(self, reference: str) -> Result:
        return self.wrap(self.get(reference))

    def wrap(self, item: Item) -> Result:
        return Result(item, functools.partial(self.read, item), self._more_tables)


def pinned(item: Item, given: object) -> str:
    """Returns `name@3`. A former name that was given is kept, since a result is named after it."""
    name = given.partition("@")[0] if isinstance(given, str) else ""
    return f"{name if name in item.label.former_names else item.name}@{item.version}"


def _local_name(item: Item, file: str) -> Path:
    """Never leaves the folder, whatever a manifest says."""
    name = str(item.settings["file_name"]) if file == "original" else file
    parts = re.split(r"[/\\]", name.removeprefix("originals/").replace(":", "_"))
    return Path(*(part.lstrip(".") or "_" for part in parts))
