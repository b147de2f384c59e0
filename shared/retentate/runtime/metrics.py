"""Prometheus metrics of calls, jobs and queues. They hold no user's text."""

from prometheus_client import Gauge, Histogram, start_http_server

from retentate.core.errors import InputError
from retentate.runtime.host import Observer
from retentate.v1.jobs_pb2 import JobRecord, JobState


class Metrics(Observer):
    def __init__(self, host: str, port: int) -> None:
        self._calls = Histogram(
            "retentate_rpc_seconds", "Calls, by how they ended.", ["method", "code"]
        )
        self._jobs = Histogram(
            "retentate_job_seconds",
            "Jobs and their parts, by how they ended.",
            ["method", "state"],
            buckets=[0.1, 1, 10, 60, 600, 3600],
        )
        self._lag = Gauge(
            "retentate_queue_lag", "Jobs and parts that are waiting or in hand.", ["service"]
        )
        self._ready = Gauge("retentate_ready", "1 while the service can use NATS and the store.")
        try:
            start_http_server(port, host)
        except OSError as error:
            raise InputError(f"Cannot serve metrics on port {port}: {error.strerror}.") from None

    def call_ended(self, method: str, code: str, seconds: float) -> None:
        self._calls.labels(method, code).observe(seconds)

    def job_ended(self, record: JobRecord, seconds: float) -> None:
        state = JobState.Name(record.status.state).removeprefix("JOB_STATE_").lower()
        self._jobs.labels(record.status.method, state).observe(seconds)

    def readiness_checked(self, is_ready: bool) -> None:
        self._ready.set(is_ready)

    def queue_measured(self, service: str, depth: int) -> None:
        self._lag.labels(service).set(depth)
