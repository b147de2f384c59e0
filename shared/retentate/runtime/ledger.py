"""The record of every job, and the rules for queueing it."""

import hashlib
import itertools
import json
import logging
import re
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from google.protobuf.message import Message

from retentate.core.errors import (
    CancelledError,
    InputError,
    NotFoundError,
    OverloadedError,
    StorageError,
    UnavailableError,
)
from retentate.core.formats import FORMAT_VERSION, require_known_format
from retentate.core.names import quoted
from retentate.core.ports import StateStore, WorkQueue
from retentate.runtime.logs import root_operation
from retentate.runtime.status import status_of
from retentate.v1 import jobs_pb2
from retentate.v1.jobs_pb2 import JobRecord, JobStatus

_log = logging.getLogger(__name__)
# Well under the 1 MiB that NATS takes in a message.
MAX_REQUEST_BYTES = 256 << 10
_ID_LENGTH = 20  # hexadecimal digits, which never collide in practice
NOBODY = "0" * _ID_LENGTH  # the parent of a part that no job is waiting for
RETENTION_S = 30 * 24 * 3600  # 30 days, for which a finished job can be looked up
# Two groups of keys index the jobs that are no parts: all of them, and those that are unfinished.
_LISTED, _OPEN, _INDEXED = "listed", "open", "index.version"
_RECENT = (
    "index.recent"  # the latest of the listed jobs, since a group can only be read oldest first
)
RECENT_JOBS = 100
_CODE = "code"  # the group that has the digest of each service's code
_SUBMITTING_S = 600.0  # after this, a submission that never ended was killed


def is_done(record: JobRecord) -> bool:
    return record.status.state not in (jobs_pb2.JOB_STATE_QUEUED, jobs_pb2.JOB_STATE_RUNNING)


def is_held(record: JobRecord) -> bool:
    """Whether a worker is running the job and has shown life recently."""
    return record.status.state == jobs_pb2.JOB_STATE_RUNNING and record.lease_end_s > time.time()


def end(record: JobRecord, error: Exception | None = None) -> None:
    """Marks a record as succeeded, or as failed or cancelled with the error."""
    record.status.end_time.GetCurrentTime()
    if error is None:
        record.status.state, record.status.progress = jobs_pb2.JOB_STATE_SUCCEEDED, 1.0
        return
    cancelled = isinstance(error, CancelledError)
    record.status.state = jobs_pb2.JOB_STATE_CANCELLED if cancelled else jobs_pb2.JOB_STATE_FAILED
    record.error.CopyFrom(status_of(error, record.status.method))


def _parsed(stored: bytes) -> JobRecord:
    """A job that was asked to stop has ended once its worker's lease has, whoever looks."""
    record = JobRecord.FromString(stored)
    if record.status.cancel_requested and not (is_done(record) or is_held(record)):
        end(record, CancelledError("The job was cancelled."))
        record.status.end_time.FromSeconds(int(record.lease_end_s))
    return record


def _id(service: str, method: str, key: str, *, part: bool = False) -> str:
    """A part's id is longer, so that a list of jobs can pass it over unread."""
    return hashlib.sha256(f"{service}/{method}/{key}".encode()).hexdigest()[
        : 2 * _ID_LENGTH if part else _ID_LENGTH
    ]


def _new(
    job_id: str,
    service: str,
    method: str,
    request: Message,
    digest: str = "",
    parent: str = "",
    about: JobStatus | None = None,
    code: bytes = b"",
) -> bytes:
    record = JobRecord(
        format_version=FORMAT_VERSION,
        id=job_id,
        request_sha256=digest,
        parent=parent,
        status=about,
        asked_by_code=code,
        root=root_operation.get() or job_id,
    )
    record.request.Pack(request)
    record.status.service, record.status.method = service, method
    record.status.state = jobs_pb2.JOB_STATE_QUEUED
    record.status.create_time.GetCurrentTime()
    return record.SerializeToString()


