"""All that a service sees of the world. It is the same on a laptop and in a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from google.longrunning.operations_pb2 import Operation

from retentate.core.names import checked_name
from retentate.runtime.ledger import Ledger
from retentate.runtime.operations import as_operation
from retentate.runtime.repository import Repository, reference_to
from retentate.v1.catalog_pb2 import KIND_DATASET


@dataclass(frozen=True)
class Platform:
    service: str
    repository: Repository
    ledger: Ledger

    def start(self, method: str, request: Any, datasets: Sequence[tuple[Any, str]]) -> Operation:
        """Starts the job registered for `method`.

        Args:
            method: The RPC's name.
            request: Its request, which has JobOptions in a field `job`.
            datasets: The message and field of each dataset reference in the request. They are
                pinned to versions now, so that every attempt reads the same data. The first
                gives the outcome its default name.
        """

        def pin() -> None:
            for message, field in datasets:
                dataset = self.repository.get(KIND_DATASET, getattr(message, field))
                setattr(message, field, reference_to(dataset))
                request.job.name = checked_name(request.job.name or dataset.name)

        request_id = request.job.request_id
        return as_operation(self.ledger.submit(self.service, method, request, request_id, pin))
