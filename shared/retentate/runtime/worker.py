"""Takes jobs from a service's queue and sees each to its end."""

import contextvars
import functools
import logging
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from google.protobuf import any_pb2, descriptor_pool, message_factory

from retentate.core.errors import CancelledError, NotFoundError, RetentateError, UnavailableError
from retentate.core.ports import Delivery, WorkQueue
from retentate.core.records import plain
from retentate.declared.forms import ANALYSES
from retentate.runtime.job import GROUP_VALUES, Job, Outcome, Waiting, scratch_prefix
from retentate.runtime.ledger import NOBODY, end, is_done, is_held
from retentate.runtime.loading import Service
from retentate.runtime.logs import working_for
from retentate.runtime.platform import Platform
from retentate.runtime.provenance import code_digest
from retentate.runtime.validation import options_of, settings_of
from retentate.v1 import jobs_pb2
from retentate.v1.jobs_pb2 import JobRecord, PartGroup

_log = logging.getLogger(__name__)
MAX_ATTEMPTS = 5  # a job that kills so many workers is the cause
# An attempt that got this much further than any before it was not killed by the job itself.
_HEADWAY = 0.02
_BEAT_S = 0.25  # between looks at a job's record, so that a cancellation feels quick
_RETRY_DELAY_S = 2.0  # before a job is offered again, so that an outage is not hammered
_MAX_STALL_S = 24 * 3600  # a day, after which a store is taken as lost


class _HandBack(Exception):  # noqa: N818
    """The host is stopping, or another worker has taken the job over."""


class Worker:
    idle_s = 2.0  # that one request for work lasts, which is also how long stopping may take

    def __init__(
        self,
        platform: Platform,
        service: Service,
        queue: WorkQueue,
        stopping: threading.Event,
        lease_s: float = 30.0,
        observe: Callable[[JobRecord, float], None] = lambda record, seconds: None,
    ) -> None:
        """`observe` is told of each job that this worker ends, and how long it last ran."""
        self.observe = observe
        self.platform = platform
        self.service = service
        self.stopping = stopping
        self.lease_s = lease_s
        self._queue = queue
        self._waiting_due_s = 0.0
        self._waiting_lock = threading.Lock()

    def next_look_in(self, look_s: float) -> float:
        """Returns how long a waiting job rests, after a look at it that took `look_s`.

        A job that is handed back goes before new ones. So the looks are booked one after another, with
        gaps, or a few dozen waiting jobs would keep their own parts from ever running.
        """
        with self._waiting_lock:
            now_s = time.monotonic()
            self._waiting_due_s = max(self._waiting_due_s, now_s) + 8 * min(look_s, 0.1)
            return max(self._waiting_due_s - now_s, _BEAT_S)

    def run(self, draining: threading.Event | None = None) -> None:
        """Works until `stopping` is set. Once `draining` is, it ends with the job in hand."""
        while not (self.stopping.is_set() or (draining and draining.is_set())):
            try:
                if delivery := self._queue.take(self.platform.service, self.idle_s):
                    _Attempt(self, delivery).run()
            except RetentateError as error:
                _log.warning("Worker paused: %s", error)
                self.stopping.wait(_RETRY_DELAY_S)
            except Exception:
                _log.exception("Worker paused")
                self.stopping.wait(_RETRY_DELAY_S)


