"""The one place where errors become gRPC statuses, and statuses become errors again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from retentate.core import errors

_log = logging.getLogger(__name__)
# gRPC drops a status whose escaped message nears 8 KiB.
_MAX_MESSAGE_BYTES = 2000
# When a service dies during a call, a gateway answers with HTTP 500, which reads as UNKNOWN, or resets
# the stream. No service sends either itself.
_OUT_OF_REACH = (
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


def status_of(error: Exception) -> tuple[grpc.StatusCode, str]:
    """Returns what a caller may see of an error. A bug's details go only to the log."""
    for kind, code in _CODES.items():
        if isinstance(error, kind):
            return code, str(error).encode()[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    _log.error("Unexpected error", exc_info=error)
    return (
        grpc.StatusCode.INTERNAL,
        f"Retentate hit an internal error ({type(error).__name__}). Please report it.",
    )


def code_number(code: grpc.StatusCode) -> int:
    return int(code.value[0])


def error_of(number: int, message: str) -> errors.RetentateError:
    kinds = {code_number(code): kind for kind, code in _CODES.items()}
    return kinds.get(number, errors.RetentateError)(message)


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
        raise error_of(code_number(code), message) from None
