"""The workbench's lists with 500 and 50,000 simulated items and jobs, in a folder and on NATS and MinIO.

Each cell has a page's median milliseconds, and the calls that it makes to the store.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from retentate.adapters import server_backend
from retentate.client import Client
from retentate.core.settings import Settings
from retentate.runtime import manifests
from retentate.runtime.host import Host, Listener
from retentate.runtime.labels import thing_of
from retentate.runtime.library import Library
from retentate.v1.catalog_pb2 import KIND_LABEL, KIND_MODEL, FindItemsRequest, Item
from retentate.v1.jobs_pb2 import JobRecord
from retentate.workbench.server import create_app
from tests.servers import minio_server, nats_server

PAGES = {
    "Start": "/",
    "Library": "/library",
    "Search, common word": "/library?q=cake",
    "Search, one name": "/library?q=model-123@",
    "Search, no match": "/library?q=gypsum",
    "Search, two letters": "/library?q=ro",
    "Search, a common word in an empty kind": "/library?q=cake&kind=batch",
    "Project": "/library?project=Pilot+0",
    "Search in a project": "/library?project=Pilot+0&q=cake",
    "Jobs": "/jobs",
}


class Counted:
    """Counts an adapter's calls. Each entry of a scan is one more, as it is on NATS."""

    def __init__(self, adapter, calls):
        self._adapter, self._calls = adapter, calls

    def __getattr__(self, name):
        if callable(found := getattr(self._adapter, name)):
            self._calls.append(name)
        return found

    def scan(self, *where):
        self._calls.append("scan")
        for entry in self._adapter.scan(*where):
            self._calls.append("scan")
            yield entry


def add(backend, number):
    """Writes a model and its job directly. One in ten is in a project, of 50 models each."""
    item = Item(
        format_version=1, kind=KIND_MODEL, name=f"model-{number}", version=1, type="fouling"
    )
    item.description = f"A cake forms, and the flux falls from {900 + number % 700} LMH by half."
    item.create_time.GetCurrentTime()
    label = Item(format_version=1, kind=KIND_LABEL, name=thing_of(item), version=1)
    label.label.name, label.label.project = item.name, f"Pilot {number // 500}"
    for own in (item,) if number % 10 else (item, label):
        backend.objects.put(manifests.key_of(own.kind, own.name, 1), manifests.to_bytes(own))
    status = {"state": "JOB_STATE_SUCCEEDED", "method": "FitFlux", "name": item.name}
    record = JobRecord(id=f"{number:020x}", status=status, item=item)
    record.status.create_time.GetCurrentTime()
    backend.state.swap(record.id, record.SerializeToString(), None)
    backend.state.swap(f"listed.{record.id}", b"0", None)


async def visit(app, address):
    path, _, query = address.partition("?")
    scope = {"type": "http", "method": "GET", "path": path, "query_string": query.encode()}

    async def send(message):
        if message.get("status", 200) != 200:
            sys.exit(f"{address} failed")

    await app(scope | {"headers": []}, None, send)


def measure(settings, sizes, folder):
    plain, calls, filled = server_backend(settings), [], 0
    plain.state.swap("index.version", b"1", None)
    counted = replace(
        plain, objects=Counted(plain.objects, calls), state=Counted(plain.state, calls)
    )
    host = Host(["data-ingest"], counted, Listener(), settings)

    def cost(call, repeats, before=lambda: None):
        times, counts = [], []
        for _ in range(repeats):
            before()
            calls.clear()
            start = time.perf_counter()
            call()
            times.append(1000 * (time.perf_counter() - start))
            counts.append(len(calls))
        return f"{statistics.median(times):,.1f} ({statistics.median_low(counts):,})"

    with Client(host.address) as client, asyncio.Runner() as runner:
        app = create_app(client, folder)

        def opening(address):
            return lambda: runner.run(visit(app, address))

        def change(count):
            for number in range(count):
                client.models.label(f"model-{number}", note=str(time.time()))

        for size in sizes:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda number: add(plain, number), range(filled, filled := size)))
            for entry in plain.objects.entries("library/"):  # as in a store of an older release
                plain.objects.delete(entry.key)
            library = opening("/library")
            once = {"Once for an older store: library": cost(library, 1)}
            once["Once for an older store: jobs"] = cost(opening("/jobs"), 1)
            column = {name: cost(opening(address), 21) for name, address in PAGES.items()}
            column["`newest(50, types=...)`"] = cost(
                lambda: client.models.newest(50, types="fouling"), 21
            )
            column["Library, after a change"] = cost(library, 11, lambda: change(1))
            column["Library, after 100 changes"] = cost(library, 1, lambda: change(100))
            column["Loading the index, once in a process"] = cost(
                lambda: Library(counted.objects).find(FindItemsRequest()), 3
            )
            yield column | once
    host.stop()


if __name__ == "__main__":
    sizes = (500, int(sys.argv[1]) if sys.argv[1:] else 50_000)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        columns = list(measure(Settings(home=folder / "home"), sizes, folder))
        url = stack.enter_context(nats_server(folder / "nats"))
        s3 = stack.enter_context(minio_server(folder))
        fields = {name.removeprefix("RETENTATE_").lower(): value for name, value in s3.items()}
        columns += measure(Settings(nats_url=url, **fields), sizes, folder)
    titles = [f"{store}, {size:,}" for store in ("Folder", "NATS and MinIO") for size in sizes]
    print(f"| Milliseconds (store calls) | {' | '.join(titles)} |\n|---|---|---|---|---|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")
