"""Keeps a monitor up to date: analyses its new readings, moves its state, and sends its alerts."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict

import numpy as np
from threadpoolctl import threadpool_limits

from retentate.core.calendar import DAY_MIN
from retentate.core.encoding import encode
from retentate.core.errors import DamagedError, InputError, NotFoundError
from retentate.core.records import plain
from retentate.core.settings import Settings
from retentate.core.table import Table
from retentate.flux_model.monitors import analysis
from retentate.flux_model.monitors.alerts import BUS, Alerts
from retentate.flux_model.monitors.clock import DAY_US
from retentate.flux_model.monitors.history import note_forecast
from retentate.flux_model.monitors.lease import leased
from retentate.flux_model.monitors.readings import Readings
from retentate.flux_model.monitors.store import Monitors, Piece, StoredMonitor
from retentate.flux_model.monitors.verdict import STALE, URGENCY, Verdict, verdict_of
from retentate.runtime.platform import Platform
from retentate.v1.estimate_pb2 import Estimate
from retentate.v1.monitors_pb2 import Monitor, MonitorDefinition, MonitorHistory, MonitorStatus

_log = logging.getLogger(__name__)
_WAIT_S = 300.0  # for another's analysis, which is longer than the largest takes


class Upkeep:
    def __init__(self, platform: Platform, settings: Settings) -> None:
        self._state, self._lease_s = platform.state, settings.lease_s
        self._monitors = Monitors(platform.objects)
        self._alerts = Alerts(platform.events, settings.alert_addresses(), settings.inbox_sweep_s)

    def update(self, monitor: StoredMonitor, *, at_once: bool = False) -> MonitorStatus:
        """Unless it is wanted `at_once`, it keeps to the monitor's pace, and raises Busy rather than wait."""
        status = monitor.message("status", MonitorStatus)
        is_current = status.monitor.state == state_of(status) and not self._alerts.are_due(status)
        if is_current and not _wants_analysis(monitor, status, at_once=at_once):
            return status
        with leased(
            self._state, lease_key(monitor.definition), self._lease_s, _WAIT_S * at_once
        ) as renew:
            # Another may have been first, or have changed the settings.
            monitor = self._monitors.get(monitor.name, with_hint=False)
            status = monitor.message("status", MonitorStatus)

            def save() -> None:
                renew()
                monitor.write("status", status)

            if _wants_analysis(monitor, status, at_once=at_once):
                _analyse(monitor, status, renew)
            self._alerts.note(
                status,
                state_of(status),
                reason_for(status),
                is_simulated=monitor.definition.simulated,
            )
            save()
            self._alerts.send(status, save)
        return status


def lease_key(definition: MonitorDefinition) -> str:
    return f"monitor.{definition.id}"


def state_of(status: MonitorStatus) -> str:
    is_stale = status.monitor.error or time.time() > status.stale_from_s
    return STALE if is_stale else status.monitor.outlook


def reason_for(status: MonitorStatus) -> str:
    known = status.monitor
    if known.error:
        return f"The analysis failed: {known.error}"
    if state_of(status) == STALE:
        return (
            "The last usable reading is from "
            f"{known.forecast_from.replace('T', ' ')}. At that time: {known.headline}"
        )
    return known.headline


def standing(monitor: StoredMonitor, status: MonitorStatus) -> Monitor:
    """Returns the monitor as it is now, with the readings that have not been analysed yet counted in."""
    definition, shown = monitor.definition, Monitor()
    shown.CopyFrom(status.monitor)
    shown.name, shown.type, shown.simulated = definition.name, definition.type, definition.simulated
    shown.state, shown.undelivered_alerts = (
        state_of(status),
        sum(a.receiver != BUS for a in status.pending),
    )
    with suppress(NotFoundError, DamagedError):  # then the count of the last analysis stands
        if pieces := monitor.pieces():
            shown.last_reading = monitor.clock.iso(max(piece.last_us for piece in pieces))
            shown.is_up_to_date = _digests(monitor, pieces) == (
                status.readings_digest,
                status.definition_digest,
            )
            shown.readings = monitor.count(pieces)
    return shown


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join(parts)).hexdigest()[:16]


def _digests(monitor: StoredMonitor, pieces: list[Piece]) -> tuple[str, str]:
    definition = monitor.definition.SerializeToString(deterministic=True)
    return _digest(piece.key.encode() for piece in pieces), _digest([definition])


def _wants_analysis(monitor: StoredMonitor, status: MonitorStatus, *, at_once: bool) -> bool:
    if _digests(monitor, [])[1] != status.definition_digest:
        return True
    since_min = (time.time() - status.monitor.analysis_time.ToNanoseconds() / 1e9) / 60
    # A monitor must not be called stale while new readings wait to be analysed.
    is_lapsing = state_of(status) != status.monitor.state
    if not (at_once or is_lapsing or since_min >= monitor.definition.every_min):
        return False
    return (
        bool(status.monitor.error)
        or _digests(monitor, monitor.pieces())[0] != status.readings_digest
    )


