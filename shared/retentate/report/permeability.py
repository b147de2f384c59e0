"""The report of `flux permeability`."""

from math import isnan

from retentate.core.wording import figure
from retentate.declared.results import PermeabilityResult
from retentate.report.charts import BLUE, INK, new_chart
from retentate.report.page import Chart, Conclusion, Grid, Section, Tables, interval

TITLE = "Permeability"


def conclusion(result: PermeabilityResult) -> Conclusion:
    findings = [
        f"A straight line explains {result.r2:.1%} of the variation in flux. Forced through "
        f"zero, its slope would be {figure(result.through_origin_lmh_bar)} LMH/bar."
    ]
    if at_20c := result.permeability_20c_lmh_bar:
        findings.append(
            f"At 20 °C the permeability is {figure(at_20c.value)} LMH/bar ({interval(at_20c)}), "
            f"a resistance of {figure(result.resistance_per_m)} per metre."
        )
    cautions = []
    if isnan(result.permeability_lmh_bar.low):
        cautions.append("A line always fits two steps, so there is no interval. Measure a third.")
    elif result.r2 < 0.95:
        cautions.append("The steps are not on a line. The membrane may be fouling or compacting.")
    return Conclusion(findings, cautions)


def sections(result: PermeabilityResult, tables: Tables) -> list[Section]:
    steps = tables["steps"]
    chart, axes = new_chart("Pressure (bar)", "Flux (LMH)")
    top_bar, intercept = 1.05 * steps.pressure_bar.max(), result.intercept_lmh
    top_lmh = intercept + result.permeability_lmh_bar.value * top_bar
    axes.plot([0, top_bar], [intercept, top_lmh], color=BLUE)
    axes.plot(steps.pressure_bar, steps.flux_lmh, "o", color=INK)
    axes.set(xlim=(0, None), ylim=(0, None))
    rows = [
        [figure(value) for value in (time, pressure, flux, flux / pressure)]
        for time, pressure, flux in steps[["time_min", "pressure_bar", "flux_lmh"]].to_numpy()[:100]
    ]
    caption = f"The fitted line. Its intercept, {figure(intercept)} LMH, absorbs any gauge offset."
    header = ["From (min)", "Pressure (bar)", "Flux (LMH)", "Flux / pressure (LMH/bar)"]
    return [
        Section(
            "Flux against pressure", [Chart("permeability", caption, chart), Grid(header, rows)]
        )
    ]
