import os
import time

import pytest

from retentate.core import parallel
from retentate.core.errors import InputError
from retentate.core.progress import ignore_progress


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 2)


def test_a_worker_process_takes_a_share_and_order_is_kept(tmp_path):
    caller, helped = os.getpid(), tmp_path / "helped"

    def work(number, report):
        if os.getpid() != caller:
            helped.touch()
        deadline = time.monotonic() + 60
        while not helped.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        return number**2, os.getpid()

    work.__module__ = "os"  # this file cannot be imported by name
    squares, workers = zip(*parallel.in_parallel(work, range(6), ignore_progress), strict=True)
    assert squares == (0, 1, 4, 9, 16, 25)
    assert len(set(workers)) == 2


def test_an_error_reaches_the_caller_wherever_it_arose():
    def work(number, report):
        time.sleep(0.2)
        if number == 3:
            raise InputError("three")

    work.__module__ = "os"
    with pytest.raises(InputError, match="three"):
        parallel.in_parallel(work, range(6), ignore_progress)
