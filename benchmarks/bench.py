"""`flux size`, `batch`, `diafilter`, `compare` and `recovery` on simulated families with known answers.

Name any of sizing, plans, comparisons and recoveries to run only those.
"""

import sys
import tempfile

import numpy as np
from threadpoolctl import threadpool_limits

from retentate.client import Client
from retentate.core.errors import InputError
from retentate.simulate import batches, filters

# The methods were developed on seeds below 1,000.
FIRST_SEED = 1000


def seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


def row(name: str, found: list, truths: list[float]) -> None:
    """A refusal, as None, counts as a miss."""
    ratios = np.array(
        [np.inf if e is None else e.value / t for e, t in zip(found, truths, strict=True)]
    )
    held = [
        e is not None and e.low <= t and not e.high < t for e, t in zip(found, truths, strict=True)
    ]
    errors = np.abs(ratios - 1)
    shares = (np.mean(errors <= 0.05), np.mean(ratios < 0.9), np.mean(held))
    print(
        f"| {name} | {len(found)} | {np.median(errors):.1%} | {' | '.join(f'{s:.0%}' for s in shares)} |",
        flush=True,
    )


def header(first: str) -> None:
    print(
        f"| {first} | Cases | Median error | Within 5% | Over 10% too "
        f"low | Inside the interval |\n{'|---' * 6}|"
    )


def sizing(client: Client) -> None:
    def area(test: filters.SizingTest):
        pressure = (
            {"pressure": "pressure", "max_pressure": f"{test.max_bar} bar"} if test.max_bar else {}
        )
        batch = {"batch_volume": f"{filters.BATCH_L} L", "batch_time": f"{filters.BATCH_MIN} min"}
        try:
            return client.flux.size(
                test.log,
                time="time",
                volume="volume",
                area=f"{filters.AREA_M2} m2",
                **batch,
                **pressure,
            ).details.min_area_m2
        except InputError:
            return None

    header("Test")
    for name, make in {
        "Constant pressure, 25 to 80% lost": filters.vmax_test,
        "Constant pressure, just 25% lost": lambda kind, seed: filters.vmax_test(kind, seed, 0.25),
        "Constant flux": filters.pmax_test,
    }.items():
        tests = [make(kind, seed) for kind in filters.FILTERS for seed in seeds(60)]
        row(name, list(map(area, tests)), [test.area_m2 for test in tests])


def plans(client: Client) -> None:
    header("Feed")
    for kind in batches.KINDS:
        found, truths = [], []
        for seed in seeds(16):
            feed, reading = (
                batches.Feed.drawn(kind, seed),
                [{"flux": "flux"}, {"volume": "permeate"}][seed % 2],
            )
            start = {"feed_volume": "10 L", "feed_concentration": "10 g/L", "area": "0.1 m2"}
            model = client.flux.batch(feed.run(seed), time="time", **reading, **start)
            try:
                plan = client.flux.diafilter(
                    model, final_concentration="120 g/L", removal="99%", **start
                ).details
            except InputError:
                found, truths = [*found, None], [*truths, 1]
                continue
            found.append(plan.time_min)
            truths.append(feed.batch_min(100, plan.diafilter_at.value, plan.diavolumes.value, 120))
        row(kind.capitalize(), found, truths)


def comparisons(client: Client) -> None:
    for name, rate, count in (
        ("Equal membranes", 0.03, 300),
        ("One fouls twice as fast", 0.06, 40),
    ):
        claims = []
        for seed in seeds(count):
            runs = batches.replicate_runs(seed, {"A": 0.03, "B": rate})
            found = client.flux.compare(
                runs, time="time", flux="flux", by="membrane"
            ).details.differences
            claims.append([found[0].p < 0.05, any(difference.p < 0.05 for difference in found)])
        main, anywhere = np.mean(claims, axis=0)
        print(
            f"{name}, {count} studies: a difference in {anywhere:.1%}, and in the flux left in {main:.1%}.",
            flush=True,
        )


def recoveries(client: Client) -> None:
    for name, columns in (("found", ["time (min)", "mass (g)"]), ("named", slice(None))):
        errors, held = [], []
        for seed in seeds(200):
            log, truths = batches.recovery_log(seed, cycles=1 + seed % 3)
            try:
                cycles = client.flux.recovery(
                    log.loc[:, columns], time="time", mass="mass", area="13.4 cm2"
                ).details.cycles
            except InputError:
                cycles = []
            if len(cycles) != len(truths):
                errors.append(np.inf)
                continue
            pairs = [
                (cycle.flux_recovery, truth) for cycle, truth in zip(cycles, truths, strict=True)
            ]
            errors.append(max(abs(found.value / truth - 1) for found, truth in pairs))
            held += [found.low <= truth <= found.high for found, truth in pairs]
        print(
            f"Phases {name}: median error {np.median(errors):.1%}, every cycle within 2% in "
            f"{np.mean(np.array(errors) < 0.02):.1%}, refused or miscounted "
            f"in {np.mean(np.isinf(errors)):.1%}, "
            f"inside the interval {np.mean(held):.0%}.",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizing, plans, comparisons, recoveries)}
    for name in sys.argv[1:] or parts:
        with (
            tempfile.TemporaryDirectory() as home,
            Client(home=home) as client,
            threadpool_limits(1),
        ):
            parts[name](client)
