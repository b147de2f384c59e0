"""Three NATS nodes and two replicas of each service. benchmarks/faults.py is the long form."""

import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from paho.mqtt import publish

from retentate.client import Client
from tests import faults
from tests.monitors.trains import fouling, metrics, started
from tests.servers import healthy, until
from tests.stack import stack

SETTINGS = {"inbox_quiet_s": 2, "inbox_sweep_s": 2, "lease_s": 3}


def fetched(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with stack(tmp_path_factory.mktemp("replicated"), replicated=True, **SETTINGS) as made:
        yield made


def test_every_stream_is_on_every_node(site):
    for node in site.nodes:
        until(lambda node=node: json.loads(fetched(f"{site.monitor(node)}/jsz"))["streams"] == 5)


def test_one_clients_uploads_reach_both_replicas(site, cake_log):
    with Client(site.address, token=site.token) as client, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: client.data.upload(cake_log, name=f"log{n}"), range(16)))
    for replica in ("data-ingest#0", "data-ingest#1"):
        metrics = fetched(f"http://127.0.0.1:{site.metrics_ports[replica]}/metrics")
        assert re.search(r'rpc_seconds_count\{code="OK",method="UploadTable"\} [1-9]', metrics)


def test_faults_change_no_result(site, tmp_path):
    faulty, struck = faults.run_study(site, 24, 300, faults.seeded_faults(7, seed=0, outage_s=0))
    with stack(tmp_path, **SETTINGS) as calm:
        assert faulty == faults.run_study(calm, 24, 300)[0]
    assert struck >= 3  # a quick machine ends the work before the later faults


def test_mqtt_is_heard_on_every_node(site):
    log = fouling(10)
    login = {"username": "plant", "password": site.secrets["NATS_PLANT_PASSWORD"]}
    until(lambda: all(healthy(f"{site.monitor(node)}/healthz") for node in site.nodes))
    with Client(site.address, token=site.token) as client:
        faults.patiently(lambda: started(client, log[:-3], "mqtt"))
        for node, reading in zip(site.nodes, metrics(log[-3:]), strict=True):
            address = {"hostname": "127.0.0.1", "port": site.ports[f"{node} mqtt"]}
            publish.single("retentate_readings/mqtt", reading, qos=1, auth=login, **address)
        until(lambda: client.monitors.get("mqtt").monitor.readings == len(log))
