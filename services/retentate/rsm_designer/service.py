"""The rsm-designer service."""

from collections.abc import Callable

from retentate.rsm_designer.domain.surface import SurfaceModel
from retentate.runtime.loading import Service
from retentate.runtime.platform import Platform
from retentate.runtime.prediction import PredictApi, Predictor
from retentate.v1.prediction_pb2 import Signature


def _surface(read: Callable[[str], bytes], signature: Signature) -> Predictor:
    return SurfaceModel.from_json(read("model/surface.json")).predict


def create(platform: Platform) -> Service:
    return Service((PredictApi(platform.repository, {"surface": _surface}, follows_laws=False),))
