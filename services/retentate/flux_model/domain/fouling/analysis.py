"""`flux fit`: the whole fouling analysis of one run."""

from dataclasses import asdict
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.core.table import Table, columns_of, columns_to_parquet
from retentate.core.thinning import outline
from retentate.core.wording import figure
from retentate.declared.options import FitFluxOptions
from retentate.declared.results import BatchSizing, Capacity, Estimate, FoulingResult, Resistances
from retentate.flux_model.domain.findings import Findings, permeate_roles, roles
from retentate.flux_model.domain.fitting.curve import Curve
from retentate.flux_model.domain.fitting.law_draws import constant_pressure_draws
from retentate.flux_model.domain.fitting.model import running_time
from retentate.flux_model.domain.fitting.points import at_one_pressure, collected
from retentate.flux_model.domain.fouling import planning
from retentate.flux_model.domain.fouling.backtest import backtest
from retentate.flux_model.domain.fouling.causes import OtherCauses, diagnose_fouling, other_causes
from retentate.flux_model.domain.fouling.cautions import cautions_of
from retentate.flux_model.domain.fouling.method import fit_forecast
from retentate.flux_model.domain.fouling.osmotic import concentrations, osmosis_of
from retentate.flux_model.domain.logs.flux import KEPT, OUTLIER, RAMP, REASONS
from retentate.flux_model.domain.logs.refusals import require_constant_pressure
from retentate.flux_model.domain.logs.run import MIN_VALUES, Run
from retentate.flux_model.domain.logs.unnamed import with_gauge, with_thermometer
from retentate.membrane import batch, darcy, film, water

_LISTED = 200  # stretches or rows in a result, which is more than anyone reads


def analyse_fouling(
    table: Table, options: FitFluxOptions, seed: int, progress: Progress
) -> Findings:
    """Fits the forecast, compares mechanisms, and backtests the run's second half on its first."""
    progress(0.1, "Measuring flux")
    solutes = {
        name: getattr(options, name) for name in ("feed_concentration", "permeate_concentration")
    }
    log, table = with_thermometer(options.log, [table])
    log, table = with_gauge(log, table)
    run = Run(table, log, solutes)
    require_constant_pressure(run, large_steps=1)
    later = run.after_step.series
    series, (time_min, flux_lmh) = run.series, run.kept
    start_min, end_min = series.start_min[series.kept][0], float(series.end_min[series.kept][-1])

    progress(0.3, "Fitting the laws")
    method = fit_forecast(run, options, seed)
    curve, factor = method.model.curve, None
    if run.cumulative and not options.feed_volume_l:
        curve = curve.through(*_read_volumes(run))
    if feed_l_m2 := options.feed_volume_l and options.feed_volume_l / (run.area_m2 or 1):
        factor = batch.volume_factor(
            feed_l_m2, np.minimum(curve.volume_at(time_min)[0], (1 - 1e-6) * feed_l_m2)
        )
    osmotic = osmosis_of(run, options, factor)
    first_lmh, last_lmh = _end_fluxes(run, curve)
    measured = _measured(run, first_lmh, osmotic.bar, factor)

    progress(0.55, "Comparing mechanisms")
    own = {name: values[time_min >= later.since_min] for name, values in measured.items()}
    own_min, causes = own["time_min"], other_causes(run, own, method)
    running_min = running_time(own_min, method.model.inert_pauses)
    # The flux is taken as at the first temperature, so that water that cools does not look like fouling.
    to_20c = run.factor_to_20c(own_min)
    diagnosis = diagnose_fouling(running_min, own["flux_lmh"] * to_20c / to_20c[0], causes)

    progress(0.7, "Backtesting")
    pauses = later.pauses()
    tested = backtest(own_min, own["flux_lmh"], pauses, own_min[[0, -1]].mean(), method.refit)
    crossings = [
        planning.crossing(curve, limit, first_lmh, end_min) for limit in options.thresholds
    ]
    volumes = [
        planning.throughput(curve, t) for t in options.volume_times_min or (end_min, 2 * end_min)
    ]
    were_asked = list(map(str, options.thresholds)) != ["80 %", "50 %", "25 %"]
    blank_rows = run.blank_rows()
    result = FoulingResult(
        time_zero=run.time_zero,
        start_min=start_min,
        end_min=end_min,
        area_m2=run.area_m2,
        window_min=series.window_min,
        first={name: values[0] for name, values in measured.items()}
        | {"flux_lmh": first_lmh, "normalised_flux": 1.0},
        last={name: values[-1] for name, values in measured.items()}
        | {"flux_lmh": last_lmh, "normalised_flux": last_lmh / first_lmh},
        values_kept=len(flux_lmh),
        values_left_out=int((~series.kept).sum()),
        left_out=series.left_out()[:_LISTED],
        spikes_dropped=series.spike_count,
        blank_row_count=len(blank_rows),
        blank_rows=blank_rows[:_LISTED],
        mechanism=diagnosis,
        forecast_weights=method.model.weight_by_law,
        backtest=tested[0] if tested else None,
        cautions=[
            *filter(None, [osmotic.caution, method.caution]),
            *cautions_of(run),
        ],
        thresholds=crossings,
        volumes=volumes,
        sizing=_sizing(run, options, seed),
        resistances=_resistances(options, measured, causes),
        capacity=Capacity(Estimate(np.nan, np.nan, np.nan), False)
        if causes or later.since_min
        else planning.capacity(diagnosis),
        feed_empty_min=planning.empty_min(curve, feed_l_m2, end_min) if feed_l_m2 else None,
        roles=permeate_roles(run.options)
        | roles(
            feed="a batch that concentrates" if feed_l_m2 else "does not change or run out",
            forecast=method.name,
            osmotic_pressure=osmotic.basis,
        ),
        answers=planning.in_words(
            crossings if were_asked else [],
            volumes if options.volume_times_min else [],
            run.area_m2,
        ),
    )
    tables = {
        "flux": measured,
        **_tables(run, curve, result),
        **({"backtest": tested[1]} if tested else {}),
    }
    files = {"model/curve.parquet": columns_to_parquet(asdict(curve))}
    return Findings(result, _headline(result, curve), tables, run.table, files)


