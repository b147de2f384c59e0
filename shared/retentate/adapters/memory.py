"""The work queue and the event bus, inside one process."""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass


class MemoryQueue:
    def __init__(self, redelivery_s: float = 30.0) -> None:
        self.redelivery_s = redelivery_s
        self._fresh: dict[str, OrderedDict[str, None]] = defaultdict(OrderedDict)
        self._due_by_queue: dict[str, dict[str, float]] = defaultdict(dict)
        self._wakes = 0
        self._changed = threading.Condition()

    def put(self, queue: str, job_id: str) -> None:
        with self._changed:
            if job_id not in self._due_by_queue[queue]:
                self._fresh[queue].setdefault(job_id)
            self._changed.notify_all()

    def take(self, queue: str, timeout_s: float) -> "MemoryDelivery | None":
        deadline = time.monotonic() + timeout_s
        with self._changed:
            due, wakes = self._due_by_queue[queue], self._wakes
            while True:
                now = time.monotonic()
                job_id = min(due, key=due.__getitem__, default=None)
                if job_id is None or due[job_id] > now:  # as in NATS, a repeat goes first
                    job_id = (
                        self._fresh[queue].popitem(last=False)[0] if self._fresh[queue] else None
                    )
                if job_id is not None:
                    due[job_id] = now + self.redelivery_s
                    return MemoryDelivery(self, queue, job_id)
                if now >= deadline or self._wakes != wakes:
                    return None
                self._changed.wait(min([deadline, *due.values()]) - now)

    def wake(self) -> None:
        with self._changed:
            self._wakes += 1
            self._changed.notify_all()

    def depth(self, queue: str) -> int:
        with self._changed:
            return len(self._fresh[queue]) + len(self._due_by_queue[queue])

    def reschedule(self, queue: str, job_id: str, delay_s: float | None) -> None:
        """Makes a held id due after the delay, or drops it if there is none."""
        with self._changed:
            due = self._due_by_queue[queue]
            if due.pop(job_id, None) is not None and delay_s is not None:
                due[job_id] = time.monotonic() + delay_s
            self._changed.notify_all()


@dataclass(frozen=True)
class MemoryDelivery:
    owner: MemoryQueue
    queue: str
    job_id: str

    def extend(self) -> None:
        self.release(self.owner.redelivery_s)

    def finish(self) -> None:
        self.owner.reschedule(self.queue, self.job_id, None)

    def release(self, delay_s: float) -> None:
        self.owner.reschedule(self.queue, self.job_id, delay_s)


class MemoryEvents:
    def __init__(self) -> None:
        self._listeners: list[tuple[str, Callable[[bytes], None]]] = []

    def publish(self, subject: str, payload: bytes) -> None:
        for wanted, listener in list(self._listeners):
            if wanted == subject:
                listener(payload)

    def subscribe(self, subject: str, listener: Callable[[bytes], None]) -> None:
        self._listeners.append((subject, listener))
