"""The same commands with no servers, and against separate processes on NATS and MinIO."""

import io
import json
import queue
import subprocess
from contextlib import ExitStack

import pandas as pd
import pytest

from retentate.adapters.jetstream import NatsEvents
from retentate.adapters.nats_link import NatsLink
from retentate.runtime.registry import SERVICES
from retentate.simulate.plant_family import ro_train
from retentate.simulate.rigs import bioreactor_log
from retentate.v1.catalog_pb2 import ItemStored
from tests.servers import RETENTATE, free_port, retentate, running, served

FIT = ("--time", "Date", "--mass", "Weight", "--area", "10 cm2", "--from", "2025-03-14 09:00")


@pytest.fixture(scope="module")
def cluster(nats_url, s3_env, tmp_path_factory):
    """The client's environment. flux-model has a second replica, which only takes queued jobs."""
    shared = {"RETENTATE_TOKEN": "t0ken", "RETENTATE_HOME": str(tmp_path_factory.mktemp("unused"))}
    ports = {name: free_port() for name in SERVICES}
    shared |= {
        f"RETENTATE_{name.upper().replace('-', '_')}_SERVER": f"127.0.0.1:{port}"
        for name, port in ports.items()
    }
    server_env = shared | s3_env | {"RETENTATE_NATS_URL": nats_url}
    with ExitStack() as stack:
        for name, port in (*ports.items(), ("flux-model", 0)):
            stack.enter_context(served(name, server_env, port))
        yield shared


@pytest.fixture(params=["embedded", "distributed"])
def env(request, tmp_path):
    if request.param == "embedded":
        return {"RETENTATE_HOME": str(tmp_path / "home")}
    return request.getfixturevalue("cluster")


def test_from_a_balance_log_to_a_forecast(env, cake_log, tmp_path):
    out = tmp_path / "out"
    done = retentate("flux", "fit", cake_log, *FIT, "--name", "fibre", "--out", out, env=env)
    assert "Stored as fibre@1" in done.stdout
    assert done.stderr == ""
    assert list(pd.read_csv(out / "flux.csv"))[:2] == ["time_min", "flux_lmh"]
    assert json.loads((out / "result.json").read_bytes())["inputs"] == ["cake@1"]
    assert {"report.html", "forecast.svg", "forecast.png"} <= {path.name for path in out.iterdir()}

    (tmp_path / "points.csv").write_text("time_min\n30\n80\n")
    printed = retentate("predict", "fibre", tmp_path / "points.csv", env=env).stdout
    predicted = pd.read_csv(io.StringIO(printed))
    assert list(predicted)[:4] == ["time_min", "flux_lmh", "flux_lmh_low", "flux_lmh_high"]
    assert predicted.flux_lmh.tolist() == pytest.approx([750, 500], rel=0.01)
    assert predicted.extrapolated.tolist() == [False, True]

    assert "succeeded" in retentate("jobs", "list", env=env).stdout
    assert "time_min" in retentate("models", "show", "fibre", env=env).stdout
    failed = retentate("flux", "fit", "cake", *FIT, "--until", "2025-03-14 09:00", env=env, code=2)
    assert (failed.stdout, failed.stderr.count("\n")) == ("", 1)
    retentate("models", "delete", "fibre", env=env)
    assert "no model 'fibre'" in retentate("predict", "fibre", "cake", env=env, code=2).stderr


def test_from_an_ro_log_to_its_normalised_flow(env, tmp_path):
    ro_train(1, days=60).to_csv(tmp_path / "ro.csv", index=False)
    columns = (
        "--time",
        "date",
        "--feed-pressure",
        "feed 1",
        "--permeate-flow",
        "permeate 1 (m3/h)",
    )
    feed = ("--recovery", "45%", "--feed-salinity", "feed TDS", "--temperature", "temperature")
    retentate("flux", "ro", tmp_path / "ro.csv", *columns, *feed, "--out", tmp_path, env=env)
    assert pd.read_csv(tmp_path / "normalised.csv").flow_ratio.iloc[-1] == pytest.approx(
        0.8, abs=0.03
    )


def test_from_a_run_sheet_to_the_best_settings(env, tmp_path):
    retentate("rsm", "design", "--factor", "a=0:4", "--factor", "b=1:3", "--out", tmp_path, env=env)
    sheet = pd.read_csv(tmp_path / "run_sheet.csv")
    sheet["response"] = 20 - (sheet.a - 3) ** 2 - (sheet.b - 1.5) ** 2
    sheet.to_csv(tmp_path / "run_sheet.csv", index=False)
    retentate("rsm", "fit", tmp_path / "run_sheet.csv", "--name", "s", "--out", tmp_path, env=env)
    assert list(pd.read_csv(tmp_path / "anova.csv")) == ["response", "source", "ss", "df", "f", "p"]
    retentate("optimize", "s", "--maximize", "response", "--out", tmp_path, env=env)
    best = pd.read_csv(tmp_path / "solutions.csv").iloc[0]
    assert best[["a", "b", "response", "desirability"]].tolist() == pytest.approx([3, 1.5, 20, 1])
    failed = retentate("optimize", "s", "--maximize", "response=30:40", env=env, code=1)
    assert "Nothing is feasible" in failed.stderr


def test_a_cluster_trains_and_tunes_across_services(cluster, tmp_path):
    bioreactor_log(rows=450).to_csv(tmp_path / "rig.csv", index=False)
    columns = ("--target", "flux_lmh", "--input", "pump", "--input", "tmp_mbar", "--json")
    for command in (("train", "--method", "network"), ("tune", "--random-split")):
        done = retentate("flux", *command, tmp_path / "rig.csv", *columns, env=cluster)
        summary = json.loads(done.stdout)
        assert 0 < summary["validation"]["error_pct"] < 100
    assert summary["tuning"]["phases"][1]["r"] > 0.99


def test_a_cluster_announces_what_it_stores(cluster, nats_url, cake_log):
    link, heard = NatsLink(nats_url), queue.Queue()
    NatsEvents(link).subscribe("retentate.dataset.stored", heard.put)
    retentate("data", "upload", cake_log, "--name", "announced", env=cluster)
    assert ItemStored.FromString(heard.get(timeout=10)).name == "announced"
    link.close()


def test_two_commands_share_one_home(cake_log, tmp_path):
    env = {"RETENTATE_HOME": str(tmp_path)}
    command = [RETENTATE, "flux", "fit", cake_log, *FIT, "--json"]
    with ExitStack() as stack:
        both = [stack.enter_context(running(command, env, stdout=subprocess.PIPE)) for _ in "ab"]
        versions = [json.loads(process.stdout.read())["version"] for process in both]
    assert sorted(versions) == [1, 2]
