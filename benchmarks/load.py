"""32 clients call Predict through the gateway, beside an empty call by the same route."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc
import numpy as np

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


def load(label, address, token, call, seconds):
    def client(_):
        stub = FluxModelServiceStub(Channels(lambda name: address, token, None).to(""))
        times, errors = [], 0
        while (start := time.perf_counter()) < end:
            try:
                call(stub)
                times.append(time.perf_counter() - start)
            except grpc.RpcError:
                errors += 1
        return times, errors

    end = time.perf_counter() + seconds
    with ThreadPoolExecutor(CLIENTS) as pool:
        times, errors = zip(*pool.map(client, range(CLIENTS)), strict=True)
    p50, p99 = 1000 * np.percentile(times := np.concatenate(times), [50, 99])
    print(
        f"| {label} | {len(times) / seconds:,.0f} | {p50:.0f} | {p99:.0f} | {sum(errors)} |",
        flush=True,
    )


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
        add_versions(made, "many", 200)
        print("| Call | Calls a second | p50 (ms) | p99 (ms) | Errors |\n|---|---|---|---|---|")
        empty, route = ReadinessRequest(), (made.address, made.token)
        load(
            "Empty (`GetReadiness`)", *route, lambda stub: stub.GetReadiness(empty, timeout=30), 12
        )
        for label, model in {
            "1 version": "served",
            "200 versions": "many",
            "pinned": "many@7",
        }.items():
            request = PredictRequest(model=model, inputs=POINT)
            load(
                f"`Predict`, {label}",
                *route,
                lambda stub, r=request: stub.Predict(r, timeout=30),
                12,
            )
