"""Each monitor's Prometheus metrics."""

import math
from collections.abc import Iterator

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from retentate.flux_model.monitors.alerts import BUS
from retentate.flux_model.monitors.upkeep import state_of
from retentate.flux_model.monitors.verdict import URGENCY
from retentate.v1.monitors_pb2 import MonitorStatus

_GAUGES = {
    "days_left": "Days from the last usable reading to the first limit. Infinite if none is foreseen.",
    "readings": "Rows that the last analysis had.",
    "stale_from_timestamp_seconds": "When the monitor becomes stale, unless readings arrive.",
    "analysis_timestamp_seconds": "When the monitor was last analysed.",
    "analysis_failed": "1 if the last analysis failed.",
    "undelivered_alerts": "Alerts that have yet to be delivered.",
}


class MonitorMetrics(Collector):
    """`statuses` is replaced after each round, so a scrape never waits for the store."""

    def __init__(self) -> None:
        self.statuses: dict[str, MonitorStatus] = {}
        self.unmatched_readings = self.dropped_readings = 0
        REGISTRY.register(self)

    def close(self) -> None:
        REGISTRY.unregister(self)

    def describe(self) -> list[GaugeMetricFamily]:
        return []

    def collect(self) -> Iterator[Metric]:
        states = GaugeMetricFamily(
            "retentate_monitor_state",
            "1 for the monitor's present state.",
            labels=["monitor", "state"],
        )
        gauges = [
            GaugeMetricFamily(f"retentate_monitor_{name}", about, labels=["monitor"])
            for name, about in _GAUGES.items()
        ]
        for name, status in list(self.statuses.items()):
            known = status.monitor
            for state in URGENCY:
                states.add_metric([name, state], state == state_of(status))
            values = (
                known.days_left.value if known.HasField("days_left") else math.inf,
                known.readings,
                status.stale_from_s,
                known.analysis_time.seconds,
                bool(known.error),
                sum(alert.receiver != BUS for alert in status.pending),
            )
            for gauge, value in zip(gauges, values, strict=True):
                gauge.add_metric([name], value)
        yield from (states, *gauges)
        yield CounterMetricFamily(
            "retentate_monitor_unmatched_readings",
            "Readings on the bus that named no monitor. They wait until it is added.",
            self.unmatched_readings,
        )
        yield CounterMetricFamily(
            "retentate_monitor_dropped_readings",
            "Unmatched readings that were deleted, since their monitor was not added in time.",
            self.dropped_readings,
        )
