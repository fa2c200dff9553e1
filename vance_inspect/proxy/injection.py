"""Frames that the user sends: knowing their replies."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from vance_inspect.inspection.rules.frames import lint
from vance_inspect.protocol.catalog import OTHER, lookup
from vance_inspect.protocol.envelope import Message, decode, error_channel
from vance_inspect.recording.events import Frame

_REFUSAL_MS = 2000
"""How long an `error` without `replyTo` is taken for the answer to an injected frame."""
_TOOL_MS, _TURN_MS = 60_000, 120_000


@dataclass(slots=True, eq=False)
class Injection:
    frame: Frame
    sent: Message
    on_reply: Callable[[Frame], None]
    expects_reply: bool = False
    """It is a request or a tool invoke."""
    until: float = 0
    """After that, nothing is taken for its answer."""
    bare: bool = False
    """Its answer would have no `replyTo`."""

    @classmethod
    def of(cls, frame: Frame, on_reply: Callable[[Frame], None]) -> "Injection":
        sent = decode(frame.text or "")
        row = lookup(sent.channel, sent.type)
        if frame.sender == "brain":
            invoke = sent.type == "client-tool-invoke"
            return cls(frame, sent, on_reply, invoke, frame.at + _TOOL_MS * invoke)
        addressed = sent.id is not None and sent.channel == "session" and not sent.bare
        if addressed and (row.reply if row else sent.type):
            return cls(frame, sent, on_reply, True, math.inf)
        if row and row.reply and not sent.bare:
            return cls(frame, sent, on_reply, True, frame.at + _TURN_MS, bare=True)
        refusable = any(v.rule.level != "note" for v in lint(frame.text or "", frame.sender))
        return cls(frame, sent, on_reply, False, frame.at + _REFUSAL_MS * refusable, not addressed)

    def answered_by(self, frame: Frame, message: Message) -> bool:
        sent = self.sent
        if frame.sender != OTHER[self.frame.sender]:
            return False
        if message.type == "client-tool-result" and sent.type == "client-tool-invoke":
            return message.text("correlationId") == sent.text("correlationId")
        if message.reply_to is not None or not self.bare:
            return message.reply_to is not None and message.reply_to == sent.id
        if message.channel != error_channel(sent):
            return False
        if message.type == "error":
            return frame.at - self.frame.at < _REFUSAL_MS
        row = lookup(sent.channel, sent.type)
        return row is not None and message.type == row.reply

    def superseded_by(self, message: Message) -> bool:
        """The Brain itself has come to use the id of an injected invoke."""
        same_call = message.text("correlationId") == self.sent.text("correlationId")
        return message.type == self.sent.type == "client-tool-invoke" and same_call
