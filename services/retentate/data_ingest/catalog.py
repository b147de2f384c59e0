"""The CatalogService calls."""

import functools
from collections.abc import Iterator
from contextlib import suppress

from google.protobuf.json_format import ParseDict

from retentate.core.errors import FullError, InputError, UnavailableError
from retentate.core.names import Reference, listed, quoted
from retentate.core.options import option
from retentate.core.records import details_of, plain
from retentate.data_ingest import outbox
from retentate.data_ingest.drawings import chunks_of
from retentate.declared.forms import RESULT_TYPES
from retentate.runtime.cleaning import Cleaner
from retentate.runtime.labels import with_label
from retentate.runtime.library import Library
from retentate.runtime.manifests import brief, reference_to
from retentate.runtime.platform import Platform
from retentate.v1 import catalog_pb2
from retentate.v1.catalog_pb2 import FileChunk, Item


class CatalogApi:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._repository = platform, platform.repository
        self._library = Library(platform.objects)

    def list_items(self, request: catalog_pb2.ListItemsRequest) -> catalog_pb2.ListItemsResponse:
        items, unreadable, token = self._repository.page(request.kind, request.page_token)
        if self._repository.labels.exist():
            items = self._library.labelled(items)
        return catalog_pb2.ListItemsResponse(
            items=[brief(item, with_files=True) for item in items],
            next_page_token=token,
            unreadable=[lost.sentence for lost in unreadable],
        )

    def find_items(self, request: catalog_pb2.FindItemsRequest) -> catalog_pb2.FindItemsResponse:
        return self._library.find(request)

    def label_item(self, request: catalog_pb2.LabelItemRequest) -> Item:
        item = self._repository.get(request.kind, request.reference)
        given = {field.name: value for field, value in request.ListFields()}
        label = self._repository.labels.set(item, *map(given.get, ("name", "project", "note")))
        return with_label(item, label)

    def get_item(self, request: catalog_pb2.GetItemRequest) -> Item:
        item = self._item(request.kind, request.reference)
        if not request.without_label:
            with suppress(UnavailableError):  # a version that is remembered outlasts an outage
                return self._repository.labelled(item)
        return item

    def get_result(self, request: catalog_pb2.GetItemRequest) -> catalog_pb2.Result:
        if (item := self._item(request.kind, request.reference)).type in ("table", "corrections"):
            raise InputError(
                "A dataset or a set of corrections has no result. Ask for a model, a result or a "
                "batch."
            )
        stored = self._repository.result(item)
        details = plain(details_of(item.type, stored), not_finite="NaN")
        details["@type"] = f"type.googleapis.com/retentate.v1.{RESULT_TYPES[item.type][0]}"
        envelope = {key: stored.get(key) for key in ("headline", "reading_notes")}
        return ParseDict(envelope | {"details": details}, catalog_pb2.Result())

    def download_file(self, request: catalog_pb2.DownloadFileRequest) -> Iterator[FileChunk]:
        item = self._item(request.kind, request.reference)
        for chunk in chunks_of(self._repository, item, request.file):
            yield FileChunk(data=chunk)

    def delete_item(self, request: catalog_pb2.DeleteItemRequest) -> catalog_pb2.DeleteItemResponse:
        markers = self._repository.deletable(request.kind, Reference.parse(request.reference))
        latest = next(iter(markers.values()), None) or self._repository.get(
            request.kind, request.reference
        )
        label = self._repository.labels.of(latest)
        latest = with_label(latest, label)
        if len(markers) > 1 and not request.all_versions:
            raise InputError(
                f"{quoted(latest.name)} has {len(markers)} versions. Name one, such as "
                f"{quoted(reference_to(latest))}, or add {option('all_versions')}."
            )
        if request.kind == catalog_pb2.KIND_BATCH:
            self._require_unused(set(map(reference_to, markers.values())))
        has_copy = request.kind == catalog_pb2.KIND_RESULT
        for key, marker in markers.items():
            names = {marker.name, latest.name, *label.former_names} if has_copy else set()
            outbox.withdraw(names, marker.version, self._platform.objects)
            delete = functools.partial(self._repository.delete, key, marker)
            try:
                delete()
            except FullError:
                platform = self._platform
                Cleaner(platform.objects, self._repository, platform.ledger).make_room(
                    marker, delete
                )
            # A copy may have been written in between. One that is later still removes itself.
            outbox.withdraw(names, marker.version, self._platform.objects)
        gone = (reference_to(with_label(marker, label)) for marker in markers.values())
        return catalog_pb2.DeleteItemResponse(references=gone)

    def _require_unused(self, batches: set[str]) -> None:
        """A result's viewer shows its batch's images, and measures them again after a correction."""
        results = [
            reference_to(self._repository.labelled(item))
            for item in self._repository.all(catalog_pb2.KIND_RESULT)
            if item.settings.fields["batch"].string_value in batches
        ]
        if results:
            raise InputError(
                f"Nothing was deleted, since these results show the batch's images: "
                f"{listed(sorted(results), 50)}. Delete them first."
            )

    def _item(self, kind: catalog_pb2.Kind.ValueType, reference: str) -> Item:
        look = self._repository.recent if "@" in reference else self._repository.get
        return look(kind, reference)
