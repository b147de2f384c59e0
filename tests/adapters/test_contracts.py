"""One suite for both adapters of each port."""

import queue
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from retentate.adapters import embedded_backend, server_backend
from retentate.adapters.jetstream import NatsQueue
from retentate.adapters.memory import MemoryQueue
from retentate.adapters.nats_link import NatsLink
from retentate.adapters.s3 import S3Store
from retentate.core.errors import NotFoundError, StorageError, UnavailableError
from retentate.core.settings import Settings
from tests.servers import free_port


def s3_settings(s3_env, **changes):
    fields = {name.removeprefix("RETENTATE_").lower(): value for name, value in s3_env.items()}
    return Settings(**(fields | changes))


@pytest.fixture(scope="module", params=["embedded", "distributed"])
def backend(request, tmp_path_factory):
    if request.param == "embedded":
        opened = embedded_backend(tmp_path_factory.mktemp("store"))
        yield replace(opened, queue=MemoryQueue(redelivery_s=1.5))
    else:
        url, s3_env = request.getfixturevalue("nats_url"), request.getfixturevalue("s3_env")
        opened = server_backend(s3_settings(s3_env, nats_url=url, s3_bucket="contracts"))
        link = NatsLink(url)
        yield replace(opened, queue=NatsQueue(link, redelivery_s=1.5))
        link.close()
    opened.close()


@pytest.fixture
def key():
    return uuid.uuid4().hex


@pytest.mark.parametrize("size", [0, 10, 6_000_000])
def test_objects_come_back_whole(backend, key, size):
    data = (bytes(range(251)) * (size // 251 + 1))[:size]
    backend.objects.put(f"{key}/a", b"replaced")
    backend.objects.put(f"{key}/a", data)
    assert b"".join(backend.objects.read(f"{key}/a")) == data


def test_a_missing_object_is_not_found(backend, key):
    with pytest.raises(NotFoundError):
        list(backend.objects.read(f"{key}/a"))


def test_listing_is_sorted_and_stays_under_its_prefix(backend, key):
    for name in (f"{key}/b", f"{key}/a/deep", f"{key}2/c"):
        backend.objects.put(name, b"x")
    deep, shallow = backend.objects.entries(f"{key}/")
    assert (deep.key, shallow.key, deep.size_bytes) == (f"{key}/a/deep", f"{key}/b", 1)
    assert backend.objects.entries(f"{key}3/") == []

    backend.objects.put(deep.key, b"changed")
    for _ in range(2):
        backend.objects.delete(shallow.key)
    (left,) = backend.objects.entries(f"{key}/")
    assert (left.key, left.tag != deep.tag) == (deep.key, True)


def test_a_listing_goes_on_from_a_key(backend, key):
    keys = [f"{key}/{folder}/{file}" for folder in "abc" for file in "12"]
    for name in keys:
        backend.objects.put(name, b"")
    for place, after in enumerate(keys, 1):
        assert [e.key for e in backend.objects.entries(f"{key}/", after, 2)] == keys[
            place : place + 2
        ]


def test_a_group_is_scanned_in_order_and_apart(backend, key):
    for name in "cab":
        backend.state.swap(f"{key}.{name}", name.encode(), None)
    first, *rest = backend.state.scan(key)
    assert [(entry.key, entry.value) for entry in (first, *rest)] == [
        (n, n.encode()) for n in "cab"
    ]
    assert list(backend.state.scan(key, first.position)) == rest
    assert "c" not in [*backend.state.keys(), *(entry.key for entry in backend.state.scan(""))]


def test_exactly_one_racing_creator_wins(backend, key):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: backend.objects.create(f"{key}/a", bytes([n])), range(8)))
    assert won.count(True) == 1
    assert b"".join(backend.objects.read(f"{key}/a")) == bytes([won.index(True)])


def test_compare_and_set_loses_no_update(backend, key):
    state = backend.state
    assert state.get(key) is None
    assert state.swap(key, b"0", None)
    assert not state.swap(key, b"9", None)

    def increment(_):
        while True:
            value, revision = state.get(key)
            if state.swap(key, b"%d" % (int(value) + 1), revision):
                return

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(40)))
    assert state.get(key)[0] == b"40"
    assert key in state.keys()  # noqa: SIM118
    state.delete(key)
    assert state.get(key) is None
    assert key not in state.keys()  # noqa: SIM118


def test_a_queue_holds_each_id_once_and_keeps_order(backend, key):
    for job_id in ("a", "b", "a"):
        backend.queue.put(key, job_id)
    assert backend.queue.take(f"{key}other", 0.1) is None
    taken = [backend.queue.take(key, 5) for _ in range(2)]
    assert [delivery.job_id for delivery in taken] == ["a", "b"]
    for delivery in taken:
        delivery.finish()
    assert backend.queue.take(key, 2) is None


def test_unsettled_and_released_ids_come_again(backend, key):
    backend.queue.put(key, "a")
    assert backend.queue.take(key, 5).job_id == "a"
    backend.queue.take(key, 10).release(0.1)
    assert backend.queue.take(key, 10).job_id == "a"


def test_extending_holds_an_id(backend, key):
    backend.queue.put(key, "a")
    delivery = backend.queue.take(key, 5)
    for _ in range(10):
        delivery.extend()
        assert backend.queue.take(key, 0.2) is None


def test_every_subscriber_hears_its_own_subject(backend, key):
    heard = queue.Queue()
    for _ in range(2):
        backend.events.subscribe(f"retentate.{key}.stored", heard.put)
    backend.events.publish(f"retentate.{key}.other", b"no")
    backend.events.publish(f"retentate.{key}.stored", b"yes")
    assert [heard.get(timeout=5), heard.get(timeout=5)] == [b"yes", b"yes"]


def test_wrong_s3_credentials_are_refused_without_being_shown(s3_env):
    with pytest.raises(StorageError) as caught:
        S3Store(s3_settings(s3_env, s3_secret_key="not-the-secret"))
    assert "not-the-secret" not in str(caught.value)


def test_absent_servers_are_unavailable(s3_env):
    with pytest.raises(UnavailableError):
        S3Store(s3_settings(s3_env, s3_endpoint=f"127.0.0.1:{free_port()}"))
    with pytest.raises(UnavailableError):
        NatsLink(f"nats://127.0.0.1:{free_port()}", connect_timeout_s=0.3)
