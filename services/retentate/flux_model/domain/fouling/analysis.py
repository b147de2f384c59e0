"""The whole fouling analysis of one run."""

from dataclasses import dataclass

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.progress import Progress
from retentate.declared.options import FitFluxOptions
from retentate.declared.results import BatchSizing, Capacity, Estimate, FoulingResult, Resistances
from retentate.flux_model.domain.fouling import planning
from retentate.flux_model.domain.fouling.backtest import backtest
from retentate.flux_model.domain.fouling.causes import OtherCauses, diagnose_fouling, other_causes
from retentate.flux_model.domain.fouling.cautions import cautions_of
from retentate.flux_model.domain.fouling.law_draws import constant_pressure_draws
from retentate.flux_model.domain.fouling.method import Method, fit_forecast
from retentate.flux_model.domain.fouling.model import FoulingModel, running_time
from retentate.flux_model.domain.fouling.points import FluxPoints
from retentate.flux_model.domain.logs.regime import require_constant_pressure
from retentate.flux_model.domain.logs.run import MIN_VALUES, Run
from retentate.flux_model.domain.logs.series import FluxSeries
from retentate.flux_model.domain.sizing.constant_pressure import least_area
from retentate.flux_model.domain.transport import properties
from retentate.flux_model.domain.transport.osmotic import osmosis_of

_LISTED = 200
_USUAL_THRESHOLDS = ["80 %", "50 %", "25 %"]


@dataclass(frozen=True)
class Analysis:
    """`measured` has one row for each flux value that was kept, and `backtest` for each withheld."""

    result: FoulingResult
    series: FluxSeries
    measured: dict[str, Floats]
    model: FoulingModel
    backtest: dict[str, Floats] | None


def analyse(run: Run, options: FitFluxOptions, seed: int, progress: Progress) -> Analysis:
    """Fits the forecast, compares mechanisms, and backtests the run's second half on its first."""
    progress(0.1, "Measuring flux")
    series = run.series()
    require_constant_pressure(run, series)
    time_min, flux_lmh = series.time_min[series.kept], series.flux_lmh[series.kept]

    progress(0.3, "Fitting the laws")
    method = fit_forecast(run, series, options, seed)
    model, feed_l_m2 = (
        method.model,
        options.feed_volume_l and options.feed_volume_l / (run.area_m2 or 1),
    )
    factor = None
    if feed_l_m2:
        factor = 1 / np.maximum(1 - model.curve.volume_at(time_min)[0] / feed_l_m2, 1e-6)
    osmosis = osmosis_of(run, options, time_min, flux_lmh, factor)
    measured = {
        "time_min": time_min,
        "flux_lmh": flux_lmh,
        "normalised_flux": flux_lmh / flux_lmh[0],
        **properties.transport_columns(run, time_min, flux_lmh, osmosis.bar),
    }
    if options.feed_concentration and options.permeate_concentration:
        feed, permeate, _ = properties.concentrations(
            run, options.feed_concentration, options.permeate_concentration, time_min
        )
        measured["rejection"] = 1 - permeate / feed
    if factor is not None:
        measured["concentration_factor"] = factor

    progress(0.55, "Comparing mechanisms")
    causes = other_causes(run, measured, method)
    diagnosis = diagnose_fouling(running_time(time_min, model.inert_pauses), flux_lmh, causes)
    progress(0.7, "Backtesting")
    tested = backtest(
        time_min, flux_lmh, series.pauses(), float(time_min[0] + time_min[-1]) / 2, method.refit
    )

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
    crossings = [planning.crossing(curve, flux, first_lmh, end_min) for flux in thresholds_lmh]
    volumes = [
        planning.throughput(curve, t) for t in options.volume_times_min or (end_min, 2 * end_min)
    ]
    were_asked = list(map(str, options.thresholds)) != _USUAL_THRESHOLDS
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
        cautions=[*filter(None, [osmosis.caution, method.caution]), *cautions_of(run, series)],
        thresholds=crossings,
        volumes=volumes,
        sizing=_sizing(run, series, options, method, seed),
        resistances=_resistances(options, measured, causes),
        capacity=Capacity(Estimate(np.nan, np.nan, np.nan), False)
        if causes
        else planning.capacity(diagnosis),
        feed_empty_min=planning.empty_min(curve, feed_l_m2, end_min) if feed_l_m2 else None,
        roles={
            "feed": "a batch that concentrates" if feed_l_m2 else "endless, and unchanging",
            "forecast": method.name,
        }
        | ({"osmotic pressure": osmosis.basis} if osmosis.basis else {}),
        answers=planning.in_words(
            crossings * were_asked, volumes * bool(options.volume_times_min), run.area_m2
        ),
    )
    return Analysis(result, series, measured, model, tested[1] if tested else None)


def _sizing(
    run: Run, series: FluxSeries, options: FitFluxOptions, method: Method, seed: int
) -> BatchSizing | None:
    """The area is that of `flux size`, since the average of laws leans on those that never plug."""
    if not (options.batch_volume_l and options.batch_time_min):
        return None
    batch = (options.batch_volume_l, options.batch_time_min)
    laws = method.laws or constant_pressure_draws(
        FluxPoints.of(run, series).after(run.lead_min), options.law, seed
    )
    return BatchSizing(*batch, least_area(laws, *batch))


def _resistances(
    options: FitFluxOptions,
    measured: dict[str, Floats],
    causes: OtherCauses | None,
) -> Resistances | None:
    if not (clean := options.clean_permeability_lmh_bar):
        return None
    time_min, resistance = measured["time_min"], measured["resistance_per_m"]
    late = np.isfinite(resistance) & (time_min >= time_min[-max(len(time_min) // 3, MIN_VALUES)])
    if not late[-1] or late.sum() < MIN_VALUES:
        raise InputError("Resistances need the pressure and temperature at the end of the run.")
    # The end of a parabola through the last third is steadier than the last reading.
    total = float(
        np.exp(np.polyfit(time_min[late] - time_min[-1], np.log(resistance[late]), 2)[-1])
    )
    if causes and not causes.is_osmotic:
        total *= causes.left[-1]
    return properties.split_resistance(total, clean, options.rinsed_permeability_lmh_bar)
