"""`flux cake`: the modified fouling index, and the resistances of a cake and of the filter under it."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.wording import figure, with_ends
from retentate.declared.options import MeasureCakeOptions
from retentate.declared.results import CakeResult, CakeRun, Estimate
from retentate.flux_model.domain.cake.line import ruth_line
from retentate.flux_model.domain.findings import (
    Findings,
    as_read,
    estimates_table,
    permeate_roles,
    roles,
    stacked,
)
from retentate.flux_model.domain.fitting.model import running_time
from retentate.flux_model.domain.fitting.points import collected, pressure_clock
from retentate.flux_model.domain.logs.refusals import require_constant_pressure
from retentate.flux_model.domain.logs.replicates import blamed_on, describe, replicates_in
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.unnamed import with_thermometer
from retentate.membrane import cake
from retentate.membrane.series import fit_line, interval

_POINTS = 50  # of a run, since the search for its stretch takes time as their square
_LEAST_ERROR = 0.01  # as a share: the pressure, area and viscosity are not known better


def analyse_cake(tables: list[Table], options: MeasureCakeOptions) -> Findings:
    if options.log.pressure_bar is None:
        raise InputError(f"Give the pressure, as in {option('pressure', '2 bar')}.")
    log, tables[0] = with_thermometer(options.log, tables, strict=True)
    runs, lines, read = [], {}, []
    for replicate in replicates_in(tables, log, options.group):
        with blamed_on(describe(replicate)):
            require_constant_pressure(run := Run(replicate.table, replicate.options))
            found, lines[replicate.name] = _measured(replicate.name, run, options.solids_kg_m3)
        runs.append(found)
        read.append(run.table)
    bars = np.array([run.pressure_bar for run in runs])
    is_varied = bars.max() > 1.2 * bars.min()
    mfi, power = _across([run.mfi_s_l2 for run in runs], bars if is_varied else None)
    if power and not (power.high > -0.1 and power.low < 1.2):  # not possible for one cake
        is_varied, (mfi, power) = False, _across([run.mfi_s_l2 for run in runs], None)
    specific = [run.specific_resistance_m_kg for run in runs if run.specific_resistance_m_kg]
    result = CakeResult(
        mfi,
        _across([run.medium_resistance_per_m for run in runs], None)[0],
        specific_resistance_m_kg=_across(specific, bars if is_varied else None)[0]
        if specific
        else None,
        compressibility=power,
        runs=runs,
        cautions=_cautions(runs, lines, is_varied=is_varied),
        roles=permeate_roles(log)
        | roles(
            solids=options.solids_kg_m3 and f"{options.solids_kg_m3:g} kg/m³",
            filtrate="as viscous as water" + ", at 20 °C" * (log.temperature_degc is None),
        ),
    )
    written = {"runs": estimates_table(runs), "lines": stacked(lines, "run")}
    return Findings(result, _headline(result), written, as_read(read))


def _measured(name: str, run: Run, solids_kg_m3: float | None) -> tuple[CakeRun, dict[str, Floats]]:
    time_min, volume = collected(run)
    flowed = (
        time_min
        <= running_time(run.series.end_min[run.series.kept], run.series.pauses())[-1] * 1.001
    )
    time_min, volume = time_min[flowed], volume[flowed]
    time_s = 60 * pressure_clock(run, time_min)
    # Even steps of volume, of which the first few percent say more of the start than of the filter.
    rows = np.searchsorted(
        np.maximum.accumulate(volume), np.linspace(0.03, 1, _POINTS) * volume.max()
    )
    time_s, volume = (v[np.unique(np.minimum(rows, len(volume) - 1))] for v in (time_s, volume))
    line = ruth_line(time_s, volume)
    bar = float(np.nanmedian(np.asarray(run.description.pressure)))
    celsius = float(np.nanmedian(run.temperature_c(run.kept[0])))
    slope, intercept = (
        np.maximum(interval(value, np.hypot(error, _LEAST_ERROR * value), line.fit.freedom), 0)
        for value, error in zip(line.fit.values[:2], line.fit.errors[:2], strict=True)
    )
    specific = solids_kg_m3 and Estimate(
        *cake.specific_resistance_m_kg(slope, bar, solids_kg_m3, celsius)
    )
    found = CakeRun(
        name,
        bar,
        volume[line.rows][0],
        volume[line.rows][-1],
        Estimate(*cake.mfi_s_l2(slope, bar, celsius)),
        Estimate(*cake.medium_resistance_per_m(intercept, bar, celsius)),
        specific_resistance_m_kg=specific or None,
    )
    fitted = np.full(len(volume), np.nan)
    fitted[line.rows] = line.at(volume[line.rows])
    return found, {"volume_l_m2": volume, "time_over_volume": time_s / volume, "fitted": fitted}


def _across(estimates: Sequence[Estimate], bars: Floats | None) -> tuple[Estimate, Estimate | None]:
    """Returns the runs' mean or, given pressures (n,), the value at 2.07 bar and the power of pressure."""
    values, low, high = np.transpose([astuple(estimate) for estimate in estimates])
    if len(values) == 1:
        return estimates[0], None
    if bars is None:
        error = max(values.std(ddof=1), np.mean(high - low) / 4) / np.sqrt(len(values))
        return Estimate(*np.maximum(interval(values.mean(), error, len(values) - 1), 0)), None
    x = np.log(bars / cake.MFI_BAR)
    line, own = fit_line(x, np.log(values)), float(np.mean((high - low) / values / 4))
    # Two runs show no scatter, so each is also taken to differ by 3%, as slurries that are made alike do.
    error = np.fmax(np.hypot(own, 0.03) / np.sqrt(len(x) * x.var()), line.slope_error)
    level = interval(line.intercept, error * np.sqrt(np.mean(x**2)))
    return Estimate(*np.exp(level)), Estimate(*interval(line.slope, error))


