"""The google.longrunning.Operations API over the ledger."""

import re
import time

from google.longrunning import operations_pb2
from google.protobuf.empty_pb2 import Empty

from retentate.core.errors import InputError
from retentate.runtime.ledger import Ledger, is_done, is_held
from retentate.v1.jobs_pb2 import JOB_STATE_QUEUED, JOB_STATE_RUNNING, JobRecord, JobStatus

_PREFIX = "operations/"
RECENT = "recent"  # the filter that gives the latest and the unfinished jobs, newest first
_MAX_WAIT_S = 30.0  # shorter than proxies let a call idle
_MAX_PAGE_SIZE = 200  # jobs, so that a reply fits in a gRPC message


def job_id_of(operation: operations_pb2.Operation) -> str:
    return str(operation.name.removeprefix(_PREFIX))


def as_operation(record: JobRecord, *, with_response: bool = True) -> operations_pb2.Operation:
    operation = operations_pb2.Operation(name=_PREFIX + record.id, done=is_done(record))
    status = JobStatus()
    status.CopyFrom(record.status)
    if status.state == JOB_STATE_RUNNING and not is_held(record):
        status.state, status.step = JOB_STATE_QUEUED, "Its worker stopped. Waiting for another"
    operation.metadata.Pack(status)
    if record.HasField("error"):
        operation.error.CopyFrom(record.error)
    elif record.HasField("item") and with_response:
        operation.response.Pack(record.item)
    return operation


class OperationsApi:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get_operation(
        self, request: operations_pb2.GetOperationRequest
    ) -> operations_pb2.Operation:
        return as_operation(self._ledger.get(request.name.removeprefix(_PREFIX)))

    def wait_operation(
        self, request: operations_pb2.WaitOperationRequest
    ) -> operations_pb2.Operation:
        asked_s = request.timeout.ToNanoseconds() / 1e9 if request.HasField("timeout") else None
        deadline = time.monotonic() + min(_MAX_WAIT_S if asked_s is None else asked_s, _MAX_WAIT_S)
        record = self._ledger.get(request.name.removeprefix(_PREFIX))
        # On a laptop nothing else would resume the job of a command that was killed.
        self._ledger.revive(record)
        while not is_done(record) and time.monotonic() < deadline:
            time.sleep(0.02)
            record = self._ledger.get(record.id)
        self._ledger.raise_if_stuck(record.id)
        return as_operation(record)

    def cancel_operation(self, request: operations_pb2.CancelOperationRequest) -> Empty:
        self._ledger.cancel(request.name.removeprefix(_PREFIX))
        return Empty()

    def list_operations(
        self, request: operations_pb2.ListOperationsRequest
    ) -> operations_pb2.ListOperationsResponse:
        if request.filter == RECENT:
            recent = (as_operation(record, with_response=False) for record in self._ledger.recent())
            return operations_pb2.ListOperationsResponse(operations=recent)
        if request.filter:
            raise InputError(f"Operations cannot be filtered, except by `{RECENT}`.")
        size = request.page_size if 0 < request.page_size < _MAX_PAGE_SIZE else _MAX_PAGE_SIZE
        if not re.fullmatch(r"[0-9]{0,18}", request.page_token):
            raise InputError("That page_token is not one that this server gave.")
        records, after = self._ledger.page(int(request.page_token or 0), size)
        return operations_pb2.ListOperationsResponse(
            operations=[as_operation(record, with_response=False) for record in records],
            next_page_token=str(after or ""),
        )
