"""The report of `flux ro`."""

from math import inf, isfinite

from retentate.core.calendar import Calendar, duration
from retentate.core.options import option
from retentate.core.wording import counted, figure, joined, span_of
from retentate.declared.results import RoMeasure, RoResult
from retentate.report.charts.plot import (
    DOTTED,
    GREEN,
    GREY,
    LIMIT,
    Axis,
    Chart,
    Look,
    with_looks,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    key_figure,
)
from retentate.report.plant_parts import (
    cleanings_finding,
    cleanings_section,
    events_sections,
    line_finding,
    mark_set_aside,
    record_finding,
    record_section,
    time_plot,
)
from retentate.report.upkeep import upkeep_figures, upkeep_findings, upkeep_sections

TITLE = "RO normalisation"
_NAMES = {"flow": "Permeate flow", "salt_passage": "Salt passage", "pressure_drop": "Pressure drop"}


def key_figures(result: RoResult) -> list[KeyFigure]:
    measures = [(n, m) for n, stage in enumerate(result.stages, 1) for m in stage.measures]
    dated = [m.days_to_trigger for _, m in measures if m.days_to_trigger]
    soonest = min(dated, key=lambda d: (d.value if isfinite(d.value) else inf, d.low), default=None)
    found = key_figure(
        "Time to a trigger", soonest, "days", beside="It is crossed"
    ) + upkeep_figures(result.upkeep)
    for name, label in _NAMES.items():
        if own := [(n, m) for n, m in measures if m.name == name]:
            n, m = max(own, key=lambda pair: (pair[1].ratio_now - 1) / (pair[1].trigger_ratio - 1))
            where = f", stage {n}" if len(result.stages) > 1 else ""
            found.append(
                KeyFigure(
                    label + where,
                    f"{m.ratio_now - 1:+z.1%}",
                    f"Trigger at {m.trigger_ratio - 1:+.0%}",
                )
            )
    return (found + key_figure("Cleanings", len(result.cleanings)))[:5]


def _leading_flow(result: RoResult) -> RoMeasure:
    return min((stage.measures[0] for stage in result.stages), key=lambda m: m.ratio_now)


def conclusion(result: RoResult) -> Conclusion:
    notable_error = 0.03  # a smaller share is lost in a plant's noise
    findings = []
    for number, stage in enumerate(result.stages, 1):
        changes = joined(
            f"{_NAMES[m.name].lower()} {m.ratio_now - 1:+z.1%}" for m in stage.measures
        )
        which = f"Stage {number}" if len(result.stages) > 1 else "Normalised"
        findings.append(f"{which}, against the baseline: {changes}.")
    flow = _leading_flow(result)
    if (days := flow.days_to_trigger) and 0 < days.value < inf:
        findings.append(
            f"The flow's trigger is {span_of(days.low, days.high)} away (95% interval)."
            + line_finding(flow.line_days)
        )
    findings += record_finding(flow.backtests)
    if result.likely_cause:
        findings.append(
            f"A likely cause, which only an inspection can confirm, is {result.likely_cause}."
        )
    findings += cleanings_finding(result.cleanings) + upkeep_findings(result.upkeep)
    if result.left_out:
        reasons = (f"{counted(n, 'row')} ({reason})" for reason, n in result.left_out.items())
        findings.append(f"Left out: {joined(reasons)}.")
    cautions = [result.imbalance] if result.imbalance else []
    if not result.temperature_corrected:
        cautions.append(
            f"With no {option('temperature')}, the seasons will look like fouling: "
            "1 °C changes the flow by 3%."
        )
    if (
        error := max(m.method_error for stage in result.stages for m in stage.measures)
    ) >= notable_error:
        cautions.append(
            f"The operating conditions are far from those of the baseline, so normalised flow may be "
            f"off by {100 * error:.0f} percentage points. "
            f"To reduce this error, choose a baseline from a similar season with {option('baseline_from')}."
            + (
                f" If the membrane passes salt, as NF does, also give {option('permeate_salinity')}."
                if "permeate salinity" not in result.roles
                else ""
            )
        )
    return Conclusion(findings, cautions)


def sections(result: RoResult, tables: Tables) -> list[Section]:
    most = 8  # stretches that are listed
    calendar = Calendar(result.time_zero, result.end_min / 1440)
    rows = [
        [
            str(number),
            _NAMES[m.name],
            f"{m.ratio_now - 1:+z.1%}",
            f"{m.trigger_ratio - 1:+.0%}",
            _when(m),
            duration(m.line_days) if m.line_days is not None and isfinite(m.line_days) else "–",
            _earlier(m, calendar),
        ]
        for number, stage in enumerate(result.stages, 1)
        for m in stage.measures
    ]
    triggers = Grid(
        ["Stage", "Normalised", "Now", "Trigger", "When", "By a straight line", "Crossed earlier"],
        rows,
    )
    baseline = " to ".join(
        calendar.said(t / 1440) for t in (result.baseline_from_min, result.baseline_until_min)
    )
    found = [
        Section("Normalised performance", [_chart(result, tables, calendar), triggers]),
        cleanings_section(result.cleanings),
        record_section(_leading_flow(result).backtests, calendar),
        *upkeep_sections(result.upkeep),
        *events_sections(result.events, calendar),
        Section("At the baseline", [_baseline(result)]),
    ]
    if len(spells := tables["left_out"]):
        clock = Calendar(result.time_zero, 0) if (spells.from_day % 1).any() else calendar
        longest = spells.nlargest(most, "rows").sort_index()
        listed = [
            [clock.said(first), clock.said(last), f"{n:,}", reason]
            for first, last, n, reason in longest[
                ["from_day", "until_day", "rows", "reason"]
            ].to_numpy()
        ]
        more = [f"These are the longest of {len(spells):,} periods. left_out.csv has them all."] * (
            len(spells) > most
        )
        found.append(
            Section("Rows left out", [Grid(["From", "Until", "Rows", "Reason"], listed), *more])
        )
    assumed = {
        **result.roles,
        "baseline": "the design sheet" if result.baseline_is_design else baseline,
    }
    if "pressure drop" not in assumed:
        assumed.setdefault(
            "concentrate pressure",
            "not given: a drop of 1.5 bar, or a tenth of the feed pressure if that is less",
        )
    assumed.setdefault("permeate pressure", "not given: open to the air")
    for number, stage in enumerate(result.stages, 1):
        if stage.uneven_flux_removed:
            assumed[f"flux, stage {number}"] = "falls along the vessel, as on seawater"
        if stage.osmotic_scale:
            assumed[f"osmotic pressure, stage {number}"] = (
                f"{stage.osmotic_scale:.2f} times the value from the salinity, fitted to this log"
            )
    return [*found, assumptions_section(assumed)]


