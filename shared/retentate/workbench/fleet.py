"""All monitored trains on one page, the most urgent first."""

import math
from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from starlette.responses import Response

from retentate.client.demo.fleet import start_fleet
from retentate.core.wording import figure, span_of
from retentate.v1.catalog_pb2 import KIND_RESULT, Item
from retentate.v1.estimate_pb2 import Estimate
from retentate.workbench.pages import Visit, go_to, link, page, route

_TREND_WIDTH_PX, _TREND_HEIGHT_PX = 120, 24


def address_of_train(name: str) -> str:
    return link(f"/fleet/trains/{quote(name, safe='')}")


def days_in_words(left: Estimate) -> tuple[str, str]:
    """Returns the days left, and their interval if there is one."""
    has_interval = left.value > 0 and math.isfinite(left.low)
    return figure(left.value, 2), span_of(left.low, left.high) if has_interval else ""


def trend_path(values: Sequence[float], least_span: float = 0.1) -> str:
    """Returns an SVG path, since 200 Vega views would stall a page.

    Args:
        values: Evenly spaced. NaN is a gap.
        least_span: The least share of their size that the height stands for, so that noise looks flat.
    """
    known = [(place, value) for place, value in enumerate(values) if math.isfinite(value)]
    if len(known) < 2:
        return ""
    low, high = min(value for _, value in known), max(value for _, value in known)
    middle = (low + high) / 2
    span = max(high - low, least_span * abs(middle)) or 1
    steps, before = [], -2
    for place, value in known:
        x = _TREND_WIDTH_PX * place / (len(values) - 1)
        y = _TREND_HEIGHT_PX * (0.5 - (value - middle) / span)
        # A step of no length shows a lone value as a dot.
        steps.append(f"L{x:.0f} {y:.1f}" if place == before + 1 else f"M{x:.0f} {y:.1f}h0")
        before = place
    return "".join(steps)


def results_to_follow(visit: Visit, types: Sequence[str], most: int = 200) -> list[Item]:
    """Returns the latest results of these types."""
    return list(visit.client.library.page(most, kinds=[KIND_RESULT], types=types).items)


def _fleet(visit: Visit) -> Response:
    monitors = visit.client.monitors.all()
    return page(
        "fleet",
        monitors=monitors,
        counts=Counter(monitor.state for monitor in monitors),
        results=[] if monitors else results_to_follow(visit, ("plant", "ro"))[:6],
        address_of_train=address_of_train,
        days_in_words=days_in_words,
        trend_path=trend_path,
    )


def _example(visit: Visit) -> Response:
    start_fleet(visit.client)
    return go_to(link("/fleet"))


ROUTES = [route("/fleet", _fleet), route("/fleet/example", _example, "POST")]
