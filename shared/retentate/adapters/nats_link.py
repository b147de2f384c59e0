"""One NATS connection on a thread of its own, so that computation cannot starve its heartbeats."""

import asyncio
import logging
import signal
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client

from retentate.core.errors import UnavailableError

T = TypeVar("T")
_log = logging.getLogger(__name__)


class NatsLink:
    def __init__(self, url: str, connect_timeout_s: float = 10.0, replicas: int = 3) -> None:
        """`replicas` is how many nodes of a cluster should keep each stream."""
        self.replicas = replicas
        self.client = Client()
        self._wanted = False
        self.jetstream = self.client.jetstream()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="nats", daemon=True).start()
        connecting = self.client.connect(
            url.split(","),
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            # A frozen server keeps its socket open, and only unanswered pings show it.
            ping_interval=2,
            max_outstanding_pings=3,
            error_cb=_log_error,
            closed_cb=self._on_closed,
        )
        try:
            self.run(connecting, connect_timeout_s)
        except UnavailableError:
            self._loop.call_soon_threadsafe(self._loop.stop)
            raise UnavailableError("Cannot connect to NATS. Check RETENTATE_NATS_URL.") from None
        self._wanted = True

    def run(self, call: Coroutine[Any, Any, T], timeout_s: float = 15.0) -> T:
        """Runs a call on the connection's thread and waits for it."""
        future = asyncio.run_coroutine_threadsafe(asyncio.wait_for(call, timeout_s), self._loop)
        try:
            return future.result()
        except (nats.errors.Error, OSError) as error:
            raise UnavailableError(f"NATS did not answer ({type(error).__name__}).") from None

    async def _on_closed(self) -> None:
        """The client never reopens a connection that the server ended with an error."""
        if self._wanted:
            _log.error("NATS closed the connection for good, so this process must be restarted.")
            signal.raise_signal(signal.SIGTERM)

    def close(self) -> None:
        self._wanted = False
        try:
            self.run(self.client.close(), 5)
        except UnavailableError as error:
            _log.warning("%s", error)
        self._loop.call_soon_threadsafe(self._loop.stop)


async def _log_error(error: Exception) -> None:
    _log.warning("NATS: %s", error or type(error).__name__)
