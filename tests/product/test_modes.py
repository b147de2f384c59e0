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
from retentate.v1.catalog_pb2 import ItemStored
from tests.servers import RETENTATE, retentate, running, served

FIT = ("--time", "Date", "--mass", "Weight", "--area", "10 cm2", "--from", "2025-03-14 09:00")


@pytest.fixture(scope="module")
def cluster(nats_url, s3_env, tmp_path_factory):
    """The client's environment. Nothing may appear in its home."""
    shared = {"RETENTATE_TOKEN": "t0ken", "RETENTATE_HOME": str(tmp_path_factory.mktemp("unused"))}
    server_env = shared | s3_env | {"RETENTATE_NATS_URL": nats_url}
    with ExitStack() as stack:
        yield shared | {
            f"RETENTATE_{name.upper().replace('-', '_')}_SERVER": stack.enter_context(
                served(name, server_env)
            )[1]
            for name in SERVICES
        }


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
