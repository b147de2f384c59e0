"""The jobs that analyse logs. Each fetches its tables, and hands its findings to the store.

Each imports its own analysis, since importing them all takes longer than most of them run.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.table import Table
from retentate.declared.options import (
    AnalysePlantOptions,
    AnalyseStepsOptions,
    CompareRunsOptions,
    FitBatchOptions,
    FitFluxOptions,
    MeasureCakeOptions,
    MeasurePermeabilityOptions,
    MeasureRecoveryOptions,
    NormaliseRoOptions,
    PermeateLogOptions,
    PlanDiafiltrationOptions,
    PressureLogOptions,
    SizeFilterOptions,
)
from retentate.declared.results import BatchResult
from retentate.runtime.job import Job, Outcome
from retentate.v1.catalog_pb2 import KIND_MODEL
from retentate.v1.prediction_pb2 import Signature, Variable


def fit_flux(options: FitFluxOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.fouling.analysis import analyse_fouling

    found = analyse_fouling(_table(options.log, job), options, job.seed, job.progress)
    result = found.details
    flux_lmh = found.tables["flux"]["flux_lmh"]
    forecast = found.tables["forecast"]
    ends_min = [result.start_min, result.end_min]
    volumes = np.interp(ends_min, forecast["time_min"], forecast["volume_l_m2"])
    signature = Signature(
        inputs=[_ranging("time_min", "min", ends_min)],
        outputs=[_ranging("flux_lmh", "LMH", flux_lmh), _ranging("volume_l_m2", "L/m2", volumes)],
    )
    settings = {"window_min": result.window_min, "time_zero": result.time_zero}
    return Outcome(**vars(found), settings=settings, signature=signature)


def measure_permeability(options: MeasurePermeabilityOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.permeability.analysis import analyse_permeability

    log, given = options.log, options.log.units
    if not options.steps:
        return Outcome(**vars(analyse_permeability(_tables(options, job), options, None)))
    steps, tables = job.table(options.steps), map(job.table, [log.dataset, *options.more_datasets])
    # One list of units serves both kinds of table.
    for_steps = {name: unit for name, unit in given.items() if steps.has(name)}
    logs = [
        t.with_units({n: u for n, u in given.items() if t.has(n) or n not in for_steps})
        for t in tables
    ]
    return Outcome(**vars(analyse_permeability(logs, options, steps.with_units(for_steps))))


def measure_cake(options: MeasureCakeOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.cake.analysis import analyse_cake

    return Outcome(**vars(analyse_cake(_tables(options, job), options)))


def size_filter(options: SizeFilterOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.sizing.analysis import analyse_sizing

    return Outcome(**vars(analyse_sizing(_table(options.log, job), options, job.seed)))


def fit_batch(options: FitBatchOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.batch.analysis import analyse_batch

    found, stored = analyse_batch(_tables(options, job), options, job.seed)
    result: BatchResult = found.details
    tested = [c for run in result.runs for c in (run.feed_concentration, run.final_concentration)]
    inputs = [_ranging("concentration", result.concentration_unit, tested)]
    if result.fouling_probability > 0.5:
        inputs.append(_ranging("time_min", "min", [0, stored.span_min]))
    for name, known in stored.conditions.items():
        if known.varied:
            label = "pressure_bar" if name == "pressure" else name
            inputs.append(_ranging(label, known.unit, [known.low, known.high]))
    output = _ranging("flux_lmh", "LMH", found.tables["flux"]["flux_lmh"])
    return Outcome(**vars(found), signature=Signature(inputs=inputs, outputs=[output]))


def plan_diafiltration(options: PlanDiafiltrationOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.batch.diafiltration import plan_batch
    from retentate.flux_model.domain.batch.stored import StoredBatch

    item = job.item(KIND_MODEL, options.model)
    if item.type != "concentration":
        raise InputError("A plan needs a model of flux against concentration, from `flux batch`.")
    stored = StoredBatch.from_files(partial(job.repository.read, item))
    return Outcome(**vars(plan_batch(stored, job.details(item), options)))


def compare_runs(options: CompareRunsOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.comparison.analysis import analyse_runs

    return Outcome(**vars(analyse_runs(_tables(options, job), options, job.progress)))


def measure_recovery(options: MeasureRecoveryOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.recovery.analysis import analyse_recovery

    return Outcome(**vars(analyse_recovery(_tables(options, job), options)))


def analyse_plant(options: AnalysePlantOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.plant.analysis import analyse_cycles

    table = _table(options.log, job)
    return Outcome(**vars(analyse_cycles(table, _events(options, job), options, job.progress)))


def normalise_ro(options: NormaliseRoOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.ro.analysis import analyse_ro

    return Outcome(
        **vars(analyse_ro(_table(options, job), _events(options, job), options, job.progress))
    )


def analyse_steps(options: AnalyseStepsOptions, job: Job) -> Outcome:
    from retentate.flux_model.domain.steps.analysis import analyse_step_test

    return Outcome(**vars(analyse_step_test(_table(options.log, job), options)))


def _table(log: PermeateLogOptions | PressureLogOptions | NormaliseRoOptions, job: Job) -> Table:
    return job.table(log.dataset, log.units)


def _events(options: AnalysePlantOptions | NormaliseRoOptions, job: Job) -> Table | None:
    return job.table(options.events) if options.events else None


def _tables(
    options: FitBatchOptions
    | CompareRunsOptions
    | MeasureCakeOptions
    | MeasurePermeabilityOptions
    | MeasureRecoveryOptions,
    job: Job,
) -> list[Table]:
    names = dict.fromkeys([options.log.dataset, *options.more_datasets])
    return [job.table(name, options.log.units) for name in names]


def _ranging(name: str, unit: str, values: Sequence[float] | Floats) -> Variable:
    return Variable(name=name, unit=unit, low=float(np.min(values)), high=float(np.max(values)))
