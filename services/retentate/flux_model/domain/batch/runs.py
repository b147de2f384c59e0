"""Reads concentration runs, each with its own feed and conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from retentate.core import water
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import Quantity
from retentate.core.wording import figure
from retentate.declared.options import FitBatchOptions
from retentate.flux_model.domain.batch.balance import in_unit
from retentate.flux_model.domain.batch.fit import ConcentrationRun
from retentate.flux_model.domain.batch.stored import Condition
from retentate.flux_model.domain.fouling.points import MAX_POINTS, FluxPoints
from retentate.flux_model.domain.logs.regime import require_constant_pressure
from retentate.flux_model.domain.logs.replicates import blamed_on, describe, replicates_in
from retentate.flux_model.domain.logs.run import Run

MAX_BATCH_RUNS = 40
_ALL_POINTS, _LEAST_POINTS = 90, 6  # these bound the work
# Both were chosen by judgement.
_LEAST_FACTOR, _BALANCE_ERROR = 1.2, 0.15


@dataclass(frozen=True)
class BatchRuns:
    """`units` has that of each condition that was given."""

    names: list[str]
    runs: list[ConcentrationRun]
    tables: list[Table]
    unit: str
    units: dict[str, str]
    cautions: list[str]

    def conditions(self, varied: Sequence[str]) -> dict[str, Condition]:
        found = {}
        for name, unit in self.units.items():
            values = sorted(getattr(run, name) for run in self.runs)
            found[name] = Condition(
                values[0], values[(len(values) - 1) // 2], values[-1], unit, name in varied
            )
        return found


def batch_runs(tables: Sequence[Table], options: FitBatchOptions) -> BatchRuns:
    replicates = replicates_in(tables, options.log, options.group)
    if len(replicates) > MAX_BATCH_RUNS:
        raise InputError(
            f"There are {len(replicates)} runs, and one model may have {MAX_BATCH_RUNS}."
        )
    most = int(np.clip(_ALL_POINTS // len(replicates), _LEAST_POINTS, MAX_POINTS))
    first = replicates[0].table
    unit = _unit(first, options.feed_concentration)
    units = {"pressure": "bar"} if options.log.pressure_bar is not None else {}
    units |= {"cross_flow": _unit(first, options.cross_flow)} if options.cross_flow else {}
    runs, read, cautions, celsius = [], [], [], None
    for replicate in replicates:
        with blamed_on(describe(replicate)):
            run = Run(replicate.table, replicate.options, (options.cross_flow,))
            series = run.series()
            require_constant_pressure(run, series)
            points, time_min = FluxPoints.of(run, series, most), series.time_min[series.kept]
            if (own := run.temperature_c(points.time_min)) is not None:
                celsius = celsius or float(np.nanmedian(own))
                factor = water.factor_to_20c(
                    np.nan_to_num(own, nan=np.nanmedian(own))
                ) / water.factor_to_20c(celsius)
                points = replace(points, flux_lmh=points.flux_lmh * factor)
            assert run.area_m2
            bar, given = run.pressure_bar(time_min), options.feed_volume_l
            volumes = _values(
                run, given if isinstance(given, str) else Quantity(given, "L"), "L", "feed_volume"
            )
            measured = _values(run, options.feed_concentration, unit, "feed_concentration")
            flows = (
                _values(run, options.cross_flow, units["cross_flow"], "cross_flow")
                if options.cross_flow
                else [1]
            )
            runs.append(
                ConcentrationRun(
                    points.after(run.lead_min),
                    volumes[0] / run.area_m2,
                    measured[0],
                    options.rejection_pct / 100,
                    1.0 if bar is None else float(np.nanmedian(bar)),
                    float(np.median(flows)),
                )
            )
            last = float(runs[-1].concentration(points.permeate_l_m2)[-1])
        if measured[-1] != measured[0] and abs(np.log(measured[-1] / last)) > _BALANCE_ERROR:
            cautions.append(
                f"{describe(replicate)} ends at a measured concentration of "
                f"{figure(measured[-1])}, and the mass "
                f"balance gives {figure(last)}. Check {option('feed_volume')} and {option('rejection')}."
            )
        read.append(run.table)
    if celsius is not None:
        cautions += (
            []
            if isinstance(options.log.temperature_degc, float)
            else [f"Fluxes were corrected to {celsius:.0f} °C, the first run's."]
        )
    reached = np.concatenate([run.concentration(run.points.permeate_l_m2) for run in runs])
    if reached.max() < _LEAST_FACTOR * reached.min():
        raise InputError(
            f"The feed concentrates only {reached.max() / reached.min():.2f}-fold, too little to show how "
            f"that lowers the flux. Check {option('feed_volume')}. For fouling with time, use `flux fit`."
        )
    return BatchRuns(
        [replicate.name for replicate in replicates], runs, read, unit, units, cautions
    )


def _unit(table: Table, given: Quantity | str) -> str:
    return table.column(given).unit if isinstance(given, str) else given.unit


def _values(run: Run, given: Quantity | str, unit: str, keyword: str) -> list[float]:
    """Returns a constant, or a column's values in time order. A run may state one only in its first row."""
    if isinstance(given, Quantity):
        return [in_unit(given, unit, option(keyword))]
    minutes = run.timeline.minutes - run.origin_min
    order = np.argsort(minutes, kind="stable")
    values = run.table.numbers(given)[order]
    values = values[
        np.isfinite(values)
        & (minutes[order] >= -1e-7)
        & (minutes[order] <= run.time_min[-1] + 1e-7)
    ]
    if not len(values) or np.median(values) <= 0 or values[0] <= 0:
        raise InputError(f"{run.table.describe(given)} needs a value above zero.")
    scale = in_unit(Quantity(1, run.table.column(given).unit), unit, run.table.describe(given))
    return list(scale * values)
