"""The report of `flux cleaning`."""

from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.results import CleaningResult
from retentate.report.charts.plot import (
    Axis,
    Chart,
    Plot,
)
from retentate.report.page import Conclusion, KeyFigure, Section, Tables, key_figure, ranging

TITLE = "Cleaning cycle"


def key_figures(result: CleaningResult) -> list[KeyFigure]:
    best, window = result.best, " to ".join(map(figure, result.window_min))
    return [
        *key_figure(
            "Clean after", best.filtration_min, "min", beside=f"{window} min is nearly as good"
        ),
        *key_figure(
            "Net flux",
            ranging(best.net_flux_lmh, best.net_flux_lmh_low, best.net_flux_lmh_high),
            "LMH",
        ),
        *key_figure(
            "Time spent filtering",
            best.filtration_min / (best.filtration_min + result.cleaning.downtime_min),
            "%",
            100,
        ),
    ]


def conclusion(result: CleaningResult) -> Conclusion:
    best, (earliest, latest) = result.best, result.window_min
    findings = [
        f"The net flux's 95% interval is {figure(best.net_flux_lmh_low)} to "
        f"{figure(best.net_flux_lmh_high)} LMH. Any filtration time from {figure(earliest)} to "
        f"{figure(latest)} min gives a net flux within 2% of the best.",
        "The plan assumes that every cleaning restores the same flux, and that the membrane then "
        "fouls as it did in the run.",
    ]
    cautions = []
    if result.at_edge:
        cautions.append(
            f"The net flux is still rising at the longest time searched. Try a longer {option('max_time')}."
        )
    if best.extrapolated:
        cautions.append(
            "The cycle is longer than the measured run, so the plan depends on the forecast."
        )
    return Conclusion(findings, cautions)


def sections(result: CleaningResult, tables: Tables) -> list[Section]:
    cycle, best = tables["cycle"], result.best
    up = Axis("Net flux over a cycle (LMH)", 0, 1.2 * best.net_flux_lmh)
    plot = Plot(Axis("Filtration time between cleanings (min)", 0), up)
    plot.line(cycle.filtration_min, cycle.net_flux_lmh, "Net flux")
    plot.band(cycle.filtration_min, cycle.net_flux_lmh_low, cycle.net_flux_lmh_high)
    plot.dots(best.filtration_min, best.net_flux_lmh, "Best", size=2)
    caption = (
        "The net flux is the permeate minus the cleaning water, divided by the filtration time "
        "plus the downtime."
    )
    return [Section("Net flux", [Chart("net_flux", caption, [plot])])]
