"""The frames with which the proxy answers in the Brain's place."""

import orjson

from vance_inspect.protocol.catalog import lookup
from vance_inspect.protocol.envelope import DecodedMessage, encode, error_channel
from vance_inspect.proxy.faults.fault import Fault

ERROR_MESSAGE = "Fault planted by vance-inspect"


def reply_text(fault: Fault, request: DecodedMessage, session: str | None) -> str:
    """As the Brain would send it: with `replyTo` on `session` only, and the bound `sessionId`."""
    channel = request.channel or "session"
    data: object = orjson.Fragment((fault.argument or "").strip())
    row = lookup(channel, request.type)
    name = (row and row.reply) or request.type or ""
    if fault.action == "fail":
        name, channel = "error", error_channel(request)
        data = {"errorCode": fault.code, "errorMessage": ERROR_MESSAGE}
    reply_to = request.id if channel == "session" else None
    return encode(name, data, channel=channel, session_id=session, reply_to=reply_to)
