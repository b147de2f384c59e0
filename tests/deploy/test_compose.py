"""The seven services, the gateway and the stores, as the Compose file sets them up."""

import io
import json
import re
import shutil
import signal
import subprocess
import urllib.request

import pandas as pd
import pytest
from minio.error import S3Error

from retentate.adapters.nats_link import NatsLink
from retentate.client import Client
from retentate.core.errors import UnavailableError
from retentate.runtime.registry import SERVICES
from retentate.simulate.rigs import bioreactor_log
from retentate.v1.prediction_pb2 import PredictRequest
from retentate.v1.rsm_designer_pb2_grpc import RsmDesignerServiceStub
from tests import faults
from tests.servers import RETENTATE, program, retentate, running, until
from tests.stack import compose_config, stack


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with stack(
        tmp_path_factory.mktemp("site"), tls=True, inbox_quiet_s=1, inbox_sweep_s=2, lease_s=4
    ) as made:
        yield made


@pytest.fixture
def remote(site, monkeypatch):
    for name, value in site.client_env.items():
        monkeypatch.setenv(name, value)
    with Client() as client:
        yield client


def test_the_file_is_closed_by_default(tmp_path):
    secrets, config = compose_config(tmp_path)
    assert (len(set(secrets.values())), (tmp_path / ".env").stat().st_mode & 0o077) == (7, 0)
    assert compose_config(tmp_path)[0] == secrets
    containers = config["services"]
    assert {port["host_ip"] for c in containers.values() for port in c.get("ports", [])} == {
        "127.0.0.1"
    }
    assert all(
        c["read_only"] and ("healthcheck" in c or name == "setup") for name, c in containers.items()
    )
    assert all("source" in own for c in containers.values() for own in c.get("volumes", []))
    assert all(containers[name]["build"]["args"] == {"SERVICE": name} for name in SERVICES)
    assert secrets["MINIO_ROOT_PASSWORD"] not in json.dumps([containers[name] for name in SERVICES])


def test_plants_and_alerts_are_let_in_only_when_asked(tmp_path):
    (tmp_path / ".env").write_text("NATS_PASSWORD=of-an-older-installation")
    secrets, config = compose_config(tmp_path)
    assert secrets["NATS_PASSWORD"] == "of-an-older-installation"
    assert "ports" not in config["services"]["nats"]

    files, address = "docker-compose.yml:deploy/monitors/compose.yml", "json://127.0.0.1/hook"
    _, config = compose_config(tmp_path, COMPOSE_FILE=files, RETENTATE_ALERT_URLS=address)
    ports = {(port["host_ip"], port["target"]) for port in config["services"]["nats"]["ports"]}
    assert ports == {("127.0.0.1", 1883), ("127.0.0.1", 4222)}
    for secret, holder in ((address, "flux-model"), (secrets["NATS_PLANT_PASSWORD"], "nats")):
        assert [name for name, c in config["services"].items() if secret in str(c)] == [holder]


def test_the_demo_passes_through_one_address(site, tmp_path):
    summaries = json.loads(
        retentate("demo", "--out", tmp_path, "--json", env=site.client_env).stdout
    )
    links = re.findall(r'href="([^"]+)"', (tmp_path / "index.html").read_text("utf-8"))
    assert len(links) == len(summaries)
    assert all("Simulated data" in (tmp_path / link).read_text("utf-8") for link in links)

    logs = {name: [json.loads(line) for line in site.log(name).splitlines()] for name in SERVICES}
    (training,) = (
        line["operation"] for line in logs["image-gan"] if line["message"].endswith("succeeded")
    )
    assert any(line.get("operation") == training for line in logs["image-analytics"])
    shown = json.dumps(logs) + json.dumps(summaries) + site.log("gateway") + site.log("setup")
    assert not any(secret in shown for secret in site.secrets.values())

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    address = f"http://127.0.0.1:{site.metrics_ports['flux-model']}/metrics"
    metrics = opener.open(address).read().decode()
    assert 'retentate_job_seconds_count{method="FitFlux",state="succeeded"} 1.0' in metrics
    assert 'retentate_rpc_seconds_count{code="OK",method="Predict"}' in metrics
    check = site.containers["flux-model"]["healthcheck"]["test"][1:]
    for port, code in ((site.metrics_ports["flux-model"], 0), (site.ports["store"], 1)):
        assert subprocess.call([word.replace("9090", str(port)) for word in check]) == code
    # The queue is measured only now and then, so the gauge may still count a job that has ended.
    until(lambda: b'retentate_queue_lag{service="flux-model"} 0.0' in opener.open(address).read())


def test_grpcurl_lists_and_calls_with_the_token_over_tls(site):
    def grpcurl(*arguments, token=site.token, data=""):
        options = [
            "-cacert",
            site.folder / "ca.pem",
            "-H",
            f"authorization: Bearer {token}",
            "-d",
            data,
        ]
        done = subprocess.run(
            [program("grpcurl"), *options, site.address, *arguments], capture_output=True, text=True
        )
        return done.stdout + done.stderr

    assert set(grpcurl("list").split()) >= {
        api for entry in SERVICES.values() for api in entry.apis
    }
    assert "example.toml" in grpcurl("retentate.v1.DistillationModelService/GetExampleCase")
    assert "FluxModelService" in grpcurl(
        "grpc.reflection.v1.ServerReflection/ServerReflectionInfo", data='{"list_services": ""}'
    )
    assert "Unauthenticated" in grpcurl("list", token="wrong")
    assert retentate("health", env=site.client_env | {"RETENTATE_TOKEN": ""}).stdout == "Ready.\n"
    assert (
        "token"
        in retentate("models", "list", env=site.client_env | {"RETENTATE_TOKEN": ""}, code=1).stderr
    )
    assert (
        "cannot be a name"
        in retentate("models", "show", "../x", env=site.client_env, code=2).stderr
    )


