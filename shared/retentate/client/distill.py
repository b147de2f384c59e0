"""The distill commands."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from retentate.client.catalog import Results
from retentate.client.datasets import Data, Datasets, ReadOptions
from retentate.client.jobs import Jobs, job_options
from retentate.client.optimizer import Optimizer
from retentate.client.requests import build
from retentate.client.result import Result
from retentate.core.errors import InfeasibleError, InputError, NotFoundError
from retentate.core.names import printable
from retentate.runtime.channels import CALL_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1 import distillation_model_pb2
from retentate.v1.distillation_model_pb2_grpc import DistillationModelServiceStub

if TYPE_CHECKING:
    import pandas as pd

_MAX_CASE_BYTES = 200 << 10


class Distill:
    def __init__(
        self,
        channels: Channels,
        datasets: Datasets,
        jobs: Jobs,
        optimizer: Optimizer,
        results: Results,
    ) -> None:
        self._channels = channels
        self._datasets = datasets
        self._jobs = jobs
        self._optimizer = optimizer
        self._results = results

    def fit(
        self,
        data: Data,
        *,
        case: str | Path | None = None,
        method: str = "",
        search: bool = False,
        name: str = "",
        seed: int = 0,
        **read: Unpack[ReadOptions],
    ) -> Result:
        """Stores a model of the runs. Its `tables["front"]` is the best purity at each yield."""
        request = build(
            distillation_model_pb2.FitDistillationRequest,
            job=job_options(name, seed),
            case=_case_file(case),
            method=method,
            search=search,
            units=read.get("units"),
        )
        request.dataset = self._datasets.reference(data, [], read)
        return self._jobs.run(self._stub.FitDistillation, request)

    def front_tables(self, model: Result) -> "dict[str, pd.DataFrame]":
        """Returns a model's front of purity against yield, which the optimizer traces when first asked."""
        item = model.item
        goals = [model.summary[key] for key in ("yield", "purity") if item.type == "distillation"]
        if not goals or not {output.name for output in item.signature.outputs} >= set(goals):
            return {}
        name = f"{item.name[:80]}-front-{item.version}"
        with suppress(NotFoundError):
            if list((front := self._results.open(name)).item.inputs) == [model.reference]:
                return {"front": front.tables["pareto"]}
        try:
            wanted = dict.fromkeys(goals, (0, 1))
            front = self._optimizer.optimize(
                model, maximize=wanted, pareto=True, name=name, seed=item.seed
            )
        except InfeasibleError:  # every run was above the degradation limit
            return {}
        return {"front": front.tables["pareto"]}

    def simulate(
        self, *, case: str | Path | None = None, temperatures: Sequence[str] = (), name: str = ""
    ) -> Result:
        """Gives every stream of the uncalibrated physical model."""
        request = build(
            distillation_model_pb2.SimulateDistillationRequest,
            job=job_options(name, 0),
            case=_case_file(case),
            temperatures=temperatures,
        )
        return self._jobs.run(self._stub.SimulateDistillation, request)

    def example(self) -> str:
        """Returns the built-in case as a file to edit."""
        request = distillation_model_pb2.GetExampleCaseRequest()
        with typed_errors():
            return self._stub.GetExampleCase(request, timeout=CALL_TIMEOUT_S).data.decode()

    @property
    def _stub(self) -> DistillationModelServiceStub:
        return DistillationModelServiceStub(self._channels.to("distillation-model"))


def _case_file(path: str | Path | None) -> distillation_model_pb2.CaseFile | None:
    if path is None:
        return None
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_CASE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not 0 < len(data) <= _MAX_CASE_BYTES:
        raise InputError(f"{path} is empty, or over {_MAX_CASE_BYTES >> 10} KiB.")
    return distillation_model_pb2.CaseFile(name=printable(Path(path).name), data=data)
