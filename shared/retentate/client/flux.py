"""The flux commands. Quantities are text with a unit, such as "45 psi"."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack, cast

from retentate.client.datasets import Data, Datasets, ReadOptions
from retentate.client.jobs import Jobs, job_options
from retentate.client.requests import Request, build
from retentate.client.result import Result
from retentate.core.errors import InputError
from retentate.runtime.channels import Channels
from retentate.v1 import flux_model_pb2
from retentate.v1.flux_model_pb2_grpc import FluxModelServiceStub


class PressureLogOptions(ReadOptions, total=False):
    """Where the log records flux and pressure, and how to read it. `start` is `--from`."""

    time: str
    interval: str
    flux: str
    pressure: str
    temperature: str
    area: str
    start: str
    until: str


class LogOptions(PressureLogOptions, total=False):
    """The same for a run whose permeate may be logged as mass or volume."""

    mass: str
    volume: str
    window: str
    density: str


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
            log=self._log(data, log, feed_concentration, permeate_concentration),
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
            shared = ("units", "decimal", "date_order", "time_zone")
            options = cast(ReadOptions, {key: value for key, value in log.items() if key in shared})
            pressure = log.get("pressure") or "Pressure"
            request.steps = self._datasets.reference(steps, [pressure], options)
        return self._jobs.run(self._stub.MeasurePermeability, request)

    def train(
        self,
        data: Data,
        *,
        target: str,
        inputs: Sequence[str] = (),
        time: str = "",
        group: str = "",
        method: str = "auto",
        hidden: Sequence[int] = (),
        activation: str = "",
        trainer: str = "",
        epochs: int | None = None,
        learning_rate: float | None = None,
        momentum: float | None = None,
        restarts: int | None = None,
        search: bool = False,
        test: "Data | None" = None,
        feed_volume: str = "",
        pressure: str = "",
        name: str = "",
        seed: int = 0,
        **read: Unpack[ReadOptions],
    ) -> Result:
        """Learns `target` from `inputs` and `time`, validated by run or forward in time."""
        network = build(
            flux_model_pb2.NetworkSettings,
            hidden=hidden,
            activation=activation,
            trainer=trainer,
            epochs=epochs,
            learning_rate=learning_rate,
            momentum=momentum,
            restarts=restarts,
        )
        request = build(
            flux_model_pb2.TrainModelRequest,
            job=job_options(name, seed),
            data=self._training_data(data, target, inputs, time, group, read),
            method=method,
            network=network,
            search=search,
            feed_volume=feed_volume,
            pressure=pressure,
        )
        if test is not None:
            request.test_dataset = self._datasets.reference(test, [target], read)
        return self._jobs.run(self._stub.TrainModel, request)

    def tune(
        self,
        data: Data,
        *,
        target: str,
        inputs: Sequence[str] = (),
        time: str = "",
        group: str = "",
        method: str = "rsm",
        random_split: bool = False,
        name: str = "",
        seed: int = 0,
        **read: Unpack[ReadOptions],
    ) -> Result:
        """Chooses a network's settings by designed trials. Calling it again reuses finished trials."""
        request = build(
            flux_model_pb2.TuneNetworkRequest,
            job=job_options(name, seed),
            data=self._training_data(data, target, inputs, time, group, read),
            method=method,
            random_split=random_split,
        )
        return self._jobs.run(self._stub.TuneNetwork, request)

    def plant(
        self,
        data: Data,
        *,
        status: str = "",
        filtering: str = "",
        tmp_limit: str = "",
        name: str = "",
        seed: int = 0,
        **log: Unpack[PressureLogOptions],
    ) -> Result:
        """Finds the cycles and fouling rates in a constant-flux plant's log."""
        request = build(
            flux_model_pb2.AnalysePlantRequest,
            job=job_options(name, seed),
            log=self._located(
                flux_model_pb2.PressureLog, data, log, ("time", "flux", "pressure"), status
            ),
            status=status,
            filtering=filtering,
            tmp_limit=tmp_limit,
        )
        return self._jobs.run(self._stub.AnalysePlant, request)

    def steps(
        self,
        data: Data,
        *,
        threshold: str = "",
        name: str = "",
        seed: int = 0,
        **log: Unpack[PressureLogOptions],
    ) -> Result:
        """Finds the critical and limiting flux from a flux-step or pressure-step test."""
        request = build(
            flux_model_pb2.AnalyseStepsRequest,
            job=job_options(name, seed),
            log=self._located(flux_model_pb2.PressureLog, data, log, ("time", "flux", "pressure")),
            threshold=threshold,
        )
        return self._jobs.run(self._stub.AnalyseSteps, request)

    @property
    def _stub(self) -> FluxModelServiceStub:
        return FluxModelServiceStub(self._channels.to("flux-model"))

    def _log(self, data: Data, options: LogOptions, *others: str) -> flux_model_pb2.PermeateLog:
        readings = ("flux", "mass", "volume")
        if sum(bool(options.get(key)) for key in readings) > 1:
            raise InputError("Give only one of --flux, --mass and --volume.")
        return self._located(
            flux_model_pb2.PermeateLog, data, options, ("time", *readings), *others
        )

    def _located(
        self,
        kind: type[Request],
        data: Data,
        options: Mapping[str, Any],
        columns: Sequence[str],
        *others: str,
    ) -> Request:
        """Stores the data, and builds the message that says where in it things are.

        `columns` are the options that must name columns, and `others` values that may.
        """
        own = kind.DESCRIPTOR.fields_by_name
        read = {key: value for key, value in options.items() if key == "units" or key not in own}
        needed = [str(options.get(key) or "") for key in columns]
        maybe = [
            str(text) for text in (*map(options.get, ("pressure", "temperature")), *others) if text
        ]
        dataset = self._datasets.reference(data, needed, cast(ReadOptions, read), maybe)
        return build(
            kind, dataset=dataset, **{k: v for k, v in options.items() if k in own and v != ""}
        )

    def _training_data(
        self,
        data: Data,
        target: str,
        inputs: Sequence[str],
        time: str,
        group: str,
        read: ReadOptions,
    ) -> flux_model_pb2.TrainingData:
        message = build(
            flux_model_pb2.TrainingData,
            target=target,
            inputs=inputs,
            time=time,
            group=group,
            units=read.get("units"),
        )
        message.dataset = self._datasets.reference(
            data, [target, time, *message.inputs], read, [group]
        )
        return message
