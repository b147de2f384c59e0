"""The real overlays: an upgrade, daily use, scaling, deleted pods, and a restore."""

import io
import random
import re
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd

from retentate.core.errors import UnavailableError
from retentate.simulate.rigs import bioreactor_log
from tests import faults
from tests.faults import patiently
from tests.live import uses
from tests.live.namespace import namespace
from tests.live.shell import EARLIER_VERSION, say
from tests.live.uses import SHAPE, client_of
from tests.servers import ROOT, retentate, until

_FAULTS_A_ROUND, _IMAGES_A_ROUND = 50, 100
_VICTIMS = 3 * ["data-ingest", "image-analytics", "flux-model"] + ["nats", "store", "gateway"]
_TUNING = {"target": "flux_lmh", "inputs": ["pump", "tmp_mbar"], "method": "paper"}
_RUNS = pd.DataFrame({"a": [0, 1, 2, 3, 4.0], "y": [1, 2.1, 4.9, 10.2, 17]})


def show_all(folder, tag, earlier, fault_count):
    with namespace(folder, tag) as site:
        upgrade(site, tag, earlier)
        uses.show_all(site)
        scale(site)
        delete_pods(site, fault_count)
        stored = _contents(site)
        _store(site, "backup", folder / "backup")
    with namespace(folder, f"{tag}-restored") as site:
        site.apply(ROOT, "replicated", tag)
        site.wait_until_ready("The overlay `replicated`, in an empty namespace")
        restore(site, folder / "backup", stored)


def upgrade(site, tag, earlier):
    site.apply(earlier, "bundled", f"{tag}-earlier")
    site.wait_until_ready(f"The overlay `bundled` of {EARLIER_VERSION}")
    with client_of(site) as client:
        rig = patiently(lambda: client.data.upload(bioreactor_log(rows=4000), name="rig"))
        client.rsm.fit(_RUNS, responses="y", factors="a", name="surface")
        predicted = client.predict("surface", _RUNS)["y"]
        faults.fill_inbox(site, "finished", 3)
        patiently(lambda: client.results.open("finished"))
        before = _items(client)
        assert {item.product_version for item in before.values()} == {EARLIER_VERSION}

        faults.fill_inbox(site, "under-way", 200, SHAPE, 10**6)
        job = client.jobs.start(
            lambda: client.flux.tune(rig.name, name="under-way-tuned", **_TUNING)
        )
        until(
            lambda: any(
                j.method == "UploadImages" and j.state != "succeeded" for j in client.jobs.all()
            )
        )
        # A Job cannot be changed, and this one removes itself a minute after it ends.
        site.kubectl("delete", "job", "store-setup", "--ignore-not-found")
        under_way = [j.method for j in client.jobs.all() if j.state != "succeeded"]
        site.apply(ROOT, "small", tag)
        site.wait_until_ready("The overlay `small`, over it")
        assert len(patiently(lambda: client.jobs.wait(job), 900).tables["trials"]) >= 60
        _expect_particles(client, "under-way", 200, 10**6)
        after = _items(client)
        assert all(after[key].files == item.files for key, item in before.items())
        assert {version for *_, version in after} == {1}
        pd.testing.assert_series_equal(client.predict("surface", _RUNS)["y"], predicted)
        client.results.open("finished").write(site.folder / "report")
        assert {j.state for j in client.jobs.all()} == {"succeeded"}
    say(f"An upgrade during {' and '.join(under_way)} loses nothing. {_store(site, 'check')}")


