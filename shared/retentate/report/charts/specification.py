"""Turns a chart into Vega-Lite, sized for one column of a paper. `static/charts.js` fits it to a page.

Field names are fixed. Users' text stands only in values and titles, never in an expression.
"""

from typing import Any

from retentate.report.charts import datasets
from retentate.report.charts.datasets import printable
from retentate.report.charts.plot import GREY, INK, SOLID, Axis, Chart, Plot, Series

Json = dict[str, Any]
VEGA_LITE = "6.4"  # the version that the browser and the files are both drawn by
_MOST_ENTRIES = 12  # in a legend; hover names the rest
_MARKS = ("rect", "patch", "region", "area", "point", "line", "rule", "text")  # from back to front
_SYMBOLS = {
    "rect": "square",
    "region": "square",
    "area": "square",
    "line": "stroke",
    "rule": "stroke",
}
_DATES = {
    "year": "%Y",
    "quarter": "%b %Y",
    "month": "%b %Y",
    "week": "%d %b",
    "date": "%d %b",
    "hours": "%H:%M",
    "minutes": "%H:%M",
    "seconds": "%H:%M:%S",
}
_CONFIG = {
    "font": "Arial, Helvetica, sans-serif",
    "aria": False,
    "view": {"stroke": None},
    "title": {"anchor": "start", "fontSize": 12, "fontWeight": "normal"},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelColor": INK,
        "titleColor": INK,
        "domainColor": GREY,
        "tickColor": GREY,
        "gridColor": "#e8ebee",
        "labelSeparation": 8,
        "labelFlush": False,
    },
    "legend": {
        "orient": "top",
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "offset": 8,
        "unselectedOpacity": 1,
        "labelLimit": 190,
        "titleLimit": 300,
    },
}


def specification(chart: Chart, *, simulated: bool = False, may_zoom: bool = True) -> Json:
    plots = chart.plots
    is_stacked = may_zoom and all(plot.x.is_time or datasets.has_dates(plot) for plot in plots)
    every = [[datasets.in_columns(series) for series in plot.series] for plot in plots]
    every = [[s for s in own if len(next(iter(s.columns.values())))] for own in every]
    entries: dict[str, Series] = {}
    for series in (series for own in every for series in own if series.label):
        entries.setdefault(series.label, series)
    numbers = {label: number for number, label in enumerate(entries)}
    legend = [*entries.values()][:_MOST_ENTRIES]
    is_small = not is_stacked and len(plots) > (1 if plots[0].x.is_hidden else 3)
    data: Json = {}
    params: list[Json] = [
        {"name": "live", "value": False},
        {"name": "room", "value": 145 if is_small else 350},  # for the legend, in pixels
        {"name": "labels", "value": [*map(printable, entries)][:_MOST_ENTRIES]},
    ]
    panels, long_rows = [], 0
    for number, (plot, own) in enumerate(zip(plots, every, strict=True)):
        along = [series for own in every for series in own] if is_stacked else own
        ends = {"x": datasets.ends_of(plot.x, "x", along), "y": datasets.ends_of(plot.y, "y", own)}
        own, count = datasets.thinned(own, 1 / len(plots) if is_stacked else 0)
        name, long_rows = f"plot{number}", max(long_rows, count)
        for index, series in enumerate(own):
            row = _styled(series, plot, numbers.get(series.label, -1), index)
            data.setdefault(f"{name}_{series.mark}", []).append(
                row | datasets.as_lists(series, ends)
            )
        params += [
            {"name": f"{name}_ends", "value": ends},
            {
                "name": f"{name}_names",
                "value": {
                    "x": [*map(printable, plot.x.names)],
                    "y": [*map(printable, plot.y.names)],
                },
            },
        ]
        panel = _panel(name, plot, {series.mark for series in own}, legend, is_stacked=is_stacked)
        if is_stacked and number < len(plots) - 1:
            panel["layer"][0]["encoding"]["x"]["axis"]["title"] = None
        size = {
            "width": 145 if is_small else 330,
            "height": min(plot.height_px, 145) if is_small else plot.height_px,
        }
        panels.append(panel | size)
    frames = [f"plot{number}_frame" for number in range(len(plots))]
    params += [_hiding(frames[:1] * bool(legend)), _zooming(frames * is_stacked)]
    notes = ["Simulated data."] * simulated + [
        f"Thinned from {long_rows:,} points, keeping peaks."
    ] * bool(long_rows)
    shared = "shared" if is_stacked else "independent"
    return {
        "$schema": f"https://vega.github.io/schema/vega-lite/v{VEGA_LITE[0]}.json",
        "description": printable(chart.caption),
        "usermeta": {
            "name": chart.name,
            "is_stacked": is_stacked,
            "is_square": plots[0].x.is_hidden,
        },
        **(
            {"title": {"text": " ".join(notes), "color": "#55616d", "fontSize": 11, "offset": 8}}
            if notes
            else {}
        ),
        "config": _CONFIG,
        "datasets": data,
        "params": [param for param in params if param.get("views", True)],
        "concat": panels,
        "columns": 2 if is_small else 1,
        "spacing": 14,
        "resolve": {"scale": {"x": shared}, "legend": {"fill": "shared"}},
    }


