"""The rsm-designer service."""

from collections.abc import Callable

from google.longrunning.operations_pb2 import Operation

from retentate.rsm_designer.domain.surface import SurfaceModel
from retentate.runtime.platform import Platform
from retentate.runtime.prediction import PredictApi, Predictor
from retentate.runtime.registry import Service, imported_when_run
from retentate.v1.prediction_pb2 import Signature
from retentate.v1.rsm_designer_pb2 import CreateDesignRequest, FitSurfaceRequest


class DesignerApi:
    def __init__(self, platform: Platform) -> None:
        self._start = platform.start

    def create_design(self, request: CreateDesignRequest) -> Operation:
        return self._start("CreateDesign", request, suffix="design")

    def fit_surface(self, request: FitSurfaceRequest) -> Operation:
        return self._start("FitSurface", request, [(request, "dataset")])


def _surface(read: Callable[[str], bytes], signature: Signature) -> Predictor:
    return SurfaceModel.from_json(read("model/surface.json")).predict


def create(platform: Platform) -> Service:
    jobs = "retentate.rsm_designer.jobs"
    return Service(
        handlers=(DesignerApi(platform), PredictApi(platform.repository, {"surface": _surface})),
        jobs={
            "CreateDesign": imported_when_run(f"{jobs}.design", "create_design"),
            "FitSurface": imported_when_run(f"{jobs}.fit", "fit_surface"),
        },
    )
