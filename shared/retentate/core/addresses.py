"""Network addresses, and whether traffic to them must be encrypted."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from retentate.core.errors import InputError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Address:
    """`host:port`, and whether to use TLS."""

    authority: str
    loopback: bool
    encrypted: bool

    @classmethod
    def parse(cls, text: str, setting: str, *, tls_on_loopback: bool = False) -> "Address":
        """Reads an address. With no scheme, only loopback goes unencrypted."""
        try:
            url = urlsplit(text.strip() if "://" in text else f"//{text.strip()}")
            valid = bool(url.hostname) and url.port != 0 and url.path in ("", "/")
        except ValueError:
            valid = False
        if not valid or url.username or url.scheme not in ("", "grpc", "grpcs", "http", "https"):
            raise InputError(
                f"{setting} must be HOST:PORT, with or without a prefix such as https://."
            )
        loopback = is_loopback(url.hostname or "")
        encrypted = url.scheme.endswith("s") if url.scheme else tls_on_loopback or not loopback
        return cls(url.netloc, loopback, encrypted)
