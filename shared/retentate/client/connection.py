"""Where the services are: at the configured addresses, or hosted in this process."""

import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING

from retentate.core.settings import Settings
from retentate.runtime.channels import Channels
from retentate.runtime.registry import SERVICES

if TYPE_CHECKING:
    from retentate.runtime.host import Host


def is_embedded(settings: Settings) -> bool:
    return not any(settings.address_of(name) for name in SERVICES)


def connect(settings: Settings) -> tuple[Channels, Callable[[], None]]:
    """Returns the channels, and the function that closes all that was opened."""
    if not is_embedded(settings):
        remote = Channels(settings.address_of, settings.bearer_token(), settings.tls_ca)
        return remote, remote.close

    secret = secrets.token_urlsafe(32)
    host = _embedded_host(settings, secret)
    channels = Channels(lambda service: host.address, secret, None)

    def close() -> None:
        channels.close()
        host.stop()

    return channels, close


def _embedded_host(settings: Settings, secret: str) -> "Host":
    from retentate.adapters import embedded_backend
    from retentate.runtime.host import Host, Listener

    return Host(SERVICES, embedded_backend(settings.home), Listener(token=secret), settings)
