"""The flux commands. Quantities are text with a unit, such as "45 psi"."""

from collections.abc import Sequence
from typing import TypedDict, Unpack, cast

from retentate.client.datasets import Data, Datasets, ReadOptions
from retentate.client.jobs import Jobs, job_options
from retentate.client.requests import build
from retentate.client.result import Result
from retentate.core.errors import InputError
from retentate.runtime.channels import Channels
from retentate.v1 import flux_model_pb2
from retentate.v1.flux_model_pb2_grpc import FluxModelServiceStub


class _LogFields(TypedDict, total=False):
    time: str
    flux: str
    mass: str
    volume: str
    area: str
    start: str
    until: str
    window: str
    pressure: str
    temperature: str
    density: str


class LogOptions(_LogFields, ReadOptions, total=False):
    """Where the log records the permeate, and how to read it. `start` is `--from`."""


class Flux:
    def __init__(self, channels: Channels, datasets: Datasets, jobs: Jobs) -> None:
        self._channels = channels
        self._datasets = datasets
        self._jobs = jobs

    def fit(
        self,
        data: Data,
        *,
        thresholds: Sequence[str] = (),
        volume_times: Sequence[str] = (),
        batch_volume: str = "",
        batch_time: str = "",
        clean_permeability: str = "",
        rinsed_permeability: str = "",
        feed_concentration: str = "",
        permeate_concentration: str = "",
        feed_volume: str = "",
        name: str = "",
        seed: int = 0,
        **log: Unpack[LogOptions],
    ) -> Result:
        """Fits the fouling laws to a constant-pressure run, and stores a model of its flux."""
        request = build(
            flux_model_pb2.FitFluxRequest,
            job=job_options(name, seed),
            log=self._log(data, log),
            thresholds=thresholds,
            volume_times=volume_times,
            batch_volume=batch_volume,
            batch_time=batch_time,
            clean_permeability=clean_permeability,
            rinsed_permeability=rinsed_permeability,
            feed_concentration=feed_concentration,
            permeate_concentration=permeate_concentration,
            feed_volume=feed_volume,
        )
        return self._jobs.run(self._stub.FitFlux, request)

    def permeability(
        self,
        data: Data,
        *,
        steps: "Data | None" = None,
        name: str = "",
        seed: int = 0,
        **log: Unpack[LogOptions],
    ) -> Result:
        """Finds the permeability from the log's pressure column, or from a table of steps."""
        request = flux_model_pb2.MeasurePermeabilityRequest(
            job=job_options(name, seed), log=self._log(data, log)
        )
        if steps is not None:
            shared = ("units", "decimal", "date_order")
            options = cast(ReadOptions, {key: value for key, value in log.items() if key in shared})
            pressure = log.get("pressure") or "Pressure"
            request.steps = self._datasets.reference(steps, [pressure], options)
        return self._jobs.run(self._stub.MeasurePermeability, request)

    @property
    def _stub(self) -> FluxModelServiceStub:
        return FluxModelServiceStub(self._channels.to("flux-model"))

    def _log(self, data: Data, options: LogOptions) -> flux_model_pb2.PermeateLog:
        fields = {
            key: str(value)
            for key, value in options.items()
            if key in _LogFields.__annotations__ and value not in ("", None)
        }
        readings = [fields[key] for key in ("flux", "mass", "volume") if key in fields]
        if "time" not in fields or len(readings) != 1:
            raise InputError(
                "Name the time column with --time, and one of --flux, --mass, --volume."
            )
        read = cast(
            ReadOptions, {k: v for k, v in options.items() if k not in _LogFields.__annotations__}
        )
        dataset = self._datasets.reference(data, [fields["time"], *readings], read)
        return build(
            flux_model_pb2.PermeateLog, dataset=dataset, units=options.get("units"), **fields
        )
