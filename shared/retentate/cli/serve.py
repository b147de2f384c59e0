"""`retentate serve` and `retentate health`"""

import logging
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from retentate.cli.options import option
from retentate.cli.terminal import say, say_json
from retentate.core.errors import InputError, NotOfferedError, RetentateError, UnavailableError
from retentate.core.names import quoted, suggestion
from retentate.core.patience import once_available
from retentate.core.wording import joined
from retentate.runtime.registry import SERVICES

if TYPE_CHECKING:
    from retentate.runtime.channels import Channels

_log = logging.getLogger(__name__)
_STORES_S = 120.0  # that it waits for them, which is within the start-up probe's time
_ABSENT = "Not served at the address that is set"


def serve(
    service: Annotated[
        str, typer.Argument(metavar="SERVICE", help=f"{', '.join(SERVICES)} or all.")
    ],
    port: Annotated[int | None, option("The port. 0 means any free port.", "N")] = None,
    host: Annotated[
        str,
        option(
            "The address to listen on. Any but a loopback address needs RETENTATE_TOKEN.", "HOST"
        ),
    ] = "127.0.0.1",
) -> None:
    """Run one service, or all, as a gRPC server.

    Example: retentate serve all --port 50051
    """
    from retentate.adapters import server_backend
    from retentate.core.settings import load_settings
    from retentate.runtime.channels import Channels, read_pem
    from retentate.runtime.host import Host, Listener
    from retentate.runtime.logs import log_as_json
    from retentate.runtime.metrics import Metrics

    if service not in (*SERVICES, "all"):
        raise InputError(f"There is no service {quoted(service)}.{suggestion(service, SERVICES)}")
    names = list(SERVICES) if service == "all" else [service]
    if port is not None and not 0 <= port < 65536:
        raise InputError("--port must be from 0 to 65535.")
    settings = load_settings()
    if bool(settings.tls_key) != bool(settings.tls_cert):
        raise InputError("Set both RETENTATE_TLS_CERT and RETENTATE_TLS_KEY, or neither.")
    tls = None
    if settings.tls_key and settings.tls_cert:
        tls = (
            read_pem(settings.tls_key, "RETENTATE_TLS_KEY"),
            read_pem(settings.tls_cert, "RETENTATE_TLS_CERT"),
        )
    port = SERVICES[names[0]].port if port is None else port
    listener = Listener(host, port, settings.bearer_token(), tls)

    log_as_json(service, settings.secrets())
    metrics = Metrics(host, settings.metrics_port) if settings.metrics_port else None
    peers = Channels(settings.address_of, listener.token, settings.tls_ca)
    stop = threading.Event()
    # On a cluster the stores may start later, and each failed start would lengthen the next wait.
    backend = once_available(partial(server_backend, settings), _STORES_S, _log.warning)
    running = Host(names, backend, listener, settings, peers, metrics)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    running.run_in_full()
    say_json({"message": f"Serving {', '.join(names)}", "address": running.address}, one_line=True)
    while not stop.wait(1):  # a wait with no timeout cannot be interrupted on Windows
        pass
    running.stop()


def health(
    address: Annotated[
        str, typer.Argument(metavar="[ADDRESS]", help="RETENTATE_SERVER by default.")
    ] = "",
) -> None:
    """Check that every service and its stores are ready. Exits with 1 if they are not.

    If you give an address, it checks only the services at that address.

    Example: retentate health 127.0.0.1:50051
    """
    from retentate.core.settings import load_settings
    from retentate.runtime.channels import Channels

    settings = load_settings()
    channels = Channels(lambda name: address or settings.address_of(name), "", settings.tls_ca)
    channels.to("data-ingest")
    with ThreadPoolExecutor(len(SERVICES)) as pool:
        faults = dict(zip(SERVICES, pool.map(partial(_fault_of, channels), SERVICES), strict=True))
    if address and set(faults.values()) != {_ABSENT}:
        faults = {name: fault for name, fault in faults.items() if fault != _ABSENT}
    if any(faults.values()):
        by_fault = {
            fault: [n for n in faults if faults[n] == fault] for fault in faults.values() if fault
        }
        raise UnavailableError(
            " ".join(f"{fault}: {joined(names)}." for fault, names in by_fault.items())
        )
    is_all = len(faults) == len(SERVICES)
    say(
        "Ready."
        if is_all
        else f"Only {joined(list(faults))} can be asked at this address. Everything there is ready."
    )


def _fault_of(channels: "Channels", service: str) -> str:
    from retentate.runtime.status import typed_errors
    from retentate.v1.jobs_pb2 import Readiness, ReadinessRequest

    path = f"/{next(iter(SERVICES[service].apis))}/GetReadiness"
    try:
        with typed_errors():
            call = channels.to(service).unary_unary(
                path, ReadinessRequest.SerializeToString, Readiness.FromString
            )
            reply = call(ReadinessRequest(), timeout=5)
    except (NotOfferedError, InputError):
        return _ABSENT
    except RetentateError:
        return "Not available"
    return "" if reply.ready else "Running, but not able to use the stores"