def _analyse(monitor: StoredMonitor, status: MonitorStatus, renew: Callable[[], None]) -> None:
    """A failure leaves the last forecast as it was. An outage raises, and is no failure of the analysis."""
    known, definition, pieces = status.monitor, monitor.definition, list[Piece]()
    known.name, known.error = definition.name, ""
    known.analysis_time.GetCurrentTime()
    try:
        readings, pieces = monitor.readings()
        pieces, known.readings = monitor.tidy(readings, pieces), len(readings)
    except DamagedError as error:
        known.error = str(error)
    status.readings_digest, status.definition_digest = _digests(monitor, pieces)
    if known.error:
        return
    try:
        with threadpool_limits(1):
            found, table = analysis.analysed(readings, definition)
        verdict, files = verdict_of(found), analysis.packed(found, definition)
    except InputError as error:
        known.error = plain(error.template)
        return
    except Exception as error:
        _log.exception("The analysis of %r failed", monitor.name)
        known.error = f"An internal error ({type(error).__name__}). Please report it."
        return
    renew()  # a process that was frozen past its lease must not overwrite a newer analysis
    monitor.write("analysis", files)
    known.headline = plain(found.headline)
    cleanings = _take_verdict(
        monitor, status, verdict, _start_us(readings, table, found.details.time_zero, verdict)
    )
    step_us = np.median(np.diff(readings.times_us[-200:]))
    status.stale_from_s += max(DAY_US, 5 * step_us) / 1e6
    note_forecast(history := monitor.message("history", MonitorHistory), known, cleanings)
    monitor.write("history", history)


def _start_us(readings: Readings, table: Table, time_zero: str, verdict: Verdict) -> int:
    """Returns the start of the log on the monitor's clock, counted back from the last usable reading."""
    minutes = encode(table, next(iter(table.columns))).values
    end_min = np.datetime64(time_zero, "s").astype(float) / 60 + verdict.end_day * DAY_MIN
    behind_us = round((minutes[-1] - end_min) * 60) * 10**6
    last_us = readings.times_us[analysis.without_strays(readings.times_us)[-1]]
    return int(last_us - behind_us - round(verdict.end_day * DAY_US))


def _take_verdict(
    monitor: StoredMonitor, status: MonitorStatus, verdict: Verdict, start_us: int
) -> list[str]:
    """Returns the dates of the cleanings."""

    def moment(day: float) -> str:
        return monitor.clock.iso(start_us + round(day * DAY_US))

    known, left = status.monitor, verdict.days_left
    known.forecast_from, known.trend_label, known.trend[:] = (
        moment(verdict.end_day),
        verdict.trend_label,
        verdict.trend,
    )
    status.stale_from_s = monitor.clock.epoch_s(start_us + round(verdict.end_day * DAY_US))
    was_crossed_on = (
        known.due_date if known.HasField("days_left") and not known.days_left.value else ""
    )
    known.ClearField("days_left")
    known.due_date = ""
    if left:
        known.days_left.CopyFrom(Estimate(**asdict(left)))
        known.due_date = moment(verdict.crossed_day or verdict.end_day + min(left.value, 36_500))[
            :10
        ]
        if not (left.value or verdict.crossed_day):
            known.due_date = was_crossed_on or known.due_date
    _move_outlook(status, monitor.definition, verdict, start_us / DAY_US)
    return [moment(day)[:10] for day in verdict.cleaning_days]


def _move_outlook(
    status: MonitorStatus, definition: MonitorDefinition, verdict: Verdict, start_day: float
) -> None:
    """It worsens at once.

    It eases after a cleaning, a change of settings, or a day of clearly better readings.
    """
    before, warn_days = status.monitor.outlook, definition.warn_within_days
    outlook, today = verdict.outlook(warn_days), start_day + verdict.end_day
    limits = _digest(
        [definition.settings.SerializeToString(deterministic=True), str(warn_days).encode()]
    )
    is_cleaned = any(start_day + day > status.outlook_since_day for day in verdict.cleaning_days)
    if limits == status.limits_digest and URGENCY[outlook] < URGENCY[before] and not is_cleaned:
        if verdict.bears_out(before, warn_days):
            status.outlook_held_day = today
        if today - status.outlook_held_day < 1:
            return
    if outlook != before or is_cleaned:
        status.outlook_since_day = today
    status.monitor.outlook, status.outlook_held_day, status.limits_digest = outlook, today, limits
