"""The services by name. The host imports one only when it is needed."""

import functools
import importlib
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from retentate.declared.forms import ANALYSES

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
        handlers: Objects with a method, named in snake case, for each RPC that is no declared
            analysis. It takes the request (or an iterator of them) and returns or yields the reply.
        jobs: The functions of its other jobs. A part of another job returns a few plain values
            instead of an Outcome.
        watch: A loop that a server runs until the event is set.
    """

    handlers: tuple[object, ...] = ()
    jobs: Mapping[str, JobFunction] = field(default_factory=dict)
    watch: Callable[[threading.Event], None] | None = None


def service_of(api: str) -> str:
    return next(name for name, entry in SERVICES.items() if api in entry.apis)


def load_service(name: str, platform: "Platform") -> Service:
    """Adds a handler and a job for each analysis that the service's proto declares."""
    package = f"retentate.{name.replace('-', '_')}"
    service: Service = importlib.import_module(f"{package}.service").create(platform)
    declared = {rpc: a.job for rpc, a in ANALYSES.items() if a.job and service_of(a.api) == name}
    starters = SimpleNamespace(
        **{snake_case(rpc): functools.partial(platform.start, rpc) for rpc in declared}
    )
    jobs = {rpc: imported_when_run(f"{package}.jobs.{job}") for rpc, job in declared.items()}
    return replace(service, handlers=(*service.handlers, starters), jobs={**jobs, **service.jobs})


def snake_case(rpc: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", rpc).lower()


def imported_when_run(path: str) -> JobFunction:
    """Spares `predict` the import of the libraries that only fitting needs.

    The job gets one BLAS thread: its matrices are small, and it spreads whole fits over the cores.
    """
    module, _, function = path.rpartition(".")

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
