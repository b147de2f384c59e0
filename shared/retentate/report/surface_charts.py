"""The figures of the response-surface report. The tables hold one response's rows."""

from collections.abc import Iterator
from statistics import NormalDist

from retentate.declared.results import ResponseFit, SurfaceResult
from retentate.report.charts.plot import (
    DOTTED,
    INK,
    LIMIT,
    MODEL,
    Axis,
    Chart,
    Look,
    Plot,
    with_looks,
)
from retentate.report.page import Tables, labelled
from retentate.report.region_marks import add_curve, add_surface, explanation


def views(
    result: SurfaceResult, response: ResponseFit, tables: Tables, prefix: str
) -> Iterator[Chart]:
    label = labelled(response.name, response.unit)
    factors = {factor.name: factor for factor in result.factors}
    held = "Other factors are in the middle of the region, or at their first levels."

    def title(name: str) -> str:
        return labelled(name, factors[name].unit or "")

    if "contour" in tables:
        rows = tables["contour"]
        side = round(len(rows) ** 0.5)
        x, y = (rows[c].to_numpy(float).reshape(side, side) for c in "xy")
        across, up = (
            Axis(title(rows[f"{k}_factor"].iloc[0]), rows[k].min(), rows[k].max()) for k in "xy"
        )
        add_surface(plot := Plot(across, up, 300), x, y, rows, label)
        yield Chart(
            f"{prefix}surface", f"Contours of the fitted surface. {held}{explanation(rows)}", [plot]
        )
    if "perturbation" in tables:
        plot = Plot(Axis("Setting, in coded units"), Axis(label))
        for (name, rows), look in with_looks(tables["perturbation"].groupby("factor", sort=False)):
            add_curve(plot, rows.coded, rows, str(name), look)
        caption = f"Perturbation: one factor at a time. {held}{explanation(tables['perturbation'])}"
        yield Chart(f"{prefix}perturbation", caption, [plot])
    if "interaction" in tables:
        factor = factors[tables["interaction"].factor.iloc[0]]
        plot = Plot(Axis(title(factor.name), names=factor.levels), Axis(label))
        for (name, rows), look in with_looks(tables["interaction"].groupby("held", sort=False)):
            add_curve(plot, rows.setting, rows, str(name), look)
        caption = "The strongest interaction. Parallel lines would mean none." + explanation(
            tables["interaction"]
        )
        yield Chart(f"{prefix}interaction", caption, [plot])


def checks(response: ResponseFit, tables: Tables, prefix: str) -> list[str | Chart]:
    runs = tables["runs"].dropna(subset="studentized").sort_values("studentized")
    if not len(runs):
        return ["The fit leaves no residuals to check."]
    scores = [NormalDist().inv_cdf((rank + 0.5) / len(runs)) for rank in range(len(runs))]
    # The workbench reads the run that was pressed from the start of its note.
    notes = [f"Run {n}, row {row}" for n, row in zip(runs.run, runs.row, strict=True)]
    plots = []
    for title, x in (
        ("Normal score", scores),
        (f"Fitted {response.modelled}", runs.fitted),
        ("Run", runs.run),
    ):
        plots.append(plot := Plot(Axis(title), Axis("Studentized residual"), 170))
        plot.dots(x, runs.studentized.clip(-12, 12), look=MODEL, note=notes)
        if x is scores:
            plot.rule(x=scores[0], y=scores[0], x2=scores[-1], y2=scores[-1])
        elif (limit := response.outlier_limit) < 12:
            plot.rule(look=LIMIT, y=[-limit, limit], note="Beyond this, a run is an outlier")
    caption = (
        "Residuals should follow the line, show no pattern, and stay between any dashed limits."
    )
    residuals = Chart(f"{prefix}residuals", caption, plots)

    plots, caption = (
        [Plot(Axis("Run"), Axis("Cook's distance", 0), 170)],
        "How much each run moves the fit.",
    )
    plots[0].dots(runs.run, runs.cooks_distance, look=MODEL, note=notes)
    if advice := response.box_cox:
        plots.append(plot := Plot(Axis("Box-Cox power"), Axis("Log likelihood", -25, 1), 170))
        plot.line(tables["box_cox"].power, tables["box_cox"].log_likelihood)
        plot.box("95% interval", x=advice.low or -3, x2=advice.high or 3)
        plot.rule("In use", Look(INK, DOTTED), x=response.transform.power)
        caption += f" Box-Cox is best at {advice.power:.2f}, and advises: {advice.advised}."
    return [residuals, Chart(f"{prefix}influence_box_cox", caption, plots)]
