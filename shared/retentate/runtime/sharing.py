"""Lets calls that come together share one piece of slow work."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Outcome = TypeVar("Outcome")


def shared_while_running(work: Callable[[*Arguments], Outcome]) -> Callable[[*Arguments], Outcome]:
    """A call waits for one with the same arguments that is running, and has its outcome or error."""
    running: dict[tuple[*Arguments], Future[Outcome]] = {}

    def call(*arguments: *Arguments) -> Outcome:
        own = Future[Outcome]()
        if (first := running.setdefault(arguments, own)) is own:
            try:
                own.set_result(work(*arguments))
            except BaseException as error:
                own.set_exception(error)
            finally:
                del running[arguments]
        return first.result()

    return call
