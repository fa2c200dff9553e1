"""The LiveEnvelope and the frame inside it: `{channel, sessionId?, payload: {type, data, …}}`."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import CATALOG
from vance_inspect.protocol.payloads.base import Filled, FreeMap, Payload

CHANNELS = CATALOG.keys()
"""The channels of the active catalog."""
RESERVED_CHANNELS = ("notify", "progress", "control")
MAX_CHARACTERS = 8 << 20
"""The longest message that the Brain reads, in UTF-16 units."""

_ENDPOINT = re.compile(r"[^?#]*?/brain/([^/?#]+)/ws/?(?:[?#]|$)")
_POD_TUNNEL = re.compile(r"[^?#]*?/internal/[^/?#]+/ws/chat/?(?:[?#]|$)")
_INTERNAL = re.compile(r"[^?#]*?/internal/(?:[^/?#]+/ws/|engine-)")


class LiveEnvelope(Payload):
    channel: str
    session_id: str | None = None
    payload: FreeMap
    """An `InnerFrame`. It is validated separately, because some clients send it bare."""


class InnerFrame(Payload):
    id: str | None = None
    reply_to: str | None = None
    type: Filled
    data: FreeMap | None = None


@dataclass(slots=True)
class DecodedMessage:
    """What could be read of a frame. A field that is absent or mistyped is None, or empty."""

    root: Any
    """The whole parsed frame."""
    payload: dict[str, Any]
    data: dict[str, Any]
    channel: str | None = None
    session_id: str | None = None
    type: str | None = None
    id: str | None = None
    reply_to: str | None = None
    bare: bool = False
    """An inner frame sent without its envelope. It is read as if on `session`."""
    error: ValueError | None = None
    """Why the text did not parse."""

    def text(self, field: str) -> str | None:
        """A string in `data`."""
        value = self.data.get(field)
        return value if type(value) is str else None

    def integer(self, field: str) -> int | None:
        """An integer in `data`."""
        value = self.data.get(field)
        return value if type(value) is int else None


def decode(text: str) -> DecodedMessage:
    """Read as much of a frame as there is. Never raises."""
    try:
        root = jsontext.loads(text)
    except ValueError as error:
        return DecodedMessage(None, {}, {}, error=error)
    if type(root) is not dict:
        return DecodedMessage(root, {}, {})
    channel, payload, bare = root.get("channel"), root.get("payload"), False
    if type(payload) is not dict:
        bare = channel is None and payload is None and "type" in root
        channel, payload = ("session", root) if bare else (channel, {})
    data, session_id, kind = payload.get("data"), root.get("sessionId"), payload.get("type")
    own_id, reply_to = payload.get("id"), payload.get("replyTo")
    return DecodedMessage(
        root,
        payload,
        data if type(data) is dict else {},
        channel if type(channel) is str else None,
        session_id if type(session_id) is str else None,
        kind if type(kind) is str else None,
        # The Brain reads a numeric id as its digits and answers with those.
        own_id if own_id is None or type(own_id) is str else str(own_id),
        reply_to if reply_to is None or type(reply_to) is str else str(reply_to),
        bare,
    )


def encode(
    type: str,
    data: object = None,
    *,
    channel: str = "session",
    session_id: str | None = None,
    id: str | None = None,
    reply_to: str | None = None,
) -> str:
    """The text of a frame, with nulls left out as the Brain leaves them out."""
    payload = _present({"id": id, "replyTo": reply_to, "type": type, "data": data})
    envelope = {"channel": channel, "sessionId": session_id, "payload": payload}
    return jsontext.dumps(_present(envelope))


def error_channel(sent: DecodedMessage) -> str:
    """The channel of the Brain's error for a frame: `session` if it cannot unwrap it."""
    return sent.channel if sent.channel in CHANNELS and sent.payload else "session"


def tenant_of(url: str) -> str | None:
    """The tenant in a URL or path of the Vancetope socket; None for any other."""
    match = _ENDPOINT.match(url)
    return unquote(match[1]) if match else None


def is_pod_tunnel(url: str) -> bool:
    """Whether it is the socket over which a pod relays a client's inner frames to another."""
    return bool(_POD_TUNNEL.match(url))


def is_between_pods(url: str) -> bool:
    """Whether it is that socket, or another under `/internal/`."""
    return bool(_INTERNAL.match(url))


def is_brain_socket(url: str) -> bool:
    """Whether it is the clients' socket, or one between pods."""
    return bool(_ENDPOINT.match(url)) or is_between_pods(url)


def _present(fields: dict[str, Any]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
