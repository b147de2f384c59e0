import threading
from contextlib import closing

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from retentate.adapters import embedded_backend
from retentate.core.errors import OverloadedError
from retentate.core.settings import Settings
from retentate.runtime.host import Host, Listener
from retentate.runtime.ledger import Ledger
from retentate.runtime.routing import CALL_LIMITS
from retentate.v1.catalog_pb2 import KIND_MODEL, ListItemsRequest
from retentate.v1.catalog_pb2_grpc import CatalogServiceStub
from retentate.v1.data_ingest_pb2_grpc import DataIngestServiceStub
from retentate.v1.flux_model_pb2 import FitFluxRequest
from tests.servers import until


def test_a_full_queue_refuses_new_jobs_until_one_ends(tmp_path):
    with closing(embedded_backend(tmp_path)) as backend:
        ledger = Ledger(backend.state, backend.queue, lambda service: None, max_open=2)

        def submit(request_id):
            return ledger.submit("busy", "Work", FitFluxRequest(), request_id, lambda: None).id

        first, _ = submit("a"), submit("b")
        with pytest.raises(OverloadedError, match="2 jobs waiting"):
            submit("c")
        assert submit("a") == first
        ledger.cancel(first)
        assert submit("c")


def test_stalled_uploads_are_limited_and_crowd_out_nothing_else(tmp_path):
    host, release = (
        Host(["data-ingest"], embedded_backend(tmp_path), Listener(), Settings()),
        threading.Event(),
    )
    with grpc.insecure_channel(host.address, [("grpc.enable_http_proxy", 0)]) as channel:
        upload = DataIngestServiceStub(channel).UploadTable.future
        calls = [upload(iter(release.wait, True)) for _ in range(CALL_LIMITS["transfers"] + 3)]
        until(lambda: sum(call.done() for call in calls) == 3)
        assert {call.code() for call in calls if call.done()} == {
            grpc.StatusCode.RESOURCE_EXHAUSTED
        }
        assert (
            health_pb2_grpc.HealthStub(channel)
            .Check(health_pb2.HealthCheckRequest(), timeout=5)
            .status
            == 1
        )
        assert (
            not CatalogServiceStub(channel)
            .ListItems(ListItemsRequest(kind=KIND_MODEL), timeout=5)
            .items
        )
        release.set()
    host.stop()
