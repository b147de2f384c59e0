"""Keeps the tables that are in hand at once within data-ingest's memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from retentate.core.errors import OverloadedError


class Budget:
    """A number of bytes that callers hold shares of."""

    def __init__(self, total_bytes: int) -> None:
        self._free_bytes = total_bytes
        self._changed = threading.Condition()

    @contextmanager
    def share(self) -> Iterator[Callable[[int, float], None]]:
        """Gives a function that grows the share to some bytes, waiting up to some seconds for room."""
        held_bytes = 0

        def grow(size_bytes: int, wait_s: float) -> None:
            nonlocal held_bytes
            more = max(size_bytes - held_bytes, 0)
            with self._changed:
                if not self._changed.wait_for(lambda: more <= self._free_bytes, wait_s):
                    raise OverloadedError("The server has other large tables in hand. Try again.")
                self._free_bytes -= more
                held_bytes += more

        try:
            yield grow
        finally:
            with self._changed:
                self._free_bytes += held_bytes
                self._changed.notify_all()
