"""Names, projects and notes, and the library's index, in a folder and on NATS and MinIO."""

import itertools
import random
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pandas as pd
import pytest

from retentate.adapters import embedded_backend, server_backend
from retentate.client import Client
from retentate.core.errors import InputError, NotFoundError
from retentate.core.names import Reference
from retentate.core.progress import ignore_progress
from retentate.runtime import library
from retentate.runtime.cleaning import clean_store
from retentate.runtime.copying import copy_store, damaged_items
from retentate.runtime.ledger import RECENT_JOBS, Ledger
from retentate.runtime.library import Library
from retentate.runtime.manifests import key_of, reference_to
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_LABEL, KIND_MODEL, FindItemsRequest, Item
from retentate.v1.flux_model_pb2 import FitFluxRequest
from tests.adapters.test_contracts import s3_settings
from tests.servers import ROOT, retentate

RUNS = pd.DataFrame({"a": [0, 1, 2, 3, 4.0], "y": [1, 2.1, 4.9, 10.2, 17]})


class Store:
    """One process's view of a store of models."""

    def __init__(self, backend, objects=None):
        self.backend = backend
        self.repository = Repository(objects or backend.objects, backend.events)
        self.library = Library(objects or backend.objects)

    def add(self, name, **fields):
        return self.repository.commit(Item(kind=KIND_MODEL, name=name, **fields), {"f": b"x"})

    def get(self, reference):
        return self.repository.labelled(self.repository.get(KIND_MODEL, reference))

    def label(self, reference, name=None, project=None, note=None):
        item = self.repository.get(KIND_MODEL, reference)
        return self.repository.labels.set(item, name, project, note)

    def delete(self, reference):
        for marker in self.repository.deletable(KIND_MODEL, Reference.parse(reference)).items():
            self.repository.delete(*marker)

    def find(self, **fields):
        return list(map(reference_to, self.library.find(FindItemsRequest(**fields)).items))


class Watched:
    """Counts the calls to an object store, and is killed before the write of a given number."""

    def __init__(self, objects, fatal_write=None):
        self._objects, self._fatal, self._writes, self.calls = objects, fatal_write, 0, 0

    def __getattr__(self, name):
        self.calls += name != "is_local"
        self._writes += name in ("put", "create", "delete")
        if self._writes == self._fatal:
            raise SystemExit
        return getattr(self._objects, name)


@pytest.fixture(params=["embedded", pytest.param("distributed", marks=pytest.mark.servers)])
def store(request, tmp_path):
    if request.param == "embedded":
        backend = embedded_backend(tmp_path / "store")
    else:
        url, s3_env = request.getfixturevalue("nats_url"), request.getfixturevalue("s3_env")
        backend = server_backend(s3_settings(s3_env, nats_url=url, s3_bucket=uuid.uuid4().hex))
    with closing(backend):
        yield Store(backend)


@pytest.fixture
def other(tmp_path):
    with closing(embedded_backend(tmp_path / "other")) as backend:
        yield Store(backend)


def test_every_name_that_a_thing_had_resolves_and_is_kept_from_others(store):
    for name in ("a", "a", "b", "gone"):
        store.add(name)
    store.delete("gone")
    manifest = b"".join(store.backend.objects.read(key_of(KIND_MODEL, "a", 1)))
    store.label("a", "second")
    store.label("second", "third")
    assert reference_to(store.add("second")) == "third@3"
    for name, version in itertools.product(("a", "second", "third"), (1, 2, 3)):
        assert reference_to(store.get(f"{name}@{version}")) == f"third@{version}"
    with pytest.raises(NotFoundError):
        store.get("second@4")
    for name, fault in {"third": "taken", "gone": "deleted", "a": "once", "second": "once"}.items():
        with pytest.raises(InputError, match=fault):
            store.label("b", name, project="P")
    assert not store.get("b").HasField("label")
    assert store.label("third", "a").former_names == ["second", "third"]
    assert b"".join(store.backend.objects.read(key_of(KIND_MODEL, "a", 1))) == manifest

    store.label("a", project="P", note="old")
    store.delete("second")
    fresh = store.add("third")
    assert (reference_to(fresh), fresh.label.project, fresh.label.note) == ("third@4", "", "")


