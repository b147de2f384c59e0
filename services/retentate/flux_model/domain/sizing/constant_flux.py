"""Sizes a filter from a test at constant flux, in which the pressure rises."""

import numpy as np
from scipy.ndimage import median_filter

from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.flux_model.domain.fitting.binning import means_of
from retentate.flux_model.domain.fitting.inference import band_of
from retentate.flux_model.domain.fitting.law_draws import SAFE_QUANTILE, draw_laws
from retentate.flux_model.domain.fitting.model import running_time
from retentate.flux_model.domain.fitting.points import (
    MAX_POINTS,
    fluidity_share,
    groups_of,
    moments,
    permeate_l_m2,
    with_drift,
)
from retentate.flux_model.domain.logs.run import MIN_VALUES, Run
from retentate.flux_model.domain.logs.screening import find_wild
from retentate.flux_model.domain.sizing.sizing import Sizing
from retentate.membrane.laws import CONSTANT_FLUX_LAWS
from retentate.membrane.series import first_crossing, noise, running_level

_SETTLED = 0.04  # as a share: a pump holds its flux, and a gauge follows, closer than this


def size_at_constant_flux(
    run: Run, batch: tuple[float, float], max_bar: float | None, law: str, seed: int
) -> Sizing:
    """`batch` is the volume in litres, and the minutes allowed."""
    flux_lmh, time_min, volume, bar = _pressures(run)
    groups = groups_of(len(bar), MAX_POINTS)
    (mean, variance), logs = moments(volume, groups), means_of(np.log(bar), groups)
    own, values = np.diag(1 / np.bincount(groups)), means_of(bar, groups)
    laws = draw_laws(
        [one for one in CONSTANT_FLUX_LAWS if law in ("", one.short_name)],
        np.maximum(mean + np.outer([-1, 1], np.sqrt(variance)), 0),
        values,
        with_drift([own, own * np.exp(-2 * logs)], mean / mean[-1]),
        seed,
    )
    grid = np.r_[np.linspace(0, 1, 150)[:-1], np.geomspace(1, 1e3, 700)] * volume[-1]
    pressures = laws.at(grid)
    first_bar, last_bar = np.median(pressures[:, [0, 149]], axis=0)
    limit = max_bar or float(last_bar)
    if max_bar and max_bar <= first_bar:
        raise InputError(
            f"The clean filter already needs {figure(first_bar)} bar at this flux, which is over "
            f"{option('max_pressure')}. Test at a lower flux."
        )
    capacities = first_crossing(grid, np.log(pressures), np.log(limit))
    if not max_bar:
        capacities[:] = volume[-1]
    elif reached := _reached(volume, bar, max_bar):
        capacities = np.interp(
            np.linspace(0, 1, len(capacities)), [0.025, 1 - SAFE_QUANTILE, 0.975], reached
        )
    else:
        capacities = np.maximum(capacities, volume[-1])
    in_time = flux_lmh * batch[1] / 60
    shown = grid <= 1.3 * max(min(np.median(capacities), in_time), volume[-1])
    band = band_of("pressure_bar", np.minimum(pressures[:, shown], 100 * limit))
    return Sizing(
        laws,
        areas_m2=batch[0] / np.clip(capacities, 1e-3 * volume[-1], in_time),
        capacities_l_m2=capacities,
        limited_by="pressure" if np.median(capacities) < in_time else "time",
        flux_lmh=flux_lmh,
        tested_l_m2=float(volume[-1]),
        test={"time_min": means_of(time_min, groups), "volume_l_m2": mean, "pressure_bar": values},
        forecast={"volume_l_m2": grid[shown], **band},
        resistance_ratio=float(last_bar / first_bar),
        max_pressure_bar=limit,
    )


def _reached(volume: Floats, bar: Floats, limit_bar: float) -> list[float]:
    """Returns the load at which the readings (n,) reached the limit, between the ends of its interval."""
    level = running_level(bar, volume)
    if level.max() < limit_bar:
        return []
    margins = noise(np.log(bar), volume) * np.array([-1.0, 0, 1])
    found = first_crossing(volume, level, limit_bar * np.exp(margins)[:, None])
    return list(np.minimum(found, volume[-1]))


def _pressures(run: Run) -> tuple[float, Floats, Floats, Floats]:
    """Returns the tested flux, and the time, volume and pressure (n,) of each reading at that flux."""
    series, (middles, flux_lmh) = run.series, run.kept
    window = np.minimum(np.searchsorted(series.end_min, run.reading_min), len(series.kept) - 1)
    time_min = run.reading_min[series.kept[window] & (run.reading_min <= series.end_min[-1] + 1e-6)]
    bar = run.pressure_bar(time_min)
    assert bar is not None
    time_min, bar = time_min[np.isfinite(bar)], bar[np.isfinite(bar)]
    bar = bar * fluidity_share(run, running_time(time_min, series.pauses()))
    usual = float(np.median(flux_lmh))
    level = median_filter(flux_lmh, size=2 * (len(flux_lmh) // 40) + 3, mode="nearest")
    if np.ptp(np.log(level)) > _SETTLED + 6 * noise(np.log(flux_lmh)):
        # A pump sags as the pressure rises, so its setting is the flux that it began with.
        held_lmh = run.after_step.kept[1]
        usual = float(np.median(held_lmh[: len(held_lmh) // 2]))
        bar = bar * usual / np.interp(time_min, middles, level)
    passed, ends = permeate_l_m2(series), np.clip(time_min, middles[0], middles[-1])
    volume = (
        np.interp(time_min, middles, passed)
        + (time_min - ends) * np.interp(ends, middles, level) / 60
    )
    volume += usual * run.lead_min / 60
    rows = _running(volume, bar)
    return usual, time_min[rows], np.maximum(volume[rows], 0), bar[rows]


def _running(volume: Floats, bar: Floats) -> Integers:
    """Leaves out the start-up, the end after the pump has stopped, and wild readings."""
    rows = np.arange(len(bar))
    if len(bar) >= 2 * MIN_VALUES:
        level = median_filter(bar, size=3, mode="nearest")
        rows = rows[: np.flatnonzero(level >= (1 - 3 * _SETTLED) * level.max())[-1] + 1]
        # Every law is convex, so early readings under the line of the next ones are a start-up.
        early = max(round(0.15 * len(rows)), 2)
        near = slice(early, max(3 * early, early + 3))
        line = np.polyval(np.polyfit(volume[near], level[near], 1), volume[:early])
        lagging = np.maximum(bar, level)[:early] < (1 - _SETTLED) * line - 4 * noise(bar[near])
        rows = rows[np.max(np.flatnonzero(lagging), initial=-1) + 1 :]
        # The screen is for a falling series.
        rows = rows[~find_wild(volume[rows], 1 / bar[rows])]
    if len(rows) < MIN_VALUES:
        raise InputError(
            f"A test at constant flux needs at least {MIN_VALUES} readings of pressure after the "
            "start-up. Read the pressure more often."
        )
    return rows
