"""The two adapters of each port: folder, SQLite and memory; S3 and NATS."""

import time
from pathlib import Path

from retentate.core.errors import InputError, UnavailableError
from retentate.core.ports import Backend
from retentate.core.settings import Settings

# A cluster answers nothing about a stream while it chooses that stream's leader.
_ELECTION_S = 45.0


def embedded_backend(home: Path) -> Backend:
    from retentate.adapters.folder import FolderStore
    from retentate.adapters.memory import MemoryEvents, MemoryQueue
    from retentate.adapters.sqlite import SqliteState

    objects = FolderStore(home.expanduser())
    state = SqliteState(home.expanduser() / "jobs.sqlite")
    return Backend(objects, MemoryQueue(), MemoryEvents(), state, state.close)


def server_backend(settings: Settings) -> Backend:
    """Uses NATS and S3 if they are set, else the same folder as embedded mode."""
    nats_url = settings.nats_url.get_secret_value()
    if bool(nats_url) != bool(settings.s3_endpoint):
        raise InputError("Set both RETENTATE_NATS_URL and RETENTATE_S3_ENDPOINT, or neither.")
    if not nats_url:
        return embedded_backend(settings.home)

    from retentate.adapters.jetstream import NatsEvents, NatsQueue, NatsState
    from retentate.adapters.nats_link import NatsLink
    from retentate.adapters.readings_feed import NatsReadings
    from retentate.adapters.s3 import S3Store

    objects = S3Store(settings)
    link = NatsLink(nats_url, replicas=settings.nats_replicas)
    deadline = time.monotonic() + _ELECTION_S
    while True:
        try:
            queue = NatsQueue(link, settings.lease_s)
            events = NatsEvents(link)
            state = NatsState(link)
            readings = NatsReadings(link, settings.lease_s)
            break
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)

    def check() -> None:
        for adapter in (state, queue, events, readings, objects):
            adapter.prepare()

    return Backend(objects, queue, events, state, link.close, check, readings)
