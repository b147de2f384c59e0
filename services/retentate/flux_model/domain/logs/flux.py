"""The measured flux of a run, with what was left out of it and why."""

from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.declared.results import Stretch
from retentate.flux_model.domain.logs.screening import (
    find_pauses,
    find_ramp,
    find_wild,
    median_flux,
)
from retentate.membrane.permeate import Windows, window_rates
from retentate.membrane.series import noise, resolution, spells

KEPT, PAUSED, DISTURBED, OUTLIER, RAMP = range(5)
REASONS = ("", "no flow", "balance or vessel disturbed", "far from its neighbours", "start-up")
DEFAULT_WINDOW_MIN = 1.0  # as laboratories work out a flux by hand


@dataclass(frozen=True)
class FluxSeries:
    """Flux values in time order.

    Attributes:
        time_min: When each was read, or its window's midpoint.
        start_min, end_min: The stretch that each stands for.
        flux_lmh: NaN where none could be found.
        labels: KEPT, or the index in REASONS of why the value was left out.
        rounding_lmh: How far the readings' last digit moves a value.
        window_min: The window's length, or None for a flux column.
        spike_count: How many single balance readings were smoothed over before averaging.
        since_min: The step in the run from which these values go on, if they are only those.
    """

    time_min: Floats
    start_min: Floats
    end_min: Floats
    flux_lmh: Floats
    labels: np.typing.NDArray[np.int8]
    rounding_lmh: float
    window_min: float | None = None
    spike_count: int = 0
    since_min: float = 0.0

    @property
    def kept(self) -> Flags:
        return np.asarray(self.labels == KEPT)

    @property
    def starts_late(self) -> bool:
        """Whether so long passed before the first reading that no flow can be assumed in it."""
        span_min = self.end_min[-1] - self.start_min[0]
        return bool(self.start_min[0] > max(0.1 * span_min, 1.5 * span_min / len(self.time_min)))

    def since(self, at_min: float) -> "FluxSeries":
        rows = self.time_min >= at_min
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        arrays["start_min"] = np.maximum(arrays["start_min"], at_min)
        return replace(self, **arrays, since_min=at_min)  # type: ignore[arg-type]

    def left_out(self) -> list[Stretch]:
        return [
            Stretch(float(self.start_min[a]), float(self.end_min[b - 1]), REASONS[self.labels[a]])
            for a, b in zip(*spells(self.labels), strict=True)
            if self.labels[a] != KEPT
        ]

    def pauses(self) -> Floats:
        """Returns the start and end (k, 2) of each stop before the last kept value.

        A window that was stopped for part of its length adds that part. All before `since_min` is one stop.
        """
        kept = np.flatnonzero(self.kept)
        following = np.searchsorted(kept, np.flatnonzero(self.labels == PAUSED))
        spans = [(0.0, float(self.start_min[0]))] if self.starts_late else []
        for gap in np.unique(following[following < len(kept)]):
            rows = slice(kept[gap - 1] + 1 if gap else 0, kept[gap])
            flowing = np.nan_to_num(self.flux_lmh[rows] / self.flux_lmh[kept[gap]], nan=gap > 0)
            lost = np.clip(1 - flowing, 0, 1) * (self.end_min[rows] - self.start_min[rows])
            middle = np.average(self.time_min[rows], weights=lost + 1e-12)
            if gap:
                spans.append((middle - lost.sum() / 2, middle + lost.sum() / 2))
            else:
                spans = [(0.0, self.start_min[0] + lost.sum())]
        if self.since_min:
            spans = [(0.0, self.since_min), *(span for span in spans if span[0] > self.since_min)]
        return np.array(spans).reshape(-1, 2)


def series_from_flux(time_min: Floats, flux_lmh: Floats) -> FluxSeries:
    """Screens a logged flux (n,) at rising times (n,)."""
    edges = np.r_[time_min[0], (time_min[1:] + time_min[:-1]) / 2, time_min[-1]]
    labels = _classify(time_min, flux_lmh, np.zeros(len(time_min), dtype=bool))
    return FluxSeries(time_min, edges[:-1], edges[1:], flux_lmh, labels, resolution(flux_lmh))


def series_from_volume(
    time_min: Floats, volume_l_m2: Floats, window_min: float | None
) -> FluxSeries:
    """Differentiates permeate (n,) over windows, by default a minute if the run allows, and screens it."""
    span_min = float(time_min[-1] - time_min[0])
    length_min = window_min or (DEFAULT_WINDOW_MIN if span_min >= 6 else span_min / 10)
    windows = window_rates(time_min, volume_l_m2, length_min)
    digit_l_m2 = resolution(np.diff(volume_l_m2))
    while not window_min and _too_coarse(windows, digit_l_m2):
        length_min *= 2
        windows = window_rates(time_min, volume_l_m2, length_min)
    middle_min, flux_lmh = (windows.start_min + windows.end_min) / 2, windows.rate_per_min * 60
    labels = _classify(middle_min, flux_lmh, windows.disturbed)
    if (kept := labels == KEPT).any():
        expected = np.interp(middle_min, middle_min[kept], flux_lmh[kept])
        labels[(labels == OUTLIER) & (flux_lmh < 0.7 * expected)] = PAUSED  # for part of the window
    edges = (windows.start_min, windows.end_min)
    rounding_lmh = 60 * digit_l_m2 / float(np.median(edges[1] - edges[0]))
    return FluxSeries(
        middle_min, *edges, flux_lmh, labels, rounding_lmh, length_min, windows.spike_count
    )


def _too_coarse(windows: Windows, digit: float) -> bool:
    """Whether a window holds so few drops or digits that its rate is mostly chance."""
    gains = windows.rate_per_min * (windows.end_min - windows.start_min)
    if len(gains := gains[np.isfinite(gains)]) < 24:
        return False
    flowing = gains > median_flux(gains) / 10
    if np.count_nonzero(np.diff(flowing)) > max(10, flowing.sum()):
        return True
    moving = gains[flowing]
    return len(moving) > 2 and bool(max(noise(moving), digit) > np.median(moving) / 4)


def _classify(time_min: Floats, flux_lmh: Floats, disturbed: Flags) -> np.typing.NDArray[np.int8]:
    labels = np.full(len(flux_lmh), DISTURBED, dtype=np.int8)
    rows = np.flatnonzero(np.isfinite(flux_lmh))
    if len(rows) < 3:
        return labels
    # A strongly negative rate is a vessel being drained, not a stop.
    rows = rows[flux_lmh[rows] >= -median_flux(flux_lmh[rows]) / 10]
    if len(rows) < 3:
        return labels
    paused = find_pauses(flux_lmh[rows])
    labels[rows] = np.where(paused, PAUSED, KEPT)
    rows = rows[~paused]
    if len(rows) < 3:
        return labels
    ramp = find_ramp(flux_lmh[rows])
    labels[rows[ramp]] = RAMP
    rows = rows[~ramp]
    odd = rows[find_wild(time_min[rows], flux_lmh[rows])]
    labels[odd] = np.where(disturbed[odd], DISTURBED, OUTLIER)
    return labels