def scale(site):
    def resize(replicas):
        for name in ("image-analytics", "rsm-designer"):
            site.kubectl("scale", f"deployment/{name}", f"--replicas={replicas}")

    def counts(app, metric):
        fetch = (
            "import urllib.request as u; print(u.urlopen('http://127.0.0.1:9090').read().decode())"
        )
        names = (pod["metadata"]["name"] for pod in site.pods(app))
        pages = (site.kubectl("exec", name, "--", "python", "-c", fetch) for name in names)
        return [sum(map(int, re.findall(rf"{metric}.*\}} (\d+)", page))) for page in pages]

    def keep_predicting(client, stopping):
        calls = Counter()
        while not stopping.wait(0.05):
            calls["made"] += 1
            with suppress(UnavailableError):
                calls["answered"] += len(client.predict("surface@1", _RUNS[:1]))
        return calls

    resize(2)
    site.wait_until_ready("Two services scaled to two")
    stopping = threading.Event()
    with client_of(site) as client, ThreadPoolExecutor(1) as pool:
        predicting = pool.submit(keep_predicting, client, stopping)
        try:
            parts = 'retentate_job_seconds_count{method="AnalyzeImage"'
            before = sum(counts("image-analytics", parts))
            faults.fill_inbox(site, "shared", 150, SHAPE, 2 * 10**6)
            until(lambda: min(counts("image-analytics", parts)) >= 10, 300)
            shares = counts("image-analytics", parts)
            calls = counts("rsm-designer", 'retentate_rpc_seconds_count{code="OK",method="Predict"')
            resize(1)
            assert min(calls) >= 10 and sum(shares) - before < 150, (calls, shares, before)
            _expect_particles(client, "shared", 150, 2 * 10**6)
        finally:
            stopping.set()
    made, answered = predicting.result()["made"], predicting.result()["answered"]
    assert answered == made, (made, answered)
    say(
        f"Replicas share images {shares} and calls {calls}. "
        f"Scaling down drops no image, and none of {made:,} calls"
    )


def delete_pods(site, count):
    def study(number, thrown):
        return faults.run_study(site, _IMAGES_A_ROUND, 2000, thrown, 1, SHAPE, "paper", number)

    calm, rng, struck = study(0, [])[0], random.Random(0), 0
    # With a grace of 1 s, a pod is killed before it has stopped in order.
    thrown = [(rng.choice(_VICTIMS), rng.choice([1, 30]), rng.randrange(6)) for _ in range(count)]
    for number, first in enumerate(range(0, count, _FAULTS_A_ROUND), 1):
        outcome, on_work = study(number, thrown[first : first + _FAULTS_A_ROUND])
        assert (outcome["trials"], outcome["readings"]) == (calm["trials"], calm["readings"])
        assert outcome["stored"] == [name.replace("-0@", f"-{number}@") for name in calm["stored"]]
        found = pd.read_csv(io.StringIO(outcome["particles"]))
        _expect_same(found, uses.particles_on_a_laptop(_IMAGES_A_ROUND, number * _IMAGES_A_ROUND))
        struck += on_work
        done = min(first + _FAULTS_A_ROUND, count)
        say(f"{done:,} pods deleted, {struck:,} of them during jobs: nothing is lost or doubled")
    say(f"Deleted: {dict(Counter(app for app, *_ in thrown))}. {_store(site, 'check')}")


def restore(site, backup, stored):
    with client_of(site) as client:
        assert patiently(lambda: _items(client)) == {}
        say(_store(site, "restore", backup))
        assert _contents(site) == stored
        assert len(client.predict("surface", _RUNS)) == len(_RUNS)
    uses.workbench(site)
    say(f"The backup restores whole. {_store(site, 'check')}")


def _store(site, *arguments):
    """As the manual does it, through forwarded ports."""
    for name in ("nats", "store"):
        until(lambda name=name: socket.create_connection(("127.0.0.1", site.ports[name]))).close()
    env = {
        "RETENTATE_NATS_URL": uses.nats_url(site),
        "RETENTATE_S3_ENDPOINT": f"http://127.0.0.1:{site.ports['store']}",
        "RETENTATE_S3_ACCESS_KEY": "retentate",
        "RETENTATE_S3_SECRET_KEY": site.secrets["RETENTATE_S3_SECRET_KEY"],
    }
    return retentate("store", *arguments, env=env).stdout.strip()


def _items(client):
    catalogs = (client.data, client.batches, client.models, client.results)
    return {(i.kind, i.name, i.version): i for catalog in catalogs for i in catalog.all()}


def _contents(site):
    with client_of(site) as client:
        files = {key: dict(item.files) for key, item in patiently(lambda: _items(client)).items()}
        return files, client.monitors.readings("train").to_csv()


def _expect_particles(client, name, images, first_seed):
    found = patiently(lambda: client.results.open(name).tables["particles"], 900)
    _expect_same(found, uses.particles_on_a_laptop(images, first_seed))


def _expect_same(found, wanted):
    """Another processor may round the last digits differently."""
    columns = ["file", "x_px", "y_px"]
    pd.testing.assert_frame_equal(found[columns], wanted[columns], check_dtype=False, atol=0.01)
