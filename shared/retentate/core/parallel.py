"""Spreads independent fits over the cores.

Small fits spend much of their time in the interpreter, so threads gain nothing and processes are
needed. Those take a second or two to start, so the caller begins at once, and worker processes join
in when they are ready. Short work therefore never waits for them.
"""

import atexit
import contextvars
import importlib
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import Any, Generic, TypeVar

from threadpoolctl import threadpool_limits

from retentate.core.progress import Progress, ignore_progress

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_START_AFTER_S = 0.3  # shorter work is over before a helper has started
_IDLE_S = 30  # after which a helper exits, and frees its memory
_YIELD_EVERY_S = 0.003  # so that other threads can answer calls
_MAX_PROCESSES = 8  # beyond this, memory grows faster than speed
_busy = contextvars.ContextVar("busy", default=False)


def core_count() -> int:
    import loky

    return min(int(loky.cpu_count()), _MAX_PROCESSES)


def in_parallel(
    work: Callable[[Task, Progress], Outcome], tasks: Sequence[Task], progress: Progress
) -> list[Outcome]:
    """Returns the outcomes in order, the same on any number of cores.

    `work` may run in another process, so it must not rely on side effects. It reports the progress
    of its own task, and the mean is passed on. A nested call stays in its caller's process.
    """
    batch = _Batch(work, tasks, progress)
    workers = 0 if _busy.get() or len(tasks) < 2 else min(core_count(), len(tasks)) - 1
    for _ in range(workers):
        threading.Thread(target=batch.feed_worker, name="pool-feeder", daemon=True).start()
    token = _busy.set(_busy.get() or workers > 0)
    try:
        return batch.run()
    finally:
        _busy.reset(token)


# joblib and executors cannot give the caller a share, so short work would wait for their processes.
class _Batch(Generic[Task, Outcome]):
    def __init__(
        self, work: Callable[[Task, Progress], Outcome], tasks: Sequence[Task], progress: Progress
    ) -> None:
        self._work, self._tasks, self._progress = work, tasks, progress
        self._waiting = deque(range(len(tasks)))
        self._outcomes: dict[int, Outcome] = {}
        self._next_yield = time.monotonic() + _YIELD_EVERY_S
        self._in_workers: set[int] = set()
        self._changed, self._over = threading.Event(), threading.Event()

    def run(self) -> list[Outcome]:
        try:
            while len(self._outcomes) < len(self._tasks):
                if (index := self._next()) is not None:
                    self._outcomes[index] = self._work(self._tasks[index], self._report)
                elif self._changed.wait(0.1):
                    self._changed.clear()
                else:
                    self._report(0, "Waiting")
        finally:
            self._over.set()
            if self._in_workers:  # cancelled or failed, so do not leave them computing
                _pool.discard()
        return [self._outcomes[index] for index in range(len(self._tasks))]

    def feed_worker(self) -> None:
        """On any failure the task is requeued, so that the caller raises a real error itself."""
        if self._over.wait(0 if _pool.executor else _START_AFTER_S):
            return
        executor = None
        try:
            executor = _pool.started()
            executor.submit(_prepare, self._work.__module__).result()
            while not self._over.is_set() and (index := self._next()) is not None:
                self._in_workers.add(index)
                try:
                    outcome = executor.submit(
                        _run_in_worker, self._work, self._tasks[index]
                    ).result()
                    self._in_workers.discard(index)
                    self._outcomes[index] = outcome
                except Exception:
                    self._in_workers.discard(index)
                    self._waiting.append(index)
                    raise
                finally:
                    self._changed.set()
        except Exception as error:
            if isinstance(error, BrokenExecutor) and executor is _pool.executor:
                _pool.discard()

    def _next(self) -> int | None:
        with suppress(IndexError):
            return self._waiting.popleft()
        return None

    def _report(self, share: float, step: str) -> None:
        # NumPy drops and retakes the interpreter lock so quickly that waiting threads never get it:
        # neither those that feed the workers, nor those that answer calls.
        if time.monotonic() > self._next_yield:
            time.sleep(1e-5)
            self._next_yield = time.monotonic() + _YIELD_EVERY_S
        self._progress((len(self._outcomes) + share) / len(self._tasks), step)


class _Pool:
    """One pool for the whole process. loky's own reusable pool belongs to a single thread."""

    def __init__(self) -> None:
        self.executor: Any = None
        self._lock = threading.Lock()

    def started(self) -> Any:
        import loky

        with self._lock:
            if not self.executor:
                # Left to the interpreter's own shutdown, loky's pool prints an error as it goes.
                # This is registered after loky's handlers, so that it runs before them.
                atexit.register(self.discard)
                if not threading.main_thread().is_alive():
                    raise RuntimeError("A pool that starts during the exit leaks its semaphores.")
                self.executor = loky.ProcessPoolExecutor(core_count() - 1, timeout=_IDLE_S)
                self.executor.submit(
                    int
                )  # starts the processes while an exit must wait for the lock
            return self.executor

    def discard(self) -> None:
        with self._lock:
            if self.executor:
                self.executor.shutdown(wait=False, kill_workers=True)
            self.executor = None


_pool = _Pool()


def _prepare(module: str) -> None:
    # Ctrl-C reaches the whole process group, and it is the caller who must answer it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    importlib.import_module(module)


def _run_in_worker(work: Callable[[Task, Progress], Outcome], task: Task) -> Outcome:
    _busy.set(True)
    with threadpool_limits(1):
        return work(task, ignore_progress)
