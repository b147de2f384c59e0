"""How long computations report progress and learn of cancellation."""

from collections.abc import Callable

# Called with the share done (0 to 1) and the current step. It raises to stop the computation.
Progress = Callable[[float, str], None]


def ignore_progress(share: float, step: str) -> None:
    """The default for callers that want no progress."""


def stage(progress: Progress, start: float, end: float, step: str) -> Progress:
    """Returns a Progress for one stage, which fills `start` to `end` of the whole."""
    return lambda share, _: progress(start + share * (end - start), step)
