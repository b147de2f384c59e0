"""200 simulated monitors, each with a year of a reading a minute, on one server with real NATS and MinIO.

Each gets a new reading every minute through the bus. They are analysed as often as the server can, and not
every 15 minutes, so a round's time shows how much room there is. Give the count of rounds, 2 by default.
It also times an append to a monitor of a week and to one of five years.
"""

import json
import os
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from retentate.adapters.nats_link import NatsLink
from retentate.adapters.s3 import S3Store
from retentate.client import Client
from retentate.core.settings import Settings
from retentate.flux_model.monitors.store import Monitors
from retentate.runtime import monitor_files
from retentate.simulate.plant import plant_log
from retentate.simulate.plant_family import ro_train
from tests.servers import minio_server, nats_server, served, until

FLEET = {"uf": 150, "ro": 50}
UF = {"time": "timestamp", "flux": "flux_lmh", "pressure": "tmp_bar", "tmp_limit": "0.4 bar"}
RO = {"time": "date", "concentrate_flow": "concentrate", "feed_salinity": "feed TDS"} | {
    option: [f"{column} 1", f"{column} 2"]
    for option, column in (
        ("feed_pressure", "feed"),
        ("concentrate_pressure", "concentrate"),
        ("permeate_flow", "permeate"),
    )
}


def ending_now(log):
    return log.assign(
        **{
            log.columns[0]: pd.date_range(
                end=pd.Timestamp.now().floor("min"), periods=len(log), freq="min"
            )
        }
    )


def uf_log(days):
    return ending_now(
        plant_log(days=days, step_s=60, irreversible_per_day=0.002).round(
            dict.fromkeys(("flux_lmh", "tmp_bar", "temperature_degc"), 3)
        )
    )


def ro_log():
    daily, days = ro_train(0, losses=(0.03, 0.06), days=366), np.arange(365 * 1440) / 1440
    noise = np.random.default_rng(0).normal(1, 0.002, (len(daily.columns), len(days)))
    columns = {
        n: (np.interp(days, daily.index, daily[n]) * own).round(2)
        for n, own in zip(daily.columns[1:], noise, strict=False)
    }
    return ending_now(pd.DataFrame({"date": 0, **columns}))


def copies(objects, name, count):
    """Each has its own files, as if it had been added by itself."""
    first = Monitors(objects).get(name)
    folder = monitor_files.data_folder(first.definition)
    pieces = {
        own.key.removeprefix(folder): b"".join(objects.read(own.key)) for own in first.pieces()
    }
    for number in range(1, count):
        first.definition.name, first.definition.id = f"{name}{number}", uuid.uuid4().hex
        for file, data in pieces.items():
            objects.put(monitor_files.data_folder(first.definition) + file, data)
        yield (
            f"{monitor_files.folder_of(first.definition.name)}{1:08d}",
            monitor_files.sealed(first.definition),
        )


def appends(client):
    spent = {}
    for name, days in (("week", 7), ("years", 5 * 365)):
        log = uf_log(days)
        client.monitors.add(name, client.flux.plant(log[:10_000], name=name, **UF))
        for first in range(10_000, len(log), 600_000):
            client.monitors.append(name, log[first : first + 600_000])
        client.monitors.update(name)
        spent[name] = []
    for _ in range(30):
        for name, own in spent.items():
            start = time.perf_counter()
            client.monitors.append(name, log[-15:])
            own.append(time.perf_counter() - start)
    for name in spent:
        client.monitors.remove(name)
    week, years = (1000 * np.median(own) for own in spent.values())
    print(
        f"An append: {week:.0f} ms in the first week, and {years:.0f} ms after five years.",
        flush=True,
    )


def fleet(client, link, objects, server, rounds):
    logs, last = {"uf": uf_log(365), "ro": ro_log()}, {}
    client.monitors.add("uf", client.flux.plant(logs["uf"], name="uf", **UF), every="0 min")
    client.monitors.add("ro", client.flux.ro(logs["ro"], name="ro", **RO), every="0 min")
    for key, definition in [
        own for kind, count in FLEET.items() for own in copies(objects, kind, count)
    ]:
        objects.put(key, definition)
    names = [own.name for own in client.monitors.all()]
    began, cpu_s, sent, memory_mb = time.time(), sum(server.cpu_times()[:2]), 0, []
    print("| Round | Seconds | CPU seconds | Median MB | Most MB |\n|---|---|---|---|---|")
    start_s, next_s = began, began
    while rounds:
        if time.time() >= next_s:
            sent, next_s = sent + 1, next_s + 60
            for name in names:
                log = logs[name[:2]]
                at = log.iloc[-1, 0] + pd.Timedelta(minutes=sent)
                metric = {
                    "fields": log.iloc[sent - 1441, 1:].to_dict(),
                    "timestamp": at.isoformat(),
                }
                link.run(
                    link.jetstream.publish(
                        f"retentate_readings.{name}", json.dumps(metric).encode()
                    )
                )
        memory_mb.append(server.memory_info().rss / 2**20)
        time.sleep(1)
        if len(memory_mb) % 20 == 0 and min(
            own.analysis_time.seconds for own in client.monitors.all()
        ) >= int(began):
            now_s = sum(server.cpu_times()[:2])
            last[len(last) + 1] = (
                time.time() - began,
                now_s - cpu_s,
                np.median(memory_mb),
                max(memory_mb),
            )
            print(
                f"| {len(last)} | {' | '.join(f'{own:,.0f}' for own in last[len(last)])} |",
                flush=True,
            )
            began, cpu_s, memory_mb, rounds = time.time(), now_s, [], rounds - 1
    until(lambda: all(own.readings == 365 * 1440 + sent for own in client.monitors.all()))
    start = time.perf_counter()
    states = [own.state for own in client.monitors.all()]
    print(
        f"All {sent * len(names):,} readings of {(time.time() - start_s) / 60:.0f} minutes count once."
    )
    print(
        f"{states.count('stale')} are stale. Listing them takes {time.perf_counter() - start:.1f} s."
    )


if __name__ == "__main__":
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(nats_server(folder / "nats"))
        env = stack.enter_context(minio_server(folder))
        objects = S3Store(
            Settings(**{name.removeprefix("RETENTATE_").lower(): own for name, own in env.items()})
        )
        env |= {"RETENTATE_NATS_URL": url}
        env["RETENTATE_DATA_INGEST_SERVER"] = stack.enter_context(served("data-ingest", env))[1]
        process, env["RETENTATE_FLUX_MODEL_SERVER"] = stack.enter_context(served("flux-model", env))
        os.environ |= {name: own for name, own in env.items() if name.endswith("_SERVER")}
        stack.callback((link := NatsLink(url)).close)
        with Client() as client:
            fleet(
                client,
                link,
                objects,
                psutil.Process(process.pid),
                int(sys.argv[1]) if sys.argv[1:] else 2,
            )
            for monitor in client.monitors.all():
                client.monitors.remove(monitor.name)
            appends(client)
