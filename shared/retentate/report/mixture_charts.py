"""The figures of a mixture's surface. The tables hold one response's rows."""

from collections.abc import Iterator

import numpy as np

from retentate.core.wording import figure
from retentate.declared.results import ResponseFit
from retentate.report.charts.plot import (
    MEASURED,
    Axis,
    Chart,
    Plot,
    with_looks,
)
from retentate.report.page import Tables, labelled
from retentate.report.region_marks import add_curve, add_surface, explanation

_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def views(response: ResponseFit, tables: Tables, prefix: str) -> Iterator[Chart]:
    label = labelled(response.name, response.unit)
    if "ternary" in tables and tables["ternary"].inside.any():
        yield _ternary(tables, label, prefix)
    if "trace" in tables:
        plot = Plot(Axis("The component's amount"), Axis(label))
        for (name, rows), look in with_looks(tables["trace"].groupby("component", sort=False)):
            add_curve(plot, rows.setting, rows, str(name), look)
        caption = (
            "Each component's trace from the mean blend, with the others keeping their proportions."
        )
        yield Chart(f"{prefix}trace", caption + explanation(tables["trace"]), [plot])


def _ternary(tables: Tables, label: str, prefix: str) -> Chart:
    rows = tables["ternary"]
    blends, names = rows[["a", "b", "c"]].to_numpy(), [rows[f"{k}_name"].iloc[0] for k in "abc"]
    low, high = blends.min(axis=0), blends.max(axis=0)
    # The blends are a triangular lattice, which is half of a square grid.
    side = round((2 * len(rows)) ** 0.5 - 0.5)
    a, b = np.indices((side, side)) / (side - 1)
    x, y = (np.stack([a, b, 1 - a - b], axis=-1) @ _CORNERS).transpose(2, 0, 1)
    is_blend = a + b < 1 + 1e-9
    notes = np.full((side, side), "", dtype=object)
    notes[is_blend] = [
        "".join(f"{n} {figure(v)}, " for n, v in zip(names, row, strict=True)) for row in blends
    ]
    plot = Plot(Axis("", -0.2, 1.2, is_hidden=True), Axis("", -0.1, 0.96, is_hidden=True), 250)
    add_surface(
        plot, x, y, rows.assign(predicted=rows.predicted.where(rows.inside)), label, notes, is_blend
    )
    plot.line(_CORNERS[[0, 1, 2, 0], 0], _CORNERS[[0, 1, 2, 0], 1], look=MEASURED, size=0.7)
    words = [
        f"{name[:22]}: {figure(most)}" + (f" (from {figure(least)})" if least else "")
        for name, least, most in zip(names, low, high, strict=True)
    ]
    plot.text([0.1, 0.9, 0.5], [-0.06, -0.06, 0.92], words)
    caption = (
        "Contours over the blends within the runs' ranges. Any other component "
        "is at its mean, and any factor at its centre."
    )
    return Chart(f"{prefix}ternary", caption + explanation(rows[rows.inside]), [plot])
