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
