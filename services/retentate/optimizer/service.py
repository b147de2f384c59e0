"""The optimizer service."""

from retentate.runtime.loading import Service
from retentate.runtime.platform import Platform
from retentate.runtime.validation import options_of
from retentate.v1.catalog_pb2 import FileChunk
from retentate.v1.optimizer_pb2 import OptimizeRequest, ProfileRequest, ProfileResponse


class OptimizerApi:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def trace_front(self, request: OptimizeRequest) -> FileChunk:
        from retentate.optimizer.jobs.optimize import trace_front

        return FileChunk(data=trace_front(options_of(request), request.job.seed, self._platform))

    def profile(self, request: ProfileRequest) -> ProfileResponse:
        from retentate.optimizer.jobs.profile import profile

        return profile(request, self._platform)


def create(platform: Platform) -> Service:
    return Service((OptimizerApi(platform),))
