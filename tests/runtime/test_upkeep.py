"""Backup, restore, moving to a cluster, cleaning, and what a kill or a full disk leaves."""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from retentate.adapters import embedded_backend
from retentate.client import Client
from retentate.core.errors import InputError
from retentate.core.progress import ignore_progress
from retentate.runtime.blobs import ANY_SHELF, CLEANING_NOTICE_S, cleaning_key
from retentate.runtime.cleaning import clean_store
from retentate.runtime.copying import copy_store, damaged_items
from retentate.runtime.ledger import Ledger
from retentate.runtime.repository import Repository
from retentate.simulate.micrographs import write_batch
from retentate.v1.catalog_pb2 import KIND_DATASET
from retentate.v1.flux_model_pb2 import FitFluxRequest
from tests.servers import retentate, running, served, until

RUNS = pd.DataFrame({"a": [0, 1, 2, 3, 4.0], "y": [1, 2.1, 4.9, 10.2, 17]})


def blobs(home):
    return {path.name for path in home.glob("blobs/*/*")}


def clean(home, grace_s=0, **options):
    with closing(embedded_backend(home)) as backend:
        return clean_store(backend, grace_s, ignore_progress, **options)


def damaged(home):
    with closing(embedded_backend(home)) as backend:
        return damaged_items(backend, ignore_progress)[1]


def test_a_laptops_store_moves_to_a_cluster_and_back_through_a_backup(
    client, tmp_path, nats_url, s3_env
):
    client.rsm.fit(RUNS, responses="y", factors="a", name="curve")
    write_batch(tmp_path / "run", [2], images=1, shape=(64, 64))
    client.batches.upload(tmp_path / "run")
    cluster = s3_env | {"RETENTATE_NATS_URL": nats_url, "RETENTATE_S3_BUCKET": "moved"}
    assert "Copied 3 items" in retentate("store", "restore", tmp_path / "home", env=cluster).stdout
    with served("all", cluster) as (_, address), Client(address) as remote:
        assert remote.predict("curve", RUNS).equals(client.predict("curve", RUNS))
        retentate("store", "backup", tmp_path / "backup", env=cluster)
        remote.models.delete("curve")
        assert "Freed" in retentate("store", "clean", "--older-than", "1 ms", env=cluster).stdout
        assert (
            "Copied 1 item "
            in retentate("store", "restore", tmp_path / "backup", env=cluster).stdout
        )
        assert remote.predict("curve@1", RUNS).equals(client.predict("curve", RUNS))
    assert retentate("store", "check", env=cluster).stdout == "3 items, all whole.\n"
    assert damaged(tmp_path / "backup") == []


def test_a_clash_of_names_copies_nothing(tmp_path):
    for home, rows in (("a", RUNS), ("b", RUNS + 1)):
        with Client(home=tmp_path / home) as client:
            client.data.upload(rows, name="runs")
            client.data.upload(rows, name=f"only-{home}")
    before = blobs(tmp_path / "b")
    with (
        closing(embedded_backend(tmp_path / "a")) as source,
        closing(embedded_backend(tmp_path / "b")) as target,
    ):
        with pytest.raises(InputError, match="dataset runs@1"):
            copy_store(source, target, ignore_progress)
        assert blobs(tmp_path / "b") == before
        copied = copy_store(source, target, ignore_progress, skip_conflicts=True)
    assert (copied.items, copied.skipped) == (1, ["dataset runs@1"])


def test_cleaning_frees_only_what_nothing_needs(client, tmp_path):
    home = tmp_path / "home"
    client.data.upload(RUNS, name="kept")
    client.data.upload(RUNS, name="twin")
    kept = blobs(home)
    write_batch(tmp_path / "run", [2], images=2, shape=(64, 64))
    client.batches.upload(tmp_path / "run")
    client.batches.delete("run")
    client.data.delete("twin")
    assert clean(home, grace_s=3600).objects == 0
    assert clean(home, dry_run=True) == clean(home)
    assert blobs(home) == kept

    # The images' parts were forgotten with their files, so they are read afresh.
    assert client.batches.upload(tmp_path / "run").version == 2
    assert damaged(home) == []


