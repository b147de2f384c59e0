"""Following, listing and cancelling long work."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from google.longrunning import operations_pb2
from google.longrunning.operations_pb2_grpc import OperationsStub

from retentate.client.catalog import Results
from retentate.client.result import Result
from retentate.core.errors import InputError, RetentateError
from retentate.core.patience import once_available
from retentate.core.progress import Progress
from retentate.runtime.channels import CALL_TIMEOUT_S, Channels
from retentate.runtime.manifests import kind_word
from retentate.runtime.operations import RECENT, job_id_of
from retentate.runtime.status import error_of, typed_errors
from retentate.v1.catalog_pb2 import Item
from retentate.v1.jobs_pb2 import JobState, JobStatus

T = TypeVar("T")
# Long enough for a server or a store to restart.
_PATIENCE_S = 300.0
_detaching = ContextVar("detaching", default=False)


class _Detached(Exception):  # noqa: N818
    """Carries a job's id out of the call that would have waited for it."""


@dataclass(frozen=True)
class JobInfo:
    """`state` is queued, running, succeeded, failed or cancelled.

    `inputs` has the kind and reference of each thing that it reads, and `name` is its outcome's.
    """

    id: str
    method: str
    state: str
    progress: float
    step: str
    created: str
    error: str
    inputs: tuple[tuple[str, str], ...] = ()
    name: str = ""
    cancel_requested: bool = False

    @classmethod
    def of(cls, operation: operations_pb2.Operation) -> "JobInfo":
        status = JobStatus.FromString(operation.metadata.value)
        return cls(
            id=job_id_of(operation),
            method=status.method,
            state=JobState.Name(status.state).removeprefix("JOB_STATE_").lower(),
            progress=status.progress,
            step="" if operation.done else status.step,
            created=status.create_time.ToJsonString(),
            error=operation.error.message,
            inputs=tuple((kind_word(own.kind), own.reference) for own in status.inputs),
            name=status.name,
            cancel_requested=status.cancel_requested,
        )


class Jobs:
    def __init__(self, channels: Channels, results: Results, progress: Progress) -> None:
        self._channels = channels
        self._results = results
        self._progress = progress

    def run(self, start: Callable[..., operations_pb2.Operation], request: Any) -> Result:
        """Starts a job with a stub's method and waits for it. Ctrl-C cancels it."""
        operation = _patiently(lambda: start(request, timeout=CALL_TIMEOUT_S), patience_s=5)
        if _detaching.get():
            raise _Detached(JobInfo.of(operation).id)
        return self.follow(operation)

    def start(self, call: Callable[[], object]) -> str:
        """Makes one of the client's computing calls without waiting for it, and returns the job's id.

        Files are uploaded first. With no server, the job runs only while a client is open or waits for it.
        """
        token = _detaching.set(True)
        try:
            call()
        except _Detached as detached:
            return str(detached)
        finally:
            _detaching.reset(token)
        raise InputError("That call started no job. Give a function that runs an analysis.")

    def follow(self, operation: operations_pb2.Operation) -> Result:
        try:
            return self.wait(operation.name)
        except KeyboardInterrupt:
            with suppress(RetentateError):
                self.cancel(operation.name)
            raise

    def wait(self, job_id: str) -> Result:
        """Returns the job's outcome when it ends, or raises its error."""
        while True:
            if isinstance(state := _patiently(lambda: self._look(job_id)), Result):
                return state
            if isinstance(state, RetentateError):
                raise state
            self._progress(state.progress, state.step or "Waiting for a worker")

    def poll(self, job_id: str) -> Result | RetentateError | JobInfo:
        """Waits a moment, resuming the job if need be. Returns its outcome, its error, or where it stands."""
        with typed_errors():
            return self._look(job_id)

    def _look(self, job_id: str) -> Result | RetentateError | JobInfo:
        request = operations_pb2.WaitOperationRequest(name=job_id)
        request.timeout.FromMilliseconds(300)
        operation = self._stub.WaitOperation(request, timeout=CALL_TIMEOUT_S)
        if operation.HasField("error"):
            return error_of(operation.error)
        if operation.done:
            return self._results.wrap(Item.FromString(operation.response.value))
        return JobInfo.of(operation)

    def get(self, job_id: str) -> JobInfo:
        request = operations_pb2.GetOperationRequest(name=job_id)
        with typed_errors():
            return JobInfo.of(self._stub.GetOperation(request, timeout=CALL_TIMEOUT_S))

    def cancel(self, job_id: str) -> None:
        request = operations_pb2.CancelOperationRequest(name=job_id)
        with typed_errors():
            self._stub.CancelOperation(request, timeout=CALL_TIMEOUT_S)

    def recent(self) -> list[JobInfo]:
        """Returns the latest 100 jobs and all that are unfinished, newest first."""
        request = operations_pb2.ListOperationsRequest(filter=RECENT)
        with typed_errors():
            page = self._stub.ListOperations(request, timeout=CALL_TIMEOUT_S)
        return list(map(JobInfo.of, page.operations))

    def all(self) -> list[JobInfo]:
        """Returns the jobs that are still on record, oldest first."""
        request = operations_pb2.ListOperationsRequest()
        jobs: list[JobInfo] = []
        while True:
            with typed_errors():
                page = self._stub.ListOperations(request, timeout=CALL_TIMEOUT_S)
            jobs += map(JobInfo.of, page.operations)
            request.page_token = page.next_page_token
            if not page.next_page_token:
                return sorted(jobs, key=lambda job: job.created)

    @property
    def _stub(self) -> Any:
        return OperationsStub(self._channels.to("data-ingest"))


def _patiently(call: Callable[[], T], patience_s: float = _PATIENCE_S) -> T:
    return once_available(typed_errors()(call), patience_s)
