"""From the inbox to a result, for simulated images of 1280 by 960, on real NATS and MinIO.

The clock runs from the last upload to the event, less the quiet time. CPU is that of data-ingest,
image-analytics and both stores. It also times `sem analyze` on 500 tiles, beside one image made of them.
"""

import io
import os
import queue
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from minio import Minio

from benchmarks.harness import RETENTATE, measure
from retentate.adapters.jetstream import NatsEvents
from retentate.adapters.nats_link import NatsLink
from retentate.image_analytics.detectors import Detector, Hints, outlined_particles
from retentate.imaging.png import png_bytes
from retentate.simulate.micrographs import PIXEL_SIZE_NM, micrograph
from tests.servers import minio_server, nats_server, served

QUIET_S = 1
CONCENTRATIONS = (0, 2, 5, 8)


def cpu_s():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def run(cases, originals):
    """Yields the seconds, the CPU seconds and the largest service's peak memory for each case."""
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
        env |= {"RETENTATE_NATS_URL": url, "RETENTATE_INBOX_QUIET_S": str(QUIET_S)}
        processes = [
            stack.enter_context(served(name, env))[0] for name in ("data-ingest", "image-analytics")
        ]
        link, heard = NatsLink(url), queue.Queue()
        stack.callback(link.close)
        NatsEvents(link).subscribe("retentate.batch.analyzed", heard.put)
        first = 0
        for count, diameter, is_scaled in cases:
            files = {}
            for number in range(first, first + count):
                # Shifted, so that no two images are alike and none is answered from an earlier job.
                pixels = np.roll(originals[number % len(originals)], number, axis=1)
                pixels[0, 0] = number // 1280
                # An image with no metadata is searched for a printed scale.
                notes = ("simulated", PIXEL_SIZE_NM) if is_scaled else ()
                files[f"{CONCENTRATIONS[number % 4]} mg_L/{number}.png"] = png_bytes(pixels, *notes)
            if diameter:
                rows = "".join(f"{path},{diameter},bright\n" for path in files)
                files = {"batch.csv": f"file,diameter,polarity\n{rows}".encode()} | files
            for path, data in files.items():
                bucket.put_object(
                    "retentate", f"inbox/run{first}/{path}", io.BytesIO(data), len(data)
                )
            start, start_cpu_s, first = time.perf_counter(), cpu_s(), first + count
            heard.get(timeout=3600)
            yield (
                time.perf_counter() - start - QUIET_S,
                cpu_s() - start_cpu_s,
                max(map(peak_mb, processes)),
            )


def detection_s(originals, diameter):
    detector, start = Detector(None), time.process_time()
    for pixels in originals:
        detector.find(pixels, 8, dark=False) if diameter else outlined_particles(pixels, Hints())
    return (time.process_time() - start) / len(originals)


def tiles(originals):
    pieces = [
        tile
        for pixels in originals
        for band in np.split(pixels, 6)
        for tile in np.split(band, 8, 1)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "tiles").mkdir()
        for number, tile in enumerate(pieces[:500]):
            (folder / f"{number}.png").write_bytes(png_bytes(tile))
        whole = np.block([pieces[first : first + 25] for first in range(0, 500, 25)])
        (folder.parent / "whole.png").write_bytes(png_bytes(whole))
        for options in ([], ["--diameter", "8 px"]):
            spent = []
            for path in (folder, folder.parent / "whole.png"):
                before = sum(os.times()[2:4])
                measure(
                    [RETENTATE, "sem", "analyze", path, *options],
                    Path(tempfile.mkdtemp(dir=scratch)),
                )
                spent.append(sum(os.times()[2:4]) - before)
            print(f"500 tiles {options}: {spent[0]:.1f} s of CPU; one image: {spent[1]:.1f} s")


if __name__ == "__main__":
    originals = [micrograph(CONCENTRATIONS[seed % 4], seed).pixels for seed in range(24)]
    # The first lets the services load their libraries.
    cases = [(count, "8 px", True) for count in (24, 120, 1200)] + [
        (120, "", True),
        (120, "", False),
    ]
    cases = cases[: int(sys.argv[1]) if sys.argv[1:] else None]
    print(
        "| Images | Diameter | Metadata | ms an image | CPU ms | Of which detection | Peak MB |"
        "\n|---|---|---|---|---|---|---|"
    )
    for (count, diameter, is_scaled), (seconds, cpu, peak) in zip(
        cases, run(cases, originals), strict=True
    ):
        own_s = min(detection_s(originals[:8], diameter) for _ in range(2))
        print(
            f"| {count:,} | {diameter or 'Not given'} | {'Yes' if is_scaled else 'No'} "
            f"| {1000 * seconds / count:.0f} "
            f"| {1000 * cpu / count:.0f} "
            f"| {1000 * own_s:.0f} | {peak:.0f} |",
            flush=True,
        )
    if not sys.argv[1:]:
        tiles(originals)
