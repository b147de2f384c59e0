"""The report of `flux steps`."""

from dataclasses import astuple

from retentate.core.wording import figure
from retentate.declared.results import StepsResult
from retentate.report.charts import BLUE, GREY, INK, ORANGE, new_chart, thinned
from retentate.report.page import Chart, Conclusion, Grid, Section, Tables, interval, labelled

TITLE = "Step test"


def conclusion(result: StepsResult) -> Conclusion:
    threshold = result.threshold_per_min
    if result.stepped == "pressure":
        rule = "The pressure was stepped. A step fouls if its permeability is 10% below an earlier one's."
    elif result.judged_by == "permeability":
        rule = (
            "The flux was stepped, with too few readings to measure how fast TMP climbs. A step "
            "fouls if its permeability is 10% below an earlier one's, which is less sensitive."
        )
    elif threshold:
        rule = (
            f"The flux was stepped. A step fouls if its TMP climbs by more than {figure(threshold)} "
            f"{result.tmp_unit or 'units'} a minute, and clear of the noise."
        )
    else:
        rule = "The flux was stepped. A step fouls if its TMP climbs clear of the noise."
    limit = result.limiting_flux
    return Conclusion(
        [
            f"{rule} Longer steps usually give a lower critical flux.",
            f"The limiting flux's 95% interval is {interval(limit)}."
            if limit
            else "A limiting flux needs pressure steps at which the flux levels off.",
        ]
    )


def sections(result: StepsResult, tables: Tables) -> list[Section]:
    steps, curve = thinned(tables["steps"]), tables["curve"]
    flux, tmp = labelled("Flux", result.flux_unit), labelled("TMP", result.tmp_unit)
    rise = labelled("TMP rise per minute", result.tmp_unit)
    chart, axes = new_chart(tmp, flux)
    axes.plot(curve.tmp, curve.flux, color=BLUE)
    axes.plot(steps.tmp, steps.flux, "o", color=INK)
    if limit := result.limiting_flux:
        axes.axhline(limit.value, color=GREY, linestyle="--", label="Limiting flux")
    if None not in (ends := astuple(result.critical_flux)):
        axes.axhspan(*ends, color=ORANGE, alpha=0.2, linewidth=0, label="Critical flux")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right")
    blocks: list[Chart | Grid] = [Chart("flux_pressure", "Flux against pressure.", chart)]
    if result.stepped == "flux":
        chart, axes = new_chart(flux, rise, 2.8)
        axes.errorbar(
            steps.flux, steps.tmp_rise_per_min, 2 * steps.rise_error, fmt="o-", color=BLUE
        )
        blocks.append(
            Chart("fouling_rate", "The fouling rate in each step, with its noise.", chart)
        )
    columns = ["flux", "tmp", "tmp_rise_per_min", "permeability_20c"]
    rows = [[figure(value) for value in row] for row in steps[columns].to_numpy()[:60]]
    return [Section("Steps", [*blocks, Grid([flux, tmp, rise, "Flux / TMP"], rows)])]