def test_racing_writers_lose_nothing_and_share_no_name(store):
    def attempt(call):
        with suppress(InputError):
            return call()

    for turn in range(5):
        first, second, wanted = (f"{word}{turn}" for word in ("a", "b", "wanted"))
        store.add(first), store.add(second)
        calls = [
            lambda: store.label(first, wanted),  # noqa: B023
            lambda: store.label(second, wanted),  # noqa: B023
            lambda: store.add(wanted, type="new"),  # noqa: B023
            lambda: store.label(first, project="P"),  # noqa: B023
            lambda: store.label(first, note="N"),  # noqa: B023
        ]
        with ThreadPoolExecutor(5) as pool:
            one, two, added, *_ = pool.map(attempt, calls)
        assert not (one and two)
        assert (added.version, store.get(wanted).type) == (2 if one or two else 1, "new")
        assert (store.get(first).label.project, store.get(first).label.note) == ("P", "N")
    assert damaged_items(store.backend, ignore_progress) == (15, [])


def test_a_kill_at_any_write_leaves_the_library_true_and_can_be_tried_again(store):
    for fatal in range(1, 18):
        old, new = f"old-{fatal}-", f"new-{fatal}-"
        store.add(old)
        doomed = Store(store.backend, Watched(store.backend.objects, fatal))
        with suppress(SystemExit):
            doomed.label(old, new, "P")
            doomed.add(new)
        latest = store.get(old)
        assert store.get(latest.name) == latest
        assert (latest.name, latest.label.project) in ((old, ""), (new, "P"))
        assert store.find(search=old)[0] == reference_to(latest)
        assert store.label(old, new).name == new
    assert latest.version == 2
    assert damaged_items(store.backend, ignore_progress)[1] == []


def test_two_readers_agree_with_the_manifests_while_snapshots_are_made(store, monkeypatch):
    monkeypatch.setattr(library, "_SAVE_AFTER", 4)
    rng, views = random.Random(1), [store, Store(store.backend)]
    for step in range(60):
        view, name = rng.choice(views), f"m{rng.randrange(8)}"
        with suppress(InputError):
            if (luck := rng.random()) < 0.5:
                view.add(name, type=rng.choice("xy"))
            elif luck < 0.85:
                view.label(name, f"m{rng.randrange(12)}", rng.choice("PQ"))
            else:
                view.delete(reference_to(view.get(name)))
        if step % 3 == 0:
            items = map(store.repository.labelled, store.repository.all(KIND_MODEL))
            newest = sorted(items, key=lambda item: -item.create_time.ToNanoseconds())
            reader = rng.choice(views)
            assert reader.find() == list(map(reference_to, newest))
            some = [reference_to(i) for i in newest if (i.type, i.label.project) == ("x", "P")]
            assert reader.find(types=["x"], project="P") == some
            assert reader.find(types=["x"], project="P", search="m") == some
    assert len(store.backend.objects.entries("library/index/")) == 1


def test_a_page_takes_one_call_and_a_damaged_index_is_made_again(store):
    for number in range(5):
        store.add(f"m{number}")
    clean_store(store.backend, 0, ignore_progress)
    (snapshot,) = store.backend.objects.entries("library/")
    reader = Store(store.backend, objects := Watched(store.backend.objects))
    assert reader.find(page_size=2) == reader.find(page_size=2, search="M") == ["m4@1", "m3@1"]
    assert objects.calls == 3  # one of them loads the index
    saved = b"".join(store.backend.objects.read(snapshot.key))
    store.backend.objects.put(snapshot.key, saved.replace(b"m4", b"m9"))
    assert Store(store.backend).find(page_size=1) == ["m4@1"]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("RO", "ro2"),
        ("2", "ro2"),
        ("rom", "from"),
        ("膜", "中空膜"),
        ('"a%_', "from"),
        ("\0 NEAR(", None),
    ],
)
def test_a_search_is_plain_text(other, search, found):
    for name in ("ro2", "from", "中空膜"):
        other.add(name)
    other.label("from", note='say "a%_"')
    assert other.find(search=search) == ([f"{found}@1"] if found else [])


