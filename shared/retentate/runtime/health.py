"""Says whether a host's stores can be used, within seconds even if they are frozen."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from grpc_health.v1 import health, health_pb2

from retentate.core.errors import RetentateError
from retentate.v1.jobs_pb2 import Readiness, ReadinessRequest

_log = logging.getLogger(__name__)
# The first always answers. The second does until the host leaves, since loaded models outlast an outage.
LIVENESS, PREDICTIONS = "liveness", "predictions"
_CHECK_S = 2.0  # between checks, which is sooner than a probe asks
_PATIENCE_S = 4.0  # a store that takes longer counts as down
_SERVING = health_pb2.HealthCheckResponse.SERVING
_NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING


class Health:
    """Starts out ready, since a backend cannot be made without its stores."""

    def __init__(self, apis: Sequence[str], observe: Callable[[bool], None]) -> None:
        self._observe = observe
        self.servicer, self._apis = health.HealthServicer(), ("", *apis)
        self._is_ready = self._is_leaving = False
        for name in (LIVENESS, PREDICTIONS):
            self.servicer.set(name, _SERVING)
        self._set(is_ready=True)

    def get_readiness(self, request: ReadinessRequest) -> Readiness:
        return Readiness(ready=self._is_ready)

    def keep_checking(self, check: Callable[[], None], stopping: threading.Event) -> None:
        while not stopping.is_set():
            # A frozen store gives no error until its timeout.
            alarm = threading.Timer(_PATIENCE_S, self._fail, ["A store is not answering."])
            alarm.daemon, start_s = True, time.monotonic()
            alarm.start()
            try:
                check()
                alarm.cancel()
                alarm.join()
                self._set(is_ready=True)
            except RetentateError as error:
                alarm.cancel()
                self._fail(str(error))
            stopping.wait(max(_CHECK_S - (time.monotonic() - start_s), 0.5))

    def leave(self) -> None:
        """Asks for no more calls, while staying alive to finish its work."""
        self._is_leaving = True
        self._set(is_ready=False)
        self.servicer.set(PREDICTIONS, _NOT_SERVING)

    def _fail(self, cause: str) -> None:
        _log.warning("Not ready: %s", cause)
        self._set(is_ready=False)

    def _set(self, *, is_ready: bool) -> None:
        self._is_ready = is_ready and not self._is_leaving
        self._observe(self._is_ready)
        for api in self._apis:
            self.servicer.set(api, _SERVING if self._is_ready else _NOT_SERVING)
