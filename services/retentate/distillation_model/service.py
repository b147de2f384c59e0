"""The distillation-model service."""

from google.longrunning.operations_pb2 import Operation

from retentate.distillation_model.domain.case import EXAMPLE
from retentate.distillation_model.models import load_model
from retentate.runtime.platform import Platform
from retentate.runtime.prediction import PredictApi
from retentate.runtime.registry import Service, imported_when_run
from retentate.v1 import distillation_model_pb2 as messages


class DistillationApi:
    def __init__(self, platform: Platform) -> None:
        self._start = platform.start

    def fit_distillation(self, request: messages.FitDistillationRequest) -> Operation:
        return self._start("FitDistillation", request, [(request, "dataset")])

    def simulate_distillation(self, request: messages.SimulateDistillationRequest) -> Operation:
        return self._start(
            "SimulateDistillation",
            request,
            suffix="streams" if request.case.data else "example-streams",
        )

    def get_example_case(self, request: messages.GetExampleCaseRequest) -> messages.CaseFile:
        return messages.CaseFile(name=EXAMPLE.name, data=EXAMPLE.read_bytes())


def create(platform: Platform) -> Service:
    jobs = "retentate.distillation_model.jobs"
    return Service(
        handlers=(
            DistillationApi(platform),
            PredictApi(platform.repository, {"distillation": load_model}),
        ),
        jobs={
            "FitDistillation": imported_when_run(f"{jobs}.fit", "fit_distillation"),
            "SimulateDistillation": imported_when_run(
                f"{jobs}.simulation", "simulate_distillation"
            ),
        },
    )
