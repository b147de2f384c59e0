"""The CPU time of a D-optimal quadratic design from start to exit, beside the plain script of `answers`."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.answers import TABLE_PEER, cpu_s
from benchmarks.harness import RETENTATE

if __name__ == "__main__":
    print(
        "| Factors | The peer's seconds | The answer, times the peer | D-efficiency |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savetxt(folder / "peer.csv", np.exp(-np.linspace(0, 1, 240)), header="flux", comments="")
        peer = [sys.executable, "-c", TABLE_PEER, "peer.csv", "flux"]
        for count in map(int, sys.argv[1:] or (6, 12, 20)):
            own = [RETENTATE, "rsm", "design", "--design", "d-optimal"]
            own += [f"--factor=x{n}=0:1" for n in range(1, count + 1)]
            times = [[cpu_s(peer, folder), cpu_s([*own, f"--seed={n}"], folder)] for n in range(3)]
            peer_s, own_s = np.median(times, axis=0)
            cpu_s([*own, "--out", out := f"out{count}"], folder)
            result = json.loads((folder / out / "result.json").read_text())
            print(
                f"| {count} | {peer_s:.2f} | {own_s / peer_s:.1f} | {result['d_efficiency_pct']:.2f}% |",
                flush=True,
            )
