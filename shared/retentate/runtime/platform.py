"""All that a service sees of the world. It is the same on a laptop and in a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from google.longrunning.operations_pb2 import Operation

from retentate.core.names import MAX_NAME_LENGTH, checked_name
from retentate.core.ports import EventBus, ObjectStore
from retentate.runtime.channels import Channels
from retentate.runtime.ledger import Ledger
from retentate.runtime.operations import as_operation
from retentate.runtime.repository import Repository, reference_to
from retentate.v1.catalog_pb2 import KIND_BATCH, KIND_DATASET, KIND_MODEL


@dataclass(frozen=True)
class Platform:
    """`peers` reaches the other services."""

    service: str
    repository: Repository
    ledger: Ledger
    peers: Channels
    objects: ObjectStore
    events: EventBus

    def start(
        self, method: str, request: Any, datasets: Sequence[tuple[Any, str]] = (), suffix: str = ""
    ) -> Operation:
        """Starts the job registered for `method`.

        Its datasets, and any `batch` and `models` in the request, are pinned to versions now, so that
        every attempt reads the same things.

        Args:
            method: The RPC's name.
            request: Its request, which has JobOptions in a field `job`.
            datasets: The message and field of each dataset reference in the request.
            suffix: The default name of the outcome is that of the first input, and this.
        """

        def pin() -> None:
            names = []
            if hasattr(request, "batch"):
                batch = self.repository.get(KIND_BATCH, request.batch)
                request.batch = reference_to(batch)
                names.append(batch.name)
            for message, field in datasets:
                dataset = self.repository.get(KIND_DATASET, getattr(message, field))
                setattr(message, field, reference_to(dataset))
                names.append(dataset.name)
            for index, reference in enumerate(getattr(request, "models", ())):
                model = self.repository.get(KIND_MODEL, reference)
                request.models[index] = reference_to(model)
                names.append(model.name)
            default = "-".join(filter(None, [*names[:1], suffix]))[-MAX_NAME_LENGTH:].lstrip(" .-")
            request.job.name = checked_name(request.job.name or default)

        request_id = request.job.request_id
        return as_operation(self.ledger.submit(self.service, method, request, request_id, pin))
