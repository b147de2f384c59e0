"""Builds the forecast curve for a run, allowing for the times when the flow was stopped."""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid

from retentate.core.arrays import Floats
from retentate.flux_model.domain.curve import Curve
from retentate.flux_model.domain.forecast import Forecast

# How much better the data must fit to conclude that fouling went on with no flow.
_LOG_ODDS_FOR_STOPPED_CLOCK = 2.0


@dataclass(frozen=True)
class FoulingModel:
    """`frozen` holds the pauses (k, 2) during which fouling is taken to have stood still."""

    curve: Curve
    frozen: Floats
    weight_by_law: dict[str, float]


def running_time(time_min: Floats, pauses: Floats) -> Floats:
    """Returns the time less the pauses so far."""
    if not len(pauses):
        return time_min
    ends = np.cumsum(pauses[:, 1] - pauses[:, 0])
    lost = np.column_stack([np.r_[0, ends[:-1]], ends])
    return np.asarray(np.maximum(time_min - np.interp(time_min, pauses.ravel(), lost.ravel()), 0))


def fit_model(time_min: Floats, flux_lmh: Floats, pauses: Floats) -> FoulingModel:
    pauses = pauses[pauses[:, 0] < time_min[-1]]
    frozen, forecast = pauses, Forecast(running_time(time_min, pauses), flux_lmh)
    if len(before_start := pauses[pauses[:, 0] == 0]) < len(pauses):
        rival = Forecast(running_time(time_min, before_start), flux_lmh)
        if rival.log_evidence > forecast.log_evidence + _LOG_ODDS_FOR_STOPPED_CLOCK:
            frozen, forecast = before_start, rival

    shares = np.r_[
        np.linspace(0, 1, 201) ** 2, np.geomspace(1, 4, 100)[1:], np.geomspace(4, 1e4, 160)[1:]
    ]
    span_min = running_time(time_min[-1:], frozen)[0]
    band = forecast.band(shares * span_min)

    # Back from running time to the log's time, with a knot at each end of each pause.
    lost = np.r_[0, np.cumsum(frozen[:, 1] - frozen[:, 0])]
    passed = np.searchsorted(frozen[:, 0] - lost[:-1], shares * span_min, side="right")
    grid_min = np.unique(np.r_[0, shares * span_min + lost[passed], pauses.ravel()])

    def on_grid(flux: Floats) -> Floats:
        return np.interp(running_time(grid_min, frozen), shares * span_min, flux)

    def volume(flux: Floats) -> Floats:
        hours = running_time(grid_min, pauses) / 60
        return np.asarray(cumulative_trapezoid(on_grid(flux), hours, initial=0))

    curve = Curve(
        grid_min,
        *map(on_grid, (band.flux_lmh, band.low_lmh, band.high_lmh)),
        *map(volume, (band.flux_lmh, band.curve_low_lmh, band.curve_high_lmh)),
    )
    return FoulingModel(curve, frozen, forecast.weight_by_law)
