"""`flux batch`: flux against concentration, from runs that concentrated a feed."""

from dataclasses import replace
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.wording import figure
from retentate.declared.options import FitBatchOptions
from retentate.declared.results import BatchResult, BatchRun, Estimate
from retentate.flux_model.domain.batch.runs import BatchRuns, batch_runs
from retentate.flux_model.domain.batch.stored import StoredBatch
from retentate.flux_model.domain.findings import Findings, as_read, permeate_roles, roles
from retentate.flux_model.domain.fitting.batch_fit import BatchFit, fit_batch_model
from retentate.flux_model.domain.fitting.inference import band_of, estimate_of
from retentate.flux_model.domain.logs.unnamed import with_thermometer

# Fouling is separable from concentration if the interval of its share of the flux is narrower than this.
_SEPARABLE = 0.1


def analyse_batch(
    tables: list[Table], options: FitBatchOptions, seed: int
) -> tuple[Findings, StoredBatch]:
    log, tables[0] = with_thermometer(options.log, tables, strict=True)
    options = replace(options, log=log)
    read = batch_runs(tables, options)
    fit, runs = fit_batch_model(read.runs, seed), read.runs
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
    tested = np.quantile([(r.feed_concentration, r.final_concentration) for r in described], [0, 1])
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
        roles=permeate_roles(options.log)
        | roles(
            cross_flow=options.cross_flow,
            run=options.group,
            feed_concentration=options.feed_concentration,
            concentration=f"a mass balance on the feed tank, with a rejection of {options.rejection_pct:g}%",
        ),
        pressure_exponent=_exponent(stored, "pressure", tested),
        cross_flow_exponent=_exponent(stored, "cross_flow", tested),
    )
    shown = grid <= min(limit.high, 1.5 * limit.value)
    curve = {"concentration": grid[shown], **band_of("flux_lmh", clean[:, shown])}
    written = {"flux": _flux_table(read, fit), "curve": curve}
    unit = f" {read.unit}".rstrip()
    headline = (
        f"The flux would fall to zero at {figure(limit.value)}{unit} (95% interval {figure(limit.low)} to "
        f"{figure(limit.high)}), and diafiltration is quickest near "
        f"{figure(result.diafilter_at.value)}{unit}."
    )
    return Findings(result, headline, written, as_read(read.tables), stored.to_files()), stored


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
            "The data cannot separate the effect of concentration from fouling, because "
            f"concentration and time rise together. Fouling may have taken {100 * loss.low:.0f} to "
            f"{loss.high:.0%} of the flux, and the intervals allow for that. To separate the two, "
            "add a run with a different feed volume or concentration."
        )
    if misfit_pct > 6:
        cautions.append(
            f"The model misses the measured flux by {misfit_pct:.0f}%. If the runs had different "
            f"conditions, give {option('pressure')} and {option('cross_flow')}."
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
