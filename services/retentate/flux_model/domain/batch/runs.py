"""Reads concentration runs, each with its own feed and conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import Quantity
from retentate.core.wording import figure
from retentate.declared.options import FitBatchOptions
from retentate.flux_model.domain.batch.balance import in_unit
from retentate.flux_model.domain.batch.buffer import with_buffer
from retentate.flux_model.domain.batch.stored import Condition
from retentate.flux_model.domain.fitting.batch_fit import ConcentrationRun
from retentate.flux_model.domain.fitting.points import MAX_POINTS, FluxPoints
from retentate.flux_model.domain.logs.refusals import require_constant_pressure
from retentate.flux_model.domain.logs.replicates import blamed_on, describe, replicates_in
from retentate.flux_model.domain.logs.run import Run
from retentate.membrane import water

MAX_BATCH_RUNS = 40  # in one model, which bounds its time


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
            f"There are {len(replicates)} runs, but one model may have at most {MAX_BATCH_RUNS}. "
            "Give fewer runs."
        )
    most = int(np.clip(90 // len(replicates), 6, MAX_POINTS))
    feed_l = options.feed_volume_l
    settings = {
        "feed_volume": feed_l if isinstance(feed_l, str) else Quantity(feed_l, "L"),
        "feed_concentration": options.feed_concentration,
        "cross_flow": options.cross_flow,
        "buffer": options.buffer,
    }
    units = {"pressure": "bar"} if options.log.pressure_bar is not None else {}
    runs, read, cautions, first_c, unit = list[ConcentrationRun](), [], [], None, ""
    for replicate in replicates:
        with blamed_on(describe(replicate)):
            require_constant_pressure(run := Run(replicate.table, replicate.options, settings))
            assert run.area_m2
            points = FluxPoints.of(run, most)
            unit = unit if runs else run.unit("feed_concentration")
            celsius = run.temperature_c(points.time_min)
            first_c = first_c or float(np.nanmedian(celsius))
            to_first = water.factor_to_20c(
                np.nan_to_num(celsius, nan=np.nanmedian(celsius))
            ) / water.factor_to_20c(first_c)
            points = replace(points, flux_lmh=points.flux_lmh * to_first).after(run.lead_min)
            measured = _values(run, "feed_concentration", unit)
            bar = run.description.pressure
            flow = 1.0
            if "cross_flow" in run:
                flow_unit = units.setdefault("cross_flow", run.unit("cross_flow"))
                flow = float(np.median(_values(run, "cross_flow", flow_unit)))
            feed = (
                _values(run, "feed_volume", "L")[0] / run.area_m2,
                measured[0],
                options.rejection_pct / 100,
            )
            usual_bar = 1.0 if bar is None else float(np.nanmedian(bar))
            runs.append(with_buffer(run, ConcentrationRun(points, *feed, usual_bar, flow)))
            last = float(runs[-1].concentration(points.permeate_l_m2)[-1])
        if measured[-1] != measured[0] and abs(np.log(measured[-1] / last)) > 0.15:
            cautions.append(
                f"{describe(replicate)} ends at a measured concentration of {figure(measured[-1])}, and the "
                f"mass balance gives {figure(last)}. Check {option('feed_volume')} and {option('rejection')}."
            )
        read.append(run.table)
    if isinstance(options.log.temperature_degc, str):
        cautions.append(
            f"All fluxes were corrected to {first_c:.0f} °C, the temperature of the first run."
        )
    reached = np.concatenate([run.concentration(run.points.permeate_l_m2) for run in runs])
    if reached.max() < 1.2 * reached.min():
        raise InputError(
            f"The feed concentrates only {reached.max() / reached.min():.2f}-fold, which is too "
            f"little to show how concentration lowers the flux. Check {option('feed_volume')}. To "
            "analyse fouling over time, use `flux fit`."
        )
    return BatchRuns(
        [replicate.name for replicate in replicates], runs, read, unit, units, cautions
    )


def _values(run: Run, key: str, unit: str) -> Floats:
    """Returns a setting's values in time order. A run may state one only in its first row."""
    values = run.own_tag(key).values if key in run.columns else run.at(key, np.zeros(1))
    what = run.table.describe(run.columns[key]) if key in run.columns else option(key)
    if not len(values := values[np.isfinite(values)]) or min(np.median(values), values[0]) <= 0:
        raise InputError(f"{what} needs a value above zero.")
    return values * in_unit(Quantity(1, run.unit(key)), unit, what)
