"""The calls behind the workbench's live pages. They answer at once, and only `keep_fit` stores anything."""

import uuid
from typing import TYPE_CHECKING

from retentate.client.jobs import Jobs
from retentate.runtime.channels import CALL_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1.optimizer_pb2 import ProfileRequest, ProfileResponse
from retentate.v1.optimizer_pb2_grpc import OptimizerServiceStub

if TYPE_CHECKING:
    from retentate.v1.rsm_designer_pb2 import FitSurfaceRequest, TryFitRequest, TryFitResponse
    from retentate.v1.rsm_designer_pb2_grpc import RsmDesignerServiceStub


class Exploring:
    def __init__(self, channels: Channels, jobs: Jobs) -> None:
        self._channels = channels
        self._jobs = jobs

    def profile(self, request: ProfileRequest) -> ProfileResponse:
        """Returns what stored models say around one setting."""
        with typed_errors():
            stub = OptimizerServiceStub(self._channels.to("optimizer"))
            return stub.Profile(request, timeout=CALL_TIMEOUT_S)

    def try_fit(self, request: "TryFitRequest") -> "TryFitResponse":
        """Returns what `rsm fit` would find."""
        with typed_errors():
            return self._designer.TryFit(request, timeout=CALL_TIMEOUT_S)

    def keep_fit(self, request: "FitSurfaceRequest") -> str:
        """Starts the job that stores a fit, and returns its id."""
        request.job.request_id = uuid.uuid4().hex
        return self._jobs.start(lambda: self._jobs.run(self._designer.FitSurface, request))

    @property
    def _designer(self) -> "RsmDesignerServiceStub":
        from retentate.v1.rsm_designer_pb2_grpc import RsmDesignerServiceStub

        return RsmDesignerServiceStub(self._channels.to("rsm-designer"))
