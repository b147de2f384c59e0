"""Monitors on the deployed NATS and MinIO, with two replicas of flux-model and real clients."""

import asyncio
import json
import math
import os
import shutil
import subprocess
import sys
import urllib.request

import pandas as pd
import pytest
from paho.mqtt import MQTTException, publish
from prometheus_client.parser import text_string_to_metric_families

from retentate.adapters.nats_link import NatsLink
from retentate.adapters.readings_feed import READINGS_STREAM
from retentate.client import Client
from retentate.core.errors import UnavailableError
from retentate.v1.monitors_pb2 import MonitorChange
from tests.faults import patiently
from tests.monitors.feeding import Plant
from tests.monitors.trains import fouling, metrics, started, webhook
from tests.servers import ROOT, free_port, until
from tests.stack import Stack, stack

REPLICAS = ("flux-model", "flux-model#1")


class MonitorsOnly(Stack):
    def up(self):
        self.replicas = ["data-ingest", *REPLICAS]
        self.ports[REPLICAS[1]] = free_port()
        super().up()


@pytest.fixture(scope="module")
def hook():
    with webhook() as server:
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory, hook):
    settings = {"inbox_sweep_s": 0.5, "lease_s": 3, "alert_urls": hook.address}
    with stack(tmp_path_factory.mktemp("site"), kind=MonitorsOnly, **settings) as made:
        yield made


@pytest.fixture(scope="module")
def remote(site):
    with Client(site.address, token=site.token) as client:
        yield client


@pytest.fixture(scope="module")
def link(site):
    opened = NatsLink(site.environment("flux-model")["RETENTATE_NATS_URL"])
    yield opened
    opened.close()


@pytest.fixture
def plant(site):
    return Plant(site)


def waiting(link):
    return link.run(link.jetstream.stream_info(READINGS_STREAM)).state.messages


def assert_holds(remote, name, log):
    until(lambda: remote.monitors.get(name).monitor.readings >= len(log), 30)
    pd.testing.assert_frame_equal(remote.monitors.readings(name), log, check_dtype=False)


def by_mqtt(site, user, password, name, message="{}"):
    address = {"hostname": "127.0.0.1", "port": site.ports["nats mqtt"]}
    login = {"username": user, "password": password}
    publish.single(f"retentate_readings/{name}", message, qos=1, auth=login, **address)


