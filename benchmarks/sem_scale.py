"""From the inbox to a result, for 120 and 1,200 simulated images of 1280 by 960, on real NATS and MinIO.

A worker is one replica each of data-ingest and image-analytics. The clock runs from the last upload
to the event, less the quiet time.
"""

import io
import queue
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from minio import Minio

from retentate.adapters.jetstream import NatsEvents
from retentate.adapters.nats_link import NatsLink
from retentate.imaging.png import png_bytes
from retentate.simulate.micrographs import PIXEL_SIZE_NM, micrograph
from tests.servers import minio_server, nats_server, served

QUIET_S = 1
CONCENTRATIONS = (0, 2, 5, 8)


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def run(workers, counts, originals):
    """Yields the seconds and the largest worker's peak memory for each count."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(nats_server(folder / "nats"))
        env = stack.enter_context(minio_server(folder, url))
        address, key, secret = env.values()
        bucket = Minio(
            endpoint=address.removeprefix("http://"),
            access_key=key,
            secret_key=secret,
            secure=False,
        )
        env |= {
            "RETENTATE_NATS_URL": url,
            "RETENTATE_INBOX_QUIET_S": str(QUIET_S),
        }
        services = ["data-ingest", "image-analytics"] * workers
        processes = [stack.enter_context(served(name, env))[0] for name in services]
        link, heard = NatsLink(url), queue.Queue()
        stack.callback(link.close)
        NatsEvents(link).subscribe("retentate.batch.analyzed", heard.put)
        first = 0
        for count in (16, *counts):  # the first lets every replica load its libraries
            for number in range(first, first + count):
                # Shifted, so that no two images are alike and none is answered from an earlier job.
                pixels = np.roll(originals[number % len(originals)], number, axis=1)
                pixels[0, 0] = number // 1280
                data = png_bytes(pixels, "simulated", PIXEL_SIZE_NM)
                name = f"inbox/run{count}/{CONCENTRATIONS[number % 4]} mg_L/{number}.png"
                bucket.put_object("retentate", name, io.BytesIO(data), len(data))
            start, first = time.perf_counter(), first + count
            heard.get(timeout=3600)
            if count in counts:
                yield count, time.perf_counter() - start - QUIET_S, max(map(peak_mb, processes))


if __name__ == "__main__":
    originals = [micrograph(CONCENTRATIONS[seed % 4], seed).pixels for seed in range(24)]
    print(
        "| Workers | Images | Seconds | ms an image | Peak MB of a worker |\n|---|---|---|---|---|"
    )
    for workers in (1, 2):
        for count, seconds, peak in run(workers, (120, 1200), originals):
            print(
                f"| {workers} | {count:,} | {seconds:.0f} | {1000 * seconds / count:.0f} | {peak:.0f} |",
                flush=True,
            )