def test_labels_are_checked_kept_backed_up_and_mended(store, other):
    store.add("a")
    store.label("a", "b", "P", "N")
    clean_store(store.backend, 0, ignore_progress)
    assert copy_store(store.backend, other.backend, ignore_progress).items == 1
    assert other.get("b") == store.get("a")
    assert other.find(project="P") == ["b@1"]

    store.backend.objects.put(label_key := key_of(KIND_LABEL, "model a", 1), b'"name": "model a"')
    store.backend.objects.delete(key_of(KIND_MODEL, "b", 1))
    assert damaged_items(store.backend, ignore_progress)[1] == [
        "label model a@1",
        "model b@1 (missing)",
    ]
    assert store.find() == ["a@1"]
    copy_store(other.backend, store.backend, ignore_progress)
    assert (store.get("b"), store.find()) == (other.get("b"), ["b@1"])

    store.backend.objects.put(label_key, b"")
    store.label("a", "b")
    assert damaged_items(store.backend, ignore_progress) == (1, [])


def test_a_name_that_means_two_things_in_two_stores_is_a_conflict(store, other):
    store.add("a")
    store.label("a", "b", "P")
    other.add("b"), other.add("b")
    with pytest.raises(InputError, match="model b@1"):
        copy_store(other.backend, store.backend, ignore_progress)
    for source, target in ((other, store), (store, other)):
        copy_store(source.backend, target.backend, ignore_progress, skip_conflicts=True)
    assert store.find() == ["b@1"]
    assert sorted(other.find()) == ["a@1", "b@1", "b@2"]


def test_recent_jobs_are_the_latest_and_the_unfinished(store):
    ledger = Ledger(store.backend.state, store.backend.queue, lambda service: None)

    def submit():
        return ledger.submit("flux-model", "FitFlux", FitFluxRequest(), "", lambda: None).id

    ids = [submit() for _ in range(RECENT_JOBS + 3)]
    for job_id in ids[1:]:
        ledger.cancel(job_id)
    assert [record.id for record in ledger.recent()] == [*ids[:2:-1], ids[0]]
    for job_id in ids:
        ledger.forget(job_id)
    assert [submit()] == [record.id for record in ledger.recent()]


def test_a_script_outlives_the_renaming_of_all_that_it_names(client, tmp_path):
    def script(runs):
        client.data.upload(runs, name="runs")
        client.rsm.fit("runs", responses="y", factors="a")
        return client.predict("runs", RUNS).y

    before, env = script(RUNS), {"RETENTATE_HOME": str(tmp_path / "home")}
    retentate("data", "rename", "runs", "trial", env=env)
    retentate("data", "label", "trial", "--project", "Pilot", "--note", "Line 1\nLine 2", env=env)
    client.models.rename("runs", "curve")
    assert script(RUNS.assign(y=2 * RUNS.y)).tolist() == pytest.approx(2 * before)
    assert list(map(reference_to, client.models.all())) == ["curve@1", "curve@2"]
    assert client.data.get(client.models.get("curve").inputs[0]).label.note == "Line 1\nLine 2"
    assert "curve@2" in retentate("models", "list", "--project", "Pilot", env=env).stdout
    assert client.library.projects() == ["Pilot"]
    assert client.jobs.recent()[1].inputs == (("dataset", "runs@1"),)
    client.data.upload(RUNS, name="unused")
    client.data.rename("unused", "other")
    assert client.rsm.fit("unused", responses="y", factors="a").reference == "unused@1"
    with pytest.raises(InputError, match="at most 2,000"):
        client.data.label("trial", note="x" * 2001)
    assert client.data.delete("runs@1") == ["trial@1"]


@pytest.mark.parametrize("name", ["format-1.zip", "release-0.2.0.zip"])
def test_a_released_store_is_listed_whole_and_can_be_renamed(name, tmp_path):
    shutil.unpack_archive(ROOT / "tests/stored" / name, tmp_path)
    with Client(home=tmp_path) as client:
        for catalog in (client.data, client.batches, client.models, client.results):
            listed = sorted(map(reference_to, catalog.all()))
            assert sorted(map(reference_to, catalog.newest(1000))) == listed
            catalog.rename(listed[0], "renamed")
            assert catalog.get(listed[0]).name == catalog.newest(search="renamed")[0].name
        assert len(client.jobs.recent()) == len(client.jobs.all())