class Ledger:
    def __init__(
        self, state: StateStore, queue: WorkQueue, wake: Callable[[str], None], max_open: int = 200
    ) -> None:
        """`wake` is told the service of each queued job, so that a host can start its workers."""
        self._state = state
        self._queue = queue
        self._wake = wake
        self._max_open = max_open
        self._is_indexed, self._indexing = False, threading.Lock()
        self._open_by_service: dict[str, set[str]] = defaultdict(set)
        self._unwritable: dict[str, StorageError] = {}

    def submit(
        self,
        service: str,
        method: str,
        request: Message,
        request_id: str,
        pin: Callable[[], JobStatus | None],
    ) -> JobRecord:
        """Records and queues a job, or returns the one that has this request id.

        `pin` checks the request and fixes its references in place, and may say what the job is about.
        It is not called for a repeat.
        """
        if request.ByteSize() > MAX_REQUEST_BYTES:
            raise InputError(f"A request may be at most {MAX_REQUEST_BYTES >> 10} KiB.")
        digest = hashlib.sha256(request.SerializeToString(deterministic=True)).hexdigest()
        job_id = _id(service, method, request_id or uuid.uuid4().hex)
        if self._state.get(job_id) is None:
            self._require_room(service)
            about = pin()
            self._open_by_service[service].add(job_id)
            self._index(job_id, is_open=True)  # first, so that no job is ever missing from it
            self._state.swap(
                job_id, _new(job_id, service, method, request, digest, about=about), None
            )
        record = self.get(job_id)
        if record.request_sha256 != digest:
            raise InputError(f"Request id {quoted(request_id)} was used for a different request.")
        self.revive(record)
        return record

    def submit_part(
        self, parent: JobRecord, method: str, request: Message, code: bytes
    ) -> JobRecord:
        """Returns this part, queueing it unless it has succeeded or is under way.

        The request and the digest of the code decide the outcome, so any later job may reuse it.
        A part that other code has ended, as during an upgrade, is queued again.
        """
        service = parent.status.service
        key = hashlib.sha256(code + request.SerializeToString(deterministic=True)).hexdigest()
        job_id = _id(service, method, key, part=True)
        stored = self._state.get(job_id)
        record = _parsed(stored[0]) if stored else None
        # A part that failed for this very parent is a failure of the parent.
        while (
            record is None
            or (record.HasField("error") and record.parent != parent.id)
            or (is_done(record) and record.ended_by_code != code)
        ):
            fresh = _new(job_id, service, method, request, parent=parent.id, code=code)
            is_ours = self._state.swap(job_id, fresh, stored[1] if stored else None)
            stored = (fresh, 0) if is_ours else self._state.get(job_id)
            record = _parsed(stored[0]) if stored else None
        self.revive(record)
        return record

    def submit_ahead(self, service: str, method: str, request: Message) -> None:
        """Queues a part that a job of another service will soon ask for, if that service has ever run."""
        if code := self._state.get(f"{_CODE}.{service}"):
            nobody = JobRecord(id=NOBODY, status=JobStatus(service=service))
            self.submit_part(nobody, method, request, code[0])

    def announce_code(self, service: str, code: bytes) -> None:
        known = self._state.get(key := f"{_CODE}.{service}")
        if not known or known[0] != code:
            self._state.swap(key, code, known[1] if known else None)

    def get(self, job_id: str) -> JobRecord:
        return self._read(job_id)[0]

    def change(self, job_id: str, edit: Callable[[JobRecord], None]) -> JobRecord:
        """Applies `edit` atomically, and returns the record. An ended job never changes."""
        while True:
            record, revision = self._read(job_id)
            if is_done(record):
                return record
            before = record.SerializeToString(deterministic=True)
            edit(record)
            after = record.SerializeToString(deterministic=True)
            try:
                if after == before or self._state.swap(job_id, after, revision):
                    break
            except StorageError as error:
                self._unwritable[record.root] = error
                raise
        if is_done(record) and not record.parent:
            with suppress(UnavailableError, StorageError):  # left to the sweep
                self._state.delete(f"{_OPEN}.{job_id}")
        return record

    def raise_if_stuck(self, job_id: str) -> None:
        """On a full disk a job cannot even record its failure, so whoever waits is told here."""
        if error := self._unwritable.pop(job_id, None):
            raise error

    def cancel(self, job_id: str) -> None:
        def request_stop(record: JobRecord) -> None:
            record.status.cancel_requested = True
            if not is_held(record):
                end(record, CancelledError("The job was cancelled."))

        self.change(job_id, request_stop)

    def revive(self, record: JobRecord) -> None:
        """Queues a job that nobody holds. The queue ignores one that it already has."""
        if not is_done(record) and not is_held(record):
            try:
                self._queue.put(record.status.service, record.id)
            except UnavailableError as error:
                _log.warning("Job %s is saved, and waits for the next sweep: %s", record.id, error)
            self._wake(record.status.service)

    def ids(self) -> list[str]:
        """Returns every job's, and every part's."""
        return sorted(self._state.keys())

    def page(self, after: int, size: int) -> tuple[list[JobRecord], int]:
        """Returns jobs, oldest first and without parts, and the position to go on from, or 0."""
        self._require_index()
        entries = list(itertools.islice(self._state.scan(_LISTED, after), size + 1))
        records = list(self.records([entry.key for entry in entries[:size]]))
        return records, entries[size - 1].position if len(entries) > size else 0

    def recent(self) -> list[JobRecord]:
        """Returns the latest jobs and all that are unfinished, newest first and without parts."""
        self._require_index()
        ids = {*self._recent_ids(), *(entry.key for entry in self._state.scan(_OPEN))}
        return sorted(self.records(list(ids)), key=lambda r: -r.status.create_time.ToNanoseconds())

    def records(self, ids: list[str]) -> Iterator[JobRecord]:
        for job_id in ids:
            with suppress(NotFoundError):  # expired since it was listed
                yield self.get(job_id)

    def sweep(self, services: frozenset[str]) -> None:
        """Requeues these services' lost jobs, which requeue their parts, and forgets old jobs."""
        self._require_index()
        still_open: dict[str, set[str]] = defaultdict(set)
        for entry in self._state.scan(_OPEN):
            record = next(self.records([entry.key]), None)
            if record is None:
                if float(entry.value) < time.time() - _SUBMITTING_S:
                    self.forget(entry.key)
            elif is_done(record):
                self._state.delete(f"{_OPEN}.{record.id}")
            elif record.status.service in services:
                self.revive(record)
                still_open[record.status.service].add(record.id)
        self._open_by_service = still_open
        self._recent_ids()
        oldest_s = time.time() - RETENTION_S
        for entry in self._state.scan(""):
            status = (record := _parsed(entry.value)).status
            if status.create_time.seconds >= oldest_s:
                break
            if (is_done(record) or record.parent) and status.end_time.seconds < oldest_s:
                self.forget(record.id)

    def forget(self, job_id: str) -> None:
        for group in (_OPEN, _LISTED) if len(job_id) == _ID_LENGTH else ():
            self._state.delete(f"{group}.{job_id}")
        self._state.delete(job_id)

    def _recent_ids(self) -> list[str]:
        """Reads only what was listed since anyone last looked."""
        stored, revision = self._state.get(_RECENT) or (b"{}", None)
        known = json.loads(stored)
        ids, position = deque(known.get("ids", []), RECENT_JOBS), known.get("position", 0)
        if ids and self._state.get(f"{_LISTED}.{ids[-1]}") is None:
            ids.clear()
            position = 0  # that of a forgotten job may be given to another
        for entry in self._state.scan(_LISTED, position):
            ids.append(entry.key)
            position = entry.position
        if list(ids) != known.get("ids", []):
            latest = {"format_version": FORMAT_VERSION, "ids": list(ids), "position": position}
            with suppress(StorageError):  # a store that is full or read-only works without it
                self._state.swap(_RECENT, json.dumps(latest).encode(), revision)
        return list(ids)

    def _index(self, job_id: str, *, is_open: bool) -> None:
        for group in (_OPEN, _LISTED) if is_open else (_LISTED,):
            self._state.swap(f"{group}.{job_id}", repr(time.time()).encode(), None)

    def _require_index(self) -> None:
        """Indexes, once for all processes, the jobs that version 0.1.0 recorded."""
        with self._indexing:
            if not self._is_indexed and self._state.get(_INDEXED) is None:
                for record in self.records([key for key in self.ids() if len(key) == _ID_LENGTH]):
                    self._index(record.id, is_open=not is_done(record))
                self._state.swap(_INDEXED, str(FORMAT_VERSION).encode(), None)
            self._is_indexed = True

    def _require_room(self, service: str) -> None:
        """Counts the jobs that this process took, and those of others as of the last sweep."""
        known = self._open_by_service[service]
        if len(known) >= self._max_open:
            listed = list(known)
            known -= set(listed) - {r.id for r in self.records(listed) if not is_done(r)}
        if len(known) >= self._max_open:
            raise OverloadedError(f"{service} has {len(known):,} jobs waiting. Try again later.")

    def _read(self, job_id: str) -> tuple[JobRecord, int]:
        # An odd key can make NATS drop the connection, so it never gets that far.
        stored = self._state.get(job_id) if re.fullmatch("[0-9a-f]{20,40}", job_id) else None
        if stored is None:
            raise NotFoundError(f"There is no job {quoted(job_id)}.")
        record = _parsed(stored[0])
        require_known_format(record.format_version, f"Job {job_id}")
        return record, stored[1]
