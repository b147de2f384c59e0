"""Numbers as they appear in sentences and report tables."""

import math
from collections.abc import Iterable
from typing import Any


def figure(value: float | None, digits: int = 3) -> str:
    """Rounds to significant digits, but keeps the whole part of numbers below a million."""
    if value is None or not math.isfinite(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def p_value(p: float | None, sign: str = "") -> str:
    """Returns "0.032" after `sign`, or "< 0.0001"."""
    return "< 0.0001" if p is not None and p < 1e-4 else sign + figure(p, 2)


def joined(things: Iterable[object], limit: int = 10) -> str:
    """Returns "a, b and c"."""
    words = list(map(str, things))
    if len(words) > limit + 1:
        words[limit:] = [f"{len(words) - limit} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: float, noun: str) -> str:
    """Returns "1 image" or "1,200 images"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def with_ends(estimate: Any, unit: str = "") -> str:
    """Returns "12 LMH (95% interval 11 to 13)" for anything with a `value`, a `low` and a `high`."""
    ends = f" (95% interval {figure(estimate.low)} to {figure(estimate.high)})"
    return f"{figure(estimate.value)} {unit}".strip() + ends * math.isfinite(
        estimate.low + estimate.high
    )


def span_of(low_days: float, high_days: float) -> str:
    """Returns "3 to 12 days", or with no high end "3 days or more"."""
    digits = 3 if high_days < 1.1 * low_days else 2
    low = figure(low_days, digits) if low_days >= 0.1 else "0"
    return (
        f"{low} to {figure(high_days, digits)} days"
        if math.isfinite(high_days)
        else f"{low} days or more"
    )
