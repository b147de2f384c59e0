"""Numbers as they appear in sentences and report tables."""

import math


def figure(value: float | None, digits: int = 3) -> str:
    """Rounds to significant digits, but keeps the whole part of numbers below a million."""
    if value is None or not math.isfinite(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"
