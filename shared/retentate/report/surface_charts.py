"""The figures of the response-surface report. The tables hold one response's rows."""

import itertools
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

from retentate.declared.results import ResponseFit, SurfaceResult
from retentate.report.charts import (
    BLUE,
    GREY,
    INK,
    LINES,
    VERMILION,
    new_chart,
    new_panels,
    thinned,
)
from retentate.report.page import Chart, Tables, labelled


def views(
    result: SurfaceResult, response: ResponseFit, tables: Tables, prefix: str
) -> Iterator[Chart]:
    label = labelled(response.name, response.unit)
    factors = {factor.name: factor for factor in result.factors}
    held = "Other factors are at their centres or first levels."

    def axis(name: str) -> str:
        return labelled(name, factors[name].unit or "")

    if "contour" in tables:
        rows = tables["contour"]
        side = round(len(rows) ** 0.5)
        x, y, z = (
            rows[column].to_numpy().reshape(side, side) for column in ("x", "y", "predicted")
        )
        z = np.ma.masked_invalid(z)
        names = {"xlabel": axis(rows.x_factor.iloc[0]), "ylabel": axis(rows.y_factor.iloc[0])}
        figure, (flat, spare) = new_panels(2, 3.8)
        figure.colorbar(flat.contourf(x, y, z, 12, cmap="viridis"), ax=flat, label=label)
        flat.set(**names)
        flat.grid(visible=False)
        solid: Any = figure.add_subplot(spare.get_subplotspec(), projection="3d")
        spare.remove()
        solid.plot_surface(x[::2, ::2], y[::2, ::2], z[::2, ::2], cmap="viridis")
        solid.set(**names)
        solid.set_box_aspect(None, zoom=0.88)
        solid.locator_params(nbins=4)
        solid.tick_params(labelsize=8, pad=0)
        yield Chart(f"{prefix}surface", f"Contours and surface. {held}", figure)
    if "perturbation" in tables:
        figure, axes = new_chart("Setting, in coded units", label, 3.2)
        for (name, rows), style in zip(
            tables["perturbation"].groupby("factor", sort=False), itertools.cycle(LINES)
        ):
            # The space is there because matplotlib hides a label that starts with an underscore.
            axes.plot(rows.coded, rows.predicted, **style, label=f" {name}")
        axes.legend()
        yield Chart(f"{prefix}perturbation", f"Perturbation: one factor at a time. {held}", figure)
    if "interaction" in tables:
        factor = factors[tables["interaction"].factor.iloc[0]]
        figure, axes = new_chart(axis(factor.name), label, 3.2)
        for (name, rows), style in zip(
            tables["interaction"].groupby("held", sort=False), itertools.cycle(LINES)
        ):
            axes.plot(rows.setting, rows.predicted, **style, label=f" {name}")
        if factor.levels:
            axes.set_xticks(range(len(factor.levels)), factor.levels)
        axes.legend()
        yield Chart(
            f"{prefix}interaction",
            "The strongest interaction. Parallel lines would mean none.",
            figure,
        )


def checks(response: ResponseFit, tables: Tables, prefix: str) -> list[str | Chart]:
    runs = thinned(tables["runs"].dropna(subset="studentized"))
    if not len(runs):
        return ["The fit leaves no residuals to check."]
    figure, (normal, fitted, order) = new_panels(3, 2.9)
    expected = [NormalDist().inv_cdf((rank + 0.5) / len(runs)) for rank in range(len(runs))]
    shown = runs.studentized.clip(-12, 12)
    normal.plot(expected, expected, color=GREY, linewidth=1)
    normal.plot(expected, shown.sort_values(), "o", color=BLUE, markersize=3)
    normal.set(xlabel="Normal score", ylabel="Studentized residual")
    for axes, x, label in (
        (fitted, runs.fitted, f"Fitted {response.modelled}"),
        (order, runs.run, "Run"),
    ):
        axes.plot(x, shown, "o", color=BLUE, markersize=3)
        axes.set(xlabel=label)
        for sign in (-1, 1) if response.outlier_limit < 12 else ():
            axes.axhline(
                sign * response.outlier_limit, color=VERMILION, linestyle="--", linewidth=1
            )
    caption = (
        "Residuals should follow the line, show no pattern, and stay between any dashed limits."
    )
    blocks: list[str | Chart] = [Chart(f"{prefix}residuals", caption, figure)]

    figure, (influence, profile) = new_panels(2, 2.9)
    influence.vlines(runs.run, 0, runs.cooks_distance, color=BLUE)
    influence.set(xlabel="Run", ylabel="Cook's distance")
    caption = "How much each run moves the fit."
    if advice := response.box_cox:
        profile.plot(tables["box_cox"].power, tables["box_cox"].log_likelihood, color=BLUE)
        profile.axvspan(advice.low or -3, advice.high or 3, color=BLUE, alpha=0.15, linewidth=0)
        profile.axvline(response.transform.power, color=INK, linestyle=":", label="In use")
        profile.set(xlabel="Box-Cox power", ylabel="Log likelihood", ylim=(-25, 1))
        profile.legend()
        caption += f" Box-Cox is best at {advice.power:.2f}, and advises: {advice.advised}."
    else:
        profile.remove()
    return [*blocks, Chart(f"{prefix}influence_box_cox", caption, figure)]