def test_an_abandoned_job_keeps_its_own_inputs_and_holds_up_nothing_else(client, tmp_path):
    client.data.upload(RUNS + 1, name="other")
    client.data.upload(RUNS, name="input")
    with closing(embedded_backend(tmp_path / "home")) as backend:
        job = Ledger(backend.state, backend.queue, lambda _: None).submit(
            "nobody", "Work", FitFluxRequest(log={"dataset": "input@1"}), "", lambda: None
        )
        client.data.delete("input")
        client.data.delete("other")
        freed = clean(tmp_path / "home")
        assert (freed.objects, freed.idle_jobs) == (2, [job.id])
        repository = Repository(backend.objects, backend.events)
        assert repository.read(repository.get(KIND_DATASET, "input@1", pinned=True), "original")


def test_a_blob_that_is_stored_during_a_clean_up_survives_it(tmp_path):
    with closing(embedded_backend(tmp_path)) as backend:
        repository, objects = Repository(backend.objects, backend.events), backend.objects
        address = repository.put_blob(b"again")
        objects.put(cleaning_key(ANY_SHELF), repr(time.time()).encode())
        time.sleep(CLEANING_NOTICE_S)
        began = time.time()
        objects.put(cleaning_key(address[:2]), repr(began).encode())
        writer = threading.Thread(target=repository.put_blob, args=(b"again",))
        writer.start()
        time.sleep(0.3)
        objects.delete(f"blobs/{address[:2]}/{address}")
        objects.put(cleaning_key(address[:2]), f"{began} {time.time()}".encode())
        writer.join()
        assert repository.read_blob(address) == b"again"


def test_damage_is_found(client, tmp_path):
    client.data.upload(RUNS, name="runs")
    next((tmp_path / "home").glob("blobs/*/*")).write_bytes(b"rot")
    assert (
        "dataset runs@1"
        in retentate(
            "store", "check", env={"RETENTATE_HOME": str(tmp_path / "home")}, code=1
        ).stderr
    )


def test_a_backup_goes_on_past_damage_and_a_restore_mends_it(client, tmp_path):
    env = {"RETENTATE_HOME": str(tmp_path / "home")}
    rotten, _, _ = (client.data.upload(RUNS + n, name=f"runs{n}") for n in range(3))
    retentate("store", "backup", tmp_path / "early", env=env)
    next((tmp_path / "home").glob(f"blobs/*/{rotten.files['original'].sha256}")).unlink()
    next(
        p for p in (tmp_path / "home").glob("items/*/*/*") if b"runs1" in p.read_bytes()
    ).write_text("{rot")
    done = retentate("store", "backup", tmp_path / "late", env=env, code=1)
    assert ("Copied 1 item " in done.stdout, "dataset runs0@1" in done.stderr) == (True, True)
    retentate("store", "restore", tmp_path / "early", env=env)
    assert retentate("store", "check", env=env).stdout == "3 items, all whole.\n"


def test_kills_in_the_middle_of_writing_leave_the_store_whole(tmp_path):
    script = (
        "import os, sys, pathlib; from retentate.adapters import embedded_backend;"
        "from retentate.runtime.repository import *; backend = embedded_backend(pathlib.Path(sys.argv[1]))\n"
        "while True: Repository(backend.objects, backend.events).commit("
        "Item(kind=1, name='x'), {name: os.urandom(300_000) for name in 'ab'})"
    )
    for delay_s in np.random.default_rng(0).uniform(0, 0.05, 6):
        count = len(blobs(tmp_path))
        with running([sys.executable, "-c", script, tmp_path]) as writer:
            until(lambda count=count: len(blobs(tmp_path)) > count + 2)
            time.sleep(delay_s)
            writer.kill()
    clean(tmp_path)
    assert (damaged(tmp_path), list(tmp_path.glob("partial/*"))) == ([], [])
    assert len(blobs(tmp_path)) == 2 * len(list(tmp_path.glob("items/*/*/*")))


@pytest.mark.parametrize("room_bytes", [2_000, 30_000])
def test_a_full_disk_gives_a_clear_error_and_leaves_the_store_whole(
    client, tmp_path, cake_log, room_bytes
):
    client.data.upload(cake_log, name="log")
    # No file can grow past the limit, which to a writer is as good as a full disk.
    script = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room_bytes},) * 2);"
    script += "from retentate.cli.main import main; main()"
    options = ["--time", "Date", "--mass", "Weight", "--area", "10 cm2", "--window", "3 s"]
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, "flux", "fit", "log", *options],
        env=os.environ | {"RETENTATE_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr.startswith("Error: Cannot use")) == (1, True), done.stderr
    assert (damaged(tmp_path / "home"), client.models.all()) == ([], [])
