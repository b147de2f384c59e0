"""Whether a bench run held its pressure or its flux, and which other experiment it may be."""

from dataclasses import dataclass

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.marks import sentinels
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.screening import find_steps
from retentate.flux_model.domain.logs.series import OUTLIER, FluxSeries
from retentate.flux_model.domain.recovery.phases import is_recovery_protocol

# All were chosen by judgement, and are changes in logarithms.
_RISING, _FLAT, _LARGE_STEP = 0.1, 0.05, 0.25
_BRIEF = 4  # values, for which a dip may last
_UNNAMED_RISE_BAR = 0.02  # less may be the drift of a gauge that is open to the air


@dataclass(frozen=True)
class Regime:
    """How far the logarithm of the pressure rose in a run, and that of the flux fell."""

    pressure_rise: float
    flux_fall: float

    @property
    def holds_flux(self) -> bool:
        return self.pressure_rise > max(abs(self.flux_fall), _RISING)

    @property
    def is_flat(self) -> bool:
        return abs(self.flux_fall) < _FLAT and not self.holds_flux


def regime_of(run: Run, series: FluxSeries) -> Regime:
    time_min, flux_lmh = series.time_min[series.kept], series.flux_lmh[series.kept]
    pressure_bar = run.pressure_bar(time_min)
    return Regime(0.0 if pressure_bar is None else _rise(pressure_bar), -_rise(flux_lmh))


def rising_gauges(run: Run, series: FluxSeries) -> list[str]:
    """Names the columns of pressure that rise while the flux stays level, though none was named."""
    time_min, found = series.time_min[series.kept], []
    if isinstance(run.options.pressure_bar, str) or not regime_of(run, series).is_flat:
        return []
    minutes = run.timeline.minutes - run.origin_min
    rows = np.flatnonzero((minutes >= time_min[0]) & (minutes <= time_min[-1]))
    rows = rows[np.argsort(minutes[rows])]
    for name, column in run.table.columns.items():
        is_gauge = units.convertible(column.unit, "bar") or "pressure" in name.casefold()
        if column.type == "number" and (is_gauge or name.casefold() == "tmp"):
            values = run.table.numbers(name)[rows]
            values = np.abs(values[np.isfinite(values) & ~sentinels(values)])
            bar = (
                units.convert(1.0, column.unit, "bar", name)
                if units.convertible(column.unit, "bar")
                else 1
            )
            if _rise(values) > 2 * _RISING and np.ptp(values) * bar > _UNNAMED_RISE_BAR:
                found.append(name)
    return sorted(found)


def _rise(values: Floats) -> float:
    """Compares the two ends, without the very first values, which may be a start-up."""
    values = values[values > 0]
    if len(values) < 4:
        return 0.0
    tenth = max(len(values) // 10, 1)
    return float(np.log(np.median(values[-2 * tenth :]) / np.median(values[: 3 * tenth])))


def require_one_condition(run: Run, series: FluxSeries) -> None:
    """Refuses a log that is plainly several phases, runs or settings."""
    source, regime = run.table.source, regime_of(run, series)
    if regime.flux_fall < -2 * _RISING and regime.pressure_rise > -regime.flux_fall / 2:
        raise InputError(
            f"In {source} the flux and the pressure rise together. For clean water at several "
            "pressures use `flux permeability`, and for a step test `flux steps`."
        )
    rounding_lmh = run.rounding_lmh(series)
    choose = f"To use one stretch of it, give {option('start')} and {option('until')}."
    if is_recovery_protocol(series, rounding_lmh):
        raise InputError(
            f"In {source} the flux is steady, falls, and comes back, as with water, a foulant and "
            f"water again. Use `flux recovery`. {choose}"
        )
    # Screening may take the two sides of a step for outliers.
    rows = series.kept | (series.labels == OUTLIER)
    time_min, flux_lmh = series.time_min[rows], series.flux_lmh[rows]
    side = max(2 * _BRIEF, len(flux_lmh) // 20)
    for at_min, change in find_steps(time_min, flux_lmh):
        row = int(np.searchsorted(time_min, at_min))
        # The highest near each side, so that neither end of a dip counts.
        earlier, later = flux_lmh[max(row - side, 0) : row], flux_lmh[row : row + side]
        before, after = (
            np.max(earlier[-_BRIEF - 2 :]) if change > 0 else earlier[-1],
            np.quantile(later, 0.8),
        )
        lasts = np.log(after / before) / np.log1p(change) > 0.6
        if (
            abs(np.log1p(change)) > _LARGE_STEP
            and lasts
            and abs(after - before) > 2.5 * rounding_lmh
        ):
            raise InputError(
                f"The flux in {source} steps by {change:+.0%} at {figure(at_min)} min, so it is not "
                f"one run at one setting. {choose} For several runs in one file use `flux compare` with "
                f"{option('group')}, for water and a "
                "foulant `flux recovery`, for a step test `flux steps`, and for backflushes `flux plant`."
            )


def require_constant_pressure(run: Run, series: FluxSeries) -> None:
    require_one_condition(run, series)
    if regime_of(run, series).holds_flux or rising_gauges(run, series):
        raise InputError(
            f"In {run.table.source} the pressure rises while the flux is held, and this analysis "
            "is for constant pressure. To size a filter use `flux size`, and for a plant's log `flux plant`."
        )
