"""The commands that search models."""

from collections.abc import Sequence

from retentate.client.jobs import Jobs, job_options
from retentate.client.requests import build
from retentate.client.result import Result, Stored, reference_of
from retentate.client.specs import Spec, Specs, by_name, parse_specs
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.runtime.channels import Channels
from retentate.v1 import optimizer_pb2
from retentate.v1.optimizer_pb2 import Goal, Range
from retentate.v1.optimizer_pb2_grpc import OptimizerServiceStub


class Optimizer:
    def __init__(self, channels: Channels, jobs: Jobs) -> None:
        self._channels = channels
        self._jobs = jobs

    def optimize(
        self,
        models: Stored | Sequence[Stored],
        *,
        maximize: Specs = (),
        minimize: Specs = (),
        targets: Specs = (),
        weights: Specs = (),
        importances: Specs = (),
        bounds: Specs = (),
        fixed: Specs = (),
        limits: Specs = (),
        integers: Sequence[str] = (),
        pareto: bool = False,
        suggest: int = 0,
        name: str = "",
        seed: int = 0,
    ) -> Result:
        """Finds the best settings, or raises InfeasibleError. Numbers are in the models' units."""
        goals = [
            *(
                build(Goal, name=s.name, aim=optimizer_pb2.AIM_MAXIMIZE, **s.ends("--maximize"))
                for s in parse_specs(maximize)
            ),
            *(
                build(Goal, name=s.name, aim=optimizer_pb2.AIM_MINIMIZE, **s.ends("--minimize"))
                for s in parse_specs(minimize)
            ),
            *map(_target, parse_specs(targets)),
        ]
        for field, specs in (("weight", weights), ("importance", importances)):
            given = by_name(specs, [goal.name for goal in goals], f"--{field}")
            for goal in goals:
                if goal.name in given:
                    setattr(goal, field, given[goal.name].number(f"--{field}"))
        request = build(
            optimizer_pb2.OptimizeRequest,
            job=job_options(name, seed),
            models=_references(models),
            goals=goals,
            bounds=[*map(_bound, parse_specs(bounds)), *map(_fixed, parse_specs(fixed))],
            limits=[
                build(Range, name=spec.name, **spec.ends("--limit")) for spec in parse_specs(limits)
            ],
            integers=integers,
            pareto=pareto,
            suggest=suggest,
        )
        return self._jobs.run(self._stub.Optimize, request)

    def plan_cleaning(
        self,
        model: Stored,
        *,
        downtime: str,
        water: str = "",
        recovery: str = "",
        max_time: str = "",
        name: str = "",
        seed: int = 0,
    ) -> Result:
        """Finds the filtration time between cleanings that gives a fouling model most net permeate."""
        request = build(
            optimizer_pb2.PlanCleaningRequest,
            job=job_options(name, seed),
            models=_references(model),
            downtime=downtime,
            water=water,
            recovery=recovery,
            max_time=max_time,
        )
        return self._jobs.run(self._stub.PlanCleaning, request)

    @property
    def _stub(self) -> OptimizerServiceStub:
        return OptimizerServiceStub(self._channels.to("optimizer"))


def _references(models: Stored | Sequence[Stored]) -> list[str]:
    listed = [models] if isinstance(models, str | Result) else models
    return list(map(reference_of, listed))


def _target(spec: Spec) -> Goal:
    fields = {1: ("best",), 3: ("low", "best", "high")}.get(len(spec.numbers))
    if not fields:
        raise InputError(f"Write --target for {quoted(spec.name)} as X=LOW:BEST:HIGH or X=BEST.")
    return build(
        Goal,
        name=spec.name,
        aim=optimizer_pb2.AIM_TARGET,
        **dict(zip(fields, spec.numbers, strict=True)),
    )


def _bound(spec: Spec) -> Range:
    if len(spec.numbers) == 1:
        return _fixed(spec)
    return build(
        Range, name=spec.name, **({"levels": spec.levels} if spec.levels else spec.ends("--bound"))
    )


def _fixed(spec: Spec) -> Range:
    if len(spec.levels) == 1:
        return Range(name=spec.name, levels=spec.levels)
    return Range(name=spec.name, low=spec.number("--fix"), high=spec.number("--fix"))
