"""A form's plot of a log, and the stretch of it that is chosen."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from starlette.responses import JSONResponse, Response

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.encoding import encode, labels
from retentate.core.errors import InputError
from retentate.core.table import Column, Table
from retentate.report.charts.plot import ORANGE, Axis, Chart, Look, Plot
from retentate.report.charts.specification import specification
from retentate.report.page import labelled
from retentate.runtime.manifests import reference_to
from retentate.workbench.pages import Visit, route
from retentate.workbench.tables import table_of

_MINUTE_MS = 60_000
_DAY_MS = 86_400_000


def _log(visit: Visit) -> tuple[Table, Column, Floats]:
    """Returns its times as the plot has them: milliseconds for dates, and minutes for a clock."""
    table = table_of(visit.client, reference_to(visit.client.data.get(visit.path["reference"])))
    if (time := table.column(visit.text("x"))).type not in ("number", "timestamp", "clock"):
        raise InputError(f"{table.describe(visit.text('x'))} holds no times.")
    x = encode(table, visit.text("x")).values
    if np.isfinite(x).sum() < 2 or np.nanmin(x) == np.nanmax(x):
        raise InputError("There are too few readings to plot.")
    return (
        table,
        time,
        {"timestamp": np.rint(x * _MINUTE_MS), "clock": x - np.nanmin(x)}.get(time.type, x),
    )


def _plot(visit: Visit) -> Response:
    table, time, x = _log(visit)
    shown, times = (
        table.column(visit.text("y")),
        x.astype("datetime64[ms]") if time.type == "timestamp" else x,
    )
    title = {"timestamp": "", "clock": "Time (min)"}.get(
        time.type, labelled(visit.text("x"), time.unit)
    )
    plot = Plot(Axis(title, is_time=True), Axis(labelled(visit.text("y"), shown.unit)), 180)
    plot.line(times, table.numbers(visit.text("y")), size=0.8)
    first = times[np.nanargmin(x)]
    plot.box(look=Look(ORANGE), x=first, x2=first, note="Chosen")
    found = specification(Chart("log", "The chosen column against time.", [plot]))
    # A plain drag chooses the stretch.
    found["params"][-1]["select"]["translate"] = (
        "[pointerdown[event.shiftKey], window:pointerup] > window:pointermove!"
    )
    return JSONResponse(found)


def _typed(visit: Visit) -> Response:
    """Writes two places on the plot as the fields take them. An end of the log is left blank."""
    _, time, x = _log(visit)
    try:
        ends = np.clip(
            [float(visit.text(end)) for end in ("from", "to")], np.nanmin(x), np.nanmax(x)
        )
    except ValueError:
        ends = np.zeros(2)
    if not ends[0] < ends[1]:
        raise InputError("Drag across some of the readings.")
    if time.type == "timestamp" and not time.clock_changes:
        moments = (ends / 1000).round().astype("datetime64[s]")
        texts = [f"{moment}{time.values.type.tz or ''}".replace("T", " ") for moment in moments]
    else:
        # Where clocks go back, an hour's times occur twice, so only the time since the first is exact.
        values = (ends - np.nanmin(x)) / _MINUTE_MS if time.type == "timestamp" else ends
        digits = int(3 - np.floor(np.log10(np.ptp(values))))
        unit = time.unit if time.type == "number" else "min"
        texts = [f"{value:.12g} {unit}".strip() for value in values.round(digits)]
    is_inside = (ends[0] > np.nanmin(x), ends[1] < np.nanmax(x))
    return JSONResponse(
        [text * bool(inside) for text, inside in zip(texts, is_inside, strict=True)]
    )


def _on_clock(text: str, first_ms: float, last_ms: float) -> float | None:
    """Returns the place of a clock time, such as 14:14, if the log passes it exactly once."""
    since_midnight_ms = sum(int(n) * _MINUTE_MS * 60 / 60**i for i, n in enumerate(text.split(":")))
    place_ms = first_ms + (since_midnight_ms - first_ms) % _DAY_MS
    return place_ms if place_ms <= last_ms < place_ms + _DAY_MS else None


def _placed(visit: Visit) -> Response:
    """Gives the places of the typed ends, or null if only the analysis can tell."""
    _, time, x = _log(visit)

    def place(text: str) -> Any:
        with suppress(ValueError, InputError):
            if time.type == "timestamp" and (
                date := re.match(r"\d{4}-\d\d-\d\d([ T][\d:]+)?", text)
            ):
                return float(np.datetime64(date[0], "ms").astype(float))
            if time.type == "timestamp" and re.fullmatch(r"\d?\d:\d\d(:\d\d)?", text):
                return None if time.clock_changes else _on_clock(text, np.nanmin(x), np.nanmax(x))
            if given := re.fullmatch(r"([-\d.]+) ?([a-z]*)", text):
                unit = time.unit if time.type == "number" else "min"
                value = (
                    units.convert(float(given[1]), given[2], unit, "")
                    if given[2]
                    else float(given[1])
                )
                return np.nanmin(x) + value * _MINUTE_MS if time.type == "timestamp" else value
        return None

    ends = {"start": np.nanmin(x), "until": np.nanmax(x)}
    return JSONResponse(
        [place(visit.text(name).strip()) if visit.text(name) else end for name, end in ends.items()]
    )


def _nearest(visit: Visit) -> Response:
    """Gives the reading that is nearest to a place on the plot, whose axes have these spans."""
    table, _, x = _log(visit)
    try:
        across, up, width, height = (
            float(visit.text(k)) for k in ("across", "up", "width", "height")
        )
    except ValueError:
        raise InputError("Press a reading on the plot.") from None
    y = table.numbers(visit.text("y"))
    distances = np.hypot((x - across) / width, (y - up) / height)
    if not np.isfinite(distances).any():
        raise InputError("This column has no readings.")
    index = int(np.nanargmin(distances))
    value = labels(table.column(visit.text("y")).take(np.array([index])))[0].as_py()
    return JSONResponse(
        {"row": int(table.rows[index]), "value": value, "x": x[index], "y": y[index]}
    )


ROUTES = [
    route("/library/dataset/{reference}/plot/nearest", _nearest),
    route("/library/dataset/{reference}/plot", _plot),
    route("/library/dataset/{reference}/plot/typed", _typed),
    route("/library/dataset/{reference}/plot/placed", _placed),
]
