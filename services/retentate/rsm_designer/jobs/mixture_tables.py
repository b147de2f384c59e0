"""Cuts through a mixture's surface: a triangle of three components, and each one's trace."""

from typing import Any

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.rsm_designer.domain.analysis import ResponseAnalysis
from retentate.rsm_designer.domain.support import Support


def mixture_slices(
    analysis: ResponseAnalysis, support: Support, *, divisions: int = 40
) -> dict[str, list[dict[str, Any]]]:
    """The reference is the runs' mean blend, with other factors at their centres or first levels.

    Args:
        divisions: Of each side of the triangle, which draws smooth contours.
    """
    factors, coded = analysis.fit.runs.factors, analysis.fit.runs.coded
    parts = [index for index, factor in enumerate(factors) if factor.total]
    low, high, total = coded.min(axis=0), coded.max(axis=0), factors[parts[0]].total
    centre = np.where(np.isin(range(len(factors)), parts), coded.mean(axis=0), 0)

    def inside(points: Floats) -> Flags:
        return np.asarray(((points >= low - 1e-9) & (points <= high + 1e-9))[:, parts].all(axis=1))

    def marks(points: Floats) -> list[dict[str, Any]]:
        columns = support.marks(points)
        return [{name: own[n] for name, own in columns.items()} for n in range(len(points))]

    trace, swings = [], {}
    for index in parts:  # Cox's direction, in which the others keep their proportions
        shares = np.linspace(low[index], high[index], divisions + 1)
        points = np.tile(centre, (divisions + 1, 1))
        points[:, parts] *= ((1 - shares) / (1 - centre[index]))[:, None]
        points[:, index] = shares
        values, kept = analysis.surface.predict(factors, points)[0], inside(points)
        swings[index] = np.ptp(values[kept]) if kept.any() else 0
        name = factors[index].name
        trace += [
            {"component": name, "setting": total * s, "predicted": v} | mark
            for s, v, mark, ok in zip(shares, values, marks(points), kept, strict=True)
            if ok
        ]
    if len(parts) < 3:
        return {"trace": trace}

    three = sorted(sorted(parts, key=lambda index: -swings[index])[:3])
    steps = np.array(
        [(a, b, divisions - a - b) for a in range(divisions + 1) for b in range(divisions + 1 - a)]
    )
    points = np.tile(centre, (len(steps), 1))
    points[:, three] = low[three] + steps / divisions * (centre[three] - low[three]).sum()
    names = {
        f"{letter}_name": factors[index].name for letter, index in zip("abc", three, strict=True)
    }
    rows = zip(
        total * points[:, three],
        analysis.surface.predict(factors, points)[0],
        inside(points),
        marks(points),
        strict=True,
    )
    ternary = [
        names | dict(zip("abc", blend, strict=True)) | {"predicted": value, "inside": ok} | mark
        for blend, value, ok, mark in rows
    ]
    return {"trace": trace, "ternary": ternary}