def _read_volumes(run: Run) -> tuple[Floats, Floats]:
    """Returns the minutes on the log's own clock, and the L/m² that had passed by then."""
    running_min, volume_l_m2 = collected(run)
    clock_min = np.r_[0, run.series.time_min, run.series.end_min[-1]]
    on_clock = np.interp(running_min, running_time(clock_min, run.series.pauses()), clock_min)
    return on_clock, volume_l_m2


def _end_fluxes(run: Run, curve: Curve) -> tuple[float, float]:
    """The fitted curve is steadier than a reading. A long window's middle is not the run's end."""
    series, time_min = run.series, run.kept[0]
    first = np.flatnonzero(np.isin(series.labels, (KEPT, OUTLIER)))[0]
    first *= first > 1 or series.labels[0] != RAMP or run.cumulative  # one low value is no start-up
    start_min = series.start_min[first] if first or series.starts_late else 0.0
    end_min = series.end_min[series.kept][-1]
    near_min = 0.02 * (end_min - start_min)
    ends_min = [
        min(series.time_min[first], start_min + near_min) if run.cumulative else start_min,
        max(time_min[-1], end_min - near_min),
    ]
    first_lmh, last_lmh = curve.flux_at(np.array(ends_min))[0]
    return float(first_lmh), float(last_lmh)


def _measured(
    run: Run, first_lmh: float, osmotic_bar: Floats | None, factor: Floats | None
) -> dict[str, Floats]:
    """Returns the flux (n,), and whatever else the run's data allow."""
    time_min, flux_lmh = run.kept
    celsius, bar = run.temperature_c(time_min), run.pressure_bar(time_min)
    columns = {
        "time_min": time_min,
        "flux_lmh": flux_lmh,
        "normalised_flux": flux_lmh / first_lmh,
    }
    if bar is not None and osmotic_bar is not None:
        columns["osmotic_bar"], bar = osmotic_bar, bar - osmotic_bar
    if "temperature" in run:
        columns["flux_20c_lmh"] = flux_lmh * water.factor_to_20c(celsius)
    if bar is not None:
        columns["permeability_lmh_bar"] = flux_lmh / bar
    if bar is not None and "temperature" in run:
        columns["permeability_20c_lmh_bar"] = at_20c = darcy.permeability_lmh_bar(
            flux_lmh, bar, celsius
        )
        columns["resistance_per_m"] = darcy.resistance_per_m(at_20c)
    if "feed_concentration" in run and "permeate_concentration" in run:
        columns["rejection"] = film.rejection(*concentrations(run, time_min, factor)[:2])
    return columns if factor is None else columns | {"concentration_factor": factor}


