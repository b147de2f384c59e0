"""Shows on a surface's plots what the constraints forbid, and what is far from the runs.

The rows are those of a plot's table. Older results lack the columns, and get no marks.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.report.charts.contours import add_contours, add_zero_line
from retentate.report.charts.plot import GREY, LIMIT, Look, Plot

if TYPE_CHECKING:
    import pandas as pd

_FAR = Look(GREY, shape="cross")
_FAR_LABEL, LIMIT_LABEL = "Far from the runs", "Constraint"


def _excess(rows: "pd.DataFrame") -> Floats:
    if "beyond_constraints" not in rows:
        return np.full(len(rows), -1.0)
    return np.asarray(rows.beyond_constraints, dtype=float)


def _is_far(rows: "pd.DataFrame") -> Flags:
    return np.asarray(rows.get("far_from_runs", False) & (_excess(rows) <= 0))


def explanation(rows: "pd.DataFrame") -> str:
    """Returns the sentences that end the caption."""
    found = ""
    if (_excess(rows) > 0).any():
        found += " What the constraints forbid is left blank."
    if _is_far(rows).any():
        found += " Crosses mark settings far from the runs, where the model is a guess."
    return found


def add_curve(plot: Plot, x: Any, rows: "pd.DataFrame", label: str, look: Look) -> None:
    """Draws the allowed part of `predicted` against x. Linear constraints leave it in one piece."""
    x, y = np.asarray(x), rows.predicted.to_numpy()
    allowed, far = _excess(rows) <= 0, _is_far(rows)
    plot.line(x[allowed], y[allowed], label, look)
    plot.dots(x[far], y[far], _FAR_LABEL, _FAR, size=1.3)
    is_last = allowed & ~(np.r_[True, allowed[:-1]] & np.r_[allowed[1:], True])
    plot.dots(x[is_last], y[is_last], LIMIT_LABEL, LIMIT, size=2)


def _cut(grids: Floats, excess: Floats) -> Floats:
    """Blanks the forbidden points of x, y and z (3, n, n).

    One beside an allowed point slides onto the limit instead, so that the edge is not ragged.
    """
    cut = grids.copy()
    cut[2, ~(excess <= 0)] = np.nan
    for row, column in np.argwhere(excess > 0):
        for beside in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if min(beside) >= 0 and max(beside) < len(excess) and excess[beside] <= 0:
                share = excess[beside] / (excess[beside] - excess[row, column])
                cut[:, row, column] = (1 - share) * grids[:, *beside] + share * grids[
                    :, row, column
                ]
    return cut


def add_surface(
    plot: Plot,
    x: Floats,
    y: Floats,
    rows: "pd.DataFrame",
    title: str,
    notes: Any = "",
    has_row: Flags | None = None,
) -> None:
    """Shades the allowed part of `predicted` over a grid (n, n), whose points with `has_row` are the rows."""

    def gridded(values: Any) -> Floats:
        grid = np.full(x.shape, np.nan)
        grid[np.ones(x.shape, dtype=bool) if has_row is None else has_row] = values
        return grid

    z, excess = gridded(rows.predicted), gridded(_excess(rows))
    across, up, height = _cut(np.stack([x, y, z]), excess)
    add_contours(plot, across, up, height, title, notes)
    add_zero_line(plot, x, y, excess, LIMIT_LABEL)
    # Every other point is enough to show the area, and leaves its colours in sight.
    far = (
        (gridded(_is_far(rows)) == 1) & np.isfinite(z) & (np.indices(x.shape).sum(axis=0) % 2 == 0)
    )
    plot.dots(x[far], y[far], _FAR_LABEL, _FAR)
