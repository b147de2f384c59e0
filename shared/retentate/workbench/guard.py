"""Lets in only those who hold the token, by a known host name, from the workbench's own pages."""

import ipaddress
import secrets
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import parse_qs, quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retentate.core.errors import InputError
from retentate.workbench.pages import ROOT, body_of, page
from retentate.workbench.sessions import Sessions, is_same, split_root

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_COOKIE = "retentate"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Guard:
    """`once` is the token that opens the browser. Other users can see it in the list of processes.

    It therefore works only once.
    """

    def __init__(
        self, app: ASGIApp, token: str, names: Collection[str], *, is_public: bool
    ) -> None:
        self._app, self._token, self._is_public = app, token, is_public
        self._names = {*_LOOPBACK, *(name.lower() for name in names)}
        self._sessions = Sessions()
        self.once = secrets.token_urlsafe(32)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        ROOT.set("")
        answer = await self._own_answer(Request(scope, receive))
        await (answer or self._app)(scope, receive, with_headers)

    async def _own_answer(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not self._knows(host):
            return PlainTextResponse(
                "The workbench does not know this host name. Add it to RETENTATE_UI_HOSTS.", 400
            )
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
        is_foreign = origin is not None and origin.partition("://")[2] != host
        if is_foreign or (
            request.method not in ("GET", "HEAD") and site not in ("none", "same-origin")
        ):
            return PlainTextResponse("Other sites may not use the workbench.", 403)
        if path == "/healthz":
            return PlainTextResponse("Up.")
        if path.startswith("/static/"):
            return None
        return await self._unless_signed_in(request)

    async def _unless_signed_in(self, request: Request) -> Response | None:
        root, path = split_root(request.scope["path"])
        offered = request.query_params.get("token")
        if (request.method, path) == ("POST", "/sign-in"):
            with suppress(InputError):
                form = parse_qs((await body_of(request, 4096)).decode(errors="replace"))
                offered = form.get("token", [""])[0].strip()
        rest = urlencode(
            [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
        )
        wanted = "/" + quote(path.lstrip("/"), "/@") + (f"?{rest}" if rest else "")
        if offered and (is_same(offered, self._token) or is_same(offered, self.once)):
            self.once = self.once if is_same(offered, self._token) else secrets.token_urlsafe(32)
            return self._signed_in(request, wanted if request.method == "GET" else "/")
        if not (
            self._sessions.admits(root, request.cookies.get(_COOKIE, ""))
            or is_same(request.headers.get("authorization", ""), f"Bearer {self._token}")
        ):
            wanted = wanted if request.method == "GET" and offered is None else ""
            return page("sign_in", 401, was_wrong=offered is not None, wanted=wanted, tried=root)
        if (request.method, path) == ("POST", "/sign-out"):
            self._sessions.end(root)
            (reply := RedirectResponse(f"{root}/", 303)).delete_cookie(_COOKIE, f"{root}/")
            reply.headers["Clear-Site-Data"] = '"cache"'
            return reply
        request.scope["path"] = path
        ROOT.set(root)
        return None

    def _signed_in(self, request: Request, address: str) -> Response:
        session = self._sessions.begin()
        reply = RedirectResponse(session.root + address, 303)
        reply.set_cookie(
            _COOKIE,
            session.cookie,
            path=f"{session.root}/",
            httponly=True,
            samesite="lax",
            secure=request.headers.get("x-forwarded-proto", request.scope["scheme"]) == "https",
        )
        return reply

    def _knows(self, host: str) -> bool:
        """Another site's name can be pointed at this machine. An address cannot."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or (self._is_public and bool(ipaddress.ip_address(name)))
        return False
