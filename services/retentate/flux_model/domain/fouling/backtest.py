"""Predicts the later part of a run from the earlier, beside the usual alternatives."""

from collections.abc import Callable

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.results import Backtest
from retentate.flux_model.domain.fitting.curve import Curve
from retentate.flux_model.domain.fitting.model import FoulingModel, fit_model, running_time
from retentate.flux_model.domain.fouling.mechanism import best_single_law
from retentate.flux_model.domain.logs.run import MIN_VALUES
from retentate.membrane.laws import HERMIA, LAWS

_MOST_ROWS = 10_000  # in the table. The scores count every reading.


def backtest(
    time_min: Floats,
    flux_lmh: Floats,
    pauses: Floats,
    cut_min: float,
    refit: Callable[[float], Curve] | None = None,
) -> tuple[Backtest, dict[str, Floats]] | None:
    """Out-of-sample test on time and flux (n,) and pauses (k, 2); None if either side is too short.

    `refit` gives the forecast from the run up to a time, if that is not the average of laws.
    """
    early = time_min <= cut_min
    if early.sum() < MIN_VALUES or (~early).sum() < 2:
        return None
    # Later pauses are operating choices, which no forecast could know of; all methods skip them.
    inert = pauses[pauses[:, 0] < cut_min]
    model = (
        FoulingModel(refit(cut_min), inert, {})
        if refit
        else fit_model(time_min[early], flux_lmh[early], inert)
    )
    later_min = running_time(time_min[~early], pauses[pauses[:, 0] >= cut_min])
    measured = flux_lmh[~early]
    forecast, low, high = model.curve.flux_at(later_min)
    fitted = (
        running_time(time_min[early], model.inert_pauses),
        flux_lmh[early],
        running_time(later_min, model.inert_pauses),
    )
    hermia_law, hermia = best_single_law(HERMIA, *fitted)
    single_law, single = best_single_law(LAWS, *fitted)
    last_value = np.full(len(measured), flux_lmh[early][-1])

    def error_pct(predicted: Floats) -> float:
        return 100 * float(np.mean(np.abs(predicted / measured - 1)))

    score = Backtest(
        cut_min=cut_min,
        withheld=len(measured),
        error_pct=error_pct(forecast),
        inside_band_pct=100 * float(np.mean((low <= measured) & (measured <= high))),
        half_width_pct=100 * float(np.mean((high - low) / 2 / measured)),
        last_value_error_pct=error_pct(last_value),
        hermia_law=hermia_law,
        hermia_error_pct=error_pct(hermia),
        single_law=single_law,
        single_law_error_pct=error_pct(single),
    )
    table = {
        "time_min": time_min[~early],
        "flux_lmh": measured,
        "forecast_lmh": forecast,
        "forecast_lmh_low": low,
        "forecast_lmh_high": high,
        "last_value_lmh": last_value,
        "hermia_law_lmh": hermia,
        "single_law_lmh": single,
    }
    return score, {name: own[:: (len(own) - 1) // _MOST_ROWS + 1] for name, own in table.items()}