def _sizing(run: Run, options: FitFluxOptions, seed: int) -> BatchSizing | None:
    """The area is that of `flux size`, since the average of laws leans on those that never plug."""
    if not (options.batch_volume_l and options.batch_time_min):
        return None
    wanted = (options.batch_volume_l, options.batch_time_min)
    laws = constant_pressure_draws(at_one_pressure(run), options.law, seed)
    return BatchSizing(*wanted, laws.least_area(*wanted))


def _resistances(
    options: FitFluxOptions, measured: dict[str, Floats], causes: OtherCauses | None
) -> Resistances | None:
    """Splits the resistance at the end of the run into resistances in series."""
    if not (clean := options.clean_permeability_lmh_bar):
        return None
    time_min, resistance = measured["time_min"], measured["resistance_per_m"]
    late = np.isfinite(resistance) & (time_min >= time_min[-max(len(time_min) // 3, MIN_VALUES)])
    if not late[-1] or late.sum() < MIN_VALUES:
        raise InputError(
            "Resistances need the pressure and temperature at the end of the run. Check those "
            f"columns for gaps, or end the run earlier with {option('until')}."
        )
    # The end of a parabola through the last third is steadier than the last reading.
    total = float(
        np.exp(np.polyfit(time_min[late] - time_min[-1], np.log(resistance[late]), 2)[-1])
    )
    if causes and not causes.is_pressure:
        total *= causes.left[-1]
    membrane, rinsed = darcy.resistance_per_m(clean), options.rinsed_permeability_lmh_bar
    after = rinsed and darcy.resistance_per_m(rinsed)
    return Resistances(
        total,
        membrane,
        total - membrane,
        reversible_per_m=after and total - after,
        irreversible_per_m=after and after - membrane,
    )


def _headline(result: FoulingResult, curve: Curve) -> str:
    length_min = result.end_min - result.start_min
    horizon_min = result.end_min + length_min
    first = result.first["flux_lmh"]
    last = result.last["flux_lmh"]
    past = f"Flux went from {figure(first)} to {figure(last)} LMH in {figure(length_min)} min."
    if result.feed_empty_min and result.feed_empty_min <= horizon_min:
        return f"{past} The feed runs out at about {figure(result.feed_empty_min)} min."
    later, low, high = (figure(round(v[0], 9)) for v in curve.flux_at(np.array([horizon_min])))
    return (
        f"{past} At {figure(horizon_min)} min, expect {later} LMH (95% interval {low} to {high})."
    )


def _tables(run: Run, curve: Curve, result: FoulingResult) -> dict[str, dict[str, Any]]:
    series, out, shown = run.series, ~run.series.kept, outline(run.reading_min, run.readings, 1300)
    parameters = [
        {"law": law.name, "probability": law.probability, "error_pct": law.error_pct}
        | {"parameter": name, **asdict(estimate)}
        for law in result.mechanism.laws
        for name, estimate in law.parameters.items()
    ]
    reasons = np.array(REASONS)[series.labels[out]]
    readings = {"time_min": run.reading_min[shown], "reading_l_m2": run.readings[shown]}
    return {
        "left_out": {
            "time_min": series.time_min[out],
            "flux_lmh": series.flux_lmh[out],
            "reason": reasons,
        },
        "forecast": {
            name: v[curve.time_min <= 3 * result.end_min] for name, v in asdict(curve).items()
        },
        "laws": columns_of(parameters),
        **({"readings": readings} if run.cumulative else {}),
    }
