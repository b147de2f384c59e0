"""What the distill commands have besides their analyses."""

import io
from typing import TYPE_CHECKING, Any

from retentate.client.result import Result
from retentate.core.errors import InfeasibleError
from retentate.declared.methods import DistillMethods
from retentate.runtime.channels import CALL_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1.distillation_model_pb2 import GetExampleCaseRequest
from retentate.v1.distillation_model_pb2_grpc import DistillationModelServiceStub
from retentate.v1.optimizer_pb2 import AIM_MAXIMIZE, Goal, OptimizeRequest
from retentate.v1.optimizer_pb2_grpc import OptimizerServiceStub

if TYPE_CHECKING:
    import pandas as pd


class Distill(DistillMethods):
    def __init__(self, run: Any, channels: Channels) -> None:
        super().__init__(run)
        self._channels = channels

    def example(self) -> str:
        """Returns the built-in case as a file to edit."""
        stub = DistillationModelServiceStub(self._channels.to("distillation-model"))
        with typed_errors():
            return stub.GetExampleCase(
                GetExampleCaseRequest(), timeout=CALL_TIMEOUT_S
            ).data.decode()


def front_tables(channels: Channels, model: Result) -> "dict[str, pd.DataFrame]":
    """Returns a still's front of purity against yield. Tracing it starts no job and stores nothing."""
    import pandas as pd

    if model.item.type != "distillation":
        return {}
    names = (model.details.yield_, model.details.purity)
    if not {output.name for output in model.item.signature.outputs} >= set(names):
        return {}
    goals = [Goal(name=name, aim=AIM_MAXIMIZE, low=0, high=1) for name in names]
    request = OptimizeRequest(models=[model.reference], goals=goals, pareto=True)
    request.job.seed = model.item.seed
    try:
        with typed_errors():
            front = OptimizerServiceStub(channels.to("optimizer")).TraceFront(
                request, timeout=CALL_TIMEOUT_S
            )
    except InfeasibleError:  # every run was above the degradation limit
        return {}
    return {"front": pd.read_parquet(io.BytesIO(front.data))}