def _when(measure: RoMeasure) -> str:
    if not (days := measure.days_to_trigger):
        return "too few readings"
    if not days.value:
        return f"crossed on {measure.trigger_time}"
    if not isfinite(days.value):
        return "no date" + (f"; not within {duration(days.low)}" if days.low >= 1 else "")
    return f"{measure.trigger_time}, in {duration(days.value)} ({span_of(days.low, days.high)})"


def _earlier(measure: RoMeasure, calendar: Calendar) -> str:
    is_past = (measure.ratio_now - 1) / (measure.trigger_ratio - 1) >= 1
    crossings = measure.crossings_min[: -1 if is_past else None]
    return joined((calendar.said(time_min / 1440) for time_min in reversed(crossings)), 3) or "–"


def _baseline(result: RoResult) -> Grid:
    unit, scale = result.pressure_unit, result.pressure_scale
    rows = [
        [
            str(number),
            f"{stage.recovery:.1%}",
            *map(
                figure,
                (
                    stage.mean_salinity_mg_l,
                    stage.osmotic_pressure_bar * scale,
                    stage.driving_pressure_bar * scale,
                    stage.water_permeability_lmh_bar,
                    stage.salt_permeability_lmh,
                ),
            ),
        ]
        for number, stage in enumerate(result.stages, 1)
    ]
    header = [
        "Stage",
        "Recovery",
        "Mean salinity (mg/L)",
        f"Osmotic pressure ({unit})",
        f"Net driving pressure ({unit})",
        "A at 25 °C (LMH/bar)",
        "B at 25 °C (LMH)",
    ]
    shown = 5 + sum(
        value is not None
        for value in (
            result.stages[0].water_permeability_lmh_bar,
            result.stages[0].salt_permeability_lmh,
        )
    )
    return Grid(header[:shown], [row[:shown] for row in rows])


def _chart(result: RoResult, tables: Tables, calendar: Calendar) -> Chart:
    triggers = {m.name: m.trigger_ratio for stage in result.stages for m in stage.measures}
    table, spells, plots = tables["normalised"], tables["left_out"], []
    first, last = calendar.moments(
        [result.baseline_from_min / 1440, result.baseline_until_min / 1440]
    )
    for name, trigger in triggers.items():
        low, high = table[f"{name}_ratio"].quantile([0.002, 0.998])
        bottom = min(low, trigger, 1) - 0.03
        up = Axis(f"{_NAMES[name]} / baseline", bottom, max(high, trigger, 1) + 0.03)
        plots.append(plot := time_plot(calendar, up, result.cleanings, result.events))
        for number, look in with_looks(range(1, len(result.stages) + 1)):
            rows, label = (
                table[table.stage == number],
                f"Stage {number}" if len(result.stages) > 1 else "Measured",
            )
            plot.dots(calendar.moments(rows.day), rows[f"{name}_ratio"], label, look)
            if "forecast" in tables:
                ahead = tables["forecast"]
                ahead = ahead[(ahead.stage == number) & (ahead.measure == name)]
                # A date that is further off than the log is long would squeeze the log.
                ahead = ahead[ahead.day <= 2 * calendar.span_days + 30]
                days, own = calendar.moments(ahead.day), Look(look.colour)
                plot.band(days, ahead.ratio_low, ahead.ratio_high, look=own)
                plot.line(days, ahead.ratio, "Forecast", own)
                plot.line(days, ahead.line_ratio, "Straight line", Look(GREY, DOTTED))
        plot.rule("Trigger", LIMIT, y=trigger)
        if not result.baseline_is_design:
            plot.box("Baseline", Look(GREEN), x=first, x2=last)
    spells = spells.nlargest(600, "rows")
    notes = [
        f"{counted(n, 'row')}: {why}" for n, why in zip(spells.rows, spells.reason, strict=True)
    ]
    plots[0].ticks(calendar.moments(spells.from_day), "Left out", Look(GREY, shape="cross"), notes)
    mark_set_aside(plots[0], tables, calendar)
    caption = (
        "Each measure is shown as it would be at the baseline's pressure, flow, salinity and temperature. "
        "A forecast leads to the date of a trigger."
    )
    return Chart("normalised", caption, plots)
