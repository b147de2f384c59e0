"""Quantiles by sorting. NumPy's own take up to ten times as long, and an image needs hundreds."""

import numpy as np

from retentate.core.arrays import Pixels


def quantiles(values: Pixels, *shares: float) -> list[float]:
    """As `np.quantile`, of all the values, which are at least one and hold no NaN."""
    ranked, found = np.sort(values, axis=None), []
    for share in shares:
        below, part = divmod((len(ranked) - 1) * share, 1)
        low, high = float(ranked[int(below)]), float(ranked[int(below) + (part > 0)])
        found.append(low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part))
    return found


def quantile(values: Pixels, share: float) -> float:
    return quantiles(values, share)[0]
