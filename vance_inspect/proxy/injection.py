"""Frames that the user sends: completing them, and knowing their replies."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.inspection.rules.frames import lint
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import CATALOG, OTHER, Side, lookup
from vance_inspect.protocol.envelope import Message, decode
from vance_inspect.recording.events import Frame

_REFUSAL_MS = 2000
"""How long a reply without `replyTo` is taken for the answer to an injected frame."""


def compose(text: str, to: Side, session: str | None) -> str:
    """Add what `text` lacks of the envelope, the bound `sessionId` and, for a request, an `id`.

    `text` is an inner frame, which may name its `channel`, or a whole envelope.
    """
    message = decode(text)
    if not isinstance(message.root, dict):
        problem = f"no JSON: {message.error}" if message.error else "no JSON object"
        raise InspectError(f"the frame is {problem}. To send it as it is, send it raw")
    envelope: dict[str, Any] = dict(message.root)
    if "payload" not in envelope:
        inner, name = envelope, envelope.get("type")
        homes = (channel for channel, rows in CATALOG.items() if type(name) is str and name in rows)
        envelope = {"channel": inner.pop("channel", next(homes, "session"))}
        envelope |= {"sessionId": inner.pop("sessionId")} if "sessionId" in inner else {}
        envelope["payload"] = inner
    payload = envelope["payload"]
    if session and "sessionId" not in envelope and (to == "client" or envelope.get("channel") == "session"):
        envelope = {key: envelope[key] for key in envelope.keys() & ["channel"]} | {"sessionId": session} | envelope
    if to == "brain" and envelope.get("channel") == "session" and isinstance(payload, dict):
        row = lookup("session", str(payload.get("type")))
        if not payload.keys() & {"id", "replyTo"} and (row is None or row.reply):
            envelope["payload"] = {"id": f"inspect_{secrets.token_hex(4)}"} | payload
    return text if envelope == message.root else jsontext.dumps(envelope)


@dataclass(slots=True, eq=False)
class Injection:
    frame: Frame
    sent: Message
    expects_reply: bool
    """It is a request or a tool invoke."""
    bare_until: float
    """Until then it may be answered without `replyTo`."""
    on_reply: Callable[[Frame], None]

    @classmethod
    def of(cls, frame: Frame, on_reply: Callable[[Frame], None]) -> "Injection":
        sent = decode(frame.text or "")
        row = lookup(sent.channel, sent.type)
        if frame.sender == "brain":
            return cls(frame, sent, sent.type == "client-tool-invoke", 0, on_reply)
        addressed = sent.id is not None and sent.channel == "session" and not sent.bare
        request = bool(row.reply) if row else addressed and sent.type is not None
        if request and addressed:
            return cls(frame, sent, True, 0, on_reply)
        if request and not sent.bare:
            return cls(frame, sent, True, math.inf, on_reply)
        refusable = any(v.rule.level != "note" for v in lint(frame.text or "", frame.sender))
        return cls(frame, sent, False, frame.at + _REFUSAL_MS * refusable, on_reply)

    def pending(self, now: float) -> bool:
        return self.expects_reply or now < self.bare_until

    def answered_by(self, frame: Frame, message: Message) -> bool:
        sent = self.sent
        if frame.sender != OTHER[self.frame.sender]:
            return False
        if message.type == "client-tool-result" and sent.type == "client-tool-invoke":
            return message.text("correlationId") == sent.text("correlationId")
        if message.reply_to is not None:
            return message.reply_to == sent.id
        row = lookup(sent.channel, sent.type)
        return frame.at < self.bare_until and message.type in ("error", row.reply if row else "error")
