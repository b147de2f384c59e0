"""Listing, looking up and sweeping in a small store and a large one, in a folder and on NATS and MinIO."""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
from google.longrunning import operations_pb2, operations_pb2_grpc

from retentate.adapters import server_backend
from retentate.core.settings import Settings
from retentate.runtime import manifests
from retentate.runtime.host import Host, Listener
from retentate.runtime.ledger import Ledger
from retentate.v1 import catalog_pb2, jobs_pb2
from retentate.v1.catalog_pb2 import KIND_MODEL
from retentate.v1.catalog_pb2_grpc import CatalogServiceStub
from tests.servers import minio_server, nats_server


def add(backend, number):
    """Writes a model and an ended job directly, which is much quicker than making them."""
    item = catalog_pb2.Item(format_version=1, kind=KIND_MODEL, name=f"model-{number}", version=1)
    for name in ("result.json", "model/surface.json", "model/runs.parquet"):
        item.files[name].sha256 = "0" * 64
    backend.objects.put(manifests.key_of(KIND_MODEL, item.name, 1), manifests.to_bytes(item))
    record = jobs_pb2.JobRecord(
        id=f"{number:020x}", status={"state": "JOB_STATE_SUCCEEDED"}, item=item
    )
    record.status.create_time.GetCurrentTime()
    backend.state.swap(record.id, record.SerializeToString(), None)
    backend.state.swap(f"listed.{record.id}", b"0", None)


def median_ms(call, repeats):
    times = []
    for number in range(repeats):
        start = time.perf_counter()
        with suppress(grpc.RpcError):
            call(number)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(label, settings, sizes):
    backend, filled = server_backend(settings), 0
    Ledger(backend.state, backend.queue, print).sweep(frozenset())
    host = Host(["data-ingest"], backend, Listener(), settings)
    channel = grpc.insecure_channel(host.address, [("grpc.enable_http_proxy", 0)])
    catalog, jobs = CatalogServiceStub(channel), operations_pb2_grpc.OperationsStub(channel)

    def look_up(name):
        return lambda n: catalog.GetItem(
            catalog_pb2.GetItemRequest(kind=KIND_MODEL, reference=f"{name}-{n}")
        )

    for size in sizes:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: add(backend, number), range(filled, filled := size)))
        times = (
            median_ms(
                lambda _: catalog.ListItems(catalog_pb2.ListItemsRequest(kind=KIND_MODEL)), 7
            ),
            median_ms(lambda _: jobs.ListOperations(operations_pb2.ListOperationsRequest()), 7),
            median_ms(look_up("model"), 100),
            median_ms(look_up("modle"), 100),
            median_ms(lambda _: Ledger(backend.state, backend.queue, print).sweep(frozenset()), 5),
        )
        print(f"| {label} | {size:,} | {' | '.join(f'{ms:.3g}' for ms in times)} |", flush=True)
    host.stop()


if __name__ == "__main__":
    sizes = (500, int(sys.argv[1]) if sys.argv[1:] else 50_000)
    print("| Store | Models, and jobs | Page of models | Page of jobs | Hit | Miss | First sweep |")
    print("|---|---|---|---|---|---|---|")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        measure("Folder", Settings(home=folder / "home"), sizes)
        url, s3 = (
            stack.enter_context(nats_server(folder / "nats")),
            stack.enter_context(minio_server(folder)),
        )
        fields = {name.removeprefix("RETENTATE_").lower(): value for name, value in s3.items()}
        measure("NATS and MinIO", Settings(nats_url=url, **fields), sizes)
