"""Appends a file of readings to a monitor, with nothing but stubs generated from the protos.

Usage: publish_grpc.py HOST:PORT MONITOR FILE, with RETENTATE_TOKEN set.
"""

import os
import sys
from pathlib import Path

import grpc

from retentate.v1.flux_model_pb2_grpc import FluxModelServiceStub
from retentate.v1.monitors_pb2 import AppendReadingsRequest

CHUNK_BYTES = 1 << 20

address, monitor, path = sys.argv[1:]
data = Path(path).read_bytes()
messages = [AppendReadingsRequest(name=monitor, file_name=Path(path).name, size_bytes=len(data))]
messages += [
    AppendReadingsRequest(data=data[start : start + CHUNK_BYTES])
    for start in range(0, len(data), CHUNK_BYTES)
]
with grpc.insecure_channel(address) as channel:  # with TLS, use grpc.secure_channel
    appended = FluxModelServiceStub(channel).AppendReadings(
        iter(messages),
        metadata=[("authorization", f"Bearer {os.environ['RETENTATE_TOKEN']}")],
        timeout=600,
    )
print(f"{appended.rows} rows are stored.")
for lot in appended.set_aside:
    print(f"{lot.count} set aside: {lot.reason} {lot.example}", file=sys.stderr)
