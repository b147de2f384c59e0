"""`flux permeability`: the clean-water permeability of one coupon or several."""

import re
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from retentate.core.table import Table
from retentate.core.wording import counted, figure, joined, with_ends
from retentate.declared.options import MeasurePermeabilityOptions
from retentate.declared.results import Coupon, CouponGroup, Estimate, PermeabilityResult
from retentate.flux_model.domain.findings import (
    Findings,
    as_read,
    estimates_table,
    permeate_roles,
    roles,
    stacked,
)
from retentate.flux_model.domain.logs.grouping import grouped_runs
from retentate.flux_model.domain.logs.replicates import blamed_on, describe, labels_of, run_columns
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.unnamed import with_thermometer
from retentate.flux_model.domain.permeability.coupon import Measured, measured
from retentate.flux_model.domain.permeability.steps import portions_as_flow
from retentate.membrane import darcy
from retentate.membrane.series import interval

_COUPON = r"(?i)coupon|replicate|run\b|trial|specimen"


def analyse_permeability(
    tables: list[Table], options: MeasurePermeabilityOptions, listed: Table | None
) -> Findings:
    """`listed` is a table of steps, if the log has no column of pressure."""
    log = replace(options.log, pressure_bar=None) if listed else options.log
    log, tables[0] = with_thermometer(log, tables)
    tables, log = portions_as_flow(tables, log)
    replicates, groups, source = grouped_runs(tables, log, options.group, options.by)
    # Coupons that are only lettered or named as such are one set. Other names are different membranes.
    are_coupons = max(map(len, groups)) < 2 or any(
        re.match(_COUPON, n) and len(labels_of(tables[0], n)[1]) == len(groups)
        for n in run_columns(tables[0], [], is_timed=False)
    )
    if len(set(groups)) == len(groups) and "names" in source and are_coupons:
        groups, source = ["all"] * len(groups), ""
    found, read = list[Measured](), []
    for replicate, group in zip(replicates, groups, strict=True):
        with blamed_on(describe(replicate) if len(replicates) > 1 else ""):
            run = Run(replicate.table, replicate.options, needs_time=bool(listed))
            found.append(
                measured(
                    replicate.name, group, run, listed, str(options.log.pressure_bar or "Pressure")
                )
            )
        read.append(run.table)
    coupons = [own.coupon for own in found]
    sets = [_group(name, [c for c in coupons if c.group == name]) for name in sorted(set(groups))]
    is_one = len(sets) == 1
    slope = sets[0].permeability_lmh_bar if is_one else Estimate(np.nan, np.nan, np.nan)
    at_20c = None
    if is_one and log.temperature_degc is not None:
        at_20c = Estimate(
            *(end * float(np.mean([own.to_20c for own in found])) for end in astuple(slope))
        )
    bar, flux_lmh = (
        np.concatenate([own.steps[key] for own in found]) for key in ("pressure_bar", "flux_lmh")
    )
    result = PermeabilityResult(
        permeability_lmh_bar=slope,
        intercept_lmh=float(np.mean([own.line.intercept for own in found])) if is_one else np.nan,
        r2=float(np.min([own.line.r2 for own in found])),
        through_origin_lmh_bar=float(bar @ flux_lmh / (bar @ bar)) if is_one else np.nan,
        permeability_20c_lmh_bar=at_20c,
        resistance_per_m=darcy.resistance_per_m(at_20c.value) if at_20c else None,
        coupons=coupons,
        groups=sets,
        roles=permeate_roles(replace(options.log, temperature_degc=log.temperature_degc))
        | roles(groups=source if not is_one else ""),
    )
    written = {
        "steps": stacked({own.coupon.name: own.steps for own in found}, "coupon"),
        "coupons": estimates_table(coupons),
    }
    if holds := {own.coupon.name: own.hold for own in found if own.hold}:
        written["compaction"] = stacked(holds, "coupon")
    return Findings(result, _headline(result), written, as_read(read) if len(read) > 1 else read[0])


def _group(name: str, coupons: Sequence[Coupon]) -> CouponGroup:
    def mean(key: str) -> float | None:
        values = [value for coupon in coupons if (value := getattr(coupon, key)) is not None]
        return float(np.mean(values)) if values else None

    values = np.array([coupon.permeability_lmh_bar.value for coupon in coupons])
    spread, estimate = None, coupons[0].permeability_lmh_bar
    if len(values) > 1:
        spread = float(values.std(ddof=1))
        estimate = Estimate(
            *np.maximum(interval(values.mean(), spread / np.sqrt(len(values)), len(values) - 1), 0)
        )
    ends = {key: mean(key) for key in ("first_lmh_bar", "last_lmh_bar")}
    return CouponGroup(name, len(values), estimate, deviation_lmh_bar=spread, **ends)


def _headline(result: PermeabilityResult) -> str:
    if len(result.groups) > 1:
        each = (f"{figure(g.permeability_lmh_bar.value)} for {g.name}" for g in result.groups)
        return f"The permeability in LMH/bar is {joined(each, 5)}."
    [group], first = result.groups, result.coupons[0]
    if group.coupons > 1:
        return (
            f"The mean permeability of {group.coupons} coupons is "
            f"{with_ends(group.permeability_lmh_bar, 'LMH/bar')}, "
            f"with a standard deviation of {figure(group.deviation_lmh_bar)}."
        )
    how = (
        f"from {counted(first.steps, 'pressure step')}"
        if np.isfinite(result.r2)
        else "as flux over pressure"
    )
    return f"The permeability is {with_ends(first.permeability_lmh_bar, 'LMH/bar')}, {how}."
