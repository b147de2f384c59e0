"""What the reports on several series share."""

from collections.abc import Sequence
from math import isfinite

from retentate.core.wording import figure
from retentate.declared.results import Estimate
from retentate.report.charts.plot import LOOKS, Look, with_looks
from retentate.report.page import KeyFigure, key_figure


def shown_series(names: Sequence[str]) -> tuple[list[tuple[str, Look]], str]:
    """Returns as many as can be told apart in a chart, and what its caption must add."""
    more = f" The chart shows the first {len(LOOKS)} of {len(names)} series." * (
        len(names) > len(LOOKS)
    )
    return with_looks(names[: len(LOOKS)]), more


def cell(estimate: Estimate | None) -> str:
    if not estimate or not isfinite(estimate.value):
        return "–"
    return figure(
        estimate.value
    ) + f" ({figure(estimate.low)} to {figure(estimate.high)})" * isfinite(estimate.high)


def spanning(label: str, estimates: Sequence[Estimate | None], unit: str = "") -> list[KeyFigure]:
    """Returns one series' estimate, or the range of several."""
    values = [own.value for own in estimates if own and isfinite(own.value)]
    if len(estimates) == 1 or not values:
        return key_figure(label, estimates[0], unit)
    span = " to ".join(dict.fromkeys(map(figure, (min(values), max(values)))))
    return [KeyFigure(label, f"{span} {unit}".strip(), f"In {len(values)} series")]
