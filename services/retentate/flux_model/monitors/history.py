"""A monitor's earlier forecasts, and how they turned out."""

from datetime import date

from retentate.flux_model.monitors.verdict import DUE
from retentate.v1.monitors_pb2 import Monitor, MonitorHistory, PastForecast

_KEPT = 1100  # forecasts, which is one a day for three years


def note_forecast(history: MonitorHistory, monitor: Monitor, cleanings: list[str]) -> None:
    """A day's last forecast stands for that day."""
    made_on = monitor.forecast_from[:10]
    earlier = [own for own in history.forecasts if own.made_on < made_on][-_KEPT:]
    days_left = monitor.days_left if monitor.HasField("days_left") else None
    latest = PastForecast(
        made_on=made_on, outlook=monitor.outlook, days_left=days_left, due_date=monitor.due_date
    )
    history.CopyFrom(MonitorHistory(forecasts=[*earlier, latest], cleanings=cleanings))


def with_outcomes(history: MonitorHistory) -> list[PastForecast]:
    """Gives each forecast the first crossing or cleaning that came after it."""
    crossed_on, forecasts = "", list(history.forecasts)
    for forecast in reversed(forecasts):
        if forecast.outlook == DUE:
            crossed_on = (
                forecast.HasField("days_left")
                and not forecast.days_left.value
                and forecast.due_date
            ) or crossed_on
            continue
        later = [(day, "cleaned") for day in history.cleanings if day > forecast.made_on]
        if later := [*later, (crossed_on, "crossed")] if crossed_on else later:
            day, forecast.outcome = min(later)
            forecast.outcome_days = max(
                (date.fromisoformat(day) - date.fromisoformat(forecast.made_on)).days, 0
            )
    return forecasts
