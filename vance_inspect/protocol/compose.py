"""Frames that we write ourselves: the user's, completed, and a minimal client's own."""

import secrets
from collections.abc import Mapping
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import CATALOG, Side, lookup
from vance_inspect.protocol.envelope import DecodedMessage, decode
from vance_inspect.protocol.transfers import REFUSALS

Inner = dict[str, Any]
"""A frame without its envelope."""

_NO_FILES = "vance-inspect neither reads nor writes files"


def compose(text: str, to: Side, session: str | None) -> str:
    """Add what `text` lacks of the envelope, the bound `sessionId` and, for a request, an `id`.

    `text` is an inner frame, which may name its `channel`, or a whole envelope.
    """
    message = decode(text)
    if not isinstance(message.root, dict):
        problem = f"no JSON: {message.error}" if message.error else "no JSON object"
        raise InspectError(f"the frame is {problem}. To send it as it is, send it raw")
    written = jsontext.loads_exact(text)
    envelope: dict[str, Any] = dict(written)
    if "payload" not in envelope:
        inner, name = envelope, envelope.get("type")
        homes = (channel for channel, rows in CATALOG.items() if type(name) is str and name in rows)
        envelope = {"channel": inner.pop("channel", next(homes, "session"))}
        envelope |= {"sessionId": inner.pop("sessionId")} if "sessionId" in inner else {}
        envelope["payload"] = inner
    payload = envelope["payload"]
    if session and (to == "client" or envelope.get("channel") == "session"):
        first = {"channel": envelope["channel"]} if "channel" in envelope else {}
        envelope = first | {"sessionId": session} | envelope
    if to == "brain" and isinstance(payload, dict):
        row = lookup(channel := str(envelope.get("channel")), str(payload.get("type")))
        is_request = row.reply if row else channel == "session"
        if is_request and not payload.keys() & {"id", "replyTo"}:
            envelope["payload"] = {"id": f"inspect_{secrets.token_hex(4)}"} | payload
    return text if envelope == written else jsontext.dumps_exact(envelope)


def bind(project: str | None, session: str | None, takeover: bool) -> Inner:
    """Not `session-bootstrap`, which needs a grant on the whole tenant."""
    if session is None:
        return {"type": "session-create", "data": {"projectId": project}}
    return {"type": "session-resume", "data": {"sessionId": session, "takeover": takeover}}


def ping(now: float) -> Inner:
    return {"type": "ping", "data": {"clientTimestamp": int(now)}}


def register_tools(descriptions: Mapping[str, str]) -> Inner:
    common = {"primary": True, "source": "client", "paramsSchema": {"type": "object"}}
    tools = [{"name": name, "description": text} | common for name, text in descriptions.items()]
    return {"type": "client-tool-register", "data": {"tools": tools}}


def tool_result(invoke: DecodedMessage, **outcome: object) -> Inner:
    """`outcome` is `result` or `error`."""
    data = {"correlationId": invoke.data.get("correlationId"), **outcome}
    return {"type": "client-tool-result", "data": data}


def decline_transfer(push: DecodedMessage) -> Inner | None:
    """The refusal, in foot's form, if the Brain's frame begins a download or an upload."""
    if push.type not in REFUSALS:
        return None
    data = {"transferId": push.data.get("transferId"), "ok": False, "error": _NO_FILES}
    return {"type": REFUSALS[push.type], "data": data}
