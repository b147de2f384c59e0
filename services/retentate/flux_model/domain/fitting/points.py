"""A run as a few mean fluxes, with the kinds of noise that those may have."""

from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Floats, Integers
from retentate.flux_model.domain.fitting.binning import means_of
from retentate.flux_model.domain.fitting.curve import integral
from retentate.flux_model.domain.fitting.model import running_time
from retentate.flux_model.domain.logs.flux import DISTURBED, OUTLIER, PAUSED, FluxSeries
from retentate.flux_model.domain.logs.run import Run
from retentate.membrane.series import fit_line

MAX_POINTS = 40  # enough for a law of three parameters, and sampling takes time as their square


@dataclass(frozen=True)
class FluxPoints:
    """Mean fluxes (n,) in running time, which leaves out pauses.

    Attributes:
        time_min, spread_min: The mean and the deviation of the times that each is a mean over.
        counts: How many readings or windows each holds.
        permeate_l_m2: What had passed by its middle.
        edges_l_m2: For differences of cumulative readings, those readings (n + 1,).
    """

    time_min: Floats
    spread_min: Floats
    flux_lmh: Floats
    counts: Floats
    permeate_l_m2: Floats
    edges_l_m2: Floats | None = None

    @classmethod
    def of(cls, run: Run, most: int = MAX_POINTS) -> "FluxPoints":
        """An undisturbed cumulative log is differenced directly, which keeps all of its precision."""
        series, pauses = run.series, run.series.pauses()
        kept = np.flatnonzero(series.kept)
        time_min = running_time(run.kept[0], pauses)
        flux_lmh = run.kept[1]
        passed = permeate_l_m2(series)
        if run.cumulative and not series.spike_count and np.ptp(kept) == len(kept) - 1:
            first, last = series.start_min[kept[0]], series.end_min[kept[-1]]
            margin = 0.1 * (series.window_min or 0)
            rows = (run.totals[0] >= first - margin) & (run.totals[0] <= last + margin)
            times, volumes = running_time(run.totals[0][rows], pauses), run.totals[1][rows]
            volumes = volumes - volumes[0] + flux_lmh[0] * times[0] / 60
            points = cls._of_volume(times, volumes, most)
            # An emptied vessel leaves the windows sound, but not the total.
            total = np.interp(time_min[-1], times, volumes)
            if points and (np.diff(volumes).min() > 0 or abs(total / passed[-1] - 1) < 0.02):
                return points
        widths = (series.end_min - series.start_min)[kept] * run.cumulative
        groups = groups_of(len(kept), most)
        mean, variance = moments(time_min, groups)
        return cls(
            mean,
            np.sqrt(variance + means_of(widths**2 / 12, groups)),
            means_of(flux_lmh, groups),
            np.bincount(groups).astype(float),
            means_of(passed, groups),
        )

    @classmethod
    def _of_volume(cls, time_min: Floats, volume_l_m2: Floats, most: int) -> "FluxPoints | None":
        # Blocks of one size, counted from the end, so that the curvature biases each alike.
        size = -(-len(time_min) // (most + 1))
        times, edges = (
            values[len(values) % size :].reshape(-1, size).mean(axis=1)
            for values in (time_min, volume_l_m2)
        )
        steps, gains = np.diff(times), np.diff(edges)
        if len(gains) < 4 or gains.min() <= 0 or steps.min() <= 0:
            return None
        spread = steps * np.sqrt((2 - 1 / size**2) / 12)
        middles = (times[:-1] + steps / 2, edges[:-1] + gains / 2)
        return cls(middles[0], spread, 60 * gains / steps, steps / steps.mean(), middles[1], edges)

    @property
    def span_min(self) -> float:
        return float(self.time_min[-1] + np.sqrt(3) * self.spread_min[-1])

    @property
    def nodes_min(self) -> Floats:
        """The two times (2, n) at which a curve's mean is its mean over each point."""
        return np.maximum(self.time_min + np.outer([-1, 1], self.spread_min), 0)

    def after(self, lead_min: float) -> "FluxPoints":
        """Counts from this long before the first point, during which the flux was falling to it."""
        slope = min(fit_line(self.time_min[:4], np.log(self.flux_lmh[:4])).slope, 0)
        passed = (
            self.flux_lmh[0] * np.exp(-slope * (lead_min / 2 + self.time_min[0])) * lead_min / 60
        )
        return replace(
            self, time_min=self.time_min + lead_min, permeate_l_m2=self.permeate_l_m2 + passed
        )

    def until(self, time_min: float) -> "FluxPoints":
        count = int(np.searchsorted(self.time_min, time_min, "right"))
        edges = None if self.edges_l_m2 is None else self.edges_l_m2[: count + 1]
        cut = {k: v[:count] for k, v in vars(self).items() if k != "edges_l_m2"}
        return replace(self, **cut, edges_l_m2=edges)

    def covariances(self) -> Floats:
        """Returns kinds of noise (B, n, n) in log flux: a share or an amount, of flux or of volume."""
        own = np.diag(1 / self.counts)
        kinds = [own, own / self.flux_lmh**2]
        if (edges := self.edges_l_m2) is not None:
            steps = np.diff(np.eye(len(edges)), axis=0) / np.diff(edges)[:, None]
            kinds += [(steps * size) @ steps.T for size in (1, edges**2 + (edges[-1] / 50) ** 2)]
        return with_drift(kinds, self.time_min / self.span_min)


def with_drift(kinds: list[Floats], times: Floats) -> Floats:
    """Adds a drift of 0, 1 and 30 times its size to each kind of noise (n, n). Times (n,) end at 1."""
    drift = np.exp(-np.abs(times[:, None] - times) / 0.3)
    return np.array(
        [kind / np.median(np.diag(kind)) + size * drift for kind in kinds for size in (0, 1, 30)]
    )


def permeate_l_m2(series: FluxSeries) -> Floats:
    """Returns what had passed by each kept value's time. Flow is taken to go on through disturbances."""
    kept = series.kept
    hours = np.r_[0, running_time(series.time_min[kept], series.pauses())] / 60
    flux_lmh = series.flux_lmh[kept]
    return integral(np.r_[flux_lmh[0], flux_lmh], hours)[1:]


def collected(run: Run) -> tuple[Floats, Floats]:
    """Returns running minutes (n,) and the L/m² that had passed: as read, but across disturbed windows."""
    series, (time_min, flux_lmh) = run.series, run.kept
    pauses = series.pauses()
    if not run.cumulative:
        passed = permeate_l_m2(series) + flux_lmh[0] * run.lead_min / 60
        return running_time(time_min, pauses) + run.lead_min, passed
    clock_min, totals = run.totals
    times, middles = running_time(clock_min, pauses), (clock_min[1:] + clock_min[:-1]) / 2
    windows = np.minimum(np.searchsorted(series.end_min, middles), len(series.end_min) - 1)
    usual_lmh = np.interp(series.time_min, time_min, flux_lmh)
    # A vessel that was emptied or knocked leaves a window's rate sound, but not its total.
    gains = np.diff(totals)
    surplus = gains - np.nan_to_num(series.flux_lmh)[windows] * np.diff(clock_min) / 60
    room = usual_lmh * (series.end_min - series.start_min) / 120
    is_broken = np.isin(series.labels, (DISTURBED, OUTLIER))
    is_broken[windows[np.abs(surplus) > room[windows]]] = True
    usual_lmh[(series.labels == PAUSED) & (series.time_min > time_min[-1])] = 0
    gains = np.where(is_broken[windows], usual_lmh[windows] * np.diff(times) / 60, gains)
    return times, np.r_[0, np.cumsum(gains)] + flux_lmh[0] * times[0] / 60


def wandering_median_bar(run: Run) -> float | None:
    """Returns None if the pressure moved by under 3%, or is not known."""
    bar = run.pressure_bar(run.kept[0])
    is_steady = abs(run.description.pressure_rise) < 0.03
    return None if bar is None or is_steady else float(np.nanmedian(bar))


def pressure_share(run: Run, running_min: Floats) -> Floats:
    """Returns the pressure over its median, at running times (n,)."""
    bar, median_bar = run.pressure_bar(run.kept[0]), wandering_median_bar(run)
    if bar is None or median_bar is None:
        return np.ones(len(running_min))
    known = np.isfinite(bar)
    return (
        np.interp(running_min, running_time(run.kept[0], run.series.pauses())[known], bar[known])
        / median_bar
    )


def pressure_clock(run: Run, running_min: Floats) -> Floats:
    """Resistance depends on the volume, so a run at a wandering pressure maps onto one at its median."""
    return _clock(pressure_share(run, running_min), running_min)


def _clock(share: Floats, running_min: Floats) -> Floats:
    return integral(np.r_[share[0], share], np.r_[0, running_min])[1:]


def fluidity_share(run: Run, running_min: Floats) -> Floats:
    """Returns the liquid's median viscosity over its viscosity, at running times (n,)."""
    factor = run.factor_to_20c(run.kept[0])
    kept_min = running_time(run.kept[0], run.series.pauses())
    return np.asarray(np.interp(running_min, kept_min, np.median(factor) / factor))


def at_one_pressure(run: Run) -> FluxPoints:
    """Returns the run as at its median pressure and temperature.

    A step that no gauge explains sets the condition instead.
    """
    if run.description.large_steps and not wandering_median_bar(run):
        return _as_after_step(run)
    points = FluxPoints.of(run)
    share = pressure_share(run, points.time_min) * fluidity_share(run, points.time_min)
    moved = replace(
        points,
        time_min=_clock(share, points.time_min),
        spread_min=points.spread_min * share,
        flux_lmh=points.flux_lmh / share,
    )
    return moved.after(run.lead_min)


def _as_after_step(run: Run) -> FluxPoints:
    """What passed before the step has loaded the filter, and would have taken another time at its flux."""
    later, change = run.after_step, run.description.large_steps[-1][1]
    points = FluxPoints.of(later)
    at_min = running_time(np.array([later.series.since_min]), run.series.pauses())[0] + run.lead_min
    return replace(
        points,
        time_min=points.time_min + at_min / (1 + change),
        permeate_l_m2=points.permeate_l_m2 + np.interp(at_min, *collected(run)),
    )


def groups_of(count: int, most: int) -> Integers:
    """Numbers `count` rows into at most `most` groups of nearly one size."""
    return np.arange(count) * min(most, count) // count


def moments(values: Floats, groups: Integers) -> tuple[Floats, Floats]:
    mean = means_of(values, groups)
    return mean, means_of((values - mean[groups]) ** 2, groups)
