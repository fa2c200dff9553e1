"""The upgrade request of a recorded connection, made anew."""

from urllib.parse import parse_qsl, urlencode

from vance_inspect.protocol.handshake import SHIPPED_PREFIX, SPEC_PREFIX, subprotocols
from vance_inspect.recording.events import Headers
from vance_inspect.recording.tokens import REDACTED
from vance_inspect.replay.traffic import ConnectionLog

_KEPT_HEADERS = tuple(
    f"{prefix}{name}".lower()
    for prefix in (SHIPPED_PREFIX, SPEC_PREFIX)
    for name in ("Client-Version", "Profile", "Client-Name", "Client-Context")
)
_DEFAULT_VERSION = "0.0.0"


def upgrade_request(connection: ConnectionLog, url: str, token: str | None) -> tuple[str, Headers]:
    """The recorded profile, version, name and subprotocols, with the token for this run."""
    recorded, hello = connection.handshake, connection.hello
    query = parse_qsl(recorded.url.partition("?")[2], keep_blank_values=True) if recorded else []
    query = [(name, value) for name, value in query if name != "token"]
    headers = [
        (name, value)
        for name, value in (recorded.request_headers if recorded else [])
        if name.lower() in _KEPT_HEADERS and value.isascii() and value.isprintable()
    ]
    named = subprotocols(
        [*recorded.request_headers, *recorded.response_headers] if recorded else []
    )
    if offered := [name for name in dict.fromkeys(named) if REDACTED not in name]:
        headers.append(("Sec-WebSocket-Protocol", ", ".join(offered)))
    if connection.status == 101 and not hello.version:  # The source has lost the headers.
        query.append(("clientVersion", _DEFAULT_VERSION))
    if token and hello.token_source == "vance_access cookie":
        headers.append(("Cookie", f"vance_access={token}"))
    elif token:
        headers.append(("Authorization", f"Bearer {token}"))
    return f"{url}?{urlencode(query)}" if query else url, headers
