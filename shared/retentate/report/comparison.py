"""The report of `flux compare`."""

from collections.abc import Sequence
from math import isnan

from retentate.core.wording import counted, figure, joined, p_value
from retentate.declared.results import ComparisonResult, GroupDifference
from retentate.report.charts.plot import (
    MINUTES,
    Axis,
    Chart,
    Plot,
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
    ranging,
    records,
)

TITLE = "Comparison of runs"
_MEASURES = {
    "final_normalised_flux": "Flux left, J/J₀",
    "initial_flux_lmh": "Initial flux (LMH)",
    "permeate_l_m2": "Permeate (L/m²)",
    "fouling_rate_per_min": "Fouling rate (1/min)",
}


def key_figures(result: ComparisonResult) -> list[KeyFigure]:
    left, found = "final_normalised_flux", []
    ranked = sorted(result.groups, key=lambda group: -group.means[left])
    for group in ranked if len(ranked) < 4 else (ranked[0], ranked[-1]):
        spread = f"± {100 * group.deviations[left]:.1f} points in " * (len(group.runs) > 1)
        found += key_figure(
            f"Flux left, {group.name}",
            group.means[left],
            "%",
            100,
            spread + counted(len(group.runs), "run"),
        )
    for row in _clearest(result.differences)[:1]:
        found += key_figure(
            f"{row.a} minus {row.b}", ranging(row.difference, row.low, row.high), "points", 100
        )
    return found + key_figure("Compared over", result.until_min, "min")


def conclusion(result: ComparisonResult) -> Conclusion:
    most = 3  # differences that are put in words
    main = _clearest(result.differences)
    findings = [
        f"For the flux that is left (J/J₀), {row.a} minus {row.b} is {figure(row.difference)} "
        f"(interval {_interval(row)}, p {p_value(row.p, '= ')})."
        for row in main[:most]
    ]
    groups = joined(
        (f"{group.name} ({counted(len(group.runs), 'run')})" for group in result.groups), 6
    )
    findings.append(f"Grouped by {result.roles['groups']}: {groups}.")
    if lone := [group.name for group in result.groups if len(group.runs) == 1 and main]:
        findings.append(
            f"These groups have only one run, so they cannot be tested: {', '.join(lone)}."
        )
    return Conclusion(findings, result.cautions)


def _clearest(rows: Sequence[GroupDifference]) -> list[GroupDifference]:
    tested = [row for row in rows if row.measure == "final_normalised_flux" and not isnan(row.p)]
    return sorted(tested, key=lambda row: (round(row.p, 4), -abs(row.difference)))


def _interval(row: GroupDifference) -> str:
    return "–" if isnan(row.low) else f"{figure(row.low)} to {figure(row.high)}"


def sections(result: ComparisonResult, tables: Tables) -> list[Section]:
    means = [
        [
            g.name,
            str(len(g.runs)),
            *(
                figure(g.means[m]) + (f" ± {figure(g.deviations[m], 2)}" if len(g.runs) > 1 else "")
                for m in _MEASURES
            ),
        ]
        for g in result.groups
    ]
    about = (
        "The table shows means ± standard deviations between runs, up to "
        f"{figure(result.until_min)} min. The fouling rate is the share of the flux that is lost "
        f"per minute at the start. It comes from {result.law}, the law that fits these runs best."
    )
    gaps = [
        [
            _MEASURES[row.measure],
            f"{row.a} − {row.b}",
            figure(row.difference),
            _interval(row),
            p_value(row.p),
        ]
        for row in result.differences
    ]
    claimed = [number for number, row in enumerate(result.differences) if row.p < 0.05]
    method = (
        "Differences in bold are statistically significant. Each run counts once, however many "
        "readings it has. The intervals and p are adjusted for the number of comparisons in this "
        "table. The test is most sensitive for the flux that is left."
    )
    runs = [
        [row["run"], row["group"], *(figure(row[m]) for m in _MEASURES)]
        for row in records(tables["runs"])
    ]
    header = ["Measure", "Groups", "Difference", "Interval", "p"]
    return [
        Section(
            "The groups",
            [_chart(result, tables), Grid(["Group", "Runs", *_MEASURES.values()], means), about],
        ),
        *[Section("Differences", [Grid(header, gaps, claimed), method])] * bool(gaps),
        Section("Each run", [Grid(["Run", "Group", *_MEASURES.values()], runs)]),
        assumptions_section(result.roles),
    ]


def _chart(result: ComparisonResult, tables: Tables) -> Chart:
    plots = []
    for column, title in (("flux_lmh", "Flux (LMH)"), ("normalised_flux", "J/J₀")):
        plots.append(plot := Plot(MINUTES, Axis(title, 0), 190))
        for (name, mean), look in with_looks(tables["means"].groupby("group", sort=False)):
            own, spread = tables["flux"][tables["flux"].group == name], mean[f"{column}_sd"]
            plot.line(mean.time_min, mean[column], str(name), look)
            plot.band(mean.time_min, mean[column] - spread, mean[column] + spread, str(name), look)
            plot.dots(own.time_min, own[column], str(name), look, size=0.5, note=own.run)
    return Chart(
        "runs",
        "The dots are the runs. Each line is a group's mean, and its band is one standard "
        "deviation between runs.",
        plots,
    )
