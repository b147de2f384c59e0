"""What makes the analysis of a run less sure."""

import numpy as np

from retentate.core.names import listed
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.flux_model.domain.logs.description import RISE
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.unnamed import changing


def cautions_of(run: Run) -> list[str]:
    series, time_min = run.series, run.kept[0]
    choose = (
        f"Fit only the part before or after the step, with {option('start')} or {option('until')}."
    )
    large = run.description.large_steps
    cautions = [
        f"The flux steps by {change:+.0%} at {at_min:.4g} min, so the conditions probably changed. "
        + (
            "The forecast uses only the stretch after the step."
            if (at_min, change) in large
            else choose
        )
        for at_min, change in run.description.flux_steps[:3]
    ]
    pressure_bar, temperature_c = run.pressure_bar(time_min), run.temperature_c(time_min)
    if pressure_bar is not None:
        low, high = np.nanquantile(pressure_bar, [0.05, 0.95])
        if high > low * (1 + RISE):
            cautions.append(
                f"The pressure moves from {low:.3g} to {high:.3g} bar. The forecast continues the "
                "flux as measured, so it assumes that this change goes on."
            )
    elif gauges := changing("pressure", [run.table]):
        cautions.append(
            f"{listed(gauges, 3)} changed, which may explain some of the change in flux. If that is "
            f"the pressure across the membrane, give it as {option('pressure')}."
        )
    if (span_c := np.nanmax(temperature_c) - np.nanmin(temperature_c)) > 3:
        cautions.append(
            f"The temperature moves by {span_c:.1f} °C. This effect was taken out before the laws "
            "were compared. The forecast continues the flux as measured, so it assumes that this "
            "change goes on."
        )
    left_out = series.left_out()
    if series.kept.mean() < 0.8 or (left_out and not series.kept[-2:].any()):
        longest = max(left_out, key=lambda stretch: stretch.until_min - stretch.from_min)
        cautions.append(
            f"{(~series.kept).sum():,} of {len(series.kept):,} flux values were left out. "
            f"The longest stretch is from {longest.from_min:.4g} to {longest.until_min:.4g} min "
            f"({longest.reason})."
        )
    if series.starts_late:
        cautions.append(
            f"The first reading is {figure(series.start_min[0])} min after {option('start')}. The "
            "analysis assumes that nothing flowed before that reading."
        )
    is_shifted = abs(run.origin_min) > time_min[-1] / 1000
    if run.timeline.kind == "number" and is_shifted and not run.options.start:
        cautions.append(
            "time_min counts from the first reading, which the file puts at "
            f"{run.timeline.describe(run.origin_min)}. To count from another time, give "
            f"{option('start')}."
        )
    if blank := run.blank_rows():
        cautions.append(
            f"Rows left out for lack of a time or a reading: {len(blank):,}, starting "
            f"with row {blank[0]}."
        )
    if series.window_min and not run.options.window_min and series.window_min != 1:
        cautions.append(
            f"Flux is averaged over {series.window_min:.3g} min, not the usual 1 min, because the "
            "run is short or its readings are coarse."
        )
    return cautions
