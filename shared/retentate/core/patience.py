"""Waits for something that is starting, or briefly away."""

import time
from collections.abc import Callable
from typing import TypeVar

from retentate.core.errors import UnavailableError

T = TypeVar("T")


def once_available(call: Callable[[], T], patience_s: float) -> T:
    """Repeats a call that is safe to repeat, for as long as it raises UnavailableError."""
    deadline = time.monotonic() + patience_s
    while True:
        try:
            return call()
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
