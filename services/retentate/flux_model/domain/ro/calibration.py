"""How far the normalisation's own constants may be off, and what the log's seasons show of them.

Near the osmotic limit, 1% more osmotic pressure takes several percent of the driving pressure.
"""

from collections.abc import Sequence

import numpy as np

from retentate.core.arrays import Floats
from retentate.flux_model.domain.history.levels import Levels
from retentate.membrane import water
from retentate.membrane.series import block_medians

OSMOTIC_ERROR = 0.02  # as a share: about how well a conductivity gives the osmotic pressure
_CONSTANT_ERROR_K = 200.0  # about how far a maker's temperature constant may be from ours


def traces(celsius: Floats, flow: Floats, flow_if_saltier: Floats) -> Floats:
    """Returns what an error of each constant, of its usual size, adds to the flow's logarithm (2, n)."""
    warmth = np.log(water.temperature_factor(celsius, _CONSTANT_ERROR_K))
    return np.nan_to_num([np.log(flow_if_saltier / flow), warmth], posinf=0, neginf=0)


def calibrated(flow: Levels, trace: Floats, cleanings: Sequence[float]) -> tuple[float, Floats]:
    """Returns the osmotic error in usual sizes, and the covariance (2, 2) that is left of both errors.

    Fouling is fitted as a parabola in each run. Any other change that follows the traces (2, n)
    is attributed to the errors.
    """
    if len(flow) < 60:
        return 0.0, np.eye(2)
    size = max(len(flow) // 60, 4)
    days, logs, *columns = (
        block_medians(v, size) for v in (flow.days, np.log(flow.values), *trace)
    )
    # A reading's noise is in both the flow and its trace, so each block takes its neighbours' trace.
    days, logs, columns = days[2:-2], logs[2:-2], [(v[4:] + v[:-4]) / 2 for v in columns]
    runs = np.searchsorted(cleanings, days, "right")
    member = runs[:, None] == np.unique(runs)
    starts = np.where(member, days[:, None], np.inf).min(axis=0)
    ages = member * (days[:, None] - starts) / (np.ptp(days) or 1)
    fouling = np.hstack([member, ages, ages**2])
    if (freedom := len(days) - fouling.shape[1] - 2) < 8:
        return 0.0, np.eye(2)
    table = np.column_stack([logs, *columns])
    # A run's bend is seldom over 0.08 in the logarithm, which counts as one more reading of it.
    bends = np.eye(fouling.shape[1])[-member.shape[1] :] * 2 * flow.noise / np.sqrt(size) / 0.08
    fouling, table = np.vstack([fouling, bends]), np.vstack([table, np.zeros((len(bends), 3))])
    rest = table - fouling @ np.linalg.lstsq(fouling, table)[0]
    seen, expected = rest[:, 0], rest[:, 1:]
    misfit = np.sum((seen - expected @ np.linalg.lstsq(expected, seen)[0]) ** 2) / freedom
    # Real fouling strays from a bent line by about 1%, and does so for weeks.
    variance = 2 * misfit + 0.012**2
    covariance = np.linalg.inv(np.eye(2) + expected.T @ expected / variance)
    return float(-(covariance @ expected.T @ seen / variance)[0]), covariance


def error_at_end(trace: Floats, base: slice, covariance: Floats) -> float:
    """Returns the share by which the latest flow ratio may be off."""
    moved = np.median(trace[:, base.start - base.stop :], axis=1) - np.median(
        trace[:, base], axis=1
    )
    return float(1.5 * np.sqrt(moved @ covariance @ moved))
