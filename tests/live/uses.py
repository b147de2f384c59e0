"""What users do with an installation, under Compose or on a cluster."""

import json
import queue
import re
import tempfile
import urllib.request
from contextlib import closing
from pathlib import Path

import pandas as pd

from retentate.adapters.jetstream import NatsEvents
from retentate.adapters.nats_link import NatsLink
from retentate.client import Client
from retentate.v1.catalog_pb2 import BatchAnalyzed
from tests import faults
from tests.live.shell import say
from tests.monitors.feeding import Plant
from tests.monitors.trains import fouling, metrics, started
from tests.servers import retentate, until

SHAPE = (960, 1280)


def client_of(site):
    return Client(site.address, token=site.token)


def nats_url(site):
    return f"nats://retentate:{site.secrets['NATS_PASSWORD']}@127.0.0.1:{site.ports['nats']}"


def show_all(site):
    demo(site)
    inbox(site)
    monitor(site)
    workbench(site)


def demo(site):
    with tempfile.TemporaryDirectory() as folder:
        done = retentate("demo", "--out", folder, "--json", env=site.client_env)
        links = re.findall(r'href="([^"]+)"', Path(folder, "index.html").read_text("utf-8"))
        assert len(links) == len(json.loads(done.stdout)) > 7
    say(f"The demo passes through the gateway, with {len(links)} reports")


def inbox(site):
    heard = queue.Queue()
    with closing(NatsLink(nats_url(site))) as link:
        NatsEvents(link).subscribe("retentate.batch.analyzed", heard.put)
        faults.fill_inbox(site, "dropped", 3)
        event = BatchAnalyzed.FromString(heard.get(timeout=180))
    assert (event.result, event.images) == ("dropped@1", 3)
    bucket, key = site.bucket(), "outbox/dropped/1/result.json"
    until(lambda: list(bucket.list_objects("retentate", key)))
    assert json.loads(bucket.get_object("retentate", key).data)["images"] == 3
    say("A batch in the inbox gives its event, and its uploader reads the result")


def monitor(site):
    log = fouling(40)
    with client_of(site) as client:
        started(client, log[:-9], "train")
        client.monitors.append("train", log[-9:-6])
        Plant(site).publish("train", *metrics(log[-6:-3]))
        Plant(site).upload("train/last.csv", log[-3:].to_csv(index=False))
        until(lambda: client.monitors.get("train").monitor.readings == len(log), 120)
        pd.testing.assert_frame_equal(client.monitors.readings("train"), log, check_dtype=False)
    say("A monitor takes readings by gRPC, NATS and the inbox")


def workbench(site):
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    browser, address = urllib.request.build_opener(*handlers), site.ports["workbench"]
    start = browser.open(f"http://127.0.0.1:{address}/sign-in", f"token={site.token}".encode())
    assert b"result/dropped" in browser.open(f"{start.url}library?q=dropped").read()
    with client_of(site) as client:
        headline = client.results.open("dropped").summary["headline"]
    report = browser.open(f"{start.url}library/result/dropped@1/files/report.html").read().decode()
    assert headline[:20] in report
    say("The workbench signs in, and shows a report")


def particles_on_a_laptop(images, first_seed):
    """The answer to a batch from `faults.fill_inbox`, with no servers."""
    with tempfile.TemporaryDirectory() as folder, Client(home=Path(folder, "home")) as client:
        for path, data in faults.batch_files(images, SHAPE, first_seed).items():
            (file := Path(folder, "batch", path)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        return client.sem.analyze(Path(folder, "batch")).tables["particles"]
