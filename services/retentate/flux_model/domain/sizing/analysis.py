"""`flux size`: the area that a batch needs, from a small test."""

import math
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from retentate.core.errors import InputError
from retentate.core.names import listed
from retentate.core.options import option
from retentate.core.table import Table, columns_of
from retentate.core.wording import counted, figure
from retentate.declared.options import SizeFilterOptions
from retentate.declared.results import Estimate, FilterSizing
from retentate.flux_model.domain.findings import Findings, permeate_roles
from retentate.flux_model.domain.fitting.law_draws import area_estimate
from retentate.flux_model.domain.fitting.points import wandering_median_bar
from retentate.flux_model.domain.logs.refusals import require_one_condition, rising_gauges
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.unnamed import with_thermometer
from retentate.flux_model.domain.sizing.constant_flux import size_at_constant_flux
from retentate.flux_model.domain.sizing.constant_pressure import (
    size_at_constant_pressure,
)
from retentate.flux_model.domain.sizing.sizing import Sizing

_WHY_NOT_SMALLER = {
    "capacity": "A smaller filter would plug before the batch is through.",
    "time": "A smaller filter would be too slow.",
    "pressure": "A smaller filter would reach the pressure limit.",
}


def analyse_sizing(table: Table, options: SizeFilterOptions, seed: int) -> Findings:
    log, table = with_thermometer(options.log, [table])
    run = Run(table, log)
    if len(gauges := rising_gauges(run)) > 1 or (gauges and options.log.pressure_bar):
        raise InputError(
            "The flux is held constant while the pressure rises. Name the column of pressure with "
            f"{option('pressure')}. These columns rise: {listed(gauges)}."
        )
    run = Run(table, replace(log, pressure_bar=gauges[0])) if gauges else run
    # A change of pressure is allowed for, and explains a step in the flux.
    is_explained = run.description.held != "flux" and wandering_median_bar(run)
    require_one_condition(run, large_steps=math.inf if is_explained else 1)
    batch, classical = (options.batch_volume_l, options.batch_time_min), None
    if holds_flux := _holds_flux(run.after_step, options):
        sizing = size_at_constant_flux(run, batch, options.max_pressure_bar, options.law, seed)
    else:
        sizing, classical = size_at_constant_pressure(run, *batch, options.law, seed)
    least = area_estimate(sizing.areas_m2, batch[0] / sizing.tested_l_m2)
    if least.high > 10 * least.low and not _has_plugged(sizing):
        raise InputError(
            f"This test allows any area from {figure(least.low)} to {figure(least.high)} m², which "
            f"is too uncertain to use. It filtered only {figure(sizing.tested_l_m2)} L/m². "
            f"{_advice(sizing)}"
        )
    area = Estimate(*(options.safety_factor * value for value in astuple(least)))
    unit, scale = run.logged_scale("pressure", "bar")
    steps = [
        f"The flux steps by {change:+.0%} at {figure(at_min)} min. The area is for a batch that "
        "runs as the test did after this step."
        for at_min, change in run.description.large_steps
        if holds_flux or not is_explained
    ]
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
        cautions=[*steps, *_cautions(sizing, least, options)],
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
        sized_at_bar=None if holds_flux else wandering_median_bar(run),
    )
    count = f", or {counted(result.cartridges, 'cartridge')}" if result.cartridges else ""
    at = f" at {figure(result.sized_at_bar * scale)} {unit}" if result.sized_at_bar else ""
    headline = (
        f"Use {figure(area.value)} m²{count}, for {figure(batch[0])} L in {figure(batch[1])} "
        f"min{at}. That is {options.safety_factor:g} times the least area, {figure(least.value)} m² "
        f"(95% interval {figure(least.low)} to {figure(least.high)}). "
        + _WHY_NOT_SMALLER[sizing.limited_by]
    )
    tables: dict[str, Any] = {"test": sizing.test, "forecast": sizing.forecast}
    return Findings(result, headline, tables | {"laws": columns_of(result.laws)}, run.table)


def _holds_flux(run: Run, options: SizeFilterOptions) -> bool:
    regime, bar = run.description, run.description.pressure
    if bar is None and regime.is_flat:
        raise InputError(
            f"The flux hardly falls in {run.table.source}. If a pump held the flux constant, name "
            f"the column of pressure with {option('pressure')}. If the pressure was constant, give "
            "its value with the same option."
        )
    if regime.held == "flux" or (regime.is_flat and regime.pressure_rise > abs(regime.flux_fall)):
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


def _has_plugged(sizing: Sizing) -> bool:
    """Such a test has run long enough: the filter needs little less area than its own load gives."""
    return sizing.max_pressure_bar is None and sizing.resistance_ratio > 4


def _advice(sizing: Sizing) -> str:
    if _has_plugged(sizing):
        return "Read the volume more often and more finely."
    goal = (
        "the pressure nears its limit"
        if sizing.max_pressure_bar
        else "three quarters of the flux is lost"
    )
    return f"Run the test until {goal}, or for as long as the batch will take."


def _cautions(sizing: Sizing, least: Estimate, options: SizeFilterOptions) -> list[str]:
    cautions, holds_flux = [], sizing.max_pressure_bar is not None
    beyond = options.batch_volume_l / least.value / sizing.tested_l_m2
    if beyond > 1.1 and (sizing.resistance_ratio < 1.25 or least.high > 1.5 * least.low):
        cautions.append(
            f"The batch passes {figure(beyond, 2)} times as much per area as the test did, and the "
            f"test does not show how the filter plugs. {_advice(sizing)}"
        )
    if holds_flux and not options.max_pressure_bar and sizing.limited_by == "pressure":
        cautions.append(
            "The test's last pressure was used as the limit. If the filter can take a higher "
            f"pressure, give {option('max_pressure')}."
        )
    if (misfit := sizing.by_law()[0].misfit_pct) > 5:
        cautions.append(
            f"Even the best law misses the readings by {misfit:.0f}%. Confirm the area with a "
            "larger test."
        )
    return cautions
