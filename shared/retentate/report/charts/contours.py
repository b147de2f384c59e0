"""Filled contours, for which Vega-Lite has no mark."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.wording import figure
from retentate.report.charts.plot import LIMIT, Axis, Look, Plot


def outlines(x: Floats, y: Floats, z: Floats, lower: float, upper: float) -> Iterator[Floats]:
    """Yields the polygons (2, points) in which a grid (n, m) is between two values."""
    from contourpy import FillType, contour_generator

    generator = contour_generator(x, y, np.ma.masked_invalid(z), fill_type=FillType.OuterOffset)
    for points, offsets in zip(*generator.filled(lower, upper), strict=True):
        # Each hole is joined to the outline by a cut of no width.
        yield np.vstack([np.vstack([points[a:b], points[:1]]) for a, b in pairwise(offsets)]).T


def add_contours(plot: Plot, x: Floats, y: Floats, z: Floats, title: str, notes: Any = "") -> None:
    """Shades a grid (n, m) in twelve steps. Where z is not finite, it stays blank.

    `notes` lead the text on hover.
    """
    if not (is_known := np.isfinite(z)).any():
        return
    low, high = float(z[is_known].min()), float(z[is_known].max())
    plot.shades, margin = Axis(title, low, high), 1e-9 * (1 + abs(high))
    for lower, upper in pairwise(np.linspace(low - margin, high + margin, 13)):
        for across, up in outlines(x, y, z, lower, upper):
            plot.patch(across, up, (lower + upper) / 2)
    leads = np.broadcast_to(notes, z.shape)[is_known]
    notes = [f"{lead}{title}: {figure(v, 4)}" for lead, v in zip(leads, z[is_known], strict=True)]
    plot.dots(x[is_known], y[is_known], size=0, note=notes)


def add_zero_line(
    plot: Plot, x: Floats, y: Floats, z: Floats, label: str, look: Look = LIMIT
) -> None:
    """Draws a limit where a grid (n, m) passes through zero."""
    from contourpy import LineType, contour_generator

    generator = contour_generator(x, y, np.ma.masked_invalid(z), line_type=LineType.Separate)
    for points in generator.lines(0):
        across, up = np.asarray(points).T
        plot.line(across, up, label, look, size=1.5)
