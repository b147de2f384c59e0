"""Copies what became of each batch in the inbox to `outbox/`, where its uploader may read it."""

import json
from collections.abc import Iterable

from retentate.core.errors import NotFoundError
from retentate.core.files import arrow_csv_bytes
from retentate.core.ports import ObjectStore
from retentate.core.table import read_parquet
from retentate.runtime.manifests import reference_to
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import Item

_OUTBOX = "outbox/"


def deliver(result: Item, repository: Repository, objects: ObjectStore) -> None:
    """Leaves no copy of a result that is deleted before or during the writing."""
    try:
        _write(repository.get(result.kind, reference_to(result)), repository, objects)
        repository.get(result.kind, reference_to(result))
    except NotFoundError:
        withdraw([result.name], result.version, objects)


def _write(result: Item, repository: Repository, objects: ObjectStore) -> None:
    """Writes a result's tables as CSV. `result.json` comes last, and so shows that the folder is whole."""
    folder = _folder(result.name, result.version)
    for file in result.files:
        if file.endswith(".parquet"):
            table = read_parquet(repository.read(result, file))
            objects.put(f"{folder}{file.removesuffix('.parquet')}.csv", arrow_csv_bytes(table))
    summary = {"name": result.name, "version": result.version, "simulated": result.simulated}
    text = json.dumps(summary | repository.result(result), indent=2, ensure_ascii=False)
    objects.put(f"{folder}result.json", text.encode())


def show_error(batch_name: str, error: str, objects: ObjectStore) -> None:
    """Says why a batch failed. With no error, it removes that of an earlier try."""
    key = f"{_OUTBOX}{batch_name}/error.txt"
    if error:
        objects.put(key, f"{error}\n".encode())
    else:
        objects.delete(key)


def withdraw(names: Iterable[str], version: int, objects: ObjectStore) -> None:
    """Removes the copy of a result that is deleted, under each name that the result has had."""
    for name in names:
        for entry in list(objects.entries(_folder(name, version))):
            objects.delete(entry.key)


def _folder(name: str, version: int) -> str:
    return f"{_OUTBOX}{name}/{version}/"
