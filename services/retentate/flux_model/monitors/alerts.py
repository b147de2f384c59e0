"""Tells the bus, and the addresses in the server's settings, of each change of state."""

import hashlib
import logging
import time
from collections.abc import Callable

from retentate.core.errors import RetentateError
from retentate.core.ports import EventBus
from retentate.v1.monitors_pb2 import MonitorChange, MonitorStatus, PendingAlert

_log = logging.getLogger(__name__)
CHANGED_SUBJECT = "retentate.monitor.changed"
BUS = "bus"
_KEPT_CHANGES = 100
_GIVE_UP_S = 3 * 86_400  # a long weekend, after which an alert is of no use
_LONGEST_WAIT_S = 3600


class Alerts:
    """An address is a secret, so it is stored only as a digest, and spoken of by its place in the list."""

    def __init__(self, events: EventBus, addresses: list[str], first_wait_s: float) -> None:
        self._events, self._first_wait_s = events, first_wait_s
        self._addresses = {hashlib.sha256(own.encode()).hexdigest()[:8]: own for own in addresses}

    def note(self, status: MonitorStatus, state: str, reason: str, *, is_simulated: bool) -> None:
        """Records a change, and that each receiver has yet to hear of it. A first state is no change."""
        before, status.monitor.state = status.monitor.state, state
        if before in ("", state):
            return
        number = status.changes[-1].number + 1 if status.changes else 1
        change = status.changes.add(
            monitor=status.monitor.name, number=number, before=before, after=state, reason=reason
        )
        change.time.GetCurrentTime()
        # Nobody is to be called out for the demo's trains.
        addresses = [] if is_simulated else list(self._addresses)
        change.delivery = "Not sent yet." if addresses else ""
        del status.changes[:-_KEPT_CHANGES]
        status.pending.extend(
            PendingAlert(number=number, receiver=own) for own in (BUS, *addresses)
        )

    def are_due(self, status: MonitorStatus) -> bool:
        return any(alert.next_try_s <= time.time() for alert in _first_for_each(status))

    def send(self, status: MonitorStatus, save: Callable[[], None]) -> None:
        """Each receiver hears of changes in order. `save` stores the status, after every try."""
        while due := [
            alert for alert in _first_for_each(status) if alert.next_try_s <= time.time()
        ]:
            alert = due[0]
            change = next(
                (own for own in status.changes if own.number == alert.number), MonitorChange()
            )
            is_wanted = change.time.seconds > time.time() - _GIVE_UP_S
            if is_wanted and not self._delivered(change, alert.receiver):
                alert.failures += 1
                alert.next_try_s = time.time() + min(
                    self._first_wait_s * 2 ** min(alert.failures - 1, 20), _LONGEST_WAIT_S
                )
                if alert.receiver != BUS:
                    change.delivery = (
                        f"Sending to {self._called(alert.receiver)} "
                        "failed, and will be tried again."
                    )
                    _log.warning("The alert of %r: %s", change.monitor, change.delivery)
            else:
                receiver = alert.receiver
                status.pending.remove(alert)
                others = [
                    own
                    for own in status.pending
                    if own.number == change.number and own.receiver != BUS
                ]
                if receiver != BUS and not is_wanted:
                    change.delivery = f"Sending to {self._called(receiver)} was given up."
                elif receiver != BUS and not others and "given up" not in change.delivery:
                    change.delivery = "Sent."
            save()

    def _called(self, receiver: str) -> str:
        known = list(self._addresses)
        return (
            f"address {known.index(receiver) + 1}"
            if receiver in known
            else "an address that is not set here"
        )

    def _delivered(self, change: MonitorChange, receiver: str) -> bool:
        if receiver == BUS:
            try:
                self._events.publish(CHANGED_SUBJECT, change.SerializeToString())
            except RetentateError:
                return False
            return True
        return receiver in self._addresses and _notified(self._addresses[receiver], change)


def _first_for_each(status: MonitorStatus) -> list[PendingAlert]:
    return list({alert.receiver: alert for alert in reversed(status.pending)}.values())


def _notified(address: str, change: MonitorChange) -> bool:
    import apprise  # slow to import, and needed only at a change

    for name in ("apprise", "urllib3", "requests_oauthlib"):  # their messages may hold the address
        logging.getLogger(name).propagate = False
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    kinds = {"ok": apprise.NotifyType.SUCCESS, "due": apprise.NotifyType.FAILURE}
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Retentate", async_mode=False))
    return bool(
        sender.add(address)
        and sender.notify(
            title=f"{change.monitor} is {change.after}",
            body=f"{change.reason} It was {change.before}.",
            body_format=apprise.NotifyFormat.TEXT,
            notify_type=kinds.get(change.after, apprise.NotifyType.WARNING),
        )
    )
