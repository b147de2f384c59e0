"""What the services need from storage and messaging. Every method is safe across threads.

Adapters raise UnavailableError when trying again may help, and StorageError when it will not.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

# Where the object store says that something was put in the inbox. The payload is MinIO's JSON.
UPLOADS_SUBJECT = "minio.events"


@dataclass(frozen=True)
class ObjectInfo:
    """`tag` changes whenever the object's bytes do."""

    key: str
    size_bytes: int
    modified_s: float
    tag: str


class ObjectStore(Protocol):
    """Bytes by key. A reader sees a whole object or none of it."""

    # Whether looking at it takes no trip over a network.
    is_local: bool

    def put(self, key: str, data: bytes) -> None: ...

    def create(self, key: str, data: bytes) -> bool:
        """Writes only if the key is free. Of several racing writers, exactly one gets True."""

    def read(self, key: str) -> Iterator[bytes]:
        """Yields the object in chunks, or raises NotFoundError."""

    def entries(self, prefix: str, after: str = "", limit: int | None = None) -> list[ObjectInfo]:
        """Returns, sorted by key, the objects under a prefix that ends in a slash."""

    def delete(self, key: str) -> None:
        """Does nothing if there is no such object."""

    def announce_uploads(self, prefix: str) -> None:
        """Asks for an event on UPLOADS_SUBJECT for each new object there, if the store can send one."""


class Delivery(Protocol):
    """A job id taken from a queue. Unless extended or settled, it is delivered again."""

    @property
    def job_id(self) -> str: ...

    def extend(self) -> None: ...

    def finish(self) -> None: ...

    def release(self, delay_s: float) -> None:
        """Hands the id back, to be delivered again after the delay."""


class WorkQueue(Protocol):
    """Job ids, delivered at least once to one of a queue's workers."""

    def put(self, queue: str, job_id: str) -> None:
        """Adds the id, unless the queue still holds it."""

    def take(self, queue: str, timeout_s: float) -> Delivery | None: ...

    def wake(self) -> None:
        """Lets every `take` that is waiting return early, where that is possible."""

    def depth(self, queue: str) -> int:
        """Returns how many ids are waiting or in hand."""


class EventBus(Protocol):
    """Announcements, heard by all who are subscribed at the time."""

    def publish(self, subject: str, payload: bytes) -> None: ...

    def subscribe(self, subject: str, listener: Callable[[bytes], None]) -> None:
        """The listener is called on another thread, and must not block."""


@dataclass(frozen=True)
class StateEntry:
    position: int
    key: str
    value: bytes


class StateStore(Protocol):
    """Small values with revisions, changed by compare-and-set. A key may be in a group, as `open.KEY`."""

    def get(self, key: str) -> tuple[bytes, int] | None:
        """Returns the value and its revision."""

    def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        """Writes only if the key is at `revision`, or is absent when that is None."""

    def delete(self, key: str) -> None: ...

    def keys(self) -> list[str]:
        """Returns those that are in no group."""

    def scan(self, group: str, after: int = 0) -> Iterator[StateEntry]:
        """Yields a group's entries from a position, oldest first. One that changes may move to the end."""


@dataclass(frozen=True)
class FeedMessage:
    """`name` is what follows the feed's own subject, and `handle` is the adapter's."""

    name: str
    payload: bytes
    received_ns: int
    handle: Any


class ReadingsFeed(Protocol):
    """Plants' readings, each delivered until it is settled."""

    def take(self, most: int, timeout_s: float) -> list[FeedMessage]: ...

    def settle(
        self, done: Sequence[FeedMessage], again: Sequence[FeedMessage], delay_s: float
    ) -> None:
        """Those that are wanted `again` are delivered after the delay."""


@dataclass(frozen=True)
class Backend:
    """One adapter for each port.

    `check` raises unless the objects can be used. `repair` makes again what the others have lost.
    """

    objects: ObjectStore
    queue: WorkQueue
    events: EventBus
    state: StateStore
    close: Callable[[], None]
    check: Callable[[], None] = lambda: None
    readings: ReadingsFeed | None = None  # a laptop has no bus
    repair: Callable[[], None] = lambda: None
