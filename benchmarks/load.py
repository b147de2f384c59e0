"""32 clients call Predict through the gateway for a minute, while the same service trains a network."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

from retentate.client import Client
from retentate.runtime.channels import Channels
from retentate.simulate.rigs import bioreactor_log
from retentate.v1.flux_model_pb2_grpc import FluxModelServiceStub
from retentate.v1.prediction_pb2 import PredictRequest
from tests.servers import until
from tests.stack import stack

CLIENTS = 32
COLUMNS = {"target": "flux_lmh", "inputs": ["pump", "tmp_mbar"], "method": "network"}
REQUEST = PredictRequest(
    model="served",
    inputs=[{"name": "pump", "numbers": [2]}, {"name": "tmp_mbar", "numbers": [100]}],
)


def load(label, address, token, call, seconds):
    def client(_):
        channel, times, errors = Channels(lambda name: address, token, None).to(""), [], 0
        while (start := time.perf_counter()) < end:
            try:
                call(channel)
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


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        stack(Path(folder)) as made,
        Client(made.address, token=made.token) as client,
    ):
        client.flux.train(bioreactor_log(rows=600), name="served", **COLUMNS)
        endless = {"trainer": "gdm", "epochs": 100_000, "restarts": 100}
        job = client.jobs.start(
            lambda: client.flux.train(bioreactor_log(), name="busy", **COLUMNS, **endless)
        )
        until(lambda: client.jobs.get(job).state == "running")
        print("| Call | Calls a second | p50 (ms) | p99 (ms) | Errors |\n|---|---|---|---|---|")
        load(
            "Predict",
            made.address,
            made.token,
            lambda c: FluxModelServiceStub(c).Predict(REQUEST, timeout=30),
            60,
        )
        direct, empty = f"127.0.0.1:{made.ports['flux-model']}", health_pb2.HealthCheckRequest()
        load(
            "Health, straight to that service",
            direct,
            "",
            lambda c: health_pb2_grpc.HealthStub(c).Check(empty, timeout=30),
            15,
        )
        print(f"The training was still {client.jobs.get(job).state}.")
        client.jobs.cancel(job)
