"""The figures of `sem analyze`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from retentate.report.charts.plot import (
    GUIDE,
    LOOKS,
    MODEL,
    Axis,
    Chart,
    Look,
    Plot,
    with_looks,
)
from retentate.report.page import Tables

if TYPE_CHECKING:
    import pandas as pd


def _some(name: str, tables: Tables) -> list[tuple[str, "pd.DataFrame", Look]]:
    """Up to six conditions' rows of a table. A blank's stray counts would swamp the rest."""
    if name not in tables:
        return []
    table, conditions = tables[name], tables["conditions"]
    fouled = list(conditions.condition[conditions.concentration_mg_l != 0]) or list(
        conditions.condition
    )
    chosen = np.unique(np.linspace(0, len(fouled) - 1, len(LOOKS)).round().astype(int))
    parts = (
        (fouled[n], table[table.condition == fouled[n]], look) for n, look in with_looks(chosen)
    )
    return [part for part in parts if len(part[1])]


def trend(conditions: "pd.DataFrame", images: "pd.DataFrame", density: str) -> Iterator[Chart]:
    if len(conditions) < 2:
        return
    amounts, names = conditions.concentration_mg_l, conditions.condition
    numeric = amounts.notna().all() and amounts.is_unique
    places = amounts.to_numpy(float) if numeric else np.arange(len(conditions))
    across = Axis("Feed concentration (mg/L)") if numeric else Axis("", names=list(names))
    left, right = Plot(across, Axis(f"Particles {density}", 0)), Plot(across, Axis("Gini index", 0))
    where = images.condition.map(dict(zip(names, places, strict=True)))
    left.dots(
        where, images[conditions.density_unit.iloc[0]], "Images", GUIDE, size=0.6, note=images.file
    )
    for plot, values, label, look in (
        (left, conditions.density, "Mean", MODEL),
        (right, conditions.gini.where(amounts != 0), "Mean", MODEL),
        (right, conditions.gini_by_chance.where(amounts != 0), "By chance", LOOKS[1]),
    ):
        plot.dots(places, values, label, look, size=1.5, note=names)
        if numeric:
            plot.line(places, values, label, look)
    yield Chart("trend", "Density and unevenness in each condition.", [left, right])


def diameters(tables: Tables, unit: str) -> Iterator[Chart]:
    plot = Plot(Axis(f"Diameter ({unit})"), Axis("Share of smaller particles", 0), 200)
    for name, part, look in _some("diameters", tables):
        weights = part["share" if "share" in part else "count"]
        shares = np.repeat(np.r_[0, weights.cumsum() / weights.sum()], 2)[1:-1]
        plot.line(part[["low", "high"]].to_numpy().ravel(), shares, name, look)
    if plot.series:
        yield Chart("diameters", "The distribution of diameters.", [plot])


def evenness(tables: Tables) -> Iterator[Chart]:
    ranked = Plot(Axis("Cell, from emptiest to fullest"), Axis("Particles in the cell"))
    lorenz, maps = Plot(Axis("Share of cells", 0, 1), Axis("Share of particles", 0, 1)), []
    lorenz.rule(x=0, y=0, x2=1, y2=1, note="An even deposit")
    frame, (down, across) = Axis("", 0, 4, is_hidden=True), np.divmod(np.arange(16), 4)
    for name, part, look in _some("cells", tables):
        ranked.line(part.cell, part.ranked_count, name, look)
        ranked.line(
            part.cell, part.ranked_by_chance, name, Look(look.colour), size=4, note="By chance"
        )
        lorenz.line(np.linspace(0, 1, len(part) + 1), np.r_[0, part.lorenz], name, look)
        maps.append(plot := Plot(frame, frame, 145, name, Axis("Times the mean count", 0, 2)))
        shades = (part.mean_count / part.mean_count.mean()).to_numpy()
        for x, y, shade in zip(across, 3 - down, shades, strict=True):
            plot.patch([x, x + 1, x + 1, x], [y, y, y + 1, y + 1], min(shade, 2))
        plot.dots(
            across + 0.5,
            3.5 - down,
            size=0,
            note=[f"{shade:.2f} times the mean" for shade in shades],
        )
    if maps:
        caption = "The ranked counts of the cells, and the Lorenz curves. Pale bands show random deposition."
        yield Chart("ranked_cells", caption, [ranked, lorenz])
        yield Chart(
            "heat_map", "Where the particles lie, averaged over each condition's images.", maps
        )
    plot = Plot(Axis("Distance r (particle diameters)"), Axis("L(r) − r (diameters)"))
    for name, part, look in _some("ripley", tables):
        plot.line(part.radius_diameters, part.l_minus_r, name, look)
        plot.band(part.radius_diameters, part.low, part.high, name, look)
    if plot.series:
        caption = (
            "Ripley's L. The band holds 95% of random deposits. Where the curve is above the band, "
            "particles cluster at that distance."
        )
        yield Chart("ripley", caption, [plot])
