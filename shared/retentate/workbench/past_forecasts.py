"""How a train's earlier forecasts turned out, as a chart and in words."""

from collections.abc import Sequence

import numpy as np

from retentate.core.wording import counted, figure
from retentate.report.charts.plot import GUIDE, LIMIT, LOOKS, MODEL, Axis, Chart, Plot
from retentate.v1.monitors_pb2 import PastForecast


def forecasts_chart(forecasts: Sequence[PastForecast]) -> Chart | None:
    """Returns None until there are forecasts of two days, and one had days left."""
    dated = [own for own in forecasts if own.HasField("days_left")]
    if len(forecasts) < 2 or not any(own.days_left.value for own in dated):
        return None

    def days_of(some: Sequence[PastForecast]) -> np.ndarray:
        return np.array([own.made_on for own in some], "datetime64[s]")

    value, low, high = np.array(
        [(own.days_left.value, own.days_left.low, own.days_left.high) for own in dated]
    ).T
    # One far forecast, or an interval with no end, must not flatten the rest.
    top = max(
        1.15 * min(value.max(), 4 * np.percentile(value, 75)),
        1.15 * max(own.outcome_days for own in forecasts),
        1,
    )
    days, margin = days_of(forecasts), np.timedelta64(1, "D")
    plot = Plot(
        Axis("Day of the forecast", days[0] - margin, days[-1] + margin),
        Axis("Days left", 0, top),
        200,
    )
    ends = np.where(np.isfinite(high), high, np.maximum(top, value))
    plot.rule("95% interval", GUIDE, x=days_of(dated), y=low, y2=ends)
    plot.dots(days_of(dated), value, "Forecast", MODEL)
    for outcome, label, look in (
        ("crossed", "Days until it crossed", LIMIT),
        ("cleaned", "Days until it was cleaned", LOOKS[2]),
    ):
        if ended := [own for own in forecasts if own.outcome == outcome]:
            plot.dots(days_of(ended), [own.outcome_days for own in ended], label, look)
    return Chart("forecasts", "Each day's last forecast, and what came after it.", [plot])


def forecasts_in_words(forecasts: Sequence[PastForecast]) -> list[str]:
    """An outcome is known only by its date, so an interval is allowed a day at each end."""
    crossed = [own for own in forecasts if own.outcome == "crossed"]
    dated = [own for own in crossed if own.HasField("days_left")]
    sentences = []
    if dated:
        held = sum(
            own.days_left.low - 1 <= own.outcome_days <= own.days_left.high + 1 for own in dated
        )
        miss_days = float(np.median([abs(own.days_left.value - own.outcome_days) for own in dated]))
        miss = f"{figure(miss_days, 2)} days" if miss_days > 1.05 else "a day or less"
        sentences.append(
            f"The train crossed a limit after {counted(len(dated), 'forecast')}. "
            f"The median error of the forecast date was {miss}. "
            f"The crossing was within a day of the 95% interval for {held} of {len(dated)}. "
            "For a UF plant, the date of a crossing is the day on which an analysis first found it."
        )
    if unforeseen := len(crossed) - len(dated):
        sentences.append(
            f"{counted(unforeseen, 'forecast')} gave no date, but the train then crossed a limit."
        )
    if cleaned := sum(own.outcome == "cleaned" for own in forecasts):
        sentences.append(
            f"{counted(cleaned, 'forecast')} cannot be judged, since a cleaning came first."
        )
    if waiting := sum(not own.outcome and own.outlook != "due" for own in forecasts):
        sentences.append(
            f"No crossing or cleaning has yet followed {counted(waiting, 'forecast')}."
        )
    return sentences or ["No forecast was made before a limit was crossed."]
