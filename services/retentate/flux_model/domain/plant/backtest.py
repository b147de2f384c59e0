"""Tries the forecast on a log's own past."""

from collections.abc import Sequence

import numpy as np

from retentate.declared.results import LimitBacktest
from retentate.flux_model.domain.plant.levels import DAY_MIN, Levels
from retentate.flux_model.domain.plant.outlook import Outlook, outlook_of
from retentate.flux_model.domain.plant.regimes import MIN_POINTS

# All were chosen by judgement.
_RUNS, _SHARES = 3, (0.5, 0.7, 0.85)
_CLEAR_SDS = 3  # a smaller rise gives no crossing to time


def backtest(runs: Sequence[Levels], present: Outlook | None, seed: int) -> list[LimitBacktest]:
    """From part of each of the latest runs, forecasts when it will reach the level that it ended at.

    `present` is the outlook of the last run.
    """
    trials = []
    for run in [run for run in runs if len(run) >= 4 * MIN_POINTS][-_RUNS:]:
        whole = present if run is runs[-1] else outlook_of(run, seed)
        noise = run.thinned(100).noise
        if not whole or whole.regime == "flat":
            continue
        origins = run.days[0] + np.array(_SHARES) * np.ptp(run.days)
        if whole.regime == "jump":  # one from before it, and the rest from within it
            origins[1:] = whole.since_day + np.array(_SHARES[:-1]) * (
                run.days[-1] - whole.since_day
            )
        for origin in np.sort(origins):
            past = run.between(-np.inf, origin)
            then = outlook_of(past, seed)
            if then and whole.now > then.now * (1 + _CLEAR_SDS * noise):
                made_day = float(past.days[-1])
                trials.append(
                    LimitBacktest(
                        made_day * DAY_MIN, then.days_to(whole.now), run.days[-1] - made_day
                    )
                )
    return trials
