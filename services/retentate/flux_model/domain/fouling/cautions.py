"""What makes the analysis of a run less sure."""

import numpy as np

from retentate.core.options import option
from retentate.core.wording import figure
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.screening import find_steps
from retentate.flux_model.domain.logs.series import FluxSeries

# A run gets a caution beyond these limits, which were chosen by judgement.
_MAX_PRESSURE_CHANGE, _MAX_TEMPERATURE_SPAN_C, _MIN_KEPT_SHARE = 0.1, 3.0, 0.8


def cautions_of(run: Run, series: FluxSeries) -> list[str]:
    time_min, flux_lmh = series.time_min[series.kept], series.flux_lmh[series.kept]
    cautions = [
        f"The flux steps by {change:+.0%} at {at_min:.4g} min, so the conditions probably changed. "
        f"Fit one side of it, with {option('start')} or {option('until')}."
        for at_min, change in find_steps(time_min, flux_lmh)[:3]
    ]
    pressure_bar, temperature_c = run.pressure_bar(time_min), run.temperature_c(time_min)
    if pressure_bar is not None:
        low, high = np.nanquantile(pressure_bar, [0.05, 0.95])
        if high > low * (1 + _MAX_PRESSURE_CHANGE):
            cautions.append(
                f"The pressure moves from {low:.3g} to {high:.3g} bar, and the laws assume that "
                "it is constant."
            )
    span_c = 0.0 if temperature_c is None else np.nanmax(temperature_c) - np.nanmin(temperature_c)
    if span_c > _MAX_TEMPERATURE_SPAN_C:
        cautions.append(
            f"The temperature moves by {span_c:.1f} °C. The fit is to flux as "
            "measured, so it includes the change in viscosity."
        )
    left_out = series.left_out()
    if series.kept.mean() < _MIN_KEPT_SHARE or (left_out and not series.kept[-2:].any()):
        longest = max(left_out, key=lambda stretch: stretch.until_min - stretch.from_min)
        cautions.append(
            f"{(~series.kept).sum():,} of {len(series.kept):,} flux values were left out. "
            f"The longest stretch is from {longest.from_min:.4g} to {longest.until_min:.4g} min "
            f"({longest.reason})."
        )
    if series.starts_late:
        cautions.append(
            f"The first reading is {figure(series.start_min[0])} min after {option('start')}. No flow is "
            "assumed before it."
        )
    if run.timeline.kind == "number" and run.origin_min and not run.options.start:
        cautions.append(
            f"time_min counts from the first reading, at {run.timeline.describe(run.origin_min)} "
            f"on the file's own scale. {option('start')} sets another start."
        )
    if run.blank_rows:
        cautions.append(
            f"Rows left out for lack of a time or a reading: {len(run.blank_rows):,}, starting "
            f"with row {run.blank_rows[0]}."
        )
    if series.window_min and not run.window_min and series.window_min != 1:
        cautions.append(
            f"Flux is averaged over {series.window_min:.3g} min, because the run is too short or "
            "its readings too coarse for one minute."
        )
    return cautions
