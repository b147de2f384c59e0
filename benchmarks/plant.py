"""`flux plant` and `flux ro` on simulated plants whose truth is known, and the speed of a long log.

The methods were tuned on other seeds than these.
"""

import multiprocessing
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import RETENTATE, medians_of
from retentate.client import Client
from retentate.simulate.plant import plant_log
from retentate.simulate.plant_family import (
    KINDS,
    cleaned_plant,
    fouling_plant,
    ro_train,
    rough_plant,
)

COLUMNS = {"time": "time", "flux": "flux", "pressure": "tmp", "temperature": "temperature"}
SEEDS = range(2000, 2060)


def forecasts(client: Client) -> None:
    print(
        "| Fouling | Within 25% | Over 25% late, or no date | Median error | Inside the interval |"
    )
    print("|---|---|---|---|---|")
    families = {kind: partial(fouling_plant, kind) for kind in KINDS}
    families["rough and slowing"] = partial(rough_plant, bend=0.6)
    families["rough and speeding up"] = partial(rough_plant, bend=2)
    for kind, family in families.items():
        errors, held = [], []
        for plant in filter(lambda plant: plant.days_left > 1, map(family, SEEDS)):
            days = client.flux.plant(
                plant.log, tmp_limit=f"{plant.limit_bar} bar", **COLUMNS
            ).details.days_to_limit
            errors.append(
                np.nan_to_num(days.value / plant.days_left - 1, nan=np.inf) if days else np.inf
            )
            held.append(
                bool(days) and days.low <= plant.days_left and not days.high < plant.days_left
            )
        shares = (
            np.mean(np.abs(errors) <= 0.25),
            np.mean(np.array(errors) > 0.25),
            np.median(np.abs(errors)),
            np.mean(held),
        )
        print(
            f"| {kind.capitalize()} | " + " | ".join(f"{share:.0%}" for share in shares) + " |",
            flush=True,
        )


def cleanings(client: Client) -> None:
    hits, false = [], 0
    for plant in map(cleaned_plant, SEEDS):
        found = np.array(client.flux.plant(plant.log, **COLUMNS).details.cleanings_min) / 1440
        near = np.abs(found[:, None] - list(plant.cleanings)) < 2.5
        hits += list(near.any(axis=0)[np.array(list(plant.cleanings.values())) > 5 * plant.noise])
        false += (~near.any(axis=1)).sum()
    print(
        f"Cleanings: {np.mean(hits):.1%} of {len(hits)} found; {false / len(SEEDS):.2f} false a year."
    )


def ro_losses(client: Client) -> None:
    waters = {"Brackish": (2500, 1), "Seawater": (36_000, 1)}
    waters |= {"Seawater that exerts 3% less": (36_000, 0.97), "And 3% more": (36_000, 1.03)}
    for water, (tds_mg_l, exerts) in waters.items():
        errors = []
        for seed in SEEDS:
            loss = seed % 3 / 10
            result = client.flux.ro(
                ro_train(seed, tds_mg_l=tds_mg_l, losses=(loss,), exerts=exerts),
                time="date",
                feed_pressure="feed 1",
                concentrate_pressure="concentrate 1",
                permeate_flow="permeate 1 (m3/h)",
                concentrate_flow="concentrate (m3/h)",
                feed_salinity="feed TDS",
                temperature="temperature",
            )
            errors.append(100 * abs(1 - result.details.stages[0].measures[0].ratio_now - loss))
        print(
            f"{water}: median {np.median(errors):.1f} points, worst {max(errors):.1f}, "
            f"{np.mean(np.array(errors) <= 3):.0%} within 3."
        )


def write_month(path: Path) -> None:
    plant_log(days=30, step_s=1).drop(columns="state").round(
        {"flux_lmh": 2, "tmp_bar": 4, "temperature_degc": 2}
    ).to_csv(path, index=False)


def speed(folder: Path) -> None:
    # Apart, because a child's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write_month, args=(log := folder / "month.csv",))
    writer.start()
    writer.join()
    peer = (
        "import sys, pandas\n"
        "pandas.read_csv(sys.argv[1], parse_dates=[0], index_col=0).resample('h').median()"
    )
    options = (
        "--time timestamp --flux flux_lmh --pressure tmp_bar "
        "--temperature temperature_degc --tmp-limit 0.4bar"
    )
    own = [RETENTATE, "flux", "plant", log, *options.split()]
    script, answer, whole = medians_of(
        [sys.executable, "-c", peer, log], own, [*own, "--out", folder / "out"]
    )
    print(
        f"A month at 1 s: {whole.seconds:.1f} s and {whole.peak_mb:.0f} MB; "
        f"{whole.seconds / script.seconds:.1f} and {whole.peak_mb / script.peak_mb:.1f} times the peer's. "
        f"The answer alone takes {answer.seconds / script.seconds:.1f} times its time."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
        with Client(home=Path(scratch) / "home") as opened:
            for part in (forecasts, cleanings, ro_losses):
                part(opened)
