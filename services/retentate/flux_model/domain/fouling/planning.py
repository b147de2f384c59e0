"""The practical answers that follow from a forecast: times, volumes, capacity and area."""

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.results import (
    BatchSizing,
    Capacity,
    Crossing,
    Diagnosis,
    Estimate,
    Throughput,
)
from retentate.flux_model.domain.fouling.curve import Curve


def crossing(curve: Curve, threshold_lmh: float, initial_lmh: float, span_min: float) -> Crossing:
    """Returns when the forecast, and each end of its interval, first falls to the threshold."""

    def first_time(flux: Floats) -> float:
        below = np.flatnonzero((flux <= threshold_lmh) & (curve.time_min <= 100 * span_min))
        if not len(below):
            return np.inf
        pair = [below[0], max(below[0] - 1, 0)]
        return float(np.interp(threshold_lmh, flux[pair], curve.time_min[pair]))

    times = map(first_time, (curve.flux_lmh, curve.flux_lmh_low, curve.flux_lmh_high))
    return Crossing(threshold_lmh, threshold_lmh / initial_lmh, Estimate(*times))


def throughput(curve: Curve, time_min: float) -> Throughput:
    """Returns the integral of the forecast flux up to a time."""
    return Throughput(time_min, Estimate(*(v[0] for v in curve.volume_at(np.array([time_min])))))


def capacity(diagnosis: Diagnosis) -> Capacity:
    """The Vmax method: Vmax = 2 J0 / k in the standard blocking law (Hermia, 1982)."""
    law = next(law for law in diagnosis.laws if law.name == "standard blocking")
    initial, rate = law.parameters["initial_flux_lmh"], law.parameters["standard_per_min"]
    volumes = (2 * initial.value / 60 / k for k in (rate.value, rate.high, rate.low))
    return Capacity(Estimate(*volumes), law.name in diagnosis.plausible)


def sizing(curve: Curve, batch_l: float, time_min: float, pauses: Floats) -> BatchSizing:
    """Area = batch volume / throughput, for a batch that runs without the test's `pauses` (k, 2)."""
    end_min = time_min
    for start, end in pauses:
        end_min += (end - start) * (start < end_min)
    volume = throughput(curve, end_min).volume_l_m2
    areas = (batch_l / per_area for per_area in (volume.value, volume.high, volume.low))
    return BatchSizing(batch_l, time_min, Estimate(*areas))
