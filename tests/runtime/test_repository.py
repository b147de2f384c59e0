import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from retentate.adapters import embedded_backend
from retentate.core.errors import NotFoundError, StorageError
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_MODEL, Item, ItemStored


@pytest.fixture
def backend(tmp_path):
    opened = embedded_backend(tmp_path)
    yield opened
    opened.close()


@pytest.fixture
def repository(backend):
    return Repository(backend.objects, backend.events)


def store(repository, data=b"x", first_version=0, name="膜 one", **fields):
    return repository.commit(Item(kind=KIND_MODEL, name=name, **fields), {"f": data}, first_version)


def test_racing_writers_each_get_a_version(repository):
    with ThreadPoolExecutor(6) as pool:
        items = list(pool.map(lambda n: store(repository, bytes([n])), range(12)))
    assert sorted(item.version for item in items) == list(range(1, 13))
    for n, item in enumerate(items):
        found = repository.get(KIND_MODEL, f"膜 one@{item.version}")
        assert repository.read(found, "f") == bytes([n])


def test_a_repeated_operation_stores_once(repository):
    first = store(repository, first_version=1, operation="a")
    store(repository, operation="b")
    assert store(repository, first_version=1, operation="a") == first
    assert len(repository.page(KIND_MODEL)[0]) == 2


def test_a_deleted_version_never_comes_back_as_something_else(repository):
    store(repository)
    repository.delete(store(repository))
    assert repository.get(KIND_MODEL, "膜 one").version == 1
    assert store(repository).version == 3
    with pytest.raises(NotFoundError):
        repository.get(KIND_MODEL, "膜 one@2")


def test_pages_cover_everything_once(repository, monkeypatch):
    monkeypatch.setattr("retentate.runtime.repository._PAGE_SIZE", 2)
    for name in "abcde":
        store(repository, name=name)
    items, token = repository.page(KIND_MODEL)
    while token:
        more, token = repository.page(KIND_MODEL, token)
        items += more
    assert sorted(item.name for item in items) == list("abcde")


def test_storing_is_announced(backend, repository):
    heard = []
    backend.events.subscribe("retentate.model.stored", heard.append)
    store(repository)
    assert ItemStored.FromString(heard[0]) == ItemStored(kind=KIND_MODEL, name="膜 one", version=1)


def test_damage_and_newer_formats_are_reported(repository, tmp_path):
    item = store(repository)
    next((tmp_path / "blobs").glob("*/*")).write_bytes(b"y")
    with pytest.raises(StorageError, match="damaged"):
        repository.read(item, "f")
    manifest = next((tmp_path / "items").rglob("*.json"))
    fields = json.loads(manifest.read_bytes())
    assert fields["format_version"] == 1
    manifest.write_text(json.dumps(fields | {"format_version": 99}))
    with pytest.raises(StorageError, match="Upgrade"):
        repository.get(KIND_MODEL, "膜 one")
