"""`flux steps`: critical and limiting flux, from a test that steps either the flux or the pressure."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.wording import figure, joined
from retentate.declared.options import AnalyseStepsOptions
from retentate.declared.results import Bracket, Estimate, StepSeries, StepsResult
from retentate.flux_model.domain.findings import Findings, estimates_table, stacked
from retentate.flux_model.domain.fitting.small_fit import small_fit
from retentate.flux_model.domain.logs.description import Description
from retentate.flux_model.domain.logs.pressure_log import PressureLog, in_unit
from retentate.flux_model.domain.logs.replicates import run_columns
from retentate.flux_model.domain.logs.series_of import in_series, series_of
from retentate.membrane.series import fit_line, interval

# Le Clech and others (2003) call a rise of 0.1 mbar/min the start of fouling.
_THRESHOLD_BAR_MIN = 1e-4
_PERMEABILITY_LOSS = 0.1  # as a share: more than a gauge's error, so fouling has begun


def analyse_step_test(table: Table, options: AnalyseStepsOptions) -> Findings:
    log, by = options.log, options.by
    gauge = log.pressure or next(
        (g for g in (log.feed_pressure_bar, log.permeate_pressure_bar) if isinstance(g, str)), ""
    )
    is_timed = log.time or log.interval_min
    if is_timed and not by:
        by = run_columns(table, [log.time])
    parts = (
        series_of(table, by, gauge, log.flux, [log.temperature_degc])
        if gauge and (by or not is_timed)
        else {"": table}
    )
    found = {}
    for name, own in parts.items():
        with in_series(name):
            found[name] = _one_series(own, options)
    first = next(iter(found.values()))
    if len(found) == 1:
        return first
    series = [
        StepSeries(name, f.details.critical_flux, limiting_flux=f.details.limiting_flux)
        for name, f in found.items()
    ]
    result = replace(first.details, critical_flux=Bracket(), limiting_flux=None, series=series)
    tables: dict[str, Any] = {
        key: stacked({name: f.tables[key] for name, f in found.items()}) for key in first.tables
    }
    rows = [
        SimpleNamespace(
            series=s.name,
            critical_above=s.critical_flux.above,
            critical_below=s.critical_flux.below,
            limiting_flux=s.limiting_flux,
        )
        for s in series
    ]
    return Findings(
        result, _of_series(result), tables | {"series": estimates_table(rows)}, first.read
    )


def _of_series(result: StepsResult) -> str:
    limits = {s.name: s.limiting_flux.value for s in result.series if s.limiting_flux}
    unit = f" {result.flux_unit}".rstrip()
    if len(result.series) > 4:
        said = f"There are {len(result.series)} series, and the table has each one's critical flux."
        if not limits:
            return said
        return (
            f"{said} In {len(limits)} the flux levels off, at "
            f"{figure(min(limits.values()))} to {figure(max(limits.values()))}{unit}."
        )
    critical = joined(f"{_where(s.critical_flux)}{unit} for {s.name}" for s in result.series)
    each = joined(f"{figure(limit)}{unit} for {name}" for name, limit in limits.items())
    return f"The critical flux is {critical}." + f" The limiting flux is {each}." * bool(limits)


def _one_series(table: Table, options: AnalyseStepsOptions) -> Findings:
    """The flux-step method (Le Clech and others, 2003), or its equivalent in pressure steps."""
    log = PressureLog(table, options.log, is_test=True)
    threshold = _THRESHOLD_BAR_MIN if log.tmp_unit else None
    if options.threshold:
        threshold = in_unit(options.threshold, log.tmp_unit and "bar/min", option("threshold"))
    flowing = np.flatnonzero(
        (log.flux > log.flux.max() / 50) & (log.tmp > max(log.gauge.offset, 0))
    )
    stepped, plateaus = "pressure", list(np.arange(len(flowing))[:, None])
    if log.is_timed and not _one_row_a_step(log.tmp[flowing]):
        stepped, plateaus = Description(log.flux[flowing], log.tmp[flowing]).stepped
    if (count := len(plateaus) if log.is_timed else len(np.unique(log.tmp[flowing]))) < 3:
        raise InputError(
            f"A step test needs three steps, and this one has {count}. "
            "Check the columns of flux and pressure."
        )
    names = ("start_min", "flux", "tmp", "tmp_rise_per_min", "rise_error", "permeability_20c")
    steps = dict(
        zip(names, np.array([_step(log, flowing[rows]) for rows in plateaus]).T, strict=True)
    )

    # Only the way up counts, since on the way down the membrane is already fouled.
    setting = steps["flux" if stepped == "flux" else "tmp"]
    rising = np.flatnonzero(setting >= np.maximum.accumulate(setting))
    if not log.is_timed or len(rising) < 3:
        rising = np.argsort(setting, kind="stable")
    _, flux, tmp, rise, error, permeability = (values[rising] for values in steps.values())
    if by_rise := stepped == "flux" and np.isfinite(rise).all():
        fouls = rise > np.maximum(threshold or 0, 3 * error + 1e-12 * tmp)
    else:
        fouls = permeability < (1 - _PERMEABILITY_LOSS) * np.maximum.accumulate(permeability)
    limit, curve = _limiting_flux(tmp, flux)
    result = StepsResult(
        log.flux_unit,
        log.tmp_unit,
        log.time_zero,
        "temperature" in log,
        stepped=stepped,
        judged_by="tmp_rise" if by_rise else "permeability",
        threshold_per_min=threshold,
        critical_flux=_bracket(flux, fouls),
        # When flux is imposed, the bend in the curve is fouling over time and not a limit.
        limiting_flux=limit if stepped == "pressure" else None,
    )
    return Findings(result, _headline(result), {"steps": steps, "curve": curve}, log.table)


def _where(critical: Bracket) -> str:
    if critical.above is None:
        return f"below the first step, {figure(critical.below)}"
    if critical.below is None:
        return f"above the highest step, {figure(critical.above)}"
    return f"between {figure(critical.above)} and {figure(critical.below)}"


def _headline(result: StepsResult) -> str:
    unit = f" {result.flux_unit}".rstrip()
    limit = (
        f" The limiting flux is {figure(result.limiting_flux.value)}{unit}."
        if result.limiting_flux
        else ""
    )
    return f"The critical flux is {_where(result.critical_flux)}{unit}.{limit}"


def _one_row_a_step(tmp: Floats) -> bool:
    """Whether the pressure moves by 2% at every row, on its way up and perhaps down again."""
    moves = np.diff(np.log(tmp))
    turns = np.count_nonzero(np.diff(np.sign(moves)))
    return bool((np.abs(moves) > 0.02).all() and turns <= 1)


def _bracket(flux: Floats, fouls: Flags) -> Bracket:
    first = int(np.max(np.flatnonzero(~fouls), initial=-1)) + 1
    if first == len(flux):
        return Bracket(above=float(flux[-1]))
    # If more pressure gave no more flux, the step before had already reached the critical flux.
    below = float(flux[: first + 1].max())
    lower = flux[:first][flux[:first] < 0.99 * below]
    return Bracket(above=float(lower[-1]) if len(lower) else None, below=below)


def _step(log: PressureLog, rows: Integers) -> tuple[float, ...]:
    """Measures a step after its first quarter, in which the pressure is still settling."""
    settled, late = rows[len(rows) // 4 :], rows[len(rows) // 2 :]
    flux, tmp, to_20c = (np.median(values[late]) for values in (log.flux, log.tmp, log.to_20c))
    line = fit_line(log.time_min[settled], log.tmp[settled]) if len(settled) >= 4 else None
    rise = (line.slope, line.slope_error) if line else (np.nan, np.nan)
    return log.time_min[rows[0]], flux, tmp, *rise, flux * to_20c / (tmp - log.gauge.offset)


def _limiting_flux(tmp: Floats, flux: Floats) -> tuple[Estimate | None, dict[str, Floats]]:
    """Fits J = Jlim (1 - exp(-(TMP / P)^m)), which leaves the origin as steeply as the data does."""

    def shape(logs: Floats, pressure: Floats) -> Floats:
        limit, scale, sharpness = np.exp(logs)
        return np.asarray(-limit * np.expm1(-((pressure / tmp.max() / scale) ** sharpness)))

    def misfits(logs: Floats) -> Floats:
        return np.asarray(np.r_[shape(logs, tmp) - flux / flux.max(), 0.02 * logs[2]])

    fit = small_fit(misfits, [0.1, -1, 0], [(-2, 5), (-6, 6), (-1, 1.5)])
    grid = np.linspace(0, 1.15 * tmp.max(), 100)
    curve = {"tmp": grid, "flux": shape(fit.values, grid) * flux.max()}
    limit = float(np.exp(fit.values[0]) * flux.max())
    if flux.max() < 0.8 * limit or len(np.unique(tmp)) < 4:  # too far off to give
        return None, curve
    return Estimate(
        *limit * np.exp(np.clip(interval(0, fit.errors[0], len(flux) - 3), -5, 5))
    ), curve
