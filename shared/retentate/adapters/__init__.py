"""The two adapters of each port: folder, SQLite and memory; S3 and NATS."""

from pathlib import Path

from retentate.core.errors import InputError
from retentate.core.patience import once_available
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
    queue = once_available(lambda: NatsQueue(link, settings.lease_s), _ELECTION_S)
    events = once_available(lambda: NatsEvents(link), _ELECTION_S)
    state = once_available(lambda: NatsState(link), _ELECTION_S)
    readings = once_available(lambda: NatsReadings(link, settings.lease_s), _ELECTION_S)

    def repair() -> None:
        for adapter in (state, queue, events, readings):
            adapter.prepare()

    return Backend(objects, queue, events, state, link.close, objects.prepare, readings, repair)
