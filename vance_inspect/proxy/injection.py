"""Recognises the replies to frames that the user has injected."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.model import Conversation
from vance_inspect.inspection.rules.frames import lint
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.recording.events import Frame

_REFUSAL_MS = 2000
"""How long an `error` without `replyTo` is taken for the answer to an injected frame."""
_TOOL_MS, _TURN_MS = 60_000, 120_000
_MAX_PENDING = 1000


@dataclass(slots=True, eq=False)
class Injection:
    frame: Frame
    on_reply: Callable[[Frame], None]
    expects_reply: bool
    """It is a request or a tool invoke."""
    until: float
    """After this time, no frame counts as its answer."""


class Injections:
    """The injections of one connection whose answer may still come, and must be kept from the peer.

    The pipeline gets a frame only after the relay has passed or withheld it, which is too late to
    decide that. So while an answer is due, frames are paired here first, in a second conversation.
    """

    def __init__(self) -> None:
        self._pending: dict[LinkedEvent, Injection] = {}
        self._conversation = Conversation()
        self._count = 0

    def add(self, frame: Frame, on_reply: Callable[[Frame], None]) -> Injection:
        if not self._pending:
            self._conversation = Conversation()
        linked = self._link(frame, None)
        expects_reply = linked.awaits and not linked.message.bare
        if not expects_reply:
            mistakes = lint(frame.text or "", "client") if frame.sender == "client" else ()
            patience: float = _REFUSAL_MS if any(m.rule.level != "note" for m in mistakes) else 0
        elif frame.sender == "brain":
            patience = _TOOL_MS
        else:
            patience = math.inf if _has_usable_id(linked) else _TURN_MS
        if len(self._pending) == _MAX_PENDING:
            del self._pending[next(iter(self._pending))]
        self._pending[linked] = Injection(frame, on_reply, expects_reply, frame.at + patience)
        return self._pending[linked]

    def await_replies(self, now: float) -> bool:
        if self._pending:
            self._pending = {sent: each for sent, each in self._pending.items() if now < each.until}
        return bool(self._pending)

    def claim(self, frame: Frame, message: DecodedMessage) -> bool:
        """Take a peer's frame. If it answers an injection, hand it over and return True."""
        if not self._pending:
            return False
        answer = self._link(frame, message)
        if (sent := answer.request) is None or sent not in self._pending:
            return False
        if answer.pairing != "by-id":
            # It may as well be about a frame that the client sent before the injection.
            late = "error" in answer.traits and frame.at - sent.at >= _REFUSAL_MS
            if late or answer.pairing != "by-order" or _has_usable_id(sent):
                return False
        self._pending.pop(sent).on_reply(frame)
        return True

    def _link(self, frame: Frame, message: DecodedMessage | None) -> LinkedEvent:
        self._count += 1
        return self._conversation.add(self._count, frame, message)


def _has_usable_id(sent: LinkedEvent) -> bool:
    message = sent.message
    return message.id is not None and message.channel == "session" and not message.bare
