"""The workbench's lists with 500 and 50,000 simulated items and jobs, in a folder and on NATS and MinIO.

Each row has a page's median milliseconds, and the calls that it makes to the store.
"""

import asyncio
import itertools
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from operator import methodcaller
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
    """Writes a model and its job directly. There are ten projects, and one has a tenth of all."""
    item = Item(
        format_version=1, kind=KIND_MODEL, name=f"model-{number}", version=1, type="fouling"
    )
    item.description = f"A cake forms, and the flux falls from {900 + number % 700} LMH by half."
    item.create_time.GetCurrentTime()
    label = Item(format_version=1, kind=KIND_LABEL, name=thing_of(item), version=1)
    label.label.name, label.label.project = item.name, f"Pilot {number % 10}"
    for own in (item,) if number % 10 and number > 10 else (item, label):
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


class Filled:
    """A workbench on a store of that size, which has no index yet, as after an older release."""

    def __init__(self, stack, settings, size, folder):
        plain, self.calls = server_backend(settings), []
        plain.state.swap("index.version", b"1", None)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: add(plain, number), range(size)))
        self.objects = Counted(plain.objects, self.calls)
        counted = replace(plain, objects=self.objects, state=Counted(plain.state, self.calls))
        host = Host(["data-ingest"], counted, Listener(), settings)
        stack.callback(host.stop)
        self.client = stack.enter_context(Client(host.address))
        self._app, self._runner = (
            create_app(self.client, folder),
            stack.enter_context(asyncio.Runner()),
        )

    def open(self, address):
        self._runner.run(visit(self._app, address))

    def change(self, count):
        for number in range(count):
            self.client.models.label(f"model-{number}", note=str(time.time()))


def measure(title, stores):
    """The two stores take turns, so that other work on the machine slows both alike."""

    def row(name, call, repeats, changes=0):
        times, counts = ([], []), [0, 0]
        for _, (side, store) in itertools.product(range(repeats), enumerate(stores)):
            store.change(changes)
            store.calls.clear()
            start = time.perf_counter()
            call(store)
            times[side].append(1000 * (time.perf_counter() - start))
            counts[side] = len(store.calls)
        small, large = map(statistics.median, times)
        cells = f"{small:,.1f} | {large:,.1f} | {large / small:.1f} | {counts[0]:,} | {counts[1]:,}"
        print(f"| {title} | {name} | {cells} |", flush=True)

    library = methodcaller("open", "/library")
    row("Once in an older store: library", library, 1)
    row("Once in an older store: jobs", methodcaller("open", "/jobs"), 1)
    for name, address in PAGES.items():
        row(name, methodcaller("open", address), 41)
    row("`newest(50, types=...)`", lambda own: own.client.models.newest(50, types="fouling"), 41)
    row("Library, after a change", library, 11, changes=1)
    row("Library, after 100 changes", library, 1, changes=100)
    row("Once in a process", lambda own: Library(own.objects).find(FindItemsRequest()), 3)


if __name__ == "__main__":
    sizes = (500, int(sys.argv[1]) if sys.argv[1:] else 50_000)
    titles = (
        f"ms, {sizes[0]:,} | ms, {sizes[1]:,} | Ratio | Calls, {sizes[0]:,} | Calls, {sizes[1]:,}"
    )
    print(f"| Store | Page | {titles} |\n|---|---|---|---|---|---|---|")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        measure(
            "Folder", [Filled(stack, Settings(home=folder / f"home{n}"), n, folder) for n in sizes]
        )
        s3, stores = stack.enter_context(minio_server(folder)), []
        fields = {name.removeprefix("RETENTATE_").lower(): value for name, value in s3.items()}
        for size in sizes:
            url = stack.enter_context(nats_server(folder / f"nats{size}"))
            settings = Settings(nats_url=url, **fields | {"s3_bucket": f"store{size}"})
            stores.append(Filled(stack, settings, size, folder))
        measure("NATS and MinIO", stores)
