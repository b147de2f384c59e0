"""A store deletes nothing of the user's, misses what it has lost, and keeps different things apart."""

import os
import shutil
import time
from contextlib import closing

import pytest

from retentate.adapters import embedded_backend
from retentate.core.errors import InputError, StorageError
from retentate.runtime.ledger import Ledger
from retentate.runtime.provenance import code_digest
from retentate.simulate.micrographs import write_batch
from retentate.v1 import jobs_pb2
from retentate.v1.flux_model_pb2 import FitFluxRequest
from tests.runtime.test_repair import copied
from tests.runtime.test_upkeep import RUNS, blobs, clean, damaged
from tests.servers import retentate

MINE = ["scratch/notes.txt", "scratch/old/a.csv", "partial/draft.txt", "blobs/ab/photo.jpg"]


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (0, 0))
    return path


def test_a_folder_that_is_no_store_is_refused_and_left_as_it_is(tmp_path):
    mine = {saved(tmp_path / "mine" / name, "mine") for name in MINE}
    before = set(tmp_path.rglob("*"))
    retentate("data", "list", env={"RETENTATE_HOME": str(tmp_path / "hoem")})
    for home, command in (
        ("mine", ["clean"]),
        ("hoem", ["check"]),
        ("hoem", ["backup", tmp_path / "backup"]),
        ("hoem", ["restore", tmp_path / "mine"]),
    ):
        done = retentate("store", *command, env={"RETENTATE_HOME": str(tmp_path / home)}, code=2)
        assert "There is no store" in done.stderr
    assert mine < before == set(tmp_path.rglob("*"))


def test_a_users_files_in_a_store_are_never_cleaned_away(client, tmp_path):
    client.data.upload(RUNS)
    mine = [saved(tmp_path / "home" / name, "mine") for name in MINE]
    saved(tmp_path / f"home/partial/{'0' * 32}", "cut short")
    assert clean(tmp_path / "home").objects == 1
    assert all(path.exists() for path in mine)


@pytest.mark.parametrize(
    ("lost", "versions"),
    [("*/00000003.json", [3]), ("*/00000001.json", [1]), ("*", [1, 2, 3])],
    ids=["the latest", "an earlier one", "the whole name"],
)
def test_a_lost_version_is_named_never_reused_and_restored(client, tmp_path, lost, versions):
    home = tmp_path / "home"
    for number in range(3):
        client.data.upload(RUNS + number, name="a")
    copied(home, tmp_path / "backup")
    (path,), stored = home.glob(f"items/dataset/{lost}"), blobs(home)
    shutil.rmtree(path) if path.is_dir() else path.unlink()

    assert damaged(home) == [f"dataset a@{n} (missing)" for n in versions]
    with pytest.raises(StorageError, match=f"a@{versions[-1]} is missing"):
        client.data.get("a" if 3 in versions else "a@1")
    assert (clean(home).objects, blobs(home)) == (0, stored)
    assert client.data.upload(RUNS + 9, name="a").version == 4
    assert (copied(tmp_path / "backup", home).items, damaged(home)) == (len(versions), [])


def test_a_gap_shows_in_a_store_of_an_older_version_and_can_be_deleted(client, tmp_path):
    for number in range(2):
        client.data.upload(RUNS + number, name="a")
    shutil.rmtree(tmp_path / "home/latest")
    next(tmp_path.glob("home/items/*/*/00000001.json")).unlink()
    done = retentate("store", "check", env={"RETENTATE_HOME": str(tmp_path / "home")}, code=1)
    assert "a@1 (missing)" in done.stderr
    assert (client.data.delete("a@1"), damaged(tmp_path / "home")) == (["a@1"], [])


def test_different_tables_of_one_name_stay_apart_and_an_edit_is_a_version(client, tmp_path):
    def stored(path, text):
        item = client.data.upload(saved(tmp_path / path, text))
        return f"{item.name}@{item.version}"

    assert stored("uf/log.csv", "time,flux\n1,2\n") == "log@1"
    assert stored("ro/log.csv", "time,Pf,Pc\n1,2,3\n") == "log-2@1"
    assert stored("uf/log.csv", "t,J\n1,2\n") == "log@2"
    assert stored("copy/log.csv", "time,Pf,Pc,T\n1,2,3,4\n") == "log-2@2"
    assert client.data.delete("log", all_versions=True) == ["log@2", "log@1"]
    assert stored("copy/log.csv", "time,Pf,Pc,T\n1,2,3,5\n") == "log-2@3"


def test_different_batches_of_one_name_stay_apart(client, tmp_path):
    write_batch(tmp_path / "pes/images", [2], images=1, shape=(64, 64))
    write_batch(tmp_path / "pvdf/images", [8], images=1, shape=(64, 64))
    shutil.copytree(tmp_path / "pvdf", tmp_path / "moved")
    names = [
        client.batches.upload(tmp_path / top / "images").name for top in ("pes", "pvdf", "moved")
    ]
    assert names == ["images", "images-2", "images-2"]


def test_a_batch_is_not_deleted_from_under_its_results(client, tmp_path):
    write_batch(tmp_path / "images", [2], images=1, shape=(64, 64))
    client.sem.pores(tmp_path / "images")
    with pytest.raises(InputError, match="images-pores@1"):
        client.batches.delete("images")
    client.results.delete("images-pores")
    assert client.batches.delete("images") == ["images@1"]


@pytest.mark.parametrize(("is_cancelled", "state"), [(True, "cancelled"), (False, "queued")])
def test_the_job_of_a_killed_command_does_not_stay_running(client, tmp_path, is_cancelled, state):
    def held(record):
        record.status.state, record.lease_end_s = jobs_pb2.JOB_STATE_RUNNING, time.time() + 1

    with closing(embedded_backend(tmp_path / "home")) as backend:
        ledger = Ledger(backend.state, backend.queue, lambda service: None)
        job = ledger.submit("flux-model", "FitFlux", FitFluxRequest(), "", lambda: None).id
        ledger.change(job, held)
        if is_cancelled:
            ledger.cancel(job)
    time.sleep(1)
    assert [job.state for job in client.jobs.all()] == [state]


@pytest.mark.parametrize("library", ["scikit_image", "onnxruntime", "scipy"])
def test_work_is_not_reused_with_another_version_of_a_library(tmp_path, monkeypatch, library):
    before = code_digest.__wrapped__("image-analytics")
    saved(tmp_path / f"{library}-99.dist-info/METADATA", f"Name: {library}\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert code_digest.__wrapped__("image-analytics") != before
