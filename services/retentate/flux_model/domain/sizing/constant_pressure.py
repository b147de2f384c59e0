"""Sizes a filter from a test at constant pressure."""

from dataclasses import replace

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.results import Estimate, VmaxLine
from retentate.flux_model.domain.fouling.law_draws import LawDraws, constant_pressure_draws
from retentate.flux_model.domain.fouling.model import running_time
from retentate.flux_model.domain.fouling.points import FluxPoints
from retentate.flux_model.domain.logs.regime import regime_of
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.series import FluxSeries
from retentate.flux_model.domain.sizing.sizing import Sizing, first_reaching, safe_area

# All were chosen by judgement.
_PLUGGED_SHARE = 0.1  # of the first flux, as in the trade's V90
_CAPACITY_DECIDES = 0.25  # under standard blocking, half of Vmax is used by then
_WANDERING = 0.03  # a pressure that moves further is allowed for
_SHARES = np.linspace(0, 1, 120) ** 2.5  # of a time, closest where the flux falls fastest


def size_at_constant_pressure(
    run: Run, series: FluxSeries, batch_l: float, batch_min: float, law: str, seed: int
) -> tuple[Sizing, VmaxLine]:
    points = _at_one_pressure(run, series, FluxPoints.of(run, series)).after(run.lead_min)
    laws = constant_pressure_draws(points, law, seed)
    time_min = np.unique(np.r_[_SHARES * batch_min, np.geomspace(1e-2, 1e4, 200) * laws.span])
    flux_lmh, volume_l_m2 = laws.flux_and_volume(time_min)
    end = int(np.searchsorted(time_min, batch_min))
    left = flux_lmh / flux_lmh[:, :1]
    shown = time_min <= max(batch_min, laws.span)
    low, middle, high = np.quantile(volume_l_m2[:, shown], [0.025, 0.5, 0.975], axis=0)
    sizing = Sizing(
        laws,
        areas_m2=batch_l / volume_l_m2[:, end],
        capacities_l_m2=first_reaching(-left, -_PLUGGED_SHARE, volume_l_m2),
        limited_by="capacity" if np.median(left[:, end]) < _CAPACITY_DECIDES else "time",
        flux_lmh=float(np.median(flux_lmh[:, 0])),
        tested_l_m2=float(np.interp(points.span_min, time_min[shown], middle)),
        test={
            "time_min": points.time_min,
            "volume_l_m2": points.permeate_l_m2,
            "flux_lmh": points.flux_lmh,
        },
        forecast={
            "time_min": time_min[shown],
            "volume_l_m2": middle,
            "volume_l_m2_low": low,
            "volume_l_m2_high": high,
        },
        resistance_ratio=float(np.median(1 / left[:, np.searchsorted(time_min, points.span_min)])),
    )
    if (
        edges := points.edges_l_m2
    ) is not None:  # the readings themselves, not the middles between them
        steps = 60 * np.diff(edges) / points.flux_lmh
        test = {
            "time_min": points.time_min + steps / 2,
            "volume_l_m2": edges[1:],
            "flux_lmh": points.flux_lmh,
        }
        sizing = replace(sizing, test=test)
    return sizing, _classical(
        sizing.test["time_min"], sizing.test["volume_l_m2"], batch_l, batch_min
    )


def least_area(laws: LawDraws, batch_l: float, batch_min: float) -> Estimate:
    batch, test = (laws.flux_and_volume(_SHARES * end)[1][:, -1] for end in (batch_min, laws.span))
    return safe_area(batch_l / batch, batch_l / float(np.median(test)))


def wandering_median_bar(run: Run, series: FluxSeries) -> float | None:
    """Returns None if the pressure was steady, or is not known."""
    bar = run.pressure_bar(series.time_min[series.kept])
    is_steady = abs(regime_of(run, series).pressure_rise) < _WANDERING
    return None if bar is None or is_steady else float(np.nanmedian(bar))


def _at_one_pressure(run: Run, series: FluxSeries, points: FluxPoints) -> FluxPoints:
    """Resistance depends on the volume, so a test at a wandering pressure maps onto one at its median."""
    time_min = series.time_min[series.kept]
    bar, median_bar = run.pressure_bar(time_min), wandering_median_bar(run, series)
    if bar is None or median_bar is None:
        return points
    known = np.isfinite(bar)
    ratio = (
        np.interp(points.time_min, running_time(time_min, series.pauses())[known], bar[known])
        / median_bar
    )
    clock = np.cumsum(
        np.diff(points.time_min, prepend=0) * (ratio + np.r_[ratio[0], ratio[:-1]]) / 2
    )
    return replace(
        points,
        time_min=clock,
        spread_min=points.spread_min * ratio,
        flux_lmh=points.flux_lmh / ratio,
    )


def _classical(time_min: Floats, volume_l_m2: Floats, batch_l: float, batch_min: float) -> VmaxLine:
    """t/V = t/Vmax + 1/J0, so the area is V/Vmax + V/(J0 t)."""
    rows = time_min > 0.05 * time_min[-1]  # earlier, t/V is mostly the error of the start
    time_min, ratio = time_min[rows], time_min[rows] / volume_l_m2[rows]
    slope, intercept = np.polyfit(time_min, ratio, 1)
    r2 = 1 - np.var(ratio - slope * time_min) / (np.var(ratio) or np.inf)
    area_m2 = batch_l * (max(slope, 0) + intercept / batch_min)
    return VmaxLine(1 / slope if slope > 0 else np.nan, 60 / intercept, float(r2), area_m2)
