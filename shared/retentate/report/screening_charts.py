"""The plots of a screening design's effects: half-normal, Pareto and means by level."""

import numpy as np

from retentate.core.wording import figure
from retentate.declared.results import LenthTest, ResponseFit
from retentate.report.charts.plot import (
    DASHED,
    GREY,
    GUIDE,
    LIMIT,
    MODEL,
    Axis,
    Chart,
    Look,
    Plot,
)
from retentate.report.page import Grid, Tables, labelled


def effects(lenth: LenthTest, tables: Tables, prefix: str) -> Chart:
    rows = tables["effects"].assign(effect=tables["effects"].effect.abs())
    rows = rows.assign(place=np.arange(len(rows)))
    normal = Plot(Axis("Half-normal score", 0), Axis("Size of effect", 0))
    pareto = Plot(Axis("Size of effect", 0), Axis("", names=list(rows.term[:15])))
    ends = np.array([0, rows.half_normal_score.max()])
    normal.line(ends, lenth.standard_error * ends, look=GUIDE)
    for label, look, own in (
        ("Active", LIMIT, rows[rows.active]),
        ("Noise", MODEL, rows[~rows.active]),
    ):
        normal.dots(own.half_normal_score, own.effect, label, look, size=1.5, note=own.term)
        bars = own[own.place < 15]
        pareto.box(
            label,
            look,
            x=0,
            x2=bars.effect,
            y=bars.place - 0.4,
            y2=bars.place + 0.4,
            note=bars.term,
        )
    pareto.rule("Margin", Look(GREY, DASHED), x=lenth.margin)
    caption = (
        "Half-normal and Pareto plots. Effects that are only noise lie along the line. "
        "Active effects lie beyond the dashed margin."
    )
    return Chart(f"{prefix}effects", caption, [normal, pareto])


def main_effects(response: ResponseFit, tables: Tables, prefix: str) -> list[Grid | Chart]:
    """The plot of the means by level, all on one scale, and Taguchi's response table."""
    means = tables["main_effects"]
    margin = 0.08 * (means["mean"].max() - means["mean"].min()) or 1
    up = Axis(
        labelled(response.name, response.unit),
        means["mean"].min() - margin,
        means["mean"].max() + margin,
    )
    overall = np.average(means["mean"], weights=means.runs)
    plots, rows = [], []
    for name, own in means.groupby("factor", sort=False):
        plots.append(plot := Plot(Axis(str(name), names=list(own.level)), up, 170))
        plot.rule(look=Look(GREY, DASHED), y=overall, note="The mean of all runs")
        plot.line(np.arange(len(own)), own["mean"])
        plot.dots(np.arange(len(own)), own["mean"], look=MODEL, size=1.5, note=own.level)
        cells = (
            f"{figure(mean, 4)} at {level}"
            for level, mean in zip(own.level, own["mean"], strict=True)
        )
        rows.append(
            [str(name), "; ".join(cells), figure(own.delta.iloc[0]), str(own["rank"].iloc[0])]
        )
    caption = (
        f"Main effects: {response.name}, averaged at each level. "
        "A steeper line is a stronger effect, and the dashed line is the mean of all runs."
    )
    return [
        Chart(f"{prefix}main_effects", caption, plots),
        Grid(["Factor", "Means by level", "Range", "Rank"], rows),
    ]
