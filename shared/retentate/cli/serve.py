"""`retentate serve`"""

import logging
import signal
import threading
from typing import Annotated

import typer

from retentate.cli.options import option
from retentate.core.errors import InputError
from retentate.core.names import quoted, suggestion
from retentate.runtime.registry import SERVICES


def serve(
    service: Annotated[
        str, typer.Argument(metavar="SERVICE", help=f"{', '.join(SERVICES)} or all.")
    ],
    port: Annotated[int | None, option("The port; 0 takes any free one.", "N")] = None,
    host: Annotated[
        str, option("The address to bind. Beyond loopback it needs RETENTATE_TOKEN.", "HOST")
    ] = "127.0.0.1",
) -> None:
    """Run one service, or all, as a gRPC server.

    Example: retentate serve all --port 50051
    """
    from retentate.adapters import server_backend
    from retentate.core.settings import load_settings
    from retentate.runtime.channels import Channels, read_pem
    from retentate.runtime.host import Host, Listener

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

    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", force=True
    )
    peers = Channels(settings.address_of, listener.token, settings.tls_ca)
    stop = threading.Event()
    running = Host(names, server_backend(settings), listener, settings.workers, peers)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    running.run_in_full()
    print(f"Serving {', '.join(names)} on {running.address}", flush=True)
    while not stop.wait(1):  # a wait with no timeout cannot be interrupted on Windows
        pass
    running.stop()
