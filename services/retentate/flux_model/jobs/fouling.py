"""The FitFlux and MeasurePermeability jobs."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from retentate.core.marks import how_read
from retentate.core.table import columns_to_parquet
from retentate.core.wording import figure
from retentate.flux_model.domain.fouling.analysis import Analysis, FitOptions, analyse
from retentate.flux_model.domain.logs.run import LogOptions, Run
from retentate.flux_model.domain.logs.series import REASONS
from retentate.flux_model.domain.transport import permeability
from retentate.runtime.job import Job, Outcome, columns_of
from retentate.runtime.messages import options_from
from retentate.v1.flux_model_pb2 import FitFluxRequest, MeasurePermeabilityRequest, PermeateLog
from retentate.v1.prediction_pb2 import Signature, Variable

_PLOTTED_READINGS = 4000
_LISTED = 200


def fit_flux(request: FitFluxRequest, job: Job) -> Outcome:
    concentrations = (request.feed_concentration, request.permeate_concentration)
    run = _run(request.log, job, concentrations)
    analysis = analyse(run, options_from(request, FitOptions), job.progress)
    series, curve = analysis.series, analysis.model.curve
    flux_lmh = analysis.measured["flux_lmh"]
    start_min, end_min = series.start_min[series.kept][0], series.end_min[series.kept][-1]
    horizon_min = 2 * end_min - start_min
    later, low, high = (figure(v[0]) for v in curve.flux_at(np.array([horizon_min])))
    headline = (
        f"Flux went from {figure(flux_lmh[0])} to {figure(flux_lmh[-1])} LMH in "
        f"{figure(end_min - start_min)} min. At {figure(horizon_min)} min, expect {later} LMH "
        f"(95% interval {low} to {high})."
    )
    summary = {
        "time_zero": run.timeline.describe(run.origin_min),
        "start_min": start_min,
        "end_min": end_min,
        "area_m2": run.area_m2,
        "window_min": series.window_min,
        "first": {name: values[0] for name, values in analysis.measured.items()},
        "last": {name: values[-1] for name, values in analysis.measured.items()},
        "values_kept": len(flux_lmh),
        "values_left_out": int((~series.kept).sum()),
        "left_out": series.left_out()[:_LISTED],
        "spikes_dropped": series.spike_count,
        "blank_row_count": len(run.blank_rows),
        "blank_rows": run.blank_rows[:_LISTED],
        "mechanism": analysis.diagnosis,
        "forecast_weights": analysis.model.weight_by_law,
        "backtest": analysis.backtest and analysis.backtest[0],
        "cautions": analysis.cautions,
        **analysis.answers,
        **how_read(run.table),
    }
    volumes = curve.volume_at(np.array([start_min, end_min]))[0]
    signature = Signature(
        inputs=[Variable(name="time_min", unit="min", low=start_min, high=end_min)],
        outputs=[
            Variable(name="flux_lmh", unit="LMH", low=flux_lmh.min(), high=flux_lmh.max()),
            Variable(name="volume_l_m2", unit="L/m2", low=volumes[0], high=volumes[1]),
        ],
    )
    return Outcome(
        "fouling",
        headline,
        summary,
        _fouling_tables(run, analysis, end_min),
        settings={"window_min": series.window_min, "time_zero": summary["time_zero"]},
        files={"model/curve.parquet": columns_to_parquet(asdict(curve))},
        signature=signature,
    )


def _fouling_tables(run: Run, analysis: Analysis, end_min: float) -> dict[str, dict[str, Any]]:
    series, curve = analysis.series, analysis.model.curve
    parameters = [
        {"law": law.name, "probability": law.probability, "error_pct": law.error_pct}
        | {"parameter": name, **asdict(estimate)}
        for law in analysis.diagnosis.laws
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
        tables["backtest"] = analysis.backtest[1]
    if run.cumulative:
        every = len(run.time_min) // _PLOTTED_READINGS + 1
        tables["readings"] = {
            "time_min": run.time_min[::every],
            "reading_l_m2": run.readings[::every],
        }
    return tables


def measure_permeability(request: MeasurePermeabilityRequest, job: Job) -> Outcome:
    units = dict(request.log.units)
    if request.steps:
        listed = job.table(request.steps)
        # One list of units serves both tables.
        for_steps = {name: unit for name, unit in units.items() if listed.has(name)}
        log = job.table(request.log.dataset)
        for_log = {n: unit for n, unit in units.items() if log.has(n) or n not in for_steps}
        run = Run(log.with_units(for_log), options_from(request.log, LogOptions))
        steps = permeability.listed_steps(run, listed.with_units(for_steps))
    else:
        run = _run(request.log, job)
        steps = permeability.logged_steps(run)
    result = permeability.fit_permeability(run, steps)
    slope = result.permeability_lmh_bar
    interval = f" (95% interval {figure(slope.low)} to {figure(slope.high)})"
    headline = (
        f"The permeability is {figure(slope.value)} LMH/bar"
        f"{interval if np.isfinite(slope.low) else ''}, "
        f"from {len(steps['flux_lmh'])} pressure steps."
    )
    return Outcome("permeability", headline, asdict(result) | how_read(run.table), {"steps": steps})


def _run(log: PermeateLog, job: Job, conditions: Sequence[str] = ()) -> Run:
    table = job.table(log.dataset).with_units(log.units)
    return Run(table, options_from(log, LogOptions), conditions)
