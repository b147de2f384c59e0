"""The rsm commands."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from retentate.client.datasets import Data, Datasets, ReadOptions
from retentate.client.jobs import Jobs, job_options
from retentate.client.requests import build
from retentate.client.result import Result
from retentate.client.specs import Specs, by_name, parse_specs
from retentate.runtime.channels import Channels
from retentate.v1 import rsm_designer_pb2
from retentate.v1.rsm_designer_pb2_grpc import RsmDesignerServiceStub


class Rsm:
    def __init__(self, channels: Channels, datasets: Datasets, jobs: Jobs) -> None:
        self._channels = channels
        self._datasets = datasets
        self._jobs = jobs

    def design(
        self,
        factors: Specs,
        *,
        responses: Sequence[str] = (),
        design: str = "ccd",
        alpha: str = "",
        integers: Sequence[str] = (),
        limits: Specs = (),
        constraints: Sequence[str] = (),
        centre_points: int | None = None,
        blocks: int = 1,
        runs: int = 0,
        levels: int = 0,
        resolution: int = 0,
        model: str = "",
        name: str = "",
        seed: int = 0,
    ) -> Result:
        """Plans the runs. Fill in the result's `tables["run_sheet"]`, and pass it to `fit`."""
        request = build(
            rsm_designer_pb2.CreateDesignRequest,
            job=job_options(name, seed),
            factors=_factors(factors, integers, limits),
            responses=responses,
            design=design,
            alpha=alpha,
            constraints=constraints,
            centre_points=centre_points,
            blocks=blocks,
            runs=runs,
            levels=levels,
            resolution=resolution,
            model=model,
        )
        return self._jobs.run(self._stub.CreateDesign, request)

    def fit(
        self,
        data: Data,
        *,
        responses: Sequence[str] = (),
        factors: Specs = (),
        integers: Sequence[str] = (),
        block: str = "",
        model: str = "",
        terms: Sequence[str] = (),
        transform: str | Mapping[str, str] = "",
        shift: float = 0.0,
        reduce: bool = False,
        name: str = "",
        seed: int = 0,
        **read: Unpack[ReadOptions],
    ) -> Result:
        """Fits a surface to each response. A filled-in run sheet needs no other argument."""
        request = build(
            rsm_designer_pb2.FitSurfaceRequest,
            job=job_options(name, seed),
            responses=responses,
            factors=_factors(factors, integers, ()),
            block=block,
            model=model,
            terms=terms,
            transforms=transform if isinstance(transform, Mapping) else {"": str(transform)},
            shift=shift,
            reduce=reduce,
            units=read.get("units"),
        )
        numeric = [factor.name for factor in request.factors if not factor.levels]
        # The column's name picks a workbook's run sheet from among its other sheets.
        needed, preferred = [*request.responses, *numeric], ["design (do not edit)"]
        request.dataset = self._datasets.reference(data, needed, read, preferred)
        return self._jobs.run(self._stub.FitSurface, request)

    @property
    def _stub(self) -> RsmDesignerServiceStub:
        return RsmDesignerServiceStub(self._channels.to("rsm-designer"))


def _factors(
    factors: Specs, integers: Sequence[str], limits: Specs
) -> list[rsm_designer_pb2.Factor]:
    specs = parse_specs(factors)
    names = [spec.name for spec in specs]
    whole, hard = by_name(integers, names, "--integer"), by_name(limits, names, "--limit")
    messages = []
    for spec in specs:
        fields = {"levels": spec.levels} if len(spec.levels) > 1 else spec.ends("--factor")
        ends = hard[spec.name].ends("--limit") if spec.name in hard else {}
        messages.append(
            build(
                rsm_designer_pb2.Factor,
                name=spec.name,
                integer=spec.name in whole,
                hard_min=ends.get("low"),
                hard_max=ends.get("high"),
                **fields,
            )
        )
    return messages
