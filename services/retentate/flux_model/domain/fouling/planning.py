"""The practical answers that follow from a forecast: times, volumes, capacity and area."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from retentate.core import units
from retentate.core.units import Quantity
from retentate.core.wording import figure
from retentate.declared.results import Capacity, Crossing, Diagnosis, Estimate, Throughput
from retentate.flux_model.domain.fitting.curve import Curve
from retentate.membrane.series import first_crossing


def crossing(curve: Curve, limit: Quantity, initial_lmh: float, span_min: float) -> Crossing:
    """Returns when the forecast, and each end of its interval, first falls to the threshold."""

    is_share = units.convertible(limit.unit, "%")
    threshold_lmh = units.convert(limit.value, limit.unit, "%" if is_share else "LMH", "")
    threshold_lmh *= initial_lmh / 100 if is_share else 1
    near = curve.time_min <= 100 * span_min
    fluxes = np.array([curve.flux_lmh, curve.flux_lmh_low, curve.flux_lmh_high])[:, near]
    times = first_crossing(curve.time_min[near], -fluxes, -threshold_lmh)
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


def empty_min(curve: Curve, feed_l_m2: float, span_min: float) -> float | None:
    """Returns when the feed has all but gone, if that is within ten times the run's length."""
    gone = curve.time_min[curve.volume_l_m2 >= 0.999 * feed_l_m2]
    return float(gone[0]) if len(gone) and gone[0] <= 10 * span_min else None


def in_words(
    crossings: Sequence[Crossing], volumes: Sequence[Throughput], area_m2: float | None
) -> list[str]:
    answers = []
    for row in crossings:
        when, reach = row.time_min, f"{figure(row.flux_lmh)} LMH"
        end = f"to {figure(when.high)}" if np.isfinite(when.high) else "or later"
        if np.isfinite(when.value):
            answers.append(
                f"Flux falls to {reach} at {figure(when.value)} min (95% interval {figure(when.low)} {end})."
            )
        else:
            soonest = (
                f", but it could do so from {figure(when.low)} min on"
                if np.isfinite(when.low)
                else ""
            )
            answers.append(f"Flux is not expected to fall to {reach}{soonest}.")
    for passed in volumes:
        value, low, high = (figure(v * (area_m2 or 1)) for v in astuple(passed.volume_l_m2))
        unit = "L" if area_m2 else "L/m²"
        answers.append(
            f"By {figure(passed.time_min)} min, {value} {unit} has passed (95% interval {low} to {high})."
        )
    return answers
