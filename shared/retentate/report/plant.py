"""The report of `flux plant`."""

from math import isnan

from retentate.core.calendar import Calendar
from retentate.core.options import option
from retentate.core.wording import counted, figure, span_of
from retentate.declared.results import PlantResult
from retentate.report import plant_charts
from retentate.report.charts.plot import (
    Chart,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    interval,
    key_figure,
    labelled,
)
from retentate.report.plant_parts import (
    cleanings_finding,
    cleanings_section,
    events_sections,
    line_finding,
    record_finding,
    record_section,
)
from retentate.report.upkeep import upkeep_figures, upkeep_findings, upkeep_sections

TITLE = "Plant log"


def _calendar(result: PlantResult) -> Calendar:
    return Calendar(result.time_zero, result.end_min / 1440)


def key_figures(result: PlantResult) -> list[KeyFigure]:
    shown = plant_charts.shown_units(result)
    unit, scale = plant_charts.permeability_unit(shown), shown.flux_scale / shown.tmp_scale
    clean = f"{unit}; {figure(result.clean_permeability * scale)} when clean"
    return [
        *key_figure("Time to the limit", result.days_to_limit, "days"),
        *upkeep_figures(result.upkeep),
        *key_figure("Permeability now", result.permeability_now, "", scale, clean),
        *key_figure(
            "Resistance added a day",
            None if result.conditions_explain else result.irreversible_pct_per_day,
            "%",
        ),
        *key_figure("Removed by backwashes", result.reversible_share, "%", 100),
        *key_figure("Cleanings", len(result.cleanings_min)),
    ][:5]


def column_units(result: PlantResult) -> dict[str, str]:
    flux, tmp = result.flux_unit, result.tmp_unit
    resistance = flux and tmp and f"{tmp} per {flux}"
    return {
        "flux": flux,
        "tmp": tmp,
        "tmp_rise_20c_per_min": tmp and f"{tmp}/min",
        "start_resistance": resistance,
        "end_resistance": resistance,
        "permeability_20c": resistance and f"{flux} per {tmp}",
    }


def conclusion(result: PlantResult) -> Conclusion:
    shown, findings = plant_charts.shown_units(result), []
    cautions: list[str] = []
    if (days := result.days_to_limit) and days.value > 0:
        held = "TMP" if result.flux_limit else "flux"
        findings.append(
            f"At the latest {held} and temperature, the limit is {span_of(days.low, days.high)} away (95% "
            f"interval), unless the rate of fouling changes.{line_finding(result.line_days)}"
        )
    at_20c, scale = (
        (" at 20 °C" if result.temperature_corrected else ""),
        shown.flux_scale / shown.tmp_scale,
    )
    findings.append(
        f"The permeability{at_20c} is now {figure(result.permeability_now * scale)} "
        f"({plant_charts.permeability_unit(shown)}); when clean it was "
        f"{figure(result.clean_permeability * scale)}."
    )
    if (
        not isnan((daily := result.irreversible_pct_per_day).value)
        and not result.conditions_explain
    ):
        findings[-1] += f" The resistance changes by {interval(daily)}% a day."
    if result.routine_cleanings:
        findings.append(
            f"The trend includes the effect of {result.routine_cleanings:,} routine cleanings, such as CEBs."
        )
    findings += cleanings_finding(result.cleanings)
    if (share := result.reversible_share) is not None:
        findings.append(
            f"Pauses and backwashes removed {share:.1%} of the fouling that built up within the "
            f"{result.cycle_count:,} cycles."
        )
    if result.net_recovery is not None:
        findings.append(f"The net recovery, after backwashes, is {result.net_recovery:.1%}.")
    findings += record_finding(result.backtests) + upkeep_findings(result.upkeep)
    if result.cycle_count < 6 and result.end_min < 1440:
        cautions.append(
            "With fewer than six cycles, the trend includes fouling that a pause or backwash might remove."
        )
    if not at_20c:
        cautions.append(
            f"With no {option('temperature')}, a change of 1 °C looks like 2.5% of fouling."
        )
    return Conclusion(findings, cautions)


def sections(result: PlantResult, tables: Tables) -> list[Section]:
    shown, calendar = plant_charts.shown_units(result), _calendar(result)
    found = [
        Section("Fouling and the forecast", [plant_charts.whole_log(result, tables, calendar)])
    ]
    if result.held:
        found += [cleanings_section(result.cleanings), record_section(result.backtests, calendar)]
    found += [*upkeep_sections(result.upkeep), *events_sections(result.events, calendar)]
    if result.cycle_count >= 6:
        found.append(Section("Reversible fouling", _cycles(result, tables)))
    rows = [
        [f"{state.capitalize()} (share of readings)", f"{share:.1%}"]
        for state, share in result.time_shares.items()
    ]
    if result.net_flux is not None:
        recovery = (
            "no backwash flow was logged"
            if result.net_recovery is None
            else f"{result.net_recovery:.1%}"
        )
        rows += [
            [labelled("Net flux", shown.flux), figure(result.net_flux * shown.flux_scale)],
            ["Net recovery", recovery],
        ]
    assumed = {
        **result.roles,
        "held steady": result.held or "flux",
        "time counts from": result.time_zero,
        "gauge at no flow, subtracted": f"{figure(result.idle_tmp * shown.tmp_scale)} {shown.tmp}",
    }
    if result.unlogged_backflushes:
        assumed["backflushes"] = f"{counted(result.unlogged_backflushes, 'fall')} in resistance"
    if result.routine_cleanings:
        assumed["routine cleanings"] = (
            f"{result.routine_cleanings:,}, which the forecast assumes will continue"
        )
    operation = Section(
        "Operation", [plant_charts.states(result, tables), Grid(["Over the whole log", ""], rows)]
    )
    return [*found, operation, assumptions_section(assumed)]


def _cycles(result: PlantResult, tables: Tables) -> list[Chart | Grid]:
    shown = plant_charts.shown_units(result)
    rows = [
        [label, figure(result.cycle_medians[key] * scale)]
        for key, label, scale in (
            ("duration_min", "Length (min)", 1),
            ("flux", labelled("Flux", shown.flux), shown.flux_scale),
            ("tmp", labelled("Mean TMP", shown.tmp), shown.tmp_scale),
            (
                "tmp_rise_20c_per_min",
                labelled("Rise in TMP per minute", shown.tmp),
                shown.tmp_scale,
            ),
        )
    ]
    return [
        plant_charts.rates(result, tables, _calendar(result)),
        Grid(["The median cycle", ""], rows),
    ]
