"""The FitBatch job."""

from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.options import FitBatchOptions
from retentate.declared.results import BatchResult, BatchRun, Estimate
from retentate.flux_model.domain.batch.fit import BatchFit, fit_batch_model
from retentate.flux_model.domain.batch.runs import BatchRuns, batch_runs
from retentate.flux_model.domain.batch.stored import StoredBatch
from retentate.flux_model.domain.inference import estimate_of
from retentate.flux_model.jobs.pressures import as_read, permeate_roles, roles
from retentate.runtime.job import Job, Outcome
from retentate.v1.prediction_pb2 import Signature, Variable

# All were chosen by judgement.
_SEPARABLE = 0.1  # the widest interval of the loss to fouling that still says how much there is
_POOR_FIT_PCT = 6


def fit_batch(options: FitBatchOptions, job: Job) -> Outcome:
    log = options.log
    tables = [
        job.table(name, log.units) for name in dict.fromkeys([log.dataset, *options.more_datasets])
    ]
    read = batch_runs(tables, options)
    job.progress(0.3, "Fitting the models")
    fit, runs = fit_batch_model(read.runs, job.seed), read.runs
    stored = StoredBatch(
        fit.model, max(run.points.span_min for run in runs), read.conditions(fit.varied)
    )
    described = [
        BatchRun(
            name,
            run.feed_concentration,
            float(run.concentration(np.array(min(run.end_l_m2, 0.999 * run.feed_l_m2)))),
            run.points.span_min,
            pressure_bar=run.pressure if "pressure" in stored.conditions else None,
            cross_flow=run.cross_flow if "cross_flow" in stored.conditions else None,
        )
        for name, run in zip(read.names, runs, strict=True)
    ]
    tested = np.array(
        [
            min(r.feed_concentration for r in described),
            max(r.final_concentration for r in described),
        ]
    )
    limit = estimate_of(fit.model.limit_at(stored.relative("pressure"))[:, 0])
    grid = np.geomspace(tested[0] / 2, min(limit.high, 100 * tested[1]), 400)
    clean = stored.clean_flux(grid)
    loss = estimate_of(1 - fit.model.unfouled(np.array([stored.span_min]))[:, 0])
    logs = np.log(np.concatenate([run.points.flux_lmh for run in runs]))
    misfit_pct = 100 * float(np.std(logs - fit.drawn.fitted))
    result = BatchResult(
        read.unit,
        options.rejection_pct / 100,
        runs=described,
        limiting_concentration=limit,
        mass_transfer_lmh=estimate_of(
            -np.diff(stored.clean_flux(tested))[:, 0] / np.ptp(np.log(tested))
        ),
        diafilter_at=estimate_of(grid[(clean * grid).argmax(axis=1)]),
        fouling_loss=loss,
        fouling_probability=fit.fouling_probability,
        separable=bool(loss.high - loss.low < _SEPARABLE),
        laws=dict(sorted(fit.drawn.probabilities.items(), key=lambda entry: -entry[1])),
        misfit_pct=misfit_pct,
        cautions=read.cautions + _cautions(loss, misfit_pct),
        roles=permeate_roles(log)
        | roles(
            cross_flow=options.cross_flow,
            run=options.group,
            feed_concentration=options.feed_concentration,
        )
        | {
            "concentration": (
                f"a mass balance on the feed tank, with a rejection of {options.rejection_pct:g}%"
            )
        },
        pressure_exponent=_exponent(stored, "pressure", tested),
        cross_flow_exponent=_exponent(stored, "cross_flow", tested),
    )
    shown = grid <= min(limit.high, 1.5 * limit.value)
    low, middle, high = np.quantile(clean[:, shown], [0.025, 0.5, 0.975], axis=0)
    written = {
        "flux": _flux_table(read, fit),
        "curve": {
            "concentration": grid[shown],
            "flux_lmh": middle,
            "flux_lmh_low": low,
            "flux_lmh_high": high,
        },
    }
    unit = f" {read.unit}".rstrip()
    headline = (
        f"The flux would fall to zero at {figure(limit.value)}{unit} (95% interval {figure(limit.low)} to "
        f"{figure(limit.high)}), and diafiltration is quickest near "
        f"{figure(result.diafilter_at.value)}{unit}."
    )
    signature = _signature(stored, result, tested, np.exp(logs))
    return Outcome(
        result,
        headline,
        written,
        files=stored.to_files(),
        signature=signature,
        read=as_read(read.tables),
    )


def _exponent(stored: StoredBatch, name: str, tested: Floats) -> Estimate | None:
    if name not in stored.conditions or not (condition := stored.conditions[name]).varied:
        return None
    ends = np.array([condition.low, condition.high])
    settings = {
        key: stored.relative(key, ends if key == name else None)
        for key in ("pressure", "cross_flow")
    }
    flux = stored.model.clean_flux(np.full(2, np.sqrt(tested.prod())), **settings)
    return estimate_of(np.diff(np.log(np.maximum(flux, 1e-9)))[:, 0] / np.ptp(np.log(ends)))


def _cautions(loss: Estimate, misfit_pct: float) -> list[str]:
    cautions = []
    if loss.high - loss.low >= _SEPARABLE:
        cautions.append(
            "Concentration and time rise together here, so the data cannot separate them: fouling may "
            f"account for {100 * loss.low:.0f} to {loss.high:.0%} of the flux. The intervals allow for that. "
            "Another run, with a different feed volume or concentration, would settle it."
        )
    if misfit_pct > _POOR_FIT_PCT:
        cautions.append(
            f"The model is off by {misfit_pct:.0f}%. If the runs' conditions differ, "
            f"give {option('pressure')} "
            f"and {option('cross_flow')}."
        )
    return cautions


def _flux_table(read: BatchRuns, fit: BatchFit) -> dict[str, Any]:
    points = [run.points for run in read.runs]
    time_min = np.concatenate([own.time_min for own in points])
    flux_lmh = np.concatenate([own.flux_lmh for own in points])
    return {
        "run": np.repeat(read.names, [len(own.time_min) for own in points]),
        "time_min": time_min,
        "concentration": np.concatenate(
            [run.concentration(run.points.permeate_l_m2) for run in read.runs]
        ),
        "flux_lmh": flux_lmh,
        "fitted_lmh": np.exp(fit.drawn.fitted),
    }


def _signature(
    stored: StoredBatch, result: BatchResult, tested: Floats, flux_lmh: Floats
) -> Signature:
    inputs = [
        Variable(
            name="concentration", unit=result.concentration_unit, low=tested[0], high=tested[1]
        )
    ]
    if result.fouling_probability > 0.5:
        inputs.append(Variable(name="time_min", unit="min", low=0, high=stored.span_min))
    for name, condition in stored.conditions.items():
        if condition.varied:
            name += "_bar" * (name == "pressure")
            inputs.append(
                Variable(name=name, unit=condition.unit, low=condition.low, high=condition.high)
            )
    output = Variable(name="flux_lmh", unit="LMH", low=flux_lmh.min(), high=flux_lmh.max())
    return Signature(inputs=inputs, outputs=[output])
