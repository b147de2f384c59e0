"""Damage and full disks: nothing more is lost, and the rest of the store goes on working."""

import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from retentate.adapters import embedded_backend
from retentate.adapters.folder import FolderStore
from retentate.client import Client
from retentate.core.errors import FullError, InputError, StorageError
from retentate.core.files import write_folder
from retentate.core.progress import ignore_progress
from retentate.core.settings import Settings
from retentate.runtime.cleaning import clean_store
from retentate.runtime.copying import copy_store, damaged_items
from retentate.runtime.host import Host, Listener
from retentate.simulate.micrographs import write_batch
from tests.runtime.test_upkeep import RUNS, blobs, clean, damaged
from tests.servers import retentate


@pytest.fixture
def home(client, tmp_path):
    for number in range(3):
        client.data.upload(RUNS + number, name=f"runs{number}")
    return tmp_path / "home"


def manifest(home, name):
    return next(
        path for path in home.glob("items/*/*/*") if f'"{name}"'.encode() in path.read_bytes()
    )


def copied(source, target):
    with closing(embedded_backend(source)) as one, closing(embedded_backend(target)) as other:
        return copy_store(one, other, ignore_progress)


@pytest.mark.parametrize("side", ["home", "backup"])
@pytest.mark.parametrize("harm", ["lose blobs", "rot blobs", "rot manifests", "alter manifests"])
def test_a_copy_mends_its_target(client, home, tmp_path, side, harm):
    write_batch(tmp_path / "run", [2], images=1, shape=(64, 64))
    client.batches.upload(tmp_path / "run")
    copied(home, tmp_path / "backup")
    target, source = tmp_path / side, tmp_path / ({"home", "backup"} - {side}).pop()
    for path in target.glob("blobs/*/*" if "blobs" in harm else "items/*/*/*"):
        altered = path.read_bytes().replace(b'"sha256": "', b'"sha256": "0')
        path.unlink() if "lose" in harm else path.write_bytes(b"[]" if "rot" in harm else altered)
    assert len(damaged(target)) == 4
    done = copied(source, target)
    assert (done.damaged, done.unmended, damaged(target)) == ([], [], [])


def test_a_backup_that_cannot_be_mended_says_so(client, home, tmp_path):
    copied(home, tmp_path / "backup")
    address = client.data.get("runs0").files["original"].sha256
    client.data.delete("runs0")
    clean(home)
    next(tmp_path.glob(f"backup/blobs/*/{address}")).unlink()
    done = retentate(
        "store", "backup", tmp_path / "backup", env={"RETENTATE_HOME": str(home)}, code=1
    )
    assert "cannot mend them: dataset runs0@1" in done.stderr


@pytest.mark.parametrize("refused", ["blobs/", "items/"])
def test_a_refusal_is_not_damage(home, refused):
    class Refusing(FolderStore):
        def read(self, key):
            if key.startswith(refused):
                raise StorageError("Access denied.")
            return super().read(key)

    with closing(embedded_backend(home)) as backend, pytest.raises(StorageError, match="denied"):
        damaged_items(replace(backend, objects=Refusing(home)), ignore_progress)


@pytest.mark.parametrize("kept_bytes", [0, 20, -20])
def test_an_unreadable_manifest_stops_nothing_else(client, home, kept_bytes):
    own = {file.sha256 for file in client.data.get("runs1").files.values()}
    path = manifest(home, "runs1")
    path.write_bytes(path.read_bytes()[:kept_bytes])
    (path.parent / ".DS_Store").write_text("junk")
    items, (sentence,) = client.data.listing()
    assert [item.name for item in items] == ["runs0", "runs2"]
    with pytest.raises(StorageError, match="damaged"):
        client.data.get("runs1")

    client.data.delete("runs2")
    assert (clean(home).objects, own <= blobs(home)) == (2, True)
    client.data.delete(next(word for word in sentence.split() if "@" in word))
    assert (clean(home).objects, damaged(home)) == (2, [])
    assert client.data.upload(RUNS, name="runs1").version == 2


def test_a_damaged_item_that_was_deleted_comes_back_from_a_backup(client, home, tmp_path):
    copied(home, tmp_path / "backup")
    manifest(home, "runs1").write_text("")
    client.data.delete("runs1")
    assert (copied(tmp_path / "backup", home).items, client.data.get("runs1").version) == (1, 1)


def test_a_full_disk_can_be_emptied(client, home):
    script = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0));"
    script += "from retentate.cli.main import main; main()"
    for command in (["data", "delete", "runs0"], ["store", "clean", "--older-than", "1 ms"]):
        environment = os.environ | {"RETENTATE_HOME": str(home)}
        subprocess.run(
            [sys.executable, "-B", "-c", script, *command],
            env=environment,
            check=True,
            capture_output=True,
        )
    assert (len(blobs(home)), damaged(home)) == (4, [])
    assert client.data.upload(RUNS, name="runs0").version == 2


def test_a_store_that_takes_no_write_at_all_can_be_emptied(home):
    class Full(FolderStore):
        def put(self, key, data):
            if len(blobs(home)) >= 6:
                raise FullError("Full.")
            super().put(key, data)

    backend = replace(embedded_backend(home), objects=Full(home))
    host = Host(["data-ingest"], backend, Listener(), Settings())
    with Client(host.address) as client:
        assert client.data.delete("runs0") == ["runs0@1"]
    clean_store(backend, 0, ignore_progress)
    host.stop()
    assert (len(blobs(home)), damaged(home)) == (4, [])


def test_a_report_that_was_cut_short_is_written_again_but_an_edit_is_kept(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"x\n1")
    write_folder(tmp_path, {"a.csv": b"x\n1\n2\n"})
    (tmp_path / "in the way").touch()
    with pytest.raises(InputError, match="Cannot write"):
        write_folder(tmp_path, {"a.csv": b"new", "in the way/b.csv": b"new"})
    assert ((tmp_path / "a.csv").read_bytes(), list(tmp_path.glob("*.partial"))) == (
        b"x\n1\n2\n",
        [],
    )
    (tmp_path / "a.csv").write_bytes(b"mine")
    with pytest.raises(InputError, match="not replaced"):
        write_folder(tmp_path, {"a.csv": b"new"})