def _cautions(
    runs: Sequence[CakeRun], lines: dict[str, dict[str, Floats]], *, is_varied: bool
) -> list[str]:
    cautions = []
    if any(
        run.until_l_m2 - run.from_l_m2 < 0.6 * lines[run.name]["volume_l_m2"][-1] for run in runs
    ):
        cautions.append(
            "In at least one run, under 60% of the filtrate lies on the straight line, so the "
            "fouling may not be a cake. To compare mechanisms, use `flux fit`."
        )
    bars, indices = [run.pressure_bar for run in runs], [run.mfi_s_l2.value for run in runs]
    if not min(bars) / 1.3 < cake.MFI_BAR < 1.3 * max(bars):
        how = (
            "is extrapolated from the trend of the runs"
            if is_varied
            else "assumes that the cake is incompressible"
        )
        cautions.append(f"The pressure was far from 2.07 bar, so the index {how}.")
    if not is_varied and max(indices) > 1.5 * min(indices):
        cautions.append(
            "The runs differ by more than repeated tests usually do. If they had different feeds, "
            "use each run's own figures in runs.csv."
        )
    return cautions


def _headline(result: CakeResult) -> str:
    if len(result.runs) > 1 and not result.compressibility:
        indices = [run.mfi_s_l2.value for run in result.runs]
        return (
            f"In {len(indices)} runs, the modified fouling index is from "
            f"{figure(min(indices))} to {figure(max(indices))} s/L²."
        )
    said = f"The modified fouling index is {with_ends(result.mfi_s_l2, 's/L²')}."
    if specific := result.specific_resistance_m_kg:
        at = " at 2.07 bar" * bool(result.compressibility)
        said += f" The cake's specific resistance{at} is {figure(specific.value)} m/kg."
    if result.compressibility:
        said += (
            " If all runs had the same feed, the cake's compressibility is "
            f"{with_ends(result.compressibility)}."
        )
    return said
