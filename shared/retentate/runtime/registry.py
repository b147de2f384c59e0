"""The services by name. The host imports one only when it is needed."""

import functools
import importlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from retentate.runtime.job import Job, Outcome
    from retentate.runtime.platform import Platform

JobFunction = Callable[[Any, "Job"], "Outcome | Mapping[str, Any]"]
OPERATIONS_API = "google.longrunning.Operations"


@dataclass(frozen=True)
class ServiceEntry:
    """A service's gRPC APIs, each with its generated module, and its usual port."""

    apis: Mapping[str, str]
    port: int


SERVICES = {
    "data-ingest": ServiceEntry(
        {
            "retentate.v1.DataIngestService": "retentate.v1.data_ingest_pb2",
            "retentate.v1.CatalogService": "retentate.v1.catalog_pb2",
        },
        50051,
    ),
    "flux-model": ServiceEntry(
        {"retentate.v1.FluxModelService": "retentate.v1.flux_model_pb2"}, 50052
    ),
    "rsm-designer": ServiceEntry(
        {"retentate.v1.RsmDesignerService": "retentate.v1.rsm_designer_pb2"}, 50053
    ),
    "optimizer": ServiceEntry(
        {"retentate.v1.OptimizerService": "retentate.v1.optimizer_pb2"}, 50054
    ),
    "distillation-model": ServiceEntry(
        {"retentate.v1.DistillationModelService": "retentate.v1.distillation_model_pb2"}, 50055
    ),
    "image-gan": ServiceEntry(
        {"retentate.v1.ImageGanService": "retentate.v1.image_gan_pb2"}, 50056
    ),
    "image-analytics": ServiceEntry(
        {"retentate.v1.ImageAnalyticsService": "retentate.v1.image_analytics_pb2"}, 50057
    ),
}


@dataclass(frozen=True)
class Service:
    """What a service's `create` returns.

    Attributes:
        handlers: Objects with a method for each RPC, named in snake case. A method takes the
            request (or an iterator of them) and returns the reply (or yields replies).
        jobs: For each RPC that starts an operation, the function that does the work. A part
            of another job returns a few plain values instead of an Outcome.
        watch: A loop that a server runs until the event is set.
    """

    handlers: tuple[object, ...]
    jobs: Mapping[str, JobFunction] = field(default_factory=dict)
    watch: Callable[[threading.Event], None] | None = None


def load_service(name: str, platform: "Platform") -> Service:
    module = importlib.import_module(f"retentate.{name.replace('-', '_')}.service")
    service: Service = module.create(platform)
    return service


def imported_when_run(module: str, function: str) -> JobFunction:
    """Spares `predict` the import of the libraries that only fitting needs.

    The job gets one BLAS thread: its matrices are small, and it spreads whole fits over the cores.
    """

    def run(request: Any, job: "Job") -> "Outcome | Mapping[str, Any]":
        work: JobFunction = getattr(importlib.import_module(module), function)
        with _thread_pools(module).limit(limits=1):
            return work(request, job)

    return run


@functools.cache
def _thread_pools(imported: str) -> Any:
    """Finding the loaded libraries takes longer than a short job, so it is done once a module."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
