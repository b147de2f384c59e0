"""A batch, a tuning study and a monitor on a stack, with faults thrown at it meanwhile."""

import functools
import io
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from retentate.client import Client
from retentate.core.errors import NotFoundError, UnavailableError
from retentate.imaging.png import png_bytes
from retentate.simulate.micrographs import micrograph
from retentate.simulate.rigs import bioreactor_log
from tests.monitors.feeding import Plant
from tests.monitors.trains import fouling, metrics, started
from tests.servers import until

_WORKERS = ("data-ingest", "image-analytics", "flux-model", "rsm-designer")
_READINGS = 720  # which last through six minutes of faults


@functools.lru_cache(1)
def batch_files(images, shape, first_seed=0):
    files = {
        f"{n % 3 * 4} mg_L/{n}.png": png_bytes(micrograph(n % 3 * 4, first_seed + n, shape).pixels)
        for n in range(images)
    }
    files["batch.csv"] = ("file,diameter\n" + "".join(f"{path},8 px\n" for path in files)).encode()
    return files


def fill_inbox(stack, name, images, shape=(240, 320), first_seed=0):
    bucket = stack.bucket()
    for path, data in batch_files(images, shape, first_seed).items():
        bucket.put_object("retentate", f"inbox/{name}/{path}", io.BytesIO(data), len(data))


def patiently(call, timeout_s=600):
    def attempt():
        try:
            return [call()]
        except (NotFoundError, UnavailableError):
            time.sleep(0.3)

    return until(attempt, timeout_s)[0]


def seeded_faults(count, seed, outage_s):
    """Returns (what, whom, for how many seconds), for a replicated stack.

    The first five are one of each kind. A node that is lost comes back without its data.
    """
    rng = random.Random(seed)
    kinds = [
        ("kill", "image-analytics#", 0),
        ("lose", "nats#", 2),
        ("freeze", "nats#", 4),
        ("kill", "store", 1),
        ("kill", "nats#", 1),
    ]
    others = [("kill", f"{name}#", 0) for name in _WORKERS] * 2 + kinds[1:]
    others += [
        ("freeze", "nats#", 12),
        ("freeze", "image-analytics#", 7),
        ("freeze", "flux-model#", 7),
    ]
    faults = [
        (what, whom + str(rng.randrange(3 if whom == "nats#" else 2)) * whom.endswith("#"), seconds)
        for what, whom, seconds in (kinds + rng.choices(others, k=max(count - 5, 0)))[:count]
    ]
    if outage_s:
        faults[count // 2] = ("kill", "nats#0 nats#1 nats#2 store", outage_s)
    return faults


def feed_monitor(stack, client, name, log, calmed):
    """Sends the last rows by each way that acknowledges, and returns the readings that it then has.

    Nothing is sent again once it is acknowledged, so a reading that is lost stays missing.
    """
    plant, sent = Plant(stack), len(log) - _READINGS
    ways = itertools.cycle(
        [
            lambda rows: plant.publish(name, *metrics(rows)),
            lambda rows: client.monitors.append(name, rows),
            lambda rows: plant.upload(f"{name}/{rows.index[0]}.csv", rows.to_csv(index=False)),
        ]
    )
    while sent < len(log):
        rows = log[sent : sent + (60 if calmed.wait(0.5) else 1)]
        patiently(functools.partial(next(ways), rows))
        sent += len(rows)

    def is_whole():
        monitor = patiently(lambda: client.monitors.get(name)).monitor
        return monitor.readings >= len(log) and monitor.is_up_to_date

    until(is_whole, 180)
    readings = patiently(lambda: client.monitors.readings(name))
    pd.testing.assert_frame_equal(readings, log, check_dtype=False)
    return readings.drop(columns="time")  # which ends at the hour of the run


def run_study(
    stack, images, rows, faults=(), pause_s=1.5, shape=(240, 320), method="rsm", number=0
):
    """Returns what must be the same with faults as without, and how many fell on unfinished work.

    A study with another `number` has other names and images, so that it reuses no earlier work.
    """
    batch, model, monitor = (f"{name}-{number}" for name in ("faulty", "tuned", "uf"))
    with Client(stack.address, token=stack.token) as client, ThreadPoolExecutor(1) as pool:
        dataset = client.data.upload(bioreactor_log(rows=rows), name="rig")
        outcomes, struck = {}, 0
        log = fouling(40)
        started(client, log[:-_READINGS], monitor, every="1 s")

        fill_inbox(stack, batch, images, shape, number * images)
        columns = {"target": "flux_lmh", "inputs": ["pump", "tmp_mbar"], "method": method}
        job = client.jobs.start(lambda: client.flux.tune(dataset.name, name=model, **columns))

        def collect():
            outcomes["trials"] = patiently(lambda: client.jobs.wait(job).tables["trials"], 3000)
            outcomes["particles"] = patiently(
                lambda: client.results.open(batch).tables["particles"], 3000
            )

        collector = threading.Thread(target=collect, daemon=True)
        collector.start()
        calmed = threading.Event()
        fed = pool.submit(feed_monitor, stack, client, monitor, log, calmed)
        try:
            for fault in faults:
                time.sleep(pause_s)
                struck += collector.is_alive()
                stack.throw(*fault)
                stack.supervise()
        finally:
            calmed.set()
        while collector.is_alive() or not fed.done():
            time.sleep(0.5)
            stack.supervise()
        outcomes["readings"] = fed.result()
        until(lambda: all(job.state == "succeeded" for job in patiently(client.jobs.all)), 120)
        catalogs = (client.batches, client.models, client.results)
        stored = [
            f"{item.name}@{item.version}"
            for catalog in catalogs
            for item in patiently(catalog.all)
            if item.name in (batch, model, monitor)
        ]
    return {name: table.to_csv() for name, table in sorted(outcomes.items())} | {
        "stored": stored
    }, struck
