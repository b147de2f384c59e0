"""The rsm-designer service."""

from collections.abc import Callable

from retentate.rsm_designer.domain.surface import SurfaceModel
from retentate.runtime.loading import Service
from retentate.runtime.platform import Platform
from retentate.runtime.prediction import PredictApi, Predictor
from retentate.v1.prediction_pb2 import Signature
from retentate.v1.rsm_designer_pb2 import TryFitRequest, TryFitResponse


def _surface(read: Callable[[str], bytes], signature: Signature) -> Predictor:
    return SurfaceModel.from_json(read("model/surface.json")).predict


class TrialApi:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def try_fit(self, request: TryFitRequest) -> TryFitResponse:
        from retentate.rsm_designer.jobs.trial import try_fit

        return try_fit(request, self._platform.repository)


def create(platform: Platform) -> Service:
    predictions = PredictApi(platform.repository, {"surface": _surface}, follows_laws=False)
    return Service((predictions, TrialApi(platform)))
