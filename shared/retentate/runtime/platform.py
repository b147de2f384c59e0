"""All that a service sees of the world. It is the same on a laptop and in a cluster."""

from dataclasses import dataclass
from typing import Any

from google.longrunning.operations_pb2 import Operation

from retentate.core.ports import EventBus, ObjectStore, ReadingsFeed, StateStore
from retentate.declared.forms import ANALYSES
from retentate.runtime.channels import Channels
from retentate.runtime.ledger import Ledger
from retentate.runtime.operations import as_operation
from retentate.runtime.registry import service_of
from retentate.runtime.repository import Repository
from retentate.runtime.validation import accept
from retentate.v1.jobs_pb2 import JobStatus


@dataclass(frozen=True)
class Platform:
    """`peers` reaches the other services."""

    service: str
    repository: Repository
    ledger: Ledger
    peers: Channels
    objects: ObjectStore
    events: EventBus
    state: StateStore
    readings: ReadingsFeed | None

    def start(self, method: str, request: Any) -> Operation:
        """Queues any service's analysis once it is accepted, or else one of this service's own jobs."""
        analysis = ANALYSES.get(method)
        service = service_of(analysis.api) if analysis else self.service

        def check() -> JobStatus:
            inputs = accept(analysis, request, self.repository) if analysis else []
            return JobStatus(inputs=inputs, name=request.job.name)

        return as_operation(
            self.ledger.submit(service, method, request, request.job.request_id, check)
        )
