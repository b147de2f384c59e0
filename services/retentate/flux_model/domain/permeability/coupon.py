"""One coupon's permeability, its hysteresis, and how it compacts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.declared.results import Coupon, Estimate
from retentate.flux_model.domain.fitting.small_fit import small_fit
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.permeability.steps import listed_steps, logged_steps
from retentate.membrane import water
from retentate.membrane.series import (
    Line,
    block_medians,
    fit_line,
    interval,
    lag_correlation,
    noise,
)

_END_READINGS = 5  # at each end of a step, as laboratories report compaction


@dataclass(frozen=True)
class Measured:
    """`line` is of flux against pressure, and passes through zero at one pressure.

    `hold` is the longest step.
    """

    coupon: Coupon
    line: Line
    to_20c: float
    steps: dict[str, Floats]
    hold: dict[str, Floats]


def measured(name: str, group: str, run: Run, listed: Table | None, pressure: str) -> Measured:
    """`listed` is a table of steps, with the column `pressure`, if the log has none."""
    hold: dict[str, Floats] = {}
    if listed:
        steps = listed_steps(run, listed, pressure)
        read_min = steps["time_min"]
    else:
        parts = logged_steps(run)
        steps = {key: np.array([np.median(part[key]) for part in parts]) for key in parts[0]}
        read_min = steps["time_min"]  # the middle of each step, where its median flux was read
        steps["time_min"] = np.array([part["time_min"][0] for part in parts])
        longest = max(parts, key=lambda part: len(part["time_min"]))
        hold = {
            "time_min": longest["time_min"],
            "permeability_lmh_bar": longest["flux_lmh"] / longest["pressure_bar"],
        }
    bar, flux_lmh = steps["pressure_bar"], steps["flux_lmh"]
    if np.isnan(to_20c := water.factor_to_20c(run.temperature_c(read_min))).any():
        raise InputError(
            f"{option('temperature')} has no reading near the time of some steps. Fill the gaps, or "
            "give a fixed temperature."
        )
    more = (
        _compaction(hold, run)
        if run.is_timed and len(hold.get("time_min", ())) >= 2 * _END_READINGS
        else {}
    )
    if bar.max() > 1.1 * bar.min():
        line = fit_line(bar, flux_lmh)
        if line.slope <= 0:
            raise InputError(
                "The flux does not rise with pressure, so there is no permeability to give. Check "
                "the columns of flux and pressure."
            )
        factor, more = (
            fit_line(bar, flux_lmh * to_20c).slope / line.slope,
            more | _hysteresis(bar, flux_lmh),
        )
    else:
        values = hold.get("permeability_lmh_bar", flux_lmh / bar)
        to_20c = run.factor_to_20c(hold["time_min"]) if hold else to_20c
        # A membrane that compacts has the permeability that it ends at.
        if more and more["last_lmh_bar"] < more["first_lmh_bar"] - 3 * noise(values):
            values, to_20c = values[-_END_READINGS:], to_20c[-_END_READINGS:]
        error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
        line, factor = (
            Line(float(values.mean()), 0.0, error, len(values) - 1, np.nan),
            float(np.average(to_20c, weights=values)),
        )
    slope = Estimate(*interval(line.slope, line.slope_error, line.freedom))
    return Measured(
        Coupon(name, group, slope, len(bar), **more),
        line,
        factor,
        steps,
        hold if "first_lmh_bar" in more else {},
    )


def _hysteresis(bar: Floats, flux_lmh: Floats) -> dict[str, Any]:
    top = int(bar.argmax())
    up, down = slice(top + 1), slice(top, None)
    if (
        not 0 < top < len(bar) - 1
        or (np.diff(bar[up]) <= 0).any()
        or (np.diff(bar[down]) >= 0).any()
    ):
        return {}
    before, after = (fit_line(bar[rows], flux_lmh[rows]) for rows in (up, down))
    expected = before.intercept + before.slope * bar[top + 1 :]
    lost = 1 - flux_lmh[top + 1 :].sum() / expected.sum()
    return {"up_lmh_bar": before.slope, "down_lmh_bar": after.slope, "hysteresis": lost}


def _compaction(hold: dict[str, Floats], run: Run) -> dict[str, Any]:
    """Fits L = L∞ + D exp(−t / τ), which gives a level only if the fall has plainly slowed."""
    time_min = hold["time_min"]
    # All values are as at the last temperature, so that water that cools does not look like compaction.
    to_20c = run.factor_to_20c(time_min)
    values = hold["permeability_lmh_bar"] * to_20c / to_20c[-1]
    found = {
        "first_lmh_bar": values[:_END_READINGS].mean(),
        "last_lmh_bar": values[-_END_READINGS:].mean(),
    }
    if found["last_lmh_bar"] > found["first_lmh_bar"] - max(3 * noise(values), 0.01 * values[0]):
        return found
    ages, values = (block_medians(v, len(v) // 200 + 1) for v in (time_min - time_min[0], values))
    scale, span_min = values.max(), ages[-1]
    fit = small_fit(
        lambda p: p[0] + p[1] * np.exp(-ages / span_min / np.exp(p[2])) - values / scale,
        [values.min() / scale, np.ptp(values) / scale, -1],
        [(0, 1.1), (0, 3), (-6, 3)],
    )
    memory = np.clip(lag_correlation(fit.residuals), 0, 0.9)
    level = interval(
        fit.values[0], fit.errors[0] * np.sqrt((1 + memory) / (1 - memory)), fit.freedom
    )
    if not level.low > level.value / 4:
        return found
    settled = Estimate(*(scale * end for end in level))
    return found | {"settled_lmh_bar": settled, "settled_min": 3 * span_min * np.exp(fit.values[2])}
