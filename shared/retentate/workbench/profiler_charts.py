"""The profiler's plots. Each marks where a constraint is broken, and where no run came near."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.report.charts.contours import add_zero_line, outlines
from retentate.report.charts.datasets import ends_of, in_columns, numbers
from retentate.report.charts.plot import (
    GREEN,
    GREY,
    INK,
    LIMIT,
    MODEL,
    VERMILION,
    Axis,
    Chart,
    Look,
    Plot,
    Series,
    with_looks,
)
from retentate.report.charts.specification import Json, specification
from retentate.report.page import labelled
from retentate.v1.optimizer_pb2 import ProfileResponse, Range

_FAR, _FORBIDDEN, _MET, _HERE = Look(GREY), Look(VERMILION), Look(GREEN), Look(INK, shape="diamond")
_HEIGHT_PX = 130


def responses(found: ProfileResponse, number: int, limits: Sequence[Range]) -> list[Json]:
    """Returns a plot of one output against each input."""
    output, now = found.outputs[number], found.here.outputs[number]
    marks = _ends(limit for limit in limits if limit.name == output.name)
    # The wide intervals far from the runs would flatten every curve, so they may run off the plot.
    shown: list[Any] = [[output.low, output.high, *marks, *now.lows, *now.highs]]
    for trace in found.traces:
        own, is_near = trace.outputs[number], ~np.array(trace.far_from_runs)
        shown += [own.values, np.array(own.lows)[is_near], np.array(own.highs)[is_near]]
    values = in_columns(Series("", {"y": np.concatenate(shown)}, "", MODEL))
    low, high = ends_of(Axis(""), "y", [values])
    charts = []
    for index, trace in enumerate(found.traces):
        plot, x = _trace(found, index, Axis(labelled(output.name, output.unit), low, high))
        own = trace.outputs[number]
        lows, highs = np.array(own.lows), np.array(own.highs)
        if names := list(plot.x.names):
            plot.rule(look=MODEL, x=x, y=lows, y2=highs, note=names)
        else:
            plot.band(x, lows, highs, "")
        if marks:
            plot.rule(look=LIMIT, y=marks, note="Limit")
        charts.append(_finished(found, index, plot, x, own.values, now.values[0]))
    return charts


def desirabilities(found: ProfileResponse) -> list[Json]:
    """Returns a plot of the overall desirability against each input."""
    charts = []
    for index, trace in enumerate(found.traces):
        plot, x = _trace(found, index, Axis("Desirability", -0.05, 1.05))
        charts.append(
            _finished(found, index, plot, x, trace.desirability, found.here.desirability[0])
        )
    return charts


def _ends(limits: Iterable[Range]) -> list[float]:
    return [getattr(own, end) for own in limits for end in ("low", "high") if own.HasField(end)]


def _on_axis(found: ProfileResponse, index: int, values: Sequence[float]) -> Any:
    own, array = found.inputs[index], np.array(values)
    if own.name in found.dates:
        return np.array(own.levels, dtype="datetime64[s]")[array.astype(int)]
    return array


def _trace(found: ProfileResponse, index: int, up: Axis) -> tuple[Plot, Any]:
    """Returns a plot along one input with its stretches shaded, and the input's values."""
    own, trace = found.inputs[index], found.traces[index]
    names = () if own.name in found.dates else own.levels
    plot = Plot(Axis(labelled(own.name, own.unit), names=names), up, _HEIGHT_PX)
    x = _on_axis(found, index, trace.inputs[index].numbers)
    places, overhang = numbers(x), 0.5 if names else 0
    edges = np.r_[places[0] - overhang, (places[1:] + places[:-1]) / 2, places[-1] + overhang]
    is_forbidden = np.array(trace.constraint_margins) < 0
    for flags, look, note in (
        (np.array(trace.far_from_runs) & ~is_forbidden, _FAR, "No run came near"),
        (is_forbidden, _FORBIDDEN, "Breaks a constraint"),
    ):
        changes = np.flatnonzero(np.diff(np.r_[0, flags, 0]))
        if len(changes):
            plot.box(look=look, x=edges[changes[::2]], x2=edges[changes[1::2]], note=note)
    return plot, x


def _finished(
    found: ProfileResponse, index: int, plot: Plot, x: Any, y: Sequence[float], now: float
) -> Json:
    if plot.x.names:
        plot.dots(x, np.array(y), look=MODEL, note=list(plot.x.names))
    else:
        plot.line(x, np.array(y))
    here = _on_axis(found, index, found.here.inputs[index].numbers)
    plot.rule(x=here)
    plot.dots(here, now, look=_HERE, size=3)
    chart = Chart("profile", f"{plot.y.title} against {plot.x.title}", [plot])
    return specification(chart, may_zoom=False)


def overlay(found: ProfileResponse, limits: Sequence[Range]) -> Json | None:
    """Returns the plot of where all limits are met, or None if two inputs cannot move."""
    if not found.plane_inputs:
        return None
    plane, names = found.plane, [own.name for own in found.inputs]
    pair = [names.index(name) for name in found.plane_inputs]
    side = round(len(plane.far_from_runs) ** 0.5)

    def grid(values: Sequence[float]) -> Floats:
        return np.array(values, dtype=float).reshape(side, side)

    across, up = (found.inputs[index] for index in pair)
    axes = [Axis(labelled(own.name, own.unit), own.low, own.high) for own in (across, up)]
    plot = Plot(axes[0], axes[1], 340)
    x, y = (np.linspace(own.low, own.high, side) for own in (across, up))

    def shade(margins: Floats, label: str, look: Look, opacity: float) -> None:
        for outline in outlines(x, y, margins, 0, np.inf):
            plot.region(outline[0], outline[1], label, look, opacity)

    # Nearness is only true or false. At about one cell's margin, the regions meet with no gap.
    allowed, near = grid(plane.constraint_margins), (1 - 2 * grid(plane.far_from_runs)) * 2 / side
    if limits:
        for margins, label, opacity in (
            (plane.limit_margins, "All limits are met", 0.25),
            (plane.interval_margins, "Met by the 95% intervals too", 0.55),
        ):
            shade(np.minimum(np.minimum(grid(margins), allowed), near), label, _MET, opacity)
    shade(np.minimum(-near, allowed), "No run came near", _FAR, 0.3)
    shade(-allowed, "Breaks a constraint", _FORBIDDEN, 0.2)
    outputs = {own.name: own for own in plane.outputs}
    for limit, look in with_looks(own for own in limits if own.name in outputs):
        values = np.where(allowed < 0, np.nan, grid(outputs[limit.name].values))
        for end in _ends([limit]):
            add_zero_line(plot, x, y, values - end, f"{limit.name} = {end:g}", look)
    here_x, here_y = (found.here.inputs[index].numbers[0] for index in pair)
    plot.dots(here_x, here_y, "This setting", _HERE, size=5)
    return specification(Chart("overlay", "Where all limits are met", [plot]), may_zoom=False)
