"""300 seeded faults in ten rounds, beside an undisturbed run.

Each round has a batch, a tuning study, and a monitor that is fed by NATS, gRPC and the inbox.
The stack is the `replicated` overlay's, with a lease of 5 s in place of 30.
Give a number of rounds for fewer.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests import faults
from tests.stack import stack

FAULTS_A_ROUND = 30


def run(thrown):
    settings = {"inbox_quiet_s": 3, "inbox_sweep_s": 3, "lease_s": 5}
    with (
        tempfile.TemporaryDirectory() as folder,
        stack(Path(folder), replicated=True, **settings) as made,
    ):
        start = time.perf_counter()
        outcome, struck = faults.run_study(made, 100, 2000, thrown, 1, (960, 1280), "paper")
        seconds = time.perf_counter() - start
        print(f"{len(thrown)} faults, {struck} before the work ended: {seconds:.0f} s", flush=True)
        return outcome


if __name__ == "__main__":
    rounds = [
        faults.seeded_faults(FAULTS_A_ROUND, seed, outage_s=60 * (seed == 0))
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10)
    ]
    print(Counter(f"{what} {whom.partition('#')[0]}" for some in rounds for what, whom, _ in some))
    calm, different = run([]), 0
    for thrown in rounds:
        faulty = run(thrown)
        different += faulty != calm
        print(
            {name: "the same" if faulty.get(name) == calm[name] else "DIFFERENT" for name in calm},
            flush=True,
        )
    sys.exit(different)
