"""Hosts, ports and the URL of a Brain."""

import re
from dataclasses import dataclass, replace
from ipaddress import ip_address
from typing import Self
from urllib.parse import quote, urlsplit

DEFAULT_PORTS = {"http": 80, "https": 443}
_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}
_HOST = re.compile(r"[\w.:%-]+")
_SOCKET_PATH = re.compile(r"(.*)/brain/[^/]+/ws")
_BRAIN_PATH = re.compile(r"(.*?)/brain(?:/|$)")


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class BrainUrl:
    """Where `/brain` lies, from any of the ways in which users name a Brain."""

    scheme: str
    """http or https."""
    host: str
    port: int
    prefix: str
    """What a gateway wants before each path, as in `/vance`; or empty."""

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises ValueError, whose text says what the URL must be without quoting it."""
        try:
            parts = urlsplit(url.strip())
            scheme, host, port = _SCHEMES[parts.scheme], parts.hostname or "", parts.port
            host = host.encode("idna").decode()
        except (ValueError, KeyError):
            host = ""
        if not _HOST.fullmatch(host) or port == 0:
            raise ValueError(
                "must be an http, https, ws or wss URL, such as http://localhost:9990 or "
                "wss://brain.example/brain/acme/ws"
            )
        if parts.username is not None:
            raise ValueError("must not hold a user or password; a gateway's go in --header")
        path = quote(parts.path, safe="/%:@!$&'()*+,;=", errors="surrogateescape").rstrip("/")
        found = _SOCKET_PATH.fullmatch(path) or _BRAIN_PATH.match(path)
        return cls(scheme, host, port or DEFAULT_PORTS[scheme], found[1] if found else path)

    def __str__(self) -> str:
        return f"{self.scheme}://{address(self.host, self.port)}{self.prefix}"

    @property
    def origin(self) -> str:
        return str(replace(self, prefix=""))
