"""Lets in only those who hold the token, by a known host name, from the workbench's own pages."""

import hmac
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
from retentate.workbench.pages import body_of, page

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Guard:
    """`once` opens the browser: it shows in the list of processes, so it works only once."""

    def __init__(
        self, app: ASGIApp, token: str, names: Collection[str], *, is_public: bool, port: int
    ) -> None:
        self._app, self._token, self._is_public = app, token, is_public
        self._names = {*_LOOPBACK, *(name.lower() for name in names)}
        # Browsers send a cookie to every port of a host, so it holds a digest and not the token.
        self._cookie, self._session = (
            f"retentate-{port}",
            hmac.new(token.encode(), b"session", "sha256").hexdigest(),
        )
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

        answer = await self._own_answer(Request(scope, receive))
        await (answer or self._app)(scope, receive, with_headers)

    async def _own_answer(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not self._knows(host):
            return PlainTextResponse(
                "This host name is not the workbench's. RETENTATE_UI_HOSTS can add it.", 400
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
        offered = request.query_params.get("token")
        if (request.method, path) == ("POST", "/sign-in"):
            with suppress(InputError):
                offered = (
                    parse_qs((await body_of(request, 4096)).decode(errors="replace"))
                    .get("token", [""])[0]
                    .strip()
                )
            path = "/"
        if offered and (_same(offered, self._token) or _same(offered, self.once)):
            self.once = self.once if _same(offered, self._token) else secrets.token_urlsafe(32)
            rest = urlencode(
                [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
            )
            reply = RedirectResponse("/" + quote(path.lstrip("/")) + f"?{rest}" * bool(rest), 303)
            is_secure = request.headers.get("x-forwarded-proto", request.scope["scheme"]) == "https"
            reply.set_cookie(
                self._cookie, self._session, httponly=True, samesite="lax", secure=is_secure
            )
            return reply
        bearer = request.headers.get("authorization", "")
        if _same(request.cookies.get(self._cookie, ""), self._session) or _same(
            bearer, f"Bearer {self._token}"
        ):
            return None
        return page("sign_in", 401, was_wrong=offered is not None)

    def _knows(self, host: str) -> bool:
        """Another site's name can be pointed at this machine. An address cannot."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or (self._is_public and bool(ipaddress.ip_address(name)))
        return False


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())
