"""Spreads independent fits over the cores."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from retentate.core.progress import Progress

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_inside = threading.local()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _enter_pool() -> None:
    _inside.pool = True
    threadpool_limits(1, "openmp")  # unlike BLAS's, this limit belongs to each thread


def in_parallel(
    work: Callable[[Task, Progress], Outcome], tasks: Sequence[Task], progress: Progress
) -> list[Outcome]:
    """Returns the outcomes in order. Each task reports its own progress, and the mean is passed on.

    Threads suffice, as NumPy lets go of the interpreter while it computes. A nested call runs in
    its caller's thread, since the cores are already busy.
    """
    shares = [0.0] * len(tasks)

    def run(index: int) -> Outcome:
        def report(share: float, step: str) -> None:
            shares[index] = share
            progress(sum(shares) / len(shares), step)

        outcome = work(tasks[index], report)
        shares[index] = 1.0
        return outcome

    threads = min(core_count(), len(tasks))
    if threads < 2 or hasattr(_inside, "pool"):
        return [run(index) for index in range(len(tasks))]
    pool = ThreadPoolExecutor(threads, "fit", _enter_pool)
    try:
        return list(pool.map(run, range(len(tasks))))
    finally:
        pool.shutdown(cancel_futures=True)
