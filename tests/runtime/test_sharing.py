"""Work that calls share: opening a model, and checking that a name still means it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from retentate.adapters.memory import MemoryEvents
from retentate.core.errors import UnavailableError
from retentate.runtime import lookups
from retentate.runtime.sharing import shared_while_running
from retentate.v1.catalog_pb2 import KIND_MODEL, Item


def test_calls_that_come_together_share_one_run_and_a_failure_is_not_kept():
    runs, together = [], threading.Barrier(8)

    @shared_while_running
    def work(name):
        runs.append(name)
        time.sleep(0.5)
        if name == "broken":
            raise UnavailableError("The store is down.")
        return name.upper()

    def call(name):
        together.wait()
        return work(name)

    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(call, name) for name in ["sound", "broken"] * 4]
    assert [own.result() for own in calls[::2]] == ["SOUND"] * 4
    assert all(isinstance(own.exception(), UnavailableError) for own in calls[1::2])
    with pytest.raises(UnavailableError):
        work("broken")
    assert sorted(runs) == ["broken", "broken", "sound"]


class RemoteStore:
    is_local, is_down, listings = False, False, 0

    def entries(self, *_):
        self.listings += 1
        if self.is_down:
            raise UnavailableError("The store is down.")
        return []


@pytest.mark.parametrize("reference", ["model", "model@1"])
def test_a_name_is_checked_ahead_of_time_and_only_a_pinned_one_outlasts_an_outage(reference):
    store, item = RemoteStore(), Item(kind=KIND_MODEL, name="model", version=1)
    recent = lookups.RecentItems(store, MemoryEvents(), lambda *_: item)
    recent.get(KIND_MODEL, reference)
    known, store.is_down = recent._recent[KIND_MODEL, reference], True
    known.checked_s -= 0.51 * lookups._ITEM_TRUSTED_S
    assert [recent.get(KIND_MODEL, reference) for _ in range(20)] == [item] * 20
    time.sleep(0.2)
    assert store.listings == 2
    known.checked_s -= 0.5 * lookups._ITEM_TRUSTED_S
    if "@" in reference:
        assert recent.get(KIND_MODEL, reference) == item
    else:
        with pytest.raises(UnavailableError):
            recent.get(KIND_MODEL, reference)
