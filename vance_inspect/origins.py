"""Which web pages may use a local server, and the CORS headers that let them read its answers.

Headers are pairs of name and value, in any letter case.
"""

import re
from collections.abc import Iterable

from vance_inspect.addresses import is_loopback

Headers = Iterable[tuple[str, str]]

_AUTHORITY = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?", re.ASCII)


def remote_header(request: Headers) -> tuple[str, str] | None:
    """The request's Origin or Host, if that is not loopback.

    A page names itself in Origin. One whose name has been pointed at loopback shows in Host.
    """
    for name, value in request:
        if name.lower() == "origin" and not _is_local(value.partition("://")[2]):
            return "Origin", value
        if name.lower() == "host" and not _is_local(value):
            return "Host", value
    return None


def _is_local(authority: str) -> bool:
    """Browsers resolve every name under `localhost` to loopback themselves (RFC 6761)."""
    match = _AUTHORITY.fullmatch(authority.lower())
    host = (match[1] or match[2]) if match else ""
    return is_loopback(host) or host.endswith(".localhost")


def is_preflight(method: str, request: Headers) -> bool:
    names = {name.lower() for name, _ in request}
    return method == "OPTIONS" and {"origin", "access-control-request-method"} <= names


def cors_headers(request: Headers, answer: Headers = ()) -> list[tuple[str, str]]:
    """What lets the requesting page read `answer`, or make the call that its preflight names.

    The caller decides whether that page is allowed, as by `remote_header`.
    """
    asked = {name.lower(): value for name, value in request}
    granted = {
        "Access-Control-Allow-Origin": asked.get("origin"),
        "Access-Control-Allow-Credentials": "true",
        "Access-Control-Allow-Methods": asked.get("access-control-request-method"),
        "Access-Control-Allow-Headers": asked.get("access-control-request-headers"),
        "Access-Control-Expose-Headers": ", ".join(dict.fromkeys(name for name, _ in answer)),
        "Vary": "Origin",
    }
    return [(name, value) for name, value in granted.items() if value and asked.get("origin")]