def _hiding(views: list[str]) -> Json:
    on_legend = "click[event.item && indexof(event.item.mark.role, 'legend') == 0]"
    select = {"type": "point", "fields": ["series"], "toggle": "true", "clear": False}
    return {"name": "hidden", "select": select, "bind": {"legend": on_legend}, "views": views}


def _zooming(views: list[str]) -> Json:
    select = {"type": "interval", "encodings": ["x"]}
    return {"name": "shown", "select": select, "bind": "scales", "views": views}


def _styled(series: Series, plot: Plot, number: int, index: int) -> Json:
    """`shows` lists what hover gives: a title, and the fields of its value or range."""
    shows = [
        [printable(axis.title), *(k for k in (name, f"{name}2") if k in series.columns)]
        for name, axis in (("x", plot.x), ("y", plot.y))
        if name in series.columns and not (axis.names or axis.is_hidden)
    ]
    dense = len(series.columns.get("x", ())) > 200
    size = series.size * ((9 if dense else 26) if series.mark == "point" else 1.6)
    return {
        "series": number,
        "index": index,
        "label": printable(series.label),
        "shows": shows,
        "dated": datasets.has_dates(plot),
        "size": size,
        "opacity": series.opacity,
        "colour": series.look.colour,
        "dash": series.look.dash,
        "shape": series.look.shape,
    }


def _panel(
    name: str, plot: Plot, marks: set[str], legend: list[Series], *, is_stacked: bool
) -> Json:
    """The first layer has no data. It holds the axes, the legend and the selections."""
    x, y = (_axis(name, k, axis, plot) for k, axis in (("x", plot.x), ("y", plot.y)))
    frame = {
        "name": f"{name}_frame",
        "data": {"values": []},
        "mark": {"type": "point", "filled": True, "aria": False},
        "encoding": {"x": x, "y": y, **(_legend(legend) if legend and name == "plot0" else {})},
    }
    filters: list[Any] = [{"not": {"param": "hidden", "empty": False}}] * bool(legend)
    ends = f"{name}_ends.x"
    filters.append(
        # Zooming in brings out more of a thinned series, and drops what is far outside.
        f"!datum.zoom || datum.zoom == 1 || shown.x && datum.zoom * span(shown.x) <= span({ends})"
        " && abs(datum.x - lerp([+shown.x[0], +shown.x[1]], 0.5)) < 0.55 * span(shown.x)"
        if is_stacked
        else "true"
    )
    layers = [(mark, mark) for mark in _MARKS if mark in marks]
    # A line is one mark with one tooltip, so unseen points give its values.
    layers[0:0] = [(mark, "hover") for mark in ("area", "line") if mark in marks]
    layers.sort(key=lambda layer: (*_MARKS[:4], "hover", *_MARKS[4:]).index(layer[1]))
    return {
        **({"title": printable(plot.title)} if plot.title else {}),
        "layer": [
            frame,
            *(
                {
                    "data": {"name": f"{name}_{source}"},
                    "transform": [
                        *[{"filter": "live"}] * (mark == "hover"),
                        {"flatten": datasets.COLUMNS},
                        *({"filter": test} for test in filters),
                    ],
                    **_layer(mark, plot, x["type"]),
                }
                for source, mark in layers
            ),
        ],
    }