class _Attempt:
    """One delivery of a job: claim it, keep the claim alive, run it, record the end."""

    def __init__(self, worker: Worker, delivery: Delivery) -> None:
        self._worker = worker
        self._ledger = worker.platform.ledger
        self._delivery = delivery
        self._holder = uuid.uuid4().hex
        self._position = (0.0, "Starting")
        self._interruption: Exception | None = None
        self._finished = threading.Event()

    def run(self) -> None:
        start_s = time.monotonic()
        try:
            record = self._change(self._claim)
        except NotFoundError:
            self._delivery.finish()
            return
        if record.holder == self._holder:
            with working_for(record.root):
                record = self._see_through(record)
        if is_done(record):
            objects = self._worker.platform.objects
            for entry in [] if record.parent else objects.entries(scratch_prefix(record.id)):
                objects.delete(entry.key)
            self._delivery.finish()
        elif record.waiting_for:
            self._delivery.release(self._worker.next_look_in(time.monotonic() - start_s))
        else:
            self._delivery.release(_RETRY_DELAY_S)

    def _see_through(self, record: JobRecord) -> JobRecord:
        level, start = logging.DEBUG if record.parent else logging.INFO, time.monotonic()
        _log.log(level, "Running %s as job %s", record.status.method, record.id)
        beat = functools.partial(contextvars.copy_context().run, self._beat)
        heartbeat = threading.Thread(target=beat, name="heartbeat", daemon=True)
        heartbeat.start()
        try:
            settle = self._work(record)
        finally:
            self._finished.set()
            heartbeat.join()
        while True:
            try:
                record = self._change_if_ours(settle)
                break
            except UnavailableError:  # finished work is worth keeping through an outage
                if self._worker.stopping.wait(_RETRY_DELAY_S):
                    raise
        if is_done(record):
            _log.log(
                level,
                "Job %s %s",
                record.id,
                f"failed: {record.error.message}" if record.HasField("error") else "succeeded",
            )
            self._worker.observe(record, time.monotonic() - start)
        return record

    def _claim(self, record: JobRecord) -> None:
        if is_held(record):
            return
        if record.status.progress > record.furthest + _HEADWAY:
            record.furthest = record.status.progress
            record.status.attempts = min(record.status.attempts, 1)
        parents = self._ledger.records([record.parent] if record.parent else [])
        if any(map(is_done, parents)):
            end(record, CancelledError("The job was cancelled."))
        elif record.parent and record.asked_by_code != code_digest(record.status.service):
            # Its answer might not be what the asker expects. The job asks again when it next runs.
            record.parent = NOBODY
            end(record, CancelledError("Another version of Retentate asked for this part."))
        elif self._still_waiting(record):
            return
        elif record.status.attempts >= MAX_ATTEMPTS:
            cause = f"The job's worker died {MAX_ATTEMPTS} times. It may need more memory."
            end(record, RetentateError(cause))
        else:
            record.status.attempts += 1
            record.status.state = jobs_pb2.JOB_STATE_RUNNING
            record.holder, record.lease_end_s = self._holder, time.time() + self._worker.lease_s

    def _still_waiting(self, record: JobRecord) -> bool:
        awaited = list(self._ledger.records(list(record.waiting_for)))
        pending = [other for other in awaited if not is_done(other)]
        if not pending:
            del record.waiting_for[:]
            return False
        for other in pending[:4]:  # on a laptop, a killed command's queue is gone
            self._ledger.revive(other)
        start, stop = record.waiting_progress
        record.status.progress = stop - (stop - start) * len(pending) / len(awaited)
        return True

    def _work(self, record: JobRecord) -> Callable[[JobRecord], None]:
        """Runs the job, and returns the edit that records how it went."""
        try:
            return self._produce(record)
        except Waiting as waiting:
            return functools.partial(_wait, waiting)
        except _HandBack:
            return _hand_back
        except UnavailableError as error:
            return functools.partial(_postpone, error)
        except Exception as error:
            # A Python that is exiting refuses new threads and some imports. The job is not at fault.
            if not threading.main_thread().is_alive() and self._worker.stopping.wait(
                _RETRY_DELAY_S
            ):
                return _hand_back
            cause = error
            return lambda latest: end(latest, cause)

    def _produce(self, record: JobRecord) -> Callable[[JobRecord], None]:
        platform = self._worker.platform
        request = _unpacked(record.request)
        job = Job(**vars(platform), record=record, request=request, progress=self._report)
        method = record.status.method
        if isinstance(request, PartGroup):
            values = []
            for number, own in enumerate(map(_unpacked, request.requests)):
                self._report(number / len(request.requests), "Working")
                values.append(self._worker.service.jobs[method](own, replace(job, request=own)))
            return functools.partial(_succeed, JobRecord(value=plain({GROUP_VALUES: values})))
        options = options_of(request, platform.repository) if method in ANALYSES else request
        outcome = self._worker.service.jobs[method](options, job)
        if not isinstance(outcome, Outcome):
            return functools.partial(_succeed, JobRecord(value=plain(outcome)))
        self._report(0.99, "Storing")

        draft = job.draft(outcome)
        draft.name, draft.seed = request.job.name, request.job.seed
        draft.service, draft.operation = platform.service, record.id
        draft.settings.update(settings_of(request) | plain(outcome.settings))

        def fix_first_version(latest: JobRecord) -> None:
            if not latest.first_version:
                latest.first_version = platform.repository.next_version(draft.kind, draft.name)

        record = self._change_if_ours(fix_first_version)
        if record.holder != self._holder or is_done(record):
            raise _HandBack
        item = platform.repository.commit(
            draft, outcome.stored_files(), record.first_version, job.project
        )
        outcome.then(item)
        return functools.partial(_succeed, JobRecord(item=item))

    def _report(self, share: float, step: str) -> None:
        self._position = (share, step)
        if self._interruption:
            raise self._interruption
        if self._worker.stopping.is_set():
            raise _HandBack

    def _beat(self) -> None:
        lease_s = self._worker.lease_s

        def renew(record: JobRecord) -> None:
            record.status.progress, record.status.step = self._position
            if record.lease_end_s - time.time() < lease_s * 2 / 3:
                record.lease_end_s = time.time() + lease_s

        while not self._finished.wait(_BEAT_S):
            try:
                record = self._change_if_ours(renew)
                self._delivery.extend()
            except NotFoundError:  # NATS has lost its data
                self._interruption = _HandBack()
                return
            except RetentateError as error:
                _log.warning("Job %s missed a heartbeat: %s", self._delivery.job_id, error)
                continue
            if record.status.cancel_requested:
                self._interruption = CancelledError("The job was cancelled.")
            elif record.holder != self._holder:
                self._interruption = _HandBack()

    def _change_if_ours(self, edit: Callable[[JobRecord], None]) -> JobRecord:
        return self._change(lambda record: edit(record) if record.holder == self._holder else None)

    def _change(self, edit: Callable[[JobRecord], None]) -> JobRecord:
        def signed(record: JobRecord) -> None:
            edit(record)
            if record.parent and is_done(record):
                record.ended_by_code = code_digest(record.status.service)

        return self._ledger.change(self._delivery.job_id, signed)


