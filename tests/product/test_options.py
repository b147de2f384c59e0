"""What the less usual options do. Each analysis's own tests have the rest."""

import json
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from retentate.cli.main import app
from retentate.client import Client
from retentate.simulate import bench
from retentate.simulate.micrographs import write_batch
from retentate.simulate.plant import flux_step_test, plant_log
from retentate.simulate.rigs import whey_runs

WHEY = {"target": "flux_lmh", "inputs": "tmp_bar", "time": "time_min"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RETENTATE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    def printed(line):
        assert not app(line.split(), standalone_mode=False)
        return "".join(capsys.readouterr())

    return printed


def test_interval_stands_for_a_column_of_times(client):
    log = pd.DataFrame({"J (LMH)": 900 / (1 + 0.2 * np.arange(30)) ** 0.5})
    assert client.flux.fit(log, flux="J", interval="120 s").details.end_min == 58


def test_activation_and_momentum_shape_the_network(client):
    def predicted(**network):
        runs = whey_runs(runs=4)[::4]
        model = client.flux.train(
            runs, method="network", trainer="gdm", epochs=9, **WHEY, **network
        )
        return round(client.predict(model, runs[:1]).flux_lmh.iloc[0], 6)

    assert len({predicted(), predicted(activation="radbas"), predicted(momentum=0.1)}) == 3


def test_filtering_names_the_state_that_counts(client):
    log = plant_log(days=1)
    log["state"] = np.where(log.flux_lmh > 0, np.where(log.index < 0.4 * len(log), "A", "B"), "off")
    columns = {"time": "timestamp", "flux": "flux_lmh", "pressure": "tmp_bar", "status": "state"}
    a, b = (len(client.flux.plant(log, filtering=s, **columns).tables["cycles"]) for s in "AB")
    assert (a, b) == (48 - 10, 72)  # of 120 cycles a day, less the night's stop


def test_a_threshold_decides_which_steps_foul(client):
    columns = {"time": "time_min", "flux": "flux_lmh", "pressure": "tmp_mbar"}
    lax = client.flux.steps(flux_step_test(), threshold="1 bar/min", **columns).details
    assert (lax.threshold_per_min, lax.critical_flux.below) == (1, None)


def test_weight_and_importance_pull_the_optimum(client):
    design = client.rsm.design(bench.WHEY_FACTORS, responses=bench.WHEY_RESPONSES)
    model = client.rsm.fit(bench.measured_on_whey_rig(design.tables["run_sheet"], 0))

    def flux(**emphasis):
        best = client.optimize(model, maximize="Flux", minimize="Energy", **emphasis)
        return best.tables["solutions"]["Flux (LMH)"].iloc[0]

    assert flux(importances="Energy=5") < flux() < flux(weights="Flux=5")


def test_the_info_bar_and_the_papers_clusters(client, tmp_path):
    write_batch(tmp_path / "sem", (8,), images=1, shape=(256, 256))
    whole, cropped = (
        client.sem.analyze(tmp_path / "sem", diameter="8 px", **chosen).tables["particles"]
        for chosen in ({"info_bar_px": 0}, {"info_bar_px": 128, "clusters": "paper"})
    )
    assert cropped.y_px.max() < 128 < whole.y_px.max()
    assert cropped.cluster.nunique() < whole[whole.y_px < 128].cluster.nunique()


def test_reading_flags_and_the_simulated_mark(run, client, tmp_path):
    lines = ["note|x|y", "a|b|c", "when|id|m", "01/02/2024 10h|007|1,234"]
    (tmp_path / "odd.csv").write_text("\n".join(lines), "utf-16-le")
    flags = (
        "--header-row 3 --separator | --encoding utf-16-le --decimal comma --text id --simulated"
    )
    stored = run(f"data upload odd.csv {flags} --json")
    assert json.loads(stored)["simulated"]
    assert client.data.frame("odd")[["id", "m"]].to_numpy().tolist() == [["007", 1.234]]


def test_a_backup_can_skip_what_clashes(run, client, tmp_path):
    client.data.upload(pd.DataFrame({"a": [1]}), name="log")
    with Client(home=tmp_path / "copy") as other:
        other.data.upload(pd.DataFrame({"a": [2]}), name="log")
    for way in ("backup", "restore"):
        assert "log@1" in run(f"store {way} copy --skip-conflicts")
    assert client.data.frame("log").a.tolist() == [1]


def test_the_version(run):
    assert version("retentate") in run("--version")
