"""A server's log: one JSON object a line, with the operation that the work is for."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

OPERATION_HEADER = "retentate-operation"
# The id of the operation that a user started. Jobs and calls that it causes inherit it.
root_operation = ContextVar("root_operation", default="")


@contextmanager
def working_for(operation: str) -> Iterator[None]:
    before = root_operation.get()
    root_operation.set(operation)
    try:
        yield
    finally:
        root_operation.set(before)


class _JsonLines(logging.Formatter):
    def __init__(self, service: str, secrets: Sequence[str]) -> None:
        super().__init__()
        self._service, self._secrets = service, secrets

    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        for secret in self._secrets:  # libraries' messages are not ours to vouch for
            message = message.replace(secret, "[secret]")
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "operation": root_operation.get(),
            "message": message,
        }
        return json.dumps({key: value for key, value in line.items() if value})


def log_as_json(service: str, secrets: Sequence[str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service, secrets))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(capture=True)
    # It logs each retry with its URL, which may be a signed one.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
