"""Hosts services in this process: the gRPC server, their workers, and the sweep for lost jobs."""

import ctypes
import functools
import importlib
import logging
import platform
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from retentate.core.addresses import is_loopback
from retentate.core.errors import InputError, RetentateError
from retentate.core.ports import Backend
from retentate.core.settings import Settings
from retentate.runtime.channels import Channels
from retentate.runtime.health import Health
from retentate.runtime.ledger import Ledger
from retentate.runtime.loading import Service, load_service
from retentate.runtime.operations import OperationsApi
from retentate.runtime.platform import Platform
from retentate.runtime.provenance import code_digest
from retentate.runtime.reflection import add_reflection
from retentate.runtime.registry import OPERATIONS_API, SERVICES
from retentate.runtime.repository import Repository
from retentate.runtime.routing import CALL_LIMITS, Router, TokenGuard
from retentate.v1.jobs_pb2 import JobRecord

_log = logging.getLogger(__name__)
# The spare threads answer health checks and refusals.
_RPC_THREADS = sum(CALL_LIMITS.values()) + 16
# A client then connects anew, perhaps to another replica. Calls in hand stay, for as long as they take.
_CONNECTION_AGE_MS = 10_000
_SWEEP_S = 20.0  # between searches for jobs that nobody holds
_REPAIR_S = 30.0  # between looks at every stream, while all is well
_GRACE_S = 10.0  # for calls to end, within what Kubernetes allows a pod


@dataclass(frozen=True)
class Listener:
    """Where and how a host listens. Port 0 takes any free port."""

    host: str = "127.0.0.1"
    port: int = 0
    token: str = ""
    tls_key_and_chain: tuple[bytes, bytes] | None = None

    def __post_init__(self) -> None:
        if not is_loopback(self.host) and not self.token:
            raise InputError(
                f"Binding {self.host} lets other machines in, so RETENTATE_TOKEN must be set."
            )


class Observer:
    """Hears what a host does, and by default does nothing about it."""

    def call_ended(self, method: str, code: str, seconds: float) -> None: ...

    def job_ended(self, record: JobRecord, seconds: float) -> None: ...

    def readiness_checked(self, is_ready: bool) -> None: ...

    def queue_measured(self, service: str, depth: int) -> None: ...


