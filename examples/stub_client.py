"""Uploads a table, fits it and predicts, with nothing but stubs generated from the protos.

Usage: stub_client.py ADDRESS TOKEN FILE, where FILE has the columns `t (min)` and `J (LMH)`.
"""

import sys
from pathlib import Path

import grpc
from google.longrunning import operations_pb2, operations_pb2_grpc

from retentate.v1 import (
    catalog_pb2,
    catalog_pb2_grpc,
    data_ingest_pb2,
    data_ingest_pb2_grpc,
    flux_model_pb2,
    flux_model_pb2_grpc,
    prediction_pb2,
)

address, token, path = sys.argv[1:]
channel = grpc.insecure_channel(address)
call = {"metadata": [("authorization", f"Bearer {token}")], "timeout": 60}

data = Path(path).read_bytes()
upload = [
    data_ingest_pb2.UploadTableRequest(
        header={"file_name": Path(path).name, "size_bytes": len(data)}
    ),
    data_ingest_pb2.UploadTableRequest(data=data),
]
dataset = data_ingest_pb2_grpc.DataIngestServiceStub(channel).UploadTable(iter(upload), **call)

flux = flux_model_pb2_grpc.FluxModelServiceStub(channel)
operation = flux.FitFlux(
    flux_model_pb2.FitFluxRequest(log={"dataset": dataset.name, "time": "t", "flux": "J"}), **call
)
while not operation.done:
    waiting = operations_pb2.WaitOperationRequest(name=operation.name)
    operation = operations_pb2_grpc.OperationsStub(channel).WaitOperation(waiting, **call)
if operation.HasField("error"):
    sys.exit(operation.error.message)
operation.response.Unpack(model := catalog_pb2.Item())

reference = f"{model.name}@{model.version}"
result = catalog_pb2_grpc.CatalogServiceStub(channel).GetResult(
    catalog_pb2.GetItemRequest(kind=model.kind, reference=reference), **call
)
result.details.Unpack(fouling := flux_model_pb2.FoulingResult())
print(fouling.mechanism.statement, file=sys.stderr)

points = prediction_pb2.PredictRequest(
    model=reference, inputs=[{"name": "time_min", "numbers": [80]}]
)
print(flux.Predict(points, **call).outputs[0].values[0])
