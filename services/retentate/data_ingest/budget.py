"""Keeps the tables that are in hand at once within data-ingest's memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from retentate.core.errors import OverloadedError


class Budget:
    """An amount, of bytes or of turns, that callers hold shares of."""

    def __init__(self, total: int) -> None:
        self._free = total
        self._changed = threading.Condition()

    @contextmanager
    def share(self) -> Iterator[Callable[[int, float], None]]:
        """Gives a function that grows the share to some size, waiting up to some seconds for room."""
        held = 0

        def grow(size: int, wait_s: float) -> None:
            nonlocal held
            more = max(size - held, 0)
            with self._changed:
                if not self._changed.wait_for(lambda: more <= self._free, wait_s):
                    raise OverloadedError(
                        "The server is busy with other large tables. Try again in a moment."
                    )
                self._free -= more
                held += more

        try:
            yield grow
        finally:
            with self._changed:
                self._free += held
                self._changed.notify_all()
