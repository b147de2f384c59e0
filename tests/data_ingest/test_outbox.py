from contextlib import closing

import pytest

from retentate.adapters import embedded_backend
from retentate.data_ingest import outbox
from retentate.imaging.png import png_bytes
from retentate.runtime.repository import Repository
from retentate.simulate.micrographs import micrograph
from retentate.v1.catalog_pb2 import KIND_RESULT


@pytest.mark.parametrize("last_write", ["images.csv", "result.json"])
def test_a_result_that_is_deleted_while_it_is_copied_leaves_no_copy(
    client, tmp_path, monkeypatch, last_write
):
    (tmp_path / "a.png").write_bytes(png_bytes(micrograph(5, 0, (240, 320)).pixels))
    reference = client.sem.analyze(tmp_path / "a.png", diameter="8 px").reference
    with closing(embedded_backend(tmp_path / "home")) as backend:
        objects, repository = backend.objects, Repository(backend.objects, backend.events)
        result, put = repository.get(KIND_RESULT, reference), objects.put
        outbox.deliver(result, repository, objects)
        assert list(objects.entries("outbox/"))

        def put_after_deleting(key, data):
            if key.endswith(last_write):
                client.results.delete(reference)
            put(key, data)

        monkeypatch.setattr(objects, "put", put_after_deleting)
        outbox.deliver(result, repository, objects)
        assert not list(objects.entries("outbox/"))
