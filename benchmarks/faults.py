"""50 seeded faults during a 200-image batch and a tuning study, beside an undisturbed run.

The stack is the Compose file's, with a second replica of two services, and a lease of 5 s in place of 30.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests import faults
from tests.stack import stack


def run(thrown):
    settings = {"inbox_quiet_s": 3, "inbox_sweep_s": 3, "lease_s": 5}
    with (
        tempfile.TemporaryDirectory() as folder,
        stack(Path(folder), replicas=faults.REPLICAS, **settings) as made,
    ):
        start = time.perf_counter()
        outcome, struck = faults.run_study(
            made, 200, 4000, thrown, pause_s=2, shape=(960, 1280), method="paper"
        )
        print(
            f"{len(thrown)} faults, {struck} before the work ended: {time.perf_counter() - start:.0f} s",
            flush=True,
        )
        return outcome


if __name__ == "__main__":
    thrown = faults.seeded_faults(50, seed=int(sys.argv[1]) if sys.argv[1:] else 0, outage_s=180)
    print(dict(Counter(f"{what} {whom.partition('#')[0]}" for what, whom, _ in thrown)))
    calm, faulty = run([]), run(thrown)
    print(
        {name: "the same" if faulty.get(name) == calm[name] else "DIFFERENT" for name in calm},
        faulty["stored"],
    )
    sys.exit(calm != faulty)
