"""The SizeFilter job."""

import math
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from retentate.core.errors import InputError
from retentate.core.names import listed
from retentate.core.options import option
from retentate.core.wording import counted, figure
from retentate.declared.options import SizeFilterOptions
from retentate.declared.results import Estimate, FilterSizing
from retentate.flux_model.domain.logs.regime import regime_of, require_one_condition, rising_gauges
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.series import FluxSeries
from retentate.flux_model.domain.sizing.constant_flux import size_at_constant_flux
from retentate.flux_model.domain.sizing.constant_pressure import (
    size_at_constant_pressure,
    wandering_median_bar,
)
from retentate.flux_model.domain.sizing.sizing import Sizing, safe_area
from retentate.flux_model.jobs.pressures import logged_scale, permeate_roles
from retentate.runtime.job import Job, Outcome, columns_of

# All were chosen by judgement.
_TELLING_RATIO, _WIDE, _UNSUPPORTED, _POOR_FIT_PCT = 1.25, 1.5, 10, 5


def size_filter(options: SizeFilterOptions, job: Job) -> Outcome:
    table = job.table(options.log.dataset, options.log.units)
    run = Run(table, options.log)
    series = run.series()
    if len(gauges := rising_gauges(run, series)) > 1 or (gauges and options.log.pressure_bar):
        raise InputError(
            f"The flux is held while the pressure rises. Name its column, of {listed(gauges)}, with "
            f"{option('pressure')}."
        )
    if gauges:
        run = Run(table, replace(options.log, pressure_bar=gauges[0]))
        series = run.series()
    require_one_condition(run, series)
    job.progress(0.3, "Fitting the laws")
    batch, holds_flux, classical = (
        (options.batch_volume_l, options.batch_time_min),
        _holds_flux(run, series, options),
        None,
    )
    if holds_flux:
        sizing = size_at_constant_flux(
            run, series, batch, options.max_pressure_bar, options.law, job.seed
        )
    else:
        sizing, classical = size_at_constant_pressure(run, series, *batch, options.law, job.seed)
    least = safe_area(sizing.areas_m2, batch[0] / sizing.tested_l_m2)
    if least.high > _UNSUPPORTED * least.low:
        raise InputError(
            f"This test allows any area from {figure(least.low)} to {figure(least.high)} m². It filtered "
            f"only {figure(sizing.tested_l_m2)} L/m². {_advice(holds_flux=holds_flux)}"
        )
    area = Estimate(*(options.safety_factor * value for value in astuple(least)))
    gauge = run.options.pressure_bar
    unit, scale = logged_scale(table.column(gauge).unit if isinstance(gauge, str) else "bar", "bar")
    result = FilterSizing(
        "flux" if holds_flux else "pressure",
        least,
        area,
        options.safety_factor,
        sizing.limited_by,
        sizing.capacity_l_m2,
        *batch,
        sizing.tested_l_m2,
        sizing.flux_lmh,
        sizing.resistance_ratio,
        laws=sizing.by_law(),
        pressure_unit=unit,
        pressure_scale=scale,
        cautions=_cautions(sizing, least, options),
        roles=permeate_roles(run.options)
        | {
            "the test held": "the flux" if holds_flux else "the pressure",
            "the batch": "runs as the test did, on the same feed",
        },
        max_pressure_bar=sizing.max_pressure_bar,
        cartridges=math.ceil(area.value / options.cartridge_area_m2)
        if options.cartridge_area_m2
        else None,
        classical=classical,
        sized_at_bar=None if holds_flux else wandering_median_bar(run, series),
    )
    count = f", or {counted(result.cartridges, 'cartridge')}" if result.cartridges else ""
    at = f" at {figure(result.sized_at_bar * scale)} {unit}" if result.sized_at_bar else ""
    headline = (
        f"Use {figure(area.value)} m²{count}, for {figure(batch[0])} L in {figure(batch[1])} min{at}. "
        f"That is {options.safety_factor:g} times the least area, {figure(least.value)} m² (95% interval "
        f"{figure(least.low)} to {figure(least.high)}), which the {sizing.limited_by} decides."
    )
    tables: dict[str, Any] = {
        "test": sizing.test,
        "forecast": sizing.forecast,
        "laws": columns_of(result.laws),
    }
    return Outcome(result, headline, tables, read=run.table)


def _holds_flux(run: Run, series: FluxSeries, options: SizeFilterOptions) -> bool:
    regime, bar = regime_of(run, series), run.pressure_bar(series.time_min[series.kept])
    if bar is None and regime.is_flat:
        raise InputError(
            f"The flux hardly falls in {run.table.source}. If a pump held it, name the column of pressure "
            f"with {option('pressure')}. If the pressure was held, give its value there."
        )
    if regime.holds_flux or (regime.is_flat and regime.pressure_rise > abs(regime.flux_fall)):
        return True
    if (
        bar is not None
        and options.max_pressure_bar
        and np.nanmedian(bar) > 1.05 * options.max_pressure_bar
    ):
        raise InputError(
            f"The test ran at {figure(float(np.nanmedian(bar)))} bar, "
            f"which is over {option('max_pressure')}. "
            "Test at the pressure that the batch will have."
        )
    return False


def _advice(*, holds_flux: bool) -> str:
    goal = "the pressure nears its limit" if holds_flux else "three quarters of the flux is lost"
    return f"Run it until {goal}, or for the batch's whole time."


def _cautions(sizing: Sizing, least: Estimate, options: SizeFilterOptions) -> list[str]:
    cautions, holds_flux = [], sizing.max_pressure_bar is not None
    beyond = options.batch_volume_l / least.value / sizing.tested_l_m2
    if beyond > 1.1 and (
        sizing.resistance_ratio < _TELLING_RATIO or least.high > _WIDE * least.low
    ):
        cautions.append(
            f"The batch passes {figure(beyond, 2)} times as much per area as the test did, and the test "
            f"leaves open how the filter plugs. {_advice(holds_flux=holds_flux)}"
        )
    if holds_flux and not options.max_pressure_bar and sizing.limited_by == "pressure":
        cautions.append(
            "The limit is the test's last pressure. If the filter may take more, "
            f"give {option('max_pressure')}."
        )
    if (misfit := sizing.by_law()[0].misfit_pct) > _POOR_FIT_PCT:
        cautions.append(f"Even the best law is off by {misfit:.0f}%, so confirm the area at scale.")
    return cautions