def _axis(panel: str, name: str, axis: Axis, plot: Plot) -> Json:
    is_dates = name == "x" and datasets.has_dates(plot)
    look: Json = {"title": printable(axis.title) or None, "format": _DATES if is_dates else ",.7~g"}
    look |= (
        {"tickCount": 5}
        if name == "y"
        else {"tickCount": {"expr": "room < 500 ? 5 : 8"}, "labelOverlap": True, "labelFlush": True}
    )
    look |= {"titleLimit": plot.height_px + 50 if name == "y" else 380}
    if axis.names:
        look |= {"values": [*range(len(axis.names))], "grid": False, "labelLimit": 130}
        look |= {"labelOverlap": False} if name == "y" else {"labelFlush": False}
        look |= {"labelExpr": f"{panel}_names.{name}[datum.value]"}
    elif axis.is_log:
        look |= {"labelOverlap": "greedy", "grid": False}
    kind = "utc" if is_dates else "log" if axis.is_log else "linear"
    domain = [
        {"expr": f"{'plot0' if is_dates or axis.is_time else panel}_ends.{name}[{end}]"}
        for end in (0, 1)
    ]
    return {
        "field": name,
        "type": "temporal" if is_dates else "quantitative",
        "scale": {
            "type": kind,
            "domain": domain,
            "nice": False,
            "reverse": name == "y" and bool(axis.names),
        }
        | ({} if is_dates or axis.is_log else {"zero": False}),
        "axis": None if axis.is_hidden else look,
    }


def _legend(entries: list[Series]) -> Json:
    def each(values: list[Any]) -> Json:
        return {"expr": f"{values}[datum.value]"}

    is_line = [_SYMBOLS.get(entry.mark) == "stroke" for entry in entries]
    legend = {
        "title": None,
        "columns": {
            "expr": f"max(1, floor(room / {30 + 5 * min(max(len(e.label) for e in entries), 30)}))"
        },
        "labelExpr": "labels[datum.value]",
        "labelColor": {
            "expr": f"indexof(hidden.series || [], datum.value) < 0 ? '{INK}' : '#b8bfc6'"
        },
        "symbolType": each([_SYMBOLS.get(entry.mark, entry.look.shape) for entry in entries]),
        "symbolStrokeColor": each(
            [e.look.colour if line else "white" for e, line in zip(entries, is_line, strict=True)]
        ),
        "symbolDash": each(
            [list(e.look.dash if line else SOLID) for e, line in zip(entries, is_line, strict=True)]
        ),
        "symbolSize": 170,
        "symbolStrokeWidth": 2.5,
        "symbolOpacity": 1,
        "gridAlign": "each",
    }
    colours = [e.look.colour + ("55" if e.opacity < 0.5 else "") for e in entries]
    scale = {"domain": [*range(len(entries))], "range": colours}
    return {"fill": {"field": "series", "type": "nominal", "scale": scale, "legend": legend}}


def _layer(mark: str, plot: Plot, x_type: str) -> Json:
    def own(field: str, kind: str = "nominal") -> Json:
        return {"field": field, "type": kind, "scale": None}

    place: Json = {"x": {"field": "x", "type": x_type}, "y": {"field": "y", "type": "quantitative"}}
    ends, apart = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}, {"detail": {"field": "index"}}
    fill = {"fill": own("colour"), "opacity": own("opacity", "quantitative")}
    stroke = {"stroke": own("colour"), "opacity": fill["opacity"], "strokeDash": own("dash")}
    stroke["strokeWidth"] = own("size", "quantitative")
    tooltip = {"tooltip": {"content": "data"}}
    # An unseen rim makes a small dot easy to point at.
    rim = {"stroke": "white", "strokeOpacity": 0, "strokeWidth": {"expr": "live ? 8 : 0"}}
    unordered = {"order": {"value": None}}
    looks: dict[str, tuple[Json, Json]] = {
        "rect": (tooltip, ends | fill),
        "area": ({}, {"y2": ends["y2"]} | fill | apart),
        "region": ({"type": "line", "filled": True, "strokeWidth": 0}, fill | apart | unordered),
        "line": ({"strokeJoin": "round"}, stroke | apart | unordered),
        "rule": (tooltip, ends | stroke),
        "text": ({"fontSize": 12, "color": INK, "clip": False}, {"text": {"field": "note"}}),
        "hover": ({"type": "circle", "size": 150, "opacity": 0} | tooltip, {}),
        "point": (
            {"filled": True} | rim | tooltip,
            fill | {"shape": own("shape"), "size": own("size", "quantitative")},
        ),
    }
    if shades := plot.shades:
        scale = {"scheme": "viridis", "domain": [shades.low, shades.high]}
        legend = {
            "title": printable(shades.title),
            "gradientLength": 140 if plot.title else 220,
            "format": ",.5~g",
        }
        colour = {"field": "shade", "type": "quantitative", "scale": scale, "legend": legend}
        looks["patch"] = (
            {"type": "line", "filled": True, "strokeWidth": 0},
            {"color": colour} | apart | unordered,
        )
    properties, encoding = looks[mark]
    return {
        "mark": {"type": mark, "clip": True, "aria": False} | properties,
        "encoding": place | encoding,
    }
