"""The flux-model service."""

from google.longrunning.operations_pb2 import Operation

from retentate.flux_model.predictors import LOADERS
from retentate.runtime.platform import Platform
from retentate.runtime.prediction import PredictApi
from retentate.runtime.registry import Service, imported_when_run
from retentate.v1 import flux_model_pb2 as pb


class FluxApi:
    def __init__(self, platform: Platform) -> None:
        self._start = platform.start

    def fit_flux(self, request: pb.FitFluxRequest) -> Operation:
        return self._start("FitFlux", request, [(request.log, "dataset")])

    def measure_permeability(self, request: pb.MeasurePermeabilityRequest) -> Operation:
        steps = [(request, "steps")] if request.steps else []
        return self._start("MeasurePermeability", request, [(request.log, "dataset"), *steps])

    def train_model(self, request: pb.TrainModelRequest) -> Operation:
        test = [(request, "test_dataset")] if request.test_dataset else []
        return self._start("TrainModel", request, [(request.data, "dataset"), *test])

    def tune_network(self, request: pb.TuneNetworkRequest) -> Operation:
        return self._start("TuneNetwork", request, [(request.data, "dataset")])

    def analyse_plant(self, request: pb.AnalysePlantRequest) -> Operation:
        return self._start("AnalysePlant", request, [(request.log, "dataset")])

    def analyse_steps(self, request: pb.AnalyseStepsRequest) -> Operation:
        return self._start("AnalyseSteps", request, [(request.log, "dataset")])


def create(platform: Platform) -> Service:
    jobs = "retentate.flux_model.jobs"
    return Service(
        handlers=(FluxApi(platform), PredictApi(platform.repository, LOADERS)),
        jobs={
            "FitFlux": imported_when_run(f"{jobs}.fouling", "fit_flux"),
            "MeasurePermeability": imported_when_run(f"{jobs}.fouling", "measure_permeability"),
            "TrainModel": imported_when_run(f"{jobs}.training", "train_model"),
            "TuneNetwork": imported_when_run(f"{jobs}.tuning", "tune_network"),
            "RunTrial": imported_when_run(f"{jobs}.trials", "run_trial"),
            "AnalysePlant": imported_when_run(f"{jobs}.plant", "analyse_plant"),
            "AnalyseSteps": imported_when_run(f"{jobs}.plant", "analyse_steps"),
        },
    )
