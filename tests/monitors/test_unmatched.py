"""Readings that arrive before their monitor is added."""

import time

import pytest

from retentate.adapters.folder import FolderStore
from retentate.core.errors import UnavailableError
from retentate.flux_model.monitors.telegraf import Metric
from retentate.flux_model.monitors.unmatched import UnmatchedReadings


def reading(days_ago):
    return Metric({"fields": {"tmp": days_ago}}, "", time.time_ns() - days_ago * 86_400 * 10**9)


def taken(unmatched, name):
    unmatched.hand_over(name, (metrics := []).extend)
    return metrics


def test_they_are_kept_until_their_own_monitor_has_stored_them(tmp_path):
    unmatched, ours, theirs = UnmatchedReadings(FolderStore(tmp_path)), reading(1), reading(2)
    unmatched.keep("train 1", [ours])
    unmatched.keep("../train 2", [theirs])

    def outage(metrics):
        raise UnavailableError("The store is down.")

    with pytest.raises(UnavailableError):
        unmatched.hand_over("train 1", outage)
    assert taken(unmatched, "train 1") == [ours]
    assert taken(unmatched, "train 1") == []
    assert taken(unmatched, "../train 2") == [theirs]
    assert unmatched.is_empty()


@pytest.mark.parametrize(("max_bytes", "kept_ages"), [(1 << 30, [6, 2, 1]), (20 << 10, [2, 1])])
def test_the_oldest_go_after_a_week_or_past_the_size_limit(tmp_path, max_bytes, kept_ages):
    unmatched = UnmatchedReadings(FolderStore(tmp_path), max_bytes)
    for days_ago in (1, 8, 2, 6):
        unmatched.keep("train", [reading(days_ago)])
    assert unmatched.expire() == 4 - len(kept_ages)
    assert [own.content["fields"]["tmp"] for own in taken(unmatched, "train")] == kept_ages
