"""Starts the workbench."""

import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from retentate.client import Client
from retentate.core.addresses import is_loopback
from retentate.core.errors import (
    InfeasibleError,
    InputError,
    NotFoundError,
    RetentateError,
    UnavailableError,
)
from retentate.core.settings import load_settings
from retentate.report.charts.drawing import STATIC, vega_script
from retentate.workbench import (
    cells,
    designs,
    drops,
    examples,
    fleet,
    forms,
    jobs,
    labels,
    library,
    log_plot,
    micrographs,
    model_editor,
    profiler,
    reports,
    sheets,
    side_by_side,
    tables,
    train_settings,
    trains,
)
from retentate.workbench.guard import Guard
from retentate.workbench.pages import in_words, page
from retentate.workbench.scratch import scratch_folder

_USUAL_PORT = 8765  # seldom used by other programs
_LEAST_TOKEN = 16  # characters, too many to guess
# Windows may call a script plain text, which browsers then refuse to run. So it is not asked.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_STATIC = {
    path.name: path
    for path in (*Path(__file__).with_name("static").iterdir(), *STATIC.glob("charts.*"))
    if path.suffix in _MEDIA_TYPES
}
_STATUSES = {
    NotFoundError: 404,
    InputError: 400,
    InfeasibleError: 400,
    UnavailableError: 503,
    RetentateError: 500,
}


def create_app(client: Client, scratch: Path) -> Starlette:
    modules = (
        cells,
        designs,
        drops,
        examples,
        fleet,
        forms,
        jobs,
        labels,
        library,
        log_plot,
        micrographs,
        model_editor,
        profiler,
        reports,
        sheets,
        side_by_side,
        tables,
        train_settings,
        trains,
    )
    static = Route("/static/{file}", _static)
    app = Starlette(
        routes=[static, *(own for module in modules for own in module.ROUTES)],
        exception_handlers=dict.fromkeys(
            (RetentateError, HTTPException, ClientDisconnect, Exception), _failure
        ),
    )
    app.state.client, app.state.scratch, app.state.drops = client, scratch, drops.Drops(scratch)
    return app


def _static(request: Request) -> Response:
    if request.path_params["file"] == "vega.js":
        return Response(vega_script(), media_type=_MEDIA_TYPES[".js"])
    if not (path := _STATIC.get(request.path_params["file"])):
        raise HTTPException(404)
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])


def _failure(request: Request, error: Exception) -> Response:
    status = 500
    message = f"The workbench hit an internal error ({type(error).__name__}). Please report it."
    if isinstance(error, RetentateError):
        status = next(s for kind, s in _STATUSES.items() if isinstance(error, kind))
        message = in_words(error)
    elif isinstance(error, HTTPException):
        status, message = error.status_code, "There is no such page."
    if request.headers.get("accept") == "application/json":
        return JSONResponse({"error": message}, status)
    return page("failure", status, message=message, is_missing=status == 404)


def serve(host: str, port: int | None, say: Callable[[str], None], *, open_browser: bool) -> None:
    settings, is_public = load_settings(), not is_loopback(host)
    chosen = settings.ui_token.get_secret_value().strip() or (
        settings.bearer_token() if is_public else ""
    )
    if is_public and len(chosen) < _LEAST_TOKEN:
        raise InputError(
            f"Other machines can reach a workbench that listens on {host}. Set RETENTATE_UI_TOKEN to a "
            f"secret of at least {_LEAST_TOKEN} characters."
        )
    token, names = chosen or secrets.token_urlsafe(32), settings.ui_hosts.replace(",", " ").split()
    with (
        _bound(host, port) as listener,
        scratch_folder() as scratch,
        Client() as client,
    ):
        port = int(listener.getsockname()[1])
        guard = Guard(create_app(client, scratch), token, [host, *names], is_public=is_public)
        shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = f"http://{shown}:{port}/"
        # A token that was set lasts, so it is kept out of logs.
        say(
            f"The workbench is at {address}"
            + (", with the token that you set" if chosen else f"?token={token}")
        )
        say("Ctrl-C stops it.")
        if open_browser and not is_public:
            threading.Thread(
                target=webbrowser.open, args=(f"{address}?token={guard.once}",), daemon=True
            ).start()
        config = uvicorn.Config(
            guard,
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=5,
            h11_max_incomplete_event_size=1 << 20,
        )
        # uvicorn raises the signal again when it has stopped, which must not skip the tidying up.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        server = uvicorn.Server(config)
        # Closing the terminal sends this, unless `nohup` was used to keep the workbench running.
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, lambda *_: server.handle_exit(signal.SIGTERM, None))
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _bound(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, _USUAL_PORT), family=family)
    try:
        return socket.create_server((host, port or 0), family=family)
    except (OSError, OverflowError):
        raise InputError(
            f"Cannot listen on {host}:{port or 0}. Check that the port is free."
        ) from None
