"""The figures of the trained model's report."""

import numpy as np

from retentate.declared.results import SerialHybrid, TimeInput, TrainedResult
from retentate.report.charts.plot import (
    MODEL,
    ORANGE,
    Axis,
    Chart,
    Look,
    Plot,
    with_looks,
)
from retentate.report.page import Tables, labelled


def withheld(result: TrainedResult, tables: Tables) -> list[Chart]:
    rows, target = tables["validation"], labelled(result.target.name, result.target.unit)
    parity = Plot(Axis(f"Measured {target}"), Axis(f"Predicted {target}"))
    low, high = rows.measured.min(), rows.measured.max()
    parity.rule(x=low, y=low, x2=high, y2=high)
    parity.dots(rows.measured, rows.predicted, look=MODEL)
    residuals = Plot(parity.y, Axis(labelled("Measured minus predicted", result.target.unit)))
    residuals.rule(y=0)
    residuals.dots(rows.predicted, rows.measured - rows.predicted, look=MODEL)
    caption = (
        "Predicted against measured values, and their differences. Each point was predicted by a "
        "model that had not seen it."
    )
    charts = [Chart("parity", caption, [parity, residuals])]
    return [*charts, _in_time(result.time, target, tables)] if result.time else charts


def _in_time(time: TimeInput, target: str, tables: Tables) -> Chart:
    most_runs = 6  # that are drawn
    rows, plot = (
        tables["validation"],
        Plot(Axis(labelled(time.name, time.unit), is_time=True), Axis(target)),
    )
    if "run" in rows:
        parts = [part for _, part in rows.groupby("run", sort=False)][:most_runs]
        caption = f"{len(parts)} runs, each predicted while it was withheld."
    else:
        latest = rows.drop_duplicates("row", keep="last")
        parts = [part for _, part in latest.groupby("fold")]
        caption = "Each stretch was predicted from the log before it."
    for part in (part.sort_values("time") for part in parts):
        plot.dots(part.time, part.measured, "Measured", size=0.5)
        plot.line(part.time, part.predicted, "Predicted")
        plot.band(part.time, part.low, part.high)
    return Chart("time", caption, [plot])


def importance(result: TrainedResult) -> Chart:
    names, places = list(result.importance_pct)[:15], np.arange(min(len(result.importance_pct), 15))
    rise = Axis("Rise in mean error when shuffled (percentage points)")
    plot = Plot(rise, Axis("", names=names), 20 + 22 * len(names))
    plot.box(
        x=0,
        x2=[result.importance_pct[n] for n in names],
        y=places - 0.4,
        y2=places + 0.4,
        note=names,
    )
    caption = (
        "How much the stored model depends on each input. Inputs that change together share their "
        "importance."
    )
    return Chart("importance", caption, [plot])


def k_trends(hybrid: SerialHybrid, tables: Tables) -> Chart:
    rows, plots = tables["resistance_factor"], []
    order = ("operating time", "sampling time", "cross-flow", "TMP")
    trends = sorted(hybrid.trends, key=lambda t: order.index(t.input))
    for trend, column in zip(trends, rows.columns, strict=False):
        plots.append(plot := Plot(Axis(f"{trend.input} ({trend.unit})"), Axis("K (bar min/L)")))
        plot.dots(rows[column], rows.k_measured_bar_min_l, size=0.5)
        grid = np.linspace(rows[column].min(), rows[column].max(), 50)
        plot.line(grid, np.polyval(trend.coefficients, grid), look=Look(ORANGE))
    return Chart(
        "k_trends",
        "The dots are K from the measured flux. Each line is a cubic through the K that the "
        "network predicts.",
        plots,
    )


def trials(tables: Tables) -> Chart:
    plot = Plot(Axis("Neurons"), Axis("Cross-validated MSE", is_log=True))
    for (trainer, rows), look in with_looks(tables["trials"].groupby("trainer", sort=False)):
        plot.dots(
            rows.neurons, rows.msecv, str(trainer), look, note=[f"{n} epochs" for n in rows.epochs]
        )
    return Chart("trials", "Every trial of the study, with the target scaled to 0 to 1.", [plot])
