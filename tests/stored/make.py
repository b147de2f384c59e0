"""Freezes this release's store, with one of each type of thing, and what it predicts.

Run it once for each release, as `python -m tests.stored.make`.
"""

import json
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from retentate.client import Client
from retentate.client.demo import bench_studies
from retentate.client.demo.studies import STUDIES
from retentate.declared.forms import RESULT_TYPES
from retentate.imaging.tiles import from_shard
from retentate.simulate import bench
from retentate.simulate.micrographs import write_batch
from retentate.simulate.plant import flux_step_test, plant_log
from retentate.simulate.plant_family import ro_train
from retentate.simulate.rigs import whey_runs
from retentate.simulate.still import Still
from tests.monitors.trains import fouling, started

POINTS = {
    "fouling": {"time_min": [10, 90]},
    "concentration": {"concentration": [20, 200], "time_min": [10, 90]},
    "trained": {"time_min": [30, 200], "tmp_bar": [2, 3]},
    "surface": {"TMP (bar)": [2, 3], "Cross-flow (L/min)": [6, 9]},
    "hybrid": {"t1_degc": [105, 115], "t2_degc": [125, 138]},
    "network": {"t1_degc": [105, 115], "t2_degc": [125, 138]},
}


def answers(client):
    found = {
        name: client.predict(name, pd.DataFrame(POINTS[name]))
        .drop(columns="far_from_runs")
        .to_numpy(float)
        .tolist()
        for name in sorted(POINTS.keys() & {model.name for model in client.models.all()})
    }
    particles = client.sem.analyze("images@1", diameter="8 px", detector="detector").tables[
        "particles"
    ]
    tiles = client.gan.generate("generator", condition=4, count=1, size_px=32, name="again")
    for monitor in client.monitors.all():
        found[f"monitor {monitor.name}"] = client.monitors.readings(monitor.name)[
            "tmp (bar)"
        ].tolist()
    return found | {
        "detector": np.sort(particles.x_px).tolist(),
        "generator": from_shard(tiles.read("shards/00001.png"))[::4].tolist(),
    }


def labels(client):
    labelled = (item for item in client.results.all() if item.label.project)
    return sorted([item.name, item.label.project, item.label.note] for item in labelled)


def organise(client):
    """Adds a monitor, and a project that holds a renamed result."""
    log = fouling(20)
    started(client, log[:-24], "train")
    client.monitors.append("train", log[-24:])
    client.results.label("cutoff", name="PES cut-off", project="Whey", note="Ordered in May")


def fill(client, folder):
    def table(frame, name):
        return client.data.upload(frame, name=name, simulated=True).name

    balance = {"time": "Time", "mass": "Weight", "area": f"{bench.AREA_M2} m2"}
    client.flux.fit(table(bench.fouling_log(0)[::30], "fouling"), **balance)
    client.plan_cleaning("fouling", downtime="5 min")
    client.flux.permeability(
        table(bench.clean_water_log(0)[::10], "water"), pressure="TMP", **balance
    )
    for study in ("sizing", "concentration", "diafiltration", "comparison", "recovery"):
        getattr(bench_studies, study)(client, study, 0)
    for study in ("rejection", "cutoff", "cake", "fibres", "thickness"):
        STUDIES[study](client, study, 0)
    client.flux.train(
        table(whey_runs(runs=4)[::2], "trained"),
        target="flux_lmh",
        inputs="tmp_bar",
        time="time_min",
        group="run",
    )
    client.flux.plant(
        table(plant_log(days=0.1), "plant"), time="timestamp", flux="flux_lmh", pressure="tmp_bar"
    )
    client.flux.ro(
        table(ro_train(0, days=20), "ro"),
        time="date",
        feed_pressure="feed 1",
        permeate_flow="permeate 1 (m3/h)",
        recovery="45%",
        feed_salinity="feed TDS",
    )
    client.flux.steps(
        table(flux_step_test()[::3], "steps"), time="time_min", flux="flux_lmh", pressure="tmp_mbar"
    )
    design = client.rsm.design(bench.WHEY_FACTORS, responses=bench.WHEY_RESPONSES)
    client.rsm.fit(table(bench.measured_on_whey_rig(design.tables["run_sheet"], 0), "surface"))
    client.optimize("surface", maximize="Flux")
    settings = np.array([[100, 120], [100, 140], [110, 130], [120, 120], [120, 140.0]])
    for name, method in (("hybrid", "hybrid"), ("network", "b-residue")):
        client.distill.fit(
            table(Still.drawn(0).runs(settings, 0.01), "still"), method=method, name=name
        )
    write_batch(folder / "images", (0, 8), images=3, shape=(64, 64))
    client.sem.analyze(folder / "images", diameter="8 px")
    client.sem.pores("images")
    client.sem.adapt(folder / "images/0 mg_L", diameter="8 px", steps=20, name="detector")
    client.gan.train(
        "images", condition="concentration", diameter="8 px", steps=30, name="generator"
    )
    client.gan.generate("generator", condition=4, count=1, size_px=32)
    quiz = client.gan.quiz("generator", folder, count=2)
    client.gan.score(quiz, [quiz.tables["key"].rename(columns={"truth": "answer"})])


if __name__ == "__main__":
    target = Path(__file__).with_name(f"release-{version('retentate')}.zip")
    if target.exists():
        raise SystemExit(f"{target.name} is frozen. For a new release, raise the version first.")
    with tempfile.TemporaryDirectory() as scratch, Client(home=Path(scratch) / "home") as client:
        home = Path(scratch) / "home"
        fill(client, Path(scratch))
        organise(client)
        items = [*client.batches.all(), *client.models.all(), *client.results.all()]
        if missing := set(RESULT_TYPES) - {item.type for item in items}:
            raise SystemExit(f"fill() must also make: {', '.join(sorted(missing))}.")
        paths = sorted(path for path in home.glob("*/**/*") if path.is_file())
        with zipfile.ZipFile(target, "x", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                archive.write(path, path.relative_to(home))
            # Only now, since asking stores more things.
            archive.writestr("answers.json", json.dumps(answers(client)))
            archive.writestr("labels.json", json.dumps(labels(client)))