def _unpacked(packed: any_pb2.Any) -> Any:
    descriptor = descriptor_pool.Default().FindMessageTypeByName(packed.TypeName())
    return message_factory.GetMessageClass(descriptor).FromString(packed.value)


def _succeed(outcome: JobRecord, record: JobRecord) -> None:
    record.MergeFrom(outcome)
    end(record)


def _wait(waiting: Waiting, record: JobRecord) -> None:
    record.waiting_for[:], record.waiting_progress[:] = waiting.job_ids, waiting.progress
    record.status.progress, record.status.step = waiting.progress[0], waiting.step
    record.stalled_since_s = 0
    _hand_back(record)


def _postpone(cause: UnavailableError, record: JobRecord) -> None:
    record.status.step = f"Waiting to try again. {cause}"
    if record.status.progress > record.furthest + _HEADWAY or not record.stalled_since_s:
        record.furthest = max(record.furthest, record.status.progress)
        record.stalled_since_s = time.time()
    _hand_back(record)
    if time.time() - record.stalled_since_s > _MAX_STALL_S and not is_done(record):
        end(record, RetentateError(f"The job got no further for a day. {cause}"))


def _hand_back(record: JobRecord) -> None:
    record.status.state, record.holder = jobs_pb2.JOB_STATE_QUEUED, ""
    record.status.attempts -= 1
    if record.status.cancel_requested:
        end(record, CancelledError("The job was cancelled."))
