"""The report of `flux cleaning`."""

from retentate.core.wording import figure
from retentate.declared.results import CleaningResult
from retentate.report.charts import BLUE, INK, new_chart
from retentate.report.page import Chart, Conclusion, Section, Tables

TITLE = "Cleaning cycle"


def conclusion(result: CleaningResult) -> Conclusion:
    best, (earliest, latest) = result.best, result.window_min
    findings = [
        f"The net flux's 95% interval is {figure(best.net_flux_lmh_low)} to "
        f"{figure(best.net_flux_lmh_high)} LMH. From {figure(earliest)} to {figure(latest)} min it is "
        "within 2% of its best.",
        "This assumes that every cleaning recovers the same flux, and that fouling then repeats the run.",
    ]
    cautions = []
    if result.at_edge:
        cautions.append(
            "The net flux is still rising at the longest time searched. Try a longer --max-time."
        )
    if best.extrapolated:
        cautions.append("The cycle runs beyond the measured run, so it rests on the forecast.")
    return Conclusion(findings, cautions)


def sections(result: CleaningResult, tables: Tables) -> list[Section]:
    cycle, best = tables["cycle"], result.best
    chart, axes = new_chart(
        "Filtration time between cleanings (min)", "Net flux over a cycle (LMH)"
    )
    band = (cycle.filtration_min, cycle.net_flux_lmh_low, cycle.net_flux_lmh_high)
    axes.fill_between(*band, color=BLUE, alpha=0.18, linewidth=0)
    axes.plot(cycle.filtration_min, cycle.net_flux_lmh, color=BLUE)
    axes.plot(best.filtration_min, best.net_flux_lmh, "o", color=INK)
    axes.set(xlim=(0, None), ylim=(0, 1.2 * best.net_flux_lmh))
    caption = "Permeate less cleaning water, over filtration time plus downtime."
    return [Section("Net flux", [Chart("net_flux", caption, chart)])]
