"""The optimizer service."""

from google.longrunning.operations_pb2 import Operation

from retentate.runtime.platform import Platform
from retentate.runtime.registry import Service, imported_when_run
from retentate.v1.optimizer_pb2 import OptimizeRequest, PlanCleaningRequest


class OptimizerApi:
    def __init__(self, platform: Platform) -> None:
        self._start = platform.start

    def optimize(self, request: OptimizeRequest) -> Operation:
        return self._start("Optimize", request, suffix="optimum")

    def plan_cleaning(self, request: PlanCleaningRequest) -> Operation:
        return self._start("PlanCleaning", request, suffix="cleaning")


def create(platform: Platform) -> Service:
    jobs = "retentate.optimizer.jobs.optimize"
    return Service(
        handlers=(OptimizerApi(platform),),
        jobs={
            "Optimize": imported_when_run(jobs, "optimize"),
            "PlanCleaning": imported_when_run(jobs, "plan_cleaning"),
        },
    )