def scraped(site, replica):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = opener.open(f"http://127.0.0.1:{site.metrics_ports[replica]}/metrics").read().decode()
    return {
        (sample.name.removeprefix("retentate_monitor_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_every_way_in_and_its_example_counts_a_reading_once(site, remote, plant, link, tmp_path):
    log = fouling(20)
    started(remote, log[:400], "uf.1", every="1 s")

    def example(way, port, *arguments, rows=log[:0]):
        return subprocess.check_output(
            [sys.executable, ROOT / f"examples/publish_{way}.py", f"127.0.0.1:{port}", *arguments],
            input="\n".join(metrics(rows)),
            env=os.environ | site.client_env | {"NATS_PLANT_PASSWORD": plant.password},
            text=True,
            timeout=60,
        )

    example("mqtt", site.ports["nats mqtt"], "uf.1", rows=log[460:][::-1])
    example("nats", site.ports["nats"], "uf.1", rows=log[445:465])
    plant.publish("any", "\n".join(metrics(log[435:450], tags={"monitor": "uf.1"})))
    plant.publish("uf.1", '{"metrics": [' + ",".join(metrics(log[425:440])) + "]}")
    plant.upload("uf.1/today.csv", log[410:430].to_csv(index=False))
    log[390:415].to_csv(tmp_path / "more.csv", index=False)
    said = example("grpc", site.ports["gateway"], "uf.1", tmp_path / "more.csv")
    assert said == "25 rows are stored.\n"

    assert_holds(remote, "uf.1", log)
    until(lambda: remote.monitors.get("uf.1").monitor.is_up_to_date and not waiting(link))
    whole = started(remote, log, "whole")
    assert remote.monitors.get("uf.1").monitor.days_left == whole.days_left
    assert not remote.batches.all()


def test_bad_messages_and_files_are_set_aside_and_block_nothing(site, remote, plant, link):
    log = fouling(10)
    started(remote, log[:-3], "bad")
    good = json.loads(metrics(log[-3:])[0])
    doubtful = "It has less than the required number of Good sources. StatusUncertainSubNormal"
    changes = [
        {"timestamp": 0},
        {"timestamp": 1e300},
        {"fields": {"pH": 7}},
        {"fields": {"tmp": "Bad Input"}},
        {"fields": {"tmp (kg)": 9}},
        {"fields": {"tmp": 9, "Quality": doubtful}},
        {"tags": {"monitor": "\ud800 unknown"}},
    ]
    bad = [b"", b"\xff\x00", b"[" * 10_000, *(json.dumps(good | own) for own in changes)]
    in_kpa = good | {"fields": {"tmp (kPa)": good["fields"]["tmp"] * 100}}
    plant.publish("bad", json.dumps(good), json.dumps(in_kpa), *bad, *metrics(log[-2:-1]))
    plant.upload("bad/1.csv", "a,b\n1,2\n")
    plant.upload("bad/2.xlsx", "PK no workbook")
    plant.upload("bad/3.csv", log[-1:].to_csv(index=False))

    until(lambda: not waiting(link))
    assert_holds(remote, "bad", log)
    lots = remote.monitors.get("bad").set_aside
    assert sorted(lot.source for lot in lots if lot.source != "the bus") == ["1.csv", "2.xlsx"]
    assert sum(lot.count for lot in lots if lot.source == "the bus") == len(bad) - 1
    assert sum(scraped(site, own)["unmatched_readings_total",] for own in REPLICAS) == 1


def test_readings_wait_for_their_monitor_to_be_added(site, remote, plant, link):
    log = fouling(10)
    plant.publish("later", *metrics(log[-4:-3].assign(**{"tmp (bar)": 0.3})))
    plant.publish("later", *metrics(log[-4:-2]))  # corrects the first message
    plant.publish("any", *metrics(log[-2:], tags={"monitor": "later"}))
    until(lambda: not waiting(link))  # so they take no room in the stream

    started(remote, log[:-4], "later", every="1 s")
    assert_holds(remote, "later", log)


def test_a_file_that_is_taken_again_does_not_undo_a_correction(site, remote, plant):
    log = fouling(10)
    started(remote, log[:-1], "again")
    plant.upload("again/wrong.csv", log[-1:].assign(**{"tmp (bar)": 0.3}).to_csv(index=False))
    until(lambda: remote.monitors.get("again").monitor.readings == len(log))
    remote.monitors.append("again", log[-1:])

    bucket = site.bucket("retentate", "RETENTATE_S3_SECRET_KEY")
    note = f"monitor-data/{remote.monitors.get('again').definition.id}/taken"
    until(lambda: list(bucket.list_objects("retentate", note)))
    bucket.remove_object("retentate", note)  # as if a kill had come before it was written
    until(lambda: list(bucket.list_objects("retentate", note)))
    assert_holds(remote, "again", log)


def test_a_plant_may_publish_readings_and_nothing_else(site, plant):
    async def act(connection, errors):
        for subject in ("retentate.monitor.changed", "retentate_jobs.a.b", "$JS.API.INFO"):
            await connection.publish(subject)
        for subject in ("_INBOX.>", "retentate_readings.>"):
            await connection.subscribe(subject)
        for _ in range(100):
            if len(errors) < 5:
                await asyncio.sleep(0.05)
        return errors

    assert ["permissions violation" in error for error in plant.on_nats(act)] == [True] * 5
    for user, password in (("plant", ""), ("retentate", site.secrets["NATS_PASSWORD"])):
        with pytest.raises(MQTTException, match="Not authorized"):
            by_mqtt(site, user, password, "any")


def test_two_replicas_and_a_restart_give_one_alert_and_one_event(site, remote, plant, link, hook):
    log = fouling(95)
    by_mqtt(site, "plant", plant.password, "first")
    until(lambda: link.run(link.jetstream.stream_info("$MQTT_msgs")).state.consumer_count)
    started(remote, log[:-2], "alerting", tmp_limit="0.6 bar", every="1 s")
    hook.refusals = 10**6
    remote.monitors.set("alerting", tmp_limit="0.4 bar")
    for replica in REPLICAS:
        until(lambda own=replica: scraped(site, own).get(("undelivered_alerts", "alerting")) == 1)
    for replica in REPLICAS:
        site.kill(replica)
    hook.refusals = 0

    # While nothing takes them, readings wait, and the stream refuses what is past its limits.
    with pytest.raises(UnavailableError, match="exceeds maximum"):
        plant.publish("alerting", " " * (257 << 10))
    plant.publish("alerting", *metrics(log[-1:]))
    config = link.run(link.jetstream.stream_info(READINGS_STREAM)).config
    link.run(link.jetstream.update_stream(config, max_msgs_per_subject=1))
    with pytest.raises(UnavailableError, match="maximum messages per subject"):
        plant.publish("alerting", "{}")
    plant.publish("another", "{}")
    before = waiting(link)
    by_mqtt(site, "plant", plant.password, "alerting", *metrics(log[-2:-1]))  # the stream is full
    by_mqtt(site, "plant", plant.password, "third")
    until(lambda: waiting(link) == before + 1)
    link.run(link.jetstream.update_stream(config))

    for replica in REPLICAS:
        site.start(replica)
    for replica in REPLICAS:
        until(lambda own=replica: scraped(site, own).get(("readings", "alerting")) == len(log))
        until(lambda own=replica: scraped(site, own)["undelivered_alerts", "alerting"] == 0)
        shown = scraped(site, replica)
        states = {key[2]: shown[key] for key in shown if key[:2] == ("state", "alerting")}
        assert states == {"ok": 0, "due soon": 1, "due": 0, "stale": 0}
        assert math.isclose(shown["days_left", "alerting"], 5, abs_tol=0.5)
        assert "s3cr3t" not in site.log(replica)
    assert [title for title in hook.heard if "alerting" in title] == ["alerting is due soon"]

    events = link.run(link.jetstream.pull_subscribe("retentate.monitor.changed"))
    changes = [MonitorChange.FromString(event.data) for event in link.run(events.fetch(100, 1))]
    assert [(c.before, c.after) for c in changes if c.monitor == "alerting"] == [("ok", "due soon")]


def test_readings_are_taken_again_after_nats_has_lost_its_data(site, remote, plant):
    log = fouling(10)
    patiently(lambda: started(remote, log[:-1], "wiped"))
    site.kill("nats")
    shutil.rmtree(site.folder / "nats")
    site.start("nats")
    patiently(lambda: plant.publish("wiped", *metrics(log[-1:])), 60)
    assert_holds(remote, "wiped", log)
