"""The flux-model service."""

from collections.abc import Callable

from google.longrunning.operations_pb2 import Operation

from retentate.core.table import read_parquet
from retentate.flux_model.domain.curve import Curve
from retentate.runtime.platform import Platform
from retentate.runtime.prediction import PredictApi, Predictor
from retentate.runtime.registry import Service, imported_when_run
from retentate.v1.flux_model_pb2 import FitFluxRequest, MeasurePermeabilityRequest


class FluxApi:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def fit_flux(self, request: FitFluxRequest) -> Operation:
        return self._platform.start("FitFlux", request, [(request.log, "dataset")])

    def measure_permeability(self, request: MeasurePermeabilityRequest) -> Operation:
        steps = [(request, "steps")] if request.steps else []
        return self._platform.start(
            "MeasurePermeability", request, [(request.log, "dataset"), *steps]
        )


def _load_curve(read: Callable[[str], bytes]) -> Predictor:
    stored = read_parquet(read("model/curve.parquet"))
    return Curve(**{name: stored[name].to_numpy() for name in stored.column_names}).predict


def create(platform: Platform) -> Service:
    jobs = "retentate.flux_model.jobs"
    return Service(
        handlers=(FluxApi(platform), PredictApi(platform.repository, {"fouling": _load_curve})),
        jobs={
            "FitFlux": imported_when_run(f"{jobs}.fouling", "fit_flux"),
            "MeasurePermeability": imported_when_run(f"{jobs}.fouling", "measure_permeability"),
        },
    )