class Host:
    """Starts serving at once. A service is imported when first used, or by `run_in_full`."""

    def __init__(
        self,
        names: Iterable[str],
        backend: Backend,
        listener: Listener,
        settings: Settings,
        peers: Channels | None = None,
        observer: Observer | None = None,
    ) -> None:
        """`peers` reaches the services that are hosted elsewhere."""
        self._names = frozenset(names)
        self._backend = backend
        self._settings = settings
        self._observer = observer or Observer()
        self._repository = Repository(backend.objects, backend.events)
        self._ledger = Ledger(
            backend.state, backend.queue, self._start_workers, settings.max_queued_jobs
        )
        self._services: dict[str, Service] = {}
        self._working: set[str] = set()
        self._threads: list[threading.Thread] = []
        self._repair_due_s = 0.0
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._draining = threading.Event()
        apis = [api for name in self._names for api in SERVICES[name].apis]
        self._health = Health(apis, self._observer.readiness_checked)
        self._server = grpc.server(
            ThreadPoolExecutor(_RPC_THREADS, "rpc"),
            interceptors=[TokenGuard(listener.token)] if listener.token else [],
            options=[("grpc.so_reuseport", 0), ("grpc.max_connection_age_ms", _CONNECTION_AGE_MS)],
            maximum_concurrent_rpcs=8 * _RPC_THREADS,
        )
        self._add_apis()
        self.address = self._listen(listener)
        # Its own services call each other in plain text on loopback, which no certificate names.
        plain = is_loopback(listener.host) and not listener.tls_key_and_chain
        inside = self.address if plain else self._listen(Listener())
        self._peers = Channels(
            lambda name: inside if name in self._names else "", listener.token, None, peers
        )
        self._server.start()

    def run_in_full(self) -> None:
        """Loads every service now, and starts the workers and the sweep, as a server should."""
        for name in sorted(self._names):
            self._start_workers(name)
            if watch := self._service(name).watch:
                self._spawn(functools.partial(watch, self._stopping), f"{name}-watch")
        self._spawn(self._sweep, "sweep")
        self._spawn(
            functools.partial(self._health.keep_checking, self._check_stores, self._stopping),
            "readiness",
        )

    def stop(self) -> None:
        """Lets calls end and hands back the jobs in hand, within a grace period.

        If so set, it first gives those jobs time to finish.
        """
        self._health.leave()
        self._draining.set()
        self._backend.queue.wake()
        deadline = time.monotonic() + self._settings.drain_s
        for thread in [thread for thread in self._threads if thread.name.endswith("-worker")]:
            thread.join(max(deadline - time.monotonic(), 0))
        self._stopping.set()
        self._health.servicer.enter_graceful_shutdown()
        self._server.stop(_GRACE_S).wait()
        deadline = time.monotonic() + _GRACE_S
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._peers.close()
        self._backend.close()

    def _add_apis(self) -> None:
        operations = (OperationsApi(self._ledger),)
        route = Router(self._observer.call_ended).route
        routes = [route(OPERATIONS_API, lambda: operations)]
        listed = [OPERATIONS_API, health.SERVICE_NAME]
        for name, entry in SERVICES.items():
            for api, module in entry.apis.items():
                importlib.import_module(module)
                if name in self._names:
                    routes.append(route(api, functools.partial(self._handlers, name)))
                # Behind a gateway, data-ingest answers reflection for all.
                if name in self._names or "data-ingest" in self._names:
                    listed.append(api)
        self._server.add_generic_rpc_handlers(routes)
        health_pb2_grpc.add_HealthServicer_to_server(self._health.servicer, self._server)
        add_reflection(self._server, listed)

    def _listen(self, listener: Listener) -> str:
        host = f"[{listener.host}]" if ":" in listener.host else listener.host
        wanted = f"{host}:{listener.port}"
        try:
            if listener.tls_key_and_chain:
                credentials = grpc.ssl_server_credentials([listener.tls_key_and_chain])
                return f"{host}:{self._server.add_secure_port(wanted, credentials)}"
            return f"{host}:{self._server.add_insecure_port(wanted)}"
        except RuntimeError:
            raise InputError(
                f"Cannot listen on {wanted}. Check that the port is free"
                + (", and the TLS key and certificate." if listener.tls_key_and_chain else ".")
            ) from None

    def _platform(self, name: str) -> Platform:
        return Platform(
            name,
            self._repository,
            self._ledger,
            self._peers,
            self._backend.objects,
            self._backend.events,
            self._backend.state,
            self._backend.readings,
        )

    def _service(self, name: str) -> Service:
        with self._lock:
            if name not in self._services:
                self._services[name] = load_service(name, self._platform(name))
            return self._services[name]

    def _handlers(self, name: str) -> tuple[object, ...]:
        # Not through the lock, which the import of another service may hold for seconds.
        return (*(self._services.get(name) or self._service(name)).handlers, self._health)

    def _start_workers(self, name: str) -> None:
        from retentate.runtime.worker import Worker

        with self._lock:
            if name not in self._names or name in self._working:
                return
            service = self._service(name)
            self._working.add(name)
            worker = Worker(
                self._platform(name),
                service,
                self._backend.queue,
                self._stopping,
                self._settings.lease_s,
                self._observer.job_ended,
            )
            for _ in range(self._settings.workers if service.jobs else 0):
                self._spawn(functools.partial(worker.run, self._draining), f"{name}-worker")

    def _spawn(self, loop: Callable[[], None], name: str) -> None:
        self._threads.append(threading.Thread(target=loop, name=name, daemon=True))
        self._threads[-1].start()

    def _sweep(self) -> None:
        while not self._stopping.is_set():
            try:
                for name in self._names:
                    self._ledger.announce_code(name, code_digest(name))
                self._ledger.sweep(self._names)
            except RetentateError as error:
                _log.warning("The sweep for lost jobs failed: %s", error)
            _give_back_memory()
            self._stopping.wait(min(_SWEEP_S, self._settings.lease_s))

    def _check_stores(self) -> None:
        """One small request to each store shows an outage. What NATS has lost is then made again."""
        due_s, self._repair_due_s = self._repair_due_s, 0.0
        if time.monotonic() >= due_s:
            self._backend.repair()
            due_s = time.monotonic() + _REPAIR_S
        self._backend.check()
        for name in self._names:
            self._observer.queue_measured(name, self._backend.queue.depth(name))
        self._repair_due_s = due_s


def _give_back_memory() -> None:
    """glibc keeps what a job has freed, until it is asked for it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
