"""Waits for something that is starting, or briefly away."""

import time
from collections.abc import Callable
from typing import TypeVar

from retentate.core.errors import UnavailableError

T = TypeVar("T")


def once_available(
    call: Callable[[], T], patience_s: float, tell: Callable[[str], None] = lambda cause: None
) -> T:
    """Repeats a call that is safe to repeat, for as long as it raises UnavailableError.

    Args:
        tell: Is given the cause of each wait.
    """
    deadline = time.monotonic() + patience_s
    while True:
        try:
            return call()
        except UnavailableError as error:
            if time.monotonic() > deadline:
                raise
            tell(str(error))
            time.sleep(0.5)
