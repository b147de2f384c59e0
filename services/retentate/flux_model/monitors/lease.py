"""Lets one thread of one process look after a monitor at a time."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from retentate.core.errors import RetentateError, UnavailableError
from retentate.core.ports import StateStore


class Busy(UnavailableError):  # noqa: N818
    """Another holds the lease."""


@contextmanager
def leased(
    state: StateStore, key: str, lease_s: float, wait_s: float
) -> Iterator[Callable[[], None]]:
    """Yields a function that renews the lease, and raises Busy if another has taken it meanwhile.

    A heartbeat renews it too, so only the lease of a process that has died runs out.
    """
    holder, ended, lock = uuid.uuid4().hex, threading.Event(), threading.Lock()

    def hold(for_s: float, *, may_take: bool = False) -> None:
        with lock:
            value, revision = state.get(key) or (b"nobody 0", None)
            owner, until_s = value.decode().split()
            is_ours = owner == holder or (may_take and float(until_s) < time.time())
            if not (
                is_ours and state.swap(key, f"{holder} {time.time() + for_s}".encode(), revision)
            ):
                raise Busy("The monitor is being analysed elsewhere. Try again.")

    def beat() -> None:
        while not ended.wait(lease_s / 3):
            with suppress(RetentateError):
                hold(lease_s)

    deadline = time.monotonic() + wait_s
    while True:
        try:
            hold(lease_s, may_take=True)
            break
        except Busy:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
    (heart := threading.Thread(target=beat, name="lease", daemon=True)).start()
    try:
        yield lambda: hold(lease_s)
    finally:
        ended.set()
        heart.join()
        with suppress(RetentateError):
            hold(-1)