def test_the_stores_need_credentials_and_an_uploader_has_only_the_inbox_and_the_outbox(site):
    with pytest.raises(UnavailableError):
        NatsLink(f"nats://127.0.0.1:{site.ports['nats']}", connect_timeout_s=1)
    bucket = site.bucket()
    bucket.put_object("retentate", "inbox/notes.txt", io.BytesIO(b"x"), 1)
    site.bucket("retentate", "RETENTATE_S3_SECRET_KEY").put_object(
        "retentate", "outbox/run/error.txt", io.BytesIO(b"why"), 3
    )
    (listed,) = bucket.list_objects("retentate", "outbox/run/")
    assert bucket.get_object("retentate", listed.object_name).data == b"why"
    for forbidden in (
        lambda: bucket.put_object("retentate", "outbox/run/x", io.BytesIO(b"x"), 1),
        lambda: bucket.remove_object("retentate", listed.object_name),
        lambda: bucket.get_object("retentate", "checks/if-none-match"),
        lambda: bucket.put_object("retentate", "items/x", io.BytesIO(b"x"), 1),
        lambda: bucket.get_object("retentate", "inbox/notes.txt"),
        lambda: bucket.remove_object("retentate", "inbox/notes.txt"),
        lambda: list(bucket.list_objects("retentate", "items/")),
    ):
        with pytest.raises(S3Error, match="AccessDenied"):
            forbidden()


def test_the_workbench_runs_with_its_containers_environment(site):
    command = [
        RETENTATE,
        *site.containers["workbench"]["command"][1:],
        "--host",
        "127.0.0.1",
        "--port",
        "0",
    ]
    env = site.environment("workbench") | {"RETENTATE_UI_TOKEN": site.token}
    with running(command, env, stdout=subprocess.PIPE, text=True) as process:
        address = re.search(r"http://[^,]+", process.stdout.readline())[0]
        asked = urllib.request.Request(
            f"{address}examples/log.csv", b"", {"Authorization": f"Bearer {site.token}"}
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"example-log@1" in opener.open(asked).read()


def test_health_names_a_service_that_is_missing(site):
    site.kill("optimizer")
    for arguments in ([], [site.address]):
        assert (
            "Not available: optimizer."
            in retentate("health", *arguments, env=site.client_env, code=1).stderr
        )
    site.start("optimizer")
    until(lambda: site.health("optimizer"))
    own = f"127.0.0.1:{site.ports['optimizer']}"
    assert "Only optimizer" in retentate("health", own).stdout
    assert "Not served" in retentate("health", env={"RETENTATE_SERVER": own}, code=1).stderr


def test_a_frozen_store_is_noticed_and_a_pinned_model_still_predicts(site, remote):
    runs = pd.DataFrame({"a": [0, 1, 2, 3, 4.0], "y": [1, 2.1, 4.9, 10.2, 17]})
    model = remote.rsm.fit(runs, responses="y", factors="a", name="pinned").reference
    before = remote.predict(model, runs)
    site.processes["store"].send_signal(signal.SIGSTOP)
    try:
        until(lambda: not site.health("rsm-designer"), 20)  # the store's own timeout is 60 s
        assert site.health("rsm-designer", "predictions")
        assert remote.predict(model, runs).equals(before)
    finally:
        site.processes["store"].send_signal(signal.SIGCONT)
    until(lambda: site.health("rsm-designer"))

    for _ in range(2):
        latest = remote.rsm.fit(runs * 2, responses="y", factors="a", name="pinned").reference
        request = PredictRequest(model="pinned", inputs=[{"name": "a", "numbers": [1]}])
        stub = RsmDesignerServiceStub(remote._channels.to("rsm-designer"))
        assert stub.Predict(request).model == latest
    remote.models.delete(latest)
    assert stub.Predict(request).model == "pinned@2"


def test_sigterm_hands_back_the_job_in_hand(site, remote):
    rig = bioreactor_log(rows=1500)
    job = remote.jobs.start(
        lambda: remote.flux.train(
            rig,
            target="flux_lmh",
            inputs=["pump", "tmp_mbar"],
            method="network",
            trainer="gdm",
            epochs=100_000,
            restarts=100,
        )
    )
    until(lambda: remote.jobs.get(job).state == "running")
    site.processes["flux-model"].send_signal(signal.SIGTERM)
    assert site.processes["flux-model"].wait(25) == 0
    assert remote.jobs.get(job).state == "queued"
    remote.jobs.cancel(job)
    site.start("flux-model")


def test_with_nats_wiped_results_still_open_and_the_inbox_is_caught_up(site, remote):
    faults.fill_inbox(site, "before", 2)
    before = faults.patiently(lambda: remote.results.open("before").summary, 90)
    until(
        lambda: list(
            site.bucket("retentate", "RETENTATE_S3_SECRET_KEY").list_objects(
                "retentate", "inbox-done/"
            )
        )
    )
    site.kill("nats")
    shutil.rmtree(site.folder / "nats")
    faults.fill_inbox(site, "during", 3)
    until(lambda: not site.health("data-ingest"))
    assert site.health("data-ingest", "liveness")

    site.start("nats")
    assert faults.patiently(lambda: remote.results.open("during").summary, 120)["images"] == 3
    assert remote.results.open("before").summary == before
    assert site.health("data-ingest")
