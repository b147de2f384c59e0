"""The report of `optimize`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from retentate.core.options import option
from retentate.core.wording import figure, joined
from retentate.declared.results import OptimumResult, OutputRange, SearchedInput
from retentate.report.charts.plot import (
    LIMIT,
    MODEL,
    Axis,
    Chart,
    Plot,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    key_figure,
    labelled,
    ranging,
    records,
)

if TYPE_CHECKING:
    import pandas as pd

TITLE = "Best settings"


def _with_interval(row: Mapping[str, Any], name: str) -> str:
    low, high = (figure(row[f"{name}_{end}"], 4) for end in ("low", "high"))
    return figure(row[name], 4) + ("" if low == high == "–" else f" ({low} to {high})")


def key_figures(result: OptimumResult) -> list[KeyFigure]:
    best, found = result.best, []
    for output in sorted(
        result.outputs, key=lambda o: o.name not in {goal.name for goal in result.goals}
    )[:3]:
        found += key_figure(
            labelled(output.name, output.unit),
            ranging(*(best[output.name + end] for end in ("", "_low", "_high"))),
        )
    found += key_figure("Desirability", best["desirability"], beside="From 0 to 1")
    for row in result.window:
        found += key_figure(
            row.name, best[row.name], beside=f"Window: {' to '.join(map(figure, row.alone))}"
        )
    return found


def column_units(result: OptimumResult) -> dict[str, str]:
    return {
        v.name + end: v.unit
        for v in _variables(result)
        for end in ("", "_low", "_high")
        if labelled(v.name, v.unit) != v.name
    }


def conclusion(result: OptimumResult) -> Conclusion:
    best, outputs = result.best, result.outputs
    expected = joined(f"{o.name} {_with_interval(best, o.name)}" for o in outputs)
    has_interval = any(best[f"{o.name}_low"] is not None for o in outputs)
    intervals = "95% intervals for one run" if has_interval else "too few runs for an interval"
    findings = [f"Expect {expected}, with {intervals}. Make that run to confirm it."]
    edges = [
        s.name
        for s in result.searched
        if not s.levels
        and s.low < s.high
        and best[s.name] in (s.low, s.high)
        and s.name not in {*result.indifferent, *result.unknown}
        and not (best[s.name] == 0 and any(" = " in text for text in result.constraints))
    ]
    if edges:
        findings.append(
            f"At the edge of the range searched: {joined(edges)}. A setting beyond that edge may be better."
        )
    if result.binding:
        findings.append(f"The best settings lie on a constraint: {'; '.join(result.binding)}.")
    if result.indifferent:
        findings.append(
            f"No effect of {joined(result.indifferent)} shows here. "
            "The tables have the setting with the narrowest interval."
        )
    cautions = [
        f"The effect of {name} is not known, since {reason}. Its value in the tables is not a recommendation."
        for name, reason in result.unknown.items()
    ]
    if best["extrapolated"]:
        cautions.append("These settings are outside a model's trained range.")
    elif best["far_from_runs"]:
        cautions.append(
            "These settings are far from any run, so no measurement has checked the prediction."
        )
    for output in outputs:
        value, slack = best[output.name], 0.1 * abs(output.high - output.low)
        if value is None:
            cautions.append(
                f"The model of {output.name} has no finite value at these settings, so do not "
                f"rely on them. Fit it with a milder {option('transform')}."
            )
        elif (
            not max(output.low - slack, 0.8 * output.low if output.low > 0 else -float("inf"))
            <= value
            <= output.high + slack
        ):
            cautions.append(
                f"The predicted {output.name} is well beyond any that was observed "
                f"({figure(output.low, 4)} to {figure(output.high, 4)})."
            )
    return Conclusion(findings, cautions)


def sections(result: OptimumResult, tables: Tables) -> list[Section]:
    goals = [
        [
            g.name,
            g.aim + (f" {g.best:g}" if g.best is not None else ""),
            f"{g.low:.5g} to {g.high:.5g}",
            f"{g.weight:g}",
            f"{g.importance:g}",
        ]
        for g in result.goals
    ]
    found = [
        Section(
            "Solutions",
            [
                _solutions(result, tables["solutions"]),
                Grid(["Goal", "Aim", "Range", "Weight", "Importance"], goals),
                *[f"Every solution keeps to: {'; '.join(result.constraints)}."]
                * bool(result.constraints),
            ],
        )
    ]
    if window := result.window:
        rows = [
            [
                row.name,
                *(" to ".join(figure(v, 4) for v in ends) for ends in (row.alone, row.together)),
            ]
            for row in window
        ]
        text = (
            "Within these ranges the desirability stays above 90% of its best, and the limits hold."
        )
        grid = Grid(["Input", "Moving alone", "All moving together"], rows)
        found.append(Section("Operating window", [text, grid, _profiles(result, tables)]))
    if "pareto" in tables:
        found.append(Section("Trade-offs", [_front(result, tables["pareto"])]))
    if "next_runs" in tables:
        text = (
            "The first run confirms the best settings. "
            "The others are where the intervals leave room for a better result."
        )
        found.append(Section("Runs to make next", [text, _solutions(result, tables["next_runs"])]))
    return found


def _variables(result: OptimumResult) -> list[SearchedInput | OutputRange]:
    return [*result.searched, *result.outputs]


def _solutions(result: OptimumResult, table: "pd.DataFrame") -> Grid:
    inputs, outputs = result.searched, result.outputs
    rows = [
        [
            *(str(row[s.name]) if s.levels else figure(row[s.name], 4) for s in inputs),
            *(_with_interval(row, output.name) for output in outputs),
            f"{row['desirability']:.3f}",
            "extrapolated"
            if row["extrapolated"]
            else "far from runs"
            if row["far_from_runs"]
            else "",
        ]
        for row in records(table)
    ]
    return Grid(
        [*(labelled(v.name, v.unit) for v in _variables(result)), "Desirability", "Note"],
        rows,
        [0],
    )


def _profiles(result: OptimumResult, tables: Tables) -> Chart:
    window, profiles = result.window[:4], tables["profiles"]
    units = {setting.name: setting.unit for setting in result.searched}
    plots = []
    for row in window:
        line = profiles[profiles.input == row.name]
        plots.append(
            plot := Plot(
                Axis(labelled(row.name, units[row.name])), Axis("Desirability", 0, 1.05), 160
            )
        )
        plot.line(line.setting, line.desirability)
        plot.dots(result.best[row.name], result.best["desirability"], "Best", size=1.5)
        plot.box("Operating window", x=row.alone[0], x2=row.alone[1])
    return Chart("profiles", "Desirability along each input, with the others at their best.", plots)


def _front(result: OptimumResult, front: "pd.DataFrame") -> Chart:
    units = {variable.name: variable.unit for variable in _variables(result)}
    x, y = (goal.name for goal in result.goals[:2])
    plot = Plot(Axis(labelled(x, units[x])), Axis(labelled(y, units[y])))
    settings = [
        ", ".join(
            f"{s.name} {row[s.name] if s.levels else figure(row[s.name], 4)}"
            for s in result.searched
        )
        for row in records(front)
    ]
    plot.dots(front[x], front[y], "Pareto front", MODEL, note=settings)
    plot.dots(result.best[x], result.best[y], "Most desirable", LIMIT, size=5)
    return Chart(
        "pareto", "On the front, no goal can gain without another losing. See pareto.csv.", [plot]
    )
