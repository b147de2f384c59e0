"""The straight line that an engineer would draw, and how it and the forecast did on the log's own past."""

from collections.abc import Sequence

import numpy as np

from retentate.core.calendar import DAY_MIN
from retentate.declared.results import LimitBacktest
from retentate.flux_model.domain.history.course import DENSE_POINTS, MIN_POINTS
from retentate.flux_model.domain.history.levels import Levels
from retentate.flux_model.domain.history.outlook import earlier_courses, outlook_of
from retentate.membrane.series import Line, fit_line


def ruler(run: Levels, power: int) -> Line:
    """Fits the levels, or with a `power` of -1 their reciprocals, as a flow is plotted."""
    line: Line = fit_line(run.days, run.values**power)
    return line


def line_days(run: Levels, level: float, power: int = 1) -> float | None:
    """Returns the time from the run's end until its line meets the level."""
    if len(run) < 3:
        return None
    if power * (line := ruler(run, power)).slope <= 0:
        return np.inf
    return max((level**power - line.intercept) / line.slope - float(run.days[-1]), 0.0)


def backtests(runs: Sequence[Levels], power: int = 1) -> list[LimitBacktest]:
    """From part of each of the latest runs, forecasts when it will reach the level that it ended at."""
    trials = []
    for number in [n for n, run in enumerate(runs) if len(run) >= 2 * MIN_POINTS][-3:]:
        run = runs[number].thinned(DENSE_POINTS).despiked()
        earlier = earlier_courses(runs[: number + 1])
        level, noise = run.level_at(-1), run.thinned(100).noise
        for share in (0.5, 0.75, 0.9)[: 2 + (number == len(runs) - 1)]:
            past = run.between(-np.inf, run.days[0] + share * np.ptp(run.days))
            # Otherwise there is no crossing to time.
            if len(past) < MIN_POINTS or level < past.level_at(-1) * (1 + max(5 * noise, 0.01)):
                continue
            if then := outlook_of(past, earlier):
                actual_days, by_line = run.days[-1] - then.end_day, line_days(past, level, power)
                trials.append(
                    LimitBacktest(
                        then.end_day * DAY_MIN, then.days_to(level), actual_days, line_days=by_line
                    )
                )
    return trials
