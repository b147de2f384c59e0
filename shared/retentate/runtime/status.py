"""The one place where errors become gRPC statuses, and statuses become errors again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo
from google.rpc.status_pb2 import Status

from retentate.core import errors
from retentate.core.options import as_keyword, worded
from retentate.declared.forms import ANALYSES, READING

_log = logging.getLogger(__name__)
# gRPC drops a status whose escaped message and details near 8 KiB.
_MAX_MESSAGE_BYTES = 1200
DETAILS_HEADER = "grpc-status-details-bin"
# When a service dies during a call, a gateway answers with HTTP 500, which reads as UNKNOWN, or resets
# the stream. No service sends either itself. A server that stops cancels the calls that are left,
# whereas a job that a user cancels says so in its operation.
_OUT_OF_REACH = (
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.UNKNOWN,
)
_BROKEN_STREAM = ("Received RST_STREAM", "Stream removed")
_CODES: dict[type[errors.RetentateError], grpc.StatusCode] = {
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.AuthenticationError: grpc.StatusCode.UNAUTHENTICATED,
    errors.OverloadedError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.UnavailableError: grpc.StatusCode.UNAVAILABLE,
    errors.StorageError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.InfeasibleError: grpc.StatusCode.OUT_OF_RANGE,
    errors.NotOfferedError: grpc.StatusCode.UNIMPLEMENTED,
    errors.CancelledError: grpc.StatusCode.CANCELLED,
    errors.RetentateError: grpc.StatusCode.INTERNAL,
}


def status_of(error: Exception, method: str = "") -> Status:
    """Returns what a caller may see of an error in this call. A bug's details go only to the log.

    Options are worded as the request's fields, and listed in a BadRequest. An ErrorInfo holds the
    message with its options marked, for a front end to word in its own way.
    """
    if not isinstance(error, errors.RetentateError):
        _log.error("Unexpected error", exc_info=error)
        error = errors.RetentateError(
            f"Retentate hit an internal error ({type(error).__name__}). Please report it."
        )
    code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    template = error.template.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    declared = ANALYSES[method].options if method in ANALYSES else READING["ReadOptions"]
    paths = {option.keyword: option.path for option in declared}
    message = worded(
        template, lambda keyword, example: as_keyword(paths.get(keyword, keyword), example)
    )
    status = Status(code=code.value[0], message=message)
    if error.options or error.hint:
        metadata = {"template": template.removesuffix(error.hint), "hint": error.hint}
        status.details.add().Pack(
            ErrorInfo(reason=code.name, domain="retentate", metadata=metadata)
        )
    if fields := [{"field": paths[keyword]} for keyword in error.options if keyword in paths]:
        status.details.add().Pack(BadRequest(field_violations=fields))
    return status


def code_of(status: Status) -> grpc.StatusCode:
    return next(code for code in grpc.StatusCode if code.value[0] == status.code)


def error_of(status: Status) -> errors.RetentateError:
    kind = next((k for k, code in _CODES.items() if code == code_of(status)), errors.RetentateError)
    info = ErrorInfo()
    if any(detail.Unpack(info) for detail in status.details):
        return kind(info.metadata["template"], info.metadata["hint"])
    return kind(status.message)


@contextmanager
def typed_errors() -> Iterator[None]:
    """Raises a failed call as the error that the service raised."""
    try:
        yield
    except grpc.RpcError as error:
        code, message = error.code(), error.details() or ""
        if code in _OUT_OF_REACH or message.startswith(_BROKEN_STREAM):
            raise errors.UnavailableError(f"The server is not available: {message}") from None
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in message:
            raise errors.InputError("A message may be at most 4 MiB.") from None
        status = Status(code=code.value[0], message=message)
        trailers: Any = error.trailing_metadata() or ()
        status.MergeFromString(dict(trailers).get(DETAILS_HEADER, b""))
        raise error_of(status) from None
