"""Who is signed in.

Browsers send a cookie to every port of a host, and so to any other program's server on this machine.
Each session therefore has a secret path too. Its cookie is sent only there, and counts only there.
"""

import hmac
import re
import secrets
from dataclasses import dataclass, field

_MAX_SESSIONS = 1000  # that are remembered, which bounds the memory
_ROOT = re.compile(r"/s-[0-9a-f]{32}(?=/|$)")


@dataclass(frozen=True)
class Session:
    root: str = field(default_factory=lambda: f"/s-{secrets.token_hex(16)}")
    cookie: str = field(default_factory=lambda: secrets.token_urlsafe(32))


class Sessions:
    """Sessions last until the workbench stops. If there are too many, the oldest end."""

    def __init__(self) -> None:
        self._cookies: dict[str, str] = {}

    def begin(self) -> Session:
        session = Session()
        self._cookies[session.root] = session.cookie
        if len(self._cookies) > _MAX_SESSIONS:
            self.end(next(iter(self._cookies)))
        return session

    def admits(self, root: str, cookie: str) -> bool:
        return root in self._cookies and is_same(cookie, self._cookies[root])

    def end(self, root: str) -> None:
        self._cookies.pop(root, None)


def split_root(path: str) -> tuple[str, str]:
    """Returns a session's part of a path, or nothing, and the rest."""
    root = match[0] if (match := _ROOT.match(path)) else ""
    return root, path.removeprefix(root) or "/"


def is_same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())
