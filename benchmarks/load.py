"""32 clients call Predict through the gateway, beside an empty call by the same route."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc
import numpy as np
import psutil

from retentate.adapters import server_backend
from retentate.client import Client
from retentate.core.settings import Settings
from retentate.runtime.channels import Channels
from retentate.runtime.repository import Repository
from retentate.simulate.rigs import bioreactor_log
from retentate.v1.catalog_pb2 import KIND_MODEL
from retentate.v1.flux_model_pb2_grpc import FluxModelServiceStub
from retentate.v1.jobs_pb2 import ReadinessRequest
from retentate.v1.prediction_pb2 import PredictRequest
from tests.stack import stack

CLIENTS = 32
COLUMNS = {"target": "flux_lmh", "inputs": ["pump", "tmp_mbar"]}
POINT = [{"name": "pump", "numbers": [2]}, {"name": "tmp_mbar", "numbers": [100]}]


def cpu_s(made):
    """Returns the processor time so far of the clients, the gateway, the services and the stores."""
    servers = [psutil.Process(p.pid) for p in made.processes.values() if p.poll() is None]
    return sum(sum(process.cpu_times()[:2]) for process in (psutil.Process(), *servers))


def load(made, call, seconds):
    """Returns each call's seconds, the count of errors, and the processor time."""

    def client(_):
        stub = FluxModelServiceStub(Channels(lambda name: made.address, made.token, None).to(""))
        times, errors = [], 0
        while (start := time.perf_counter()) < end:
            try:
                call(stub)
                times.append(time.perf_counter() - start)
            except grpc.RpcError:
                errors += 1
        return times, errors

    before_s, end = cpu_s(made), time.perf_counter() + seconds
    with ThreadPoolExecutor(CLIENTS) as pool:
        times, errors = zip(*pool.map(client, range(CLIENTS)), strict=True)
    return np.concatenate(times), sum(errors), cpu_s(made) - before_s


def compare(made, calls, rounds=4, seconds=3):
    """The calls take turns, so that they share any change in the machine's load. The first is the peer."""
    turns = [[load(made, call, seconds) for call in calls.values()] for _ in range(rounds)]
    print("| Call | Calls a second | Of an empty call's rate | By CPU time | p50 | p99 | Errors |")
    print("|---|---|---|---|---|---|---|")
    peer = None
    for label, own in zip(calls, zip(*turns, strict=True), strict=True):
        times, errors, used_s = zip(*own, strict=True)
        times = np.concatenate(times)
        rates = len(times) / np.array([rounds * seconds, sum(used_s)])
        peer = rates if peer is None else peer
        (by_wall, by_cpu), (p50, p99) = rates / peer, 1000 * np.percentile(times, [50, 99])
        print(
            f"| {label} | {rates[0]:,.0f} | {by_wall:.2f} | {by_cpu:.2f} "
            f"| {p50:.0f} ms | {p99:.0f} ms | {sum(errors)} |"
        )


def predicting(model):
    request = PredictRequest(model=model, inputs=POINT)
    return lambda stub: stub.Predict(request, timeout=30)


def add_versions(made, name, versions):
    variables = {
        k: v for k, v in made.environment("flux-model").items() if k.startswith("RETENTATE_")
    }
    settings = Settings(
        **{key.removeprefix("RETENTATE_").lower(): v for key, v in variables.items()}
    )
    with closing(server_backend(settings)) as backend:
        repository = Repository(backend.objects, backend.events)
        item = repository.get(KIND_MODEL, "served")
        item.name, item.operation = name, ""
        for _ in range(versions):
            repository.commit(item, {})


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        stack(Path(folder)) as made,
        Client(made.address, token=made.token) as client,
    ):
        client.flux.train(bioreactor_log(rows=600), name="served", method="network", **COLUMNS)
        client.flux.train(bioreactor_log(rows=600), name="blend", **COLUMNS)
        add_versions(made, "many", 200)
        empty = ReadinessRequest()
        calls = {
            "Empty (`GetReadiness`)": lambda stub: stub.GetReadiness(empty, timeout=30),
            "`Predict`, 1 version": predicting("served"),
            "`Predict`, 200 versions": predicting("many"),
            "`Predict`, pinned": predicting("many@7"),
            "`Predict`, a default blend": predicting("blend"),
        }
        compare(made, calls)
