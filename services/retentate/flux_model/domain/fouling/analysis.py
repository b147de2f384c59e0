"""The whole fouling analysis of one run."""

from dataclasses import dataclass

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress, ignore_progress
from retentate.core.wording import figure
from retentate.declared.options import FitFluxOptions
from retentate.declared.results import FoulingResult, Resistances
from retentate.flux_model.domain.fouling import planning
from retentate.flux_model.domain.fouling.backtest import backtest
from retentate.flux_model.domain.fouling.mechanism import diagnose
from retentate.flux_model.domain.fouling.model import FoulingModel, fit_model, running_time
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.screening import find_steps
from retentate.flux_model.domain.logs.series import FluxSeries
from retentate.flux_model.domain.transport import properties

_LISTED = 200
# A run gets a caution beyond these limits, which were chosen by judgement.
_MAX_PRESSURE_CHANGE, _MAX_TEMPERATURE_SPAN_C, _MIN_KEPT_SHARE = 0.1, 3.0, 0.8


@dataclass(frozen=True)
class Analysis:
    """`measured` has one row for each flux value that was kept, and `backtest` for each withheld."""

    result: FoulingResult
    series: FluxSeries
    measured: dict[str, Floats]
    model: FoulingModel
    backtest: dict[str, Floats] | None


def analyse(run: Run, options: FitFluxOptions, progress: Progress = ignore_progress) -> Analysis:
    """Fits the forecast, compares mechanisms, and backtests the run's second half on its first."""
    progress(0.1, "Measuring flux")
    series = run.series()
    time_min, flux_lmh = series.time_min[series.kept], series.flux_lmh[series.kept]
    pauses = series.pauses()
    measured = {
        "time_min": time_min,
        "flux_lmh": flux_lmh,
        "normalised_flux": flux_lmh / flux_lmh[0],
        **properties.transport_columns(run, time_min, flux_lmh),
    }

    progress(0.3, "Fitting the laws")
    model = fit_model(time_min, flux_lmh, pauses)
    if options.feed_concentration and options.permeate_concentration:
        measured["rejection"] = properties.rejection(
            run, options.feed_concentration, options.permeate_concentration, time_min
        )
    if options.feed_volume_l and run.area_m2:
        permeate_l = model.curve.volume_at(time_min)[0] * run.area_m2
        measured["concentration_factor"] = properties.concentration_factor(
            options.feed_volume_l, permeate_l
        )

    progress(0.55, "Comparing mechanisms")
    diagnosis = diagnose(running_time(time_min, model.inert_pauses), flux_lmh)
    progress(0.7, "Backtesting")
    tested = backtest(time_min, flux_lmh, pauses, float(time_min[0] + time_min[-1]) / 2)

    curve, first_lmh, end_min = (
        model.curve,
        float(flux_lmh[0]),
        float(series.end_min[series.kept][-1]),
    )
    thresholds_lmh = (
        units.convert(q.value, q.unit, "%", "") * first_lmh / 100
        if units.convertible(q.unit, "%")
        else units.convert(q.value, q.unit, "LMH", "")
        for q in options.thresholds
    )
    batch_l, batch_min = options.batch_volume_l, options.batch_time_min
    result = FoulingResult(
        time_zero=run.timeline.describe(run.origin_min),
        start_min=series.start_min[series.kept][0],
        end_min=end_min,
        area_m2=run.area_m2,
        window_min=series.window_min,
        first={name: values[0] for name, values in measured.items()},
        last={name: values[-1] for name, values in measured.items()},
        values_kept=len(flux_lmh),
        values_left_out=int((~series.kept).sum()),
        left_out=series.left_out()[:_LISTED],
        spikes_dropped=series.spike_count,
        blank_row_count=len(run.blank_rows),
        blank_rows=run.blank_rows[:_LISTED],
        mechanism=diagnosis,
        forecast_weights=model.weight_by_law,
        backtest=tested[0] if tested else None,
        cautions=_cautions(run, series),
        thresholds=[planning.crossing(curve, flux, first_lmh, end_min) for flux in thresholds_lmh],
        volumes=[
            planning.throughput(curve, t)
            for t in options.volume_times_min or (end_min, 2 * end_min)
        ],
        sizing=planning.sizing(curve, batch_l, batch_min, pauses)
        if batch_l and batch_min
        else None,
        resistances=_resistances(options, measured, model),
        capacity=planning.capacity(diagnosis),
    )
    return Analysis(result, series, measured, model, tested[1] if tested else None)


def _resistances(
    options: FitFluxOptions, measured: dict[str, Floats], model: FoulingModel
) -> Resistances | None:
    if not (clean := options.clean_permeability_lmh_bar):
        return None
    # At the fitted flux, which is steadier than the last reading.
    fitted_lmh = model.curve.flux_at(measured["time_min"][-1:])[0][0]
    total = measured["resistance_per_m"][-1] * measured["flux_lmh"][-1] / fitted_lmh
    if np.isnan(total):
        raise InputError("Resistances need the pressure and temperature at the end of the run.")
    return properties.split_resistance(total, clean, options.rinsed_permeability_lmh_bar)


def _cautions(run: Run, series: FluxSeries) -> list[str]:
    time_min, flux_lmh = series.time_min[series.kept], series.flux_lmh[series.kept]
    cautions = [
        f"The flux steps by {change:+.0%} at {at_min:.4g} min, so the conditions probably changed. "
        f"Fit one side of it, with {option('start')} or {option('until')}."
        for at_min, change in find_steps(time_min, flux_lmh)[:3]
    ]
    pressure_bar, temperature_c = run.pressure_bar(time_min), run.temperature_c(time_min)
    if pressure_bar is not None:
        low, high = np.nanquantile(pressure_bar, [0.05, 0.95])
        if high > low * (1 + _MAX_PRESSURE_CHANGE):
            cautions.append(
                f"The pressure moves from {low:.3g} to {high:.3g} bar, and the laws assume that "
                "it is constant."
            )
    span_c = 0.0 if temperature_c is None else np.nanmax(temperature_c) - np.nanmin(temperature_c)
    if span_c > _MAX_TEMPERATURE_SPAN_C:
        cautions.append(
            f"The temperature moves by {span_c:.1f} °C. The fit is to flux as "
            "measured, so it includes the change in viscosity."
        )
    left_out = series.left_out()
    if series.kept.mean() < _MIN_KEPT_SHARE or (left_out and not series.kept[-2:].any()):
        longest = max(left_out, key=lambda stretch: stretch.until_min - stretch.from_min)
        cautions.append(
            f"{(~series.kept).sum():,} of {len(series.kept):,} flux values were left out. "
            f"The longest stretch is from {longest.from_min:.4g} to {longest.until_min:.4g} min "
            f"({longest.reason})."
        )
    if series.starts_late:
        cautions.append(
            f"The first reading is {figure(series.start_min[0])} min after {option('start')}. No flow is "
            "assumed before it."
        )
    if run.timeline.kind == "number" and run.origin_min and not run.options.start:
        cautions.append(
            f"time_min counts from the first reading, at {run.timeline.describe(run.origin_min)} "
            f"on the file's own scale. {option('start')} sets another start."
        )
    if run.blank_rows:
        cautions.append(
            f"Rows left out for lack of a time or a reading: {len(run.blank_rows):,}, starting "
            f"with row {run.blank_rows[0]}."
        )
    if series.window_min and not run.window_min and series.window_min != 1:
        cautions.append(
            f"Flux is averaged over {series.window_min:.3g} min, because the run is too short or "
            "its readings too coarse for one minute."
        )
    return cautions
