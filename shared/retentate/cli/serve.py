"""`retentate serve` and `retentate health`"""

import signal
import threading
from typing import Annotated

import typer

from retentate.cli.options import option
from retentate.cli.terminal import say, say_json
from retentate.core.errors import InputError, UnavailableError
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
    running = Host(names, server_backend(settings), listener, settings, peers, metrics)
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
    """Ask whether a server and its stores are ready. Exits 1 if not.

    Example: retentate health 127.0.0.1:50051
    """
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    from retentate.core.settings import load_settings
    from retentate.runtime.channels import Channels
    from retentate.runtime.status import typed_errors

    settings = load_settings()
    channel = Channels(lambda name: address or settings.address_of(name), "", settings.tls_ca).to(
        "data-ingest"
    )
    with typed_errors():
        reply = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(), timeout=5
        )
    if reply.status != health_pb2.HealthCheckResponse.SERVING:
        raise UnavailableError("The server is up, but cannot use its stores.")
    say("Ready.")
