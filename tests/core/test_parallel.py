import os
import subprocess
import sys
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


# The work begins in a job's thread, and the program ends as soon as `ready` is set.
EXITING = """
import atexit, threading, time
from retentate.core import parallel
import loky

ready = threading.Event()
{moment}

def work(number, report):
    time.sleep(0.05)

work.__module__ = "os"
parallel.core_count = lambda: 2
threading.Thread(target=parallel.in_parallel, args=(work, range(999), lambda *_: 0), daemon=True).start()
ready.wait()
"""
BEFORE_THE_START = """
import multiprocessing.util
multiprocessing.util.Finalize(None, time.sleep, (1,), exitpriority=-1)
ready.set()
"""
DURING_THE_START = """
class Slow(loky.ProcessPoolExecutor):
    def __init__(self, *arguments, **options):
        ready.set()
        time.sleep(0.3)
        super().__init__(*arguments, **options)

loky.ProcessPoolExecutor = Slow
"""


@pytest.mark.parametrize("moment", [BEFORE_THE_START, DURING_THE_START], ids=["before", "during"])
def test_a_program_that_ends_as_the_workers_start_leaks_nothing(moment):
    script = EXITING.format(moment=moment)
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr.decode()) == (0, "")
