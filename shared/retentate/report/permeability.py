"""The report of `flux permeability`."""

from math import isfinite, isnan

import numpy as np

from retentate.core.wording import figure, joined, with_ends
from retentate.declared.results import Coupon, PermeabilityResult
from retentate.report.charts.plot import MINUTES, Axis, Chart, Look, Plot, with_looks
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    interval,
    key_figure,
)
from retentate.report.series_parts import cell

TITLE = "Permeability"


def key_figures(result: PermeabilityResult) -> list[KeyFigure]:
    found = [
        f for g in result.groups[:4] for f in key_figure(g.name, g.permeability_lmh_bar, "LMH/bar")
    ]
    if len(result.groups) < 2:
        found = [
            *key_figure("Permeability", result.permeability_lmh_bar, "LMH/bar"),
            *key_figure("At 20 °C", result.permeability_20c_lmh_bar, "LMH/bar"),
            *key_figure("Resistance", result.resistance_per_m, "per m"),
        ]
        for group in result.groups:
            found += key_figure("Standard deviation", group.deviation_lmh_bar, "LMH/bar")
            found += key_figure("At the start", group.first_lmh_bar, "LMH/bar")
    if isfinite(result.r2):
        found += [
            *key_figure("Intercept", result.intercept_lmh, "LMH"),
            KeyFigure("R²", f"{result.r2:.4f}"),
        ]
    return (found + key_figure("Coupons", len(result.coupons) or 1))[:5]


def _of_coupon(coupon: Coupon) -> list[str]:
    found = []
    if coupon.hysteresis is not None:
        found.append(
            f"The permeability is {figure(coupon.up_lmh_bar)} LMH/bar on the way up and "
            f"{figure(coupon.down_lmh_bar)} on the way down. At the same pressures, the flux is "
            f"{abs(coupon.hysteresis):.1%} {'lower' if coupon.hysteresis > 0 else 'higher'} on the "
            "way down."
        )
    if coupon.settled_lmh_bar:
        found.append(
            f"The permeability levels off at {with_ends(coupon.settled_lmh_bar, 'LMH/bar')}, after "
            f"about {figure(coupon.settled_min, 2)} min."
        )
    return found


def conclusion(result: PermeabilityResult) -> Conclusion:
    findings, cautions, coupons = [], [], result.coupons
    if len(coupons) > 1:
        findings.append(
            "The coupons' permeabilities in LMH/bar are "
            f"{joined((f'{figure(c.permeability_lmh_bar.value)} for {c.name}' for c in coupons), 6)}."
        )
    elif isfinite(result.r2):
        findings.append(
            f"A straight line explains {result.r2:.1%} of the variation in flux. Forced through "
            f"zero, its slope would be {figure(result.through_origin_lmh_bar)} LMH/bar."
        )
    for group in result.groups[:4]:
        if (
            group.first_lmh_bar
            and group.last_lmh_bar
            and group.last_lmh_bar < 0.98 * group.first_lmh_bar
        ):
            which = group.name if len(result.groups) > 1 else "The membrane"
            findings.append(
                f"{which} compacts from {figure(group.first_lmh_bar)} to "
                f"{figure(group.last_lmh_bar)} LMH/bar."
            )
    findings += _of_coupon(coupons[0]) if len(coupons) == 1 else []
    if at_20c := result.permeability_20c_lmh_bar:
        findings.append(
            f"At 20 °C the permeability is {figure(at_20c.value)} LMH/bar ({interval(at_20c)}), and "
            f"the resistance is {figure(result.resistance_per_m)} per metre."
        )
    if any(
        c.last_lmh_bar
        and c.last_lmh_bar < 0.95 * (c.first_lmh_bar or 0)
        and (not c.settled_lmh_bar or c.settled_lmh_bar.value < 0.97 * c.last_lmh_bar)
        for c in coupons
    ):
        cautions.append(
            "The membrane was still compacting at the end, so its permeability will fall further."
        )
    if isfinite(result.r2) and isnan(result.permeability_lmh_bar.low) and len(coupons) < 2:
        cautions.append(
            "Two steps always lie on a line, so there is no interval. Measure at a third pressure."
        )
    elif result.r2 < 0.95:
        cautions.append("The steps are not on a line. The membrane may be fouling or compacting.")
    return Conclusion(findings, cautions)


def _line_chart(result: PermeabilityResult, tables: Tables) -> Chart:
    steps, plot = tables["steps"], Plot(Axis("Pressure (bar)", 0), Axis("Flux (LMH)", 0))
    bar, groups = (
        np.linspace(0, 1.05 * steps.pressure_bar.max(), 43),
        {c.name: c.group for c in result.coupons},
    )
    if len(result.groups) < 2:
        plot.dots(
            steps.pressure_bar, steps.flux_lmh, "Steps", size=1.5, note=steps.get("coupon", "")
        )
        plot.line(bar, result.intercept_lmh + result.permeability_lmh_bar.value * bar, "Fitted")
        return Chart(
            "permeability",
            f"The fitted line. Its intercept, {figure(result.intercept_lmh)} LMH, keeps any offset "
            "of the gauge out of the slope.",
            [plot],
        )
    for group, look in with_looks(result.groups):
        own = steps[steps.coupon.map(groups) == group.name]
        plot.dots(own.pressure_bar, own.flux_lmh, group.name, look, size=1.5, note=own.coupon)
        plot.line(bar, group.permeability_lmh_bar.value * bar, group.name, Look(look.colour))
    return Chart(
        "permeability",
        "The dots are the steps. Each line passes through zero, and its slope is the group's "
        "permeability.",
        [plot],
    )


def _compaction_chart(result: PermeabilityResult, tables: Tables) -> Chart:
    plot, holds = Plot(MINUTES, Axis("Flux / pressure (LMH/bar)")), tables["compaction"]
    groups = {coupon.name: coupon.group for coupon in result.coupons}
    for group, look in with_looks(result.groups):
        own = holds[holds.coupon.map(groups) == group.name]
        plot.dots(
            own.time_min,
            own.permeability_lmh_bar,
            group.name * (len(result.groups) > 1),
            look,
            note=own.coupon,
        )
    return Chart("compaction", "The longest step of each coupon.", [plot])


def sections(result: PermeabilityResult, tables: Tables) -> list[Section]:
    rows = [
        [figure(value) for value in (time, pressure, flux, flux / pressure)]
        for time, pressure, flux in tables["steps"][
            ["time_min", "pressure_bar", "flux_lmh"]
        ].to_numpy()[:100]
    ]
    header = ["From (min)", "Pressure (bar)", "Flux (LMH)", "Flux / pressure (LMH/bar)"]
    table = Grid(header, rows)
    if len(result.coupons) > 1:
        rows = [
            [
                c.name,
                c.group,
                cell(c.permeability_lmh_bar),
                *map(figure, (c.up_lmh_bar, c.down_lmh_bar, c.first_lmh_bar, c.last_lmh_bar)),
                cell(c.settled_lmh_bar),
            ]
            for c in result.coupons
        ]
        table = Grid(
            [
                "Coupon",
                "Group",
                "LMH/bar",
                "Way up",
                "Way down",
                "At start",
                "At end",
                "Levels off at",
            ],
            rows,
        )
    found = [Section("Flux against pressure", [_line_chart(result, tables), table])]
    if "compaction" in tables:
        found.insert(
            int(isfinite(result.r2)), Section("Compaction", [_compaction_chart(result, tables)])
        )
    return found + [assumptions_section(result.roles)] * bool(result.roles)
