"""The FitFlux and MeasurePermeability jobs."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from retentate.core.table import columns_to_parquet
from retentate.core.wording import figure
from retentate.declared.options import FitFluxOptions, MeasurePermeabilityOptions
from retentate.flux_model.domain.fouling.analysis import Analysis, analyse
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.series import REASONS
from retentate.flux_model.domain.transport import permeability
from retentate.flux_model.jobs.pressures import permeate_roles
from retentate.runtime.job import Job, Outcome, columns_of
from retentate.v1.prediction_pb2 import Signature, Variable

_PLOTTED_READINGS = 4000


def fit_flux(options: FitFluxOptions, job: Job) -> Outcome:
    table = job.table(options.log.dataset, options.log.units)
    run = Run(table, options.log, (options.feed_concentration, options.permeate_concentration))
    analysis = analyse(run, options, job.seed, job.progress)
    result, curve, flux_lmh = analysis.result, analysis.model.curve, analysis.measured["flux_lmh"]
    start_min, end_min = result.start_min, result.end_min
    horizon_min = 2 * end_min - start_min
    later, low, high = (figure(round(v[0], 9)) for v in curve.flux_at(np.array([horizon_min])))
    headline = (
        f"Flux went from {figure(flux_lmh[0])} to {figure(flux_lmh[-1])} LMH in "
        f"{figure(end_min - start_min)} min. At {figure(horizon_min)} min, expect {later} LMH "
        f"(95% interval {low} to {high})."
    )
    if (empty_min := result.feed_empty_min or np.inf) <= horizon_min:
        headline = (
            f"{headline.partition(' At ')[0]} The feed runs out at about {figure(empty_min)} min."
        )
    volumes = curve.volume_at(np.array([start_min, end_min]))[0]
    signature = Signature(
        inputs=[Variable(name="time_min", unit="min", low=start_min, high=end_min)],
        outputs=[
            Variable(name="flux_lmh", unit="LMH", low=flux_lmh.min(), high=flux_lmh.max()),
            Variable(name="volume_l_m2", unit="L/m2", low=volumes[0], high=volumes[1]),
        ],
    )
    return Outcome(
        replace(result, roles=permeate_roles(run.options) | {**result.roles}),
        headline,
        _fouling_tables(run, analysis, end_min),
        settings={"window_min": result.window_min, "time_zero": result.time_zero},
        files={"model/curve.parquet": columns_to_parquet(asdict(curve))},
        signature=signature,
        read=run.table,
    )


def _fouling_tables(run: Run, analysis: Analysis, end_min: float) -> dict[str, dict[str, Any]]:
    series, curve = analysis.series, analysis.model.curve
    parameters = [
        {"law": law.name, "probability": law.probability, "error_pct": law.error_pct}
        | {"parameter": name, **asdict(estimate)}
        for law in analysis.result.mechanism.laws
        for name, estimate in law.parameters.items()
    ]
    tables: dict[str, dict[str, Any]] = {
        "flux": analysis.measured,
        "left_out": {
            "time_min": series.time_min[~series.kept],
            "flux_lmh": series.flux_lmh[~series.kept],
            "reason": np.array(REASONS)[series.labels[~series.kept]],
        },
        "forecast": {
            name: values[curve.time_min <= 3 * end_min] for name, values in asdict(curve).items()
        },
        "laws": columns_of(parameters),
    }
    if analysis.backtest:
        tables["backtest"] = analysis.backtest
    if run.cumulative:
        every = len(run.time_min) // _PLOTTED_READINGS + 1
        tables["readings"] = {
            "time_min": run.time_min[::every],
            "reading_l_m2": run.readings[::every],
        }
    return tables


def measure_permeability(options: MeasurePermeabilityOptions, job: Job) -> Outcome:
    log, units = options.log, options.log.units
    if options.steps:
        listed, table = job.table(options.steps), job.table(log.dataset)
        # One list of units serves both tables.
        for_steps = {name: unit for name, unit in units.items() if listed.has(name)}
        for_log = {n: unit for n, unit in units.items() if table.has(n) or n not in for_steps}
        run = Run(table.with_units(for_log), log)
        steps = permeability.listed_steps(run, listed.with_units(for_steps))
    else:
        steps = permeability.logged_steps(run := Run(job.table(log.dataset, units), log))
    result = permeability.fit_permeability(run, steps)
    slope = result.permeability_lmh_bar
    interval = f" (95% interval {figure(slope.low)} to {figure(slope.high)})"
    headline = (
        f"The permeability is {figure(slope.value)} LMH/bar"
        f"{interval if np.isfinite(slope.low) else ''}, "
        f"from {len(steps['flux_lmh'])} pressure steps."
    )
    return Outcome(result, headline, {"steps": steps}, read=run.table)
