"""A run as a conversation: which reply answers which request, and what caused each push.

Keep-alives, control frames, logins and REST reads are no part of it. Neither is what a replay
says on its own account, which it marks by the id.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from vance_inspect.protocol.catalog import BINDS, TRANSFERS, WAIT_FOR_TURN, Side, lookup
from vance_inspect.protocol.envelope import Message, decode, tenant_of
from vance_inspect.protocol.payloads.connection import PingData
from vance_inspect.protocol.problems import find_problems
from vance_inspect.recording.events import (
    Close,
    Damage,
    Event,
    Frame,
    Gap,
    Handshake,
    Http,
    Marker,
)
from vance_inspect.replay.steps import INVOKE, RESULT, Line, Role, Step

SETUP_ID = "replay-setup-"
"""Begins the id of a request that a replay adds to prepare the target."""
RETRY_ID = "replay-retry-"
"""Begins the id of a request that takes the place of the connection's previous bind."""

_WRITE_ECHO_MS = 2000
_WRITE = re.compile(r"[^?#]*?/brain/[^/?#]+/(?!access/|(refresh|logout)/?(\?|$))")
_FROM_OTHERS = frozenset({"presence", "pointer", "pointer-leave"})


def is_keep_alive(message: Message) -> bool:
    """A faulty ping is none: it may be the bug."""
    if message.type != "ping" or message.channel != "session" or message.bare:
        return False
    return all(p.kind == "unknown" for p in find_problems(PingData, message.payload.get("data")))


def role_of(message: Message) -> Role:
    """Of a client's frame. The Brain answers whatever it does not understand."""
    row = None if message.bare else lookup(message.channel, message.type)
    if row is None:
        return "notice" if lookup(message.channel, "subscribe") else "request"
    if row.name == RESULT or row.name in TRANSFERS:
        return "reaction"
    return "request" if row.reply or "client" not in row.senders else "notice"


@dataclass(slots=True)
class _Open:
    """What a connection is in the middle of."""

    by_id: dict[str, deque[Step]] = field(default_factory=dict)
    without_id: dict[str | None, deque[Step]] = field(default_factory=dict)
    """By the type of the reply that would mean success."""
    turns: deque[Step] = field(default_factory=deque)
    latest: dict[str | None, Step] = field(default_factory=dict)
    """The client's last step on each channel."""
    bind: Step | None = None
    session: str | None = None
    exchanges: dict[str, Step] = field(default_factory=dict)
    """The Brain's first frame of each tool call and transfer."""

    @property
    def turn(self) -> Step | None:
        while self.turns and self.turns[0].answer:
            self.turns.popleft()
        return self.turns[0] if self.turns else None


class Transcript:
    """The run as `witness` saw it, which matters where the proxy's user has interfered."""

    def __init__(self, witness: Side = "brain") -> None:
        self.steps: list[Step] = []
        self.lines: dict[int, Line] = {}
        self.writes = Line(0)
        self.aside: set[Step] = set()
        """Keep-alives and a replay's own requests, with what they caused."""
        self.created: set[str] = set()
        """The sessions that began within this run."""
        self._witness = witness
        self._foreign: set[int] = set()
        self._open: dict[int, _Open] = defaultdict(_Open)
        self._in_session: dict[str, set[int]] = defaultdict(set)
        self._latest: Step | None = None
        self._latest_bind: Step | None = None

    @classmethod
    def of(cls, events: Iterable[Event], witness: Side = "brain", *, rest: bool = True) -> Self:
        transcript = cls(witness)
        ordered, writes, number, end = [], [], 0, 0.0
        for event in events:
            number += not isinstance(event, Marker)
            end = max(end, event.at)
            if not isinstance(event, Http):
                ordered.append((number, event))
            elif (
                rest and event.method not in ("GET", "HEAD", "OPTIONS") and _WRITE.match(event.url)
            ):
                writes.append(Step("write", number, event, transcript.writes))
        # A REST call is recorded when it ends, which is after the pushes that it caused.
        writes.sort(key=lambda write: write.at, reverse=True)
        for number, event in ordered:
            while writes and writes[-1].at < event.at:
                transcript._append(writes.pop())
            transcript.add(number, event)
        for write in reversed(writes):
            transcript._append(write)
        for line in transcript.lines.values():
            if line.close is None and not line.end_unknown:
                line.until = end
        transcript.keep(lambda step: step not in transcript.aside)
        return transcript

    def keep(self, wanted: Callable[[Step], bool]) -> None:
        self.steps = [step for step in self.steps if wanted(step)]
        for line in [self.writes, *self.lines.values()]:
            line.steps = [step for step in line.steps if wanted(step)]
            if line.close and not wanted(line.close):
                line.close, line.gaps = None, True
        self.lines = {number: line for number, line in self.lines.items() if line.steps}

    def add(self, number: int, event: Event) -> Step | None:
        """Take the next event of a connection. Returns its step, if it is one."""
        if isinstance(event, Gap):
            self._line(event.connection, event).gaps = True
        if isinstance(event, Damage):  # Any open connection may have lost an event.
            for line in self.lines.values():
                line.gaps |= line.close is None
        if isinstance(event, Handshake) and tenant_of(event.url) is None:
            self._foreign.add(event.connection)
        if not isinstance(event, Handshake | Frame | Close) or event.connection in self._foreign:
            return None
        line = self._line(event.connection, event)
        if line.close is not None:
            return None
        line.until = event.at
        if isinstance(event, Handshake):
            step = line.opening = Step("handshake", number, event, line)
            self._open[line.number].latest[None] = step
        elif isinstance(event, Close):
            step = line.close = self._close(number, event, line)
        elif (seen := self._as_witnessed(event)) is None:
            return None
        else:
            step = Step("push", number, seen, line, decode(seen.text or ""))
            (self._from_client if step.by_client else self._from_brain)(step)
        return self._append(step)

    def _append(self, step: Step) -> Step:
        step.position = len(self.steps)
        self.steps.append(step)
        step.line.steps.append(step)
        if step.cause in self.aside and (step.role == "reply" or step.cause.answer is None):
            self.aside.add(step)
        return step

    def _line(self, number: int, first: Event) -> Line:
        if number not in self.lines:
            self.lines[number] = Line(number, gaps=not isinstance(first, Handshake))
        return self.lines[number]

    def _as_witnessed(self, frame: Frame) -> Frame | None:
        if frame.sender != self._witness:
            return None if frame.action in ("dropped", "withheld") else frame
        if frame.action == "edited" and frame.original is not None:
            return replace(frame, text=frame.original, base64=None)
        return None if frame.action == "injected" else frame

    def _close(self, number: int, close: Close, line: Line) -> Step:
        state = self._open[line.number]
        if close.action == "injected":  # To the witness, it came from the other side.
            close = replace(close, sender="client" if self._witness == "brain" else "brain")
        step = Step("close", number, close, line)
        if step.by_client:
            self._latest = step
        else:
            takeover = self._latest_bind if close.code == 1008 else None
            step.cause = _newest([takeover, *state.latest.values()])
        if state.session:
            self._in_session[state.session].discard(line.number)
        return step

    def _from_client(self, step: Step) -> None:
        state, message = self._open[step.line.number], step.message
        step.role = role_of(message)
        self._await_reply(state, step)
        if is_keep_alive(message):
            self.aside.add(step)
            return
        if (message.id or "").startswith(SETUP_ID):
            self.aside.add(step)
        elif (message.id or "").startswith(RETRY_ID):
            self._set_aside_failed_bind(step.line)
        if step.role == "reaction":
            opener = step.opener = state.exchanges.get(exchange_id(message) or "")
            step.cause = opener.cause if opener else None
            if opener and opener.type == INVOKE and opener.answer is None:
                opener.answer = step
        elif not (message.type or "").startswith("exec-"):  # Those report, and cause nothing.
            self._latest = state.latest[message.channel] = step
        if message.type in WAIT_FOR_TURN:
            state.turns.append(step)
        if message.type in BINDS:
            self._latest_bind = state.bind = step

    def _await_reply(self, state: _Open, step: Step) -> None:
        message = step.message
        if message.id is not None and message.channel == "session" and not message.bare:
            state.by_id.setdefault(message.id, deque()).append(step)
        elif step.role == "request":
            row = None if message.bare else lookup(message.channel, message.type)
            state.without_id.setdefault(row.reply if row else None, deque()).append(step)

    def _set_aside_failed_bind(self, line: Line) -> None:
        binds = (step for step in reversed(line.steps) if step.type in BINDS and step.failed)
        if failed := next((step for step in binds if step not in self.aside), None):
            self.aside.update(step for step in (failed, failed.answer) if step)

    def _from_brain(self, step: Step) -> None:
        state, message = self._open[step.line.number], step.message
        if message.session_id and message.session_id != state.session:
            self._in_session[state.session or ""].discard(step.line.number)
            self._in_session[message.session_id].add(step.line.number)
            state.session = message.session_id
        if request := _take_request(state, message):
            step.role, step.cause, request.answer = "reply", request, step
            if message.type == "session-create" or message.data.get("sessionCreated") is True:
                self.created.add(message.text("sessionId") or "")
            return
        step.cause = self._cause_of_push(state, step)
        if message.type == "pong":  # Of a ping that an excerpt left out.
            self.aside.add(step)
        if message.type == "welcome" and step.line.welcome is None:
            step.line.welcome = step
        if exchange := exchange_id(message):
            if exchange in state.exchanges and message.type != INVOKE:
                step.opener = state.exchanges[exchange]
                step.cause = step.opener.cause
            else:
                state.exchanges[exchange] = step

    def _cause_of_push(self, state: _Open, push: Step) -> Step | None:
        """A guess, as nothing on the wire says so: the open request, or else the latest step."""
        message, opening = push.message, push.line.opening
        write = self.writes.steps[-1] if self.writes.steps else None
        if write and push.at > write.event.at + _WRITE_ECHO_MS:
            write = None
        if message.type == "welcome":
            return opening
        if lookup(message.channel, "subscribe"):
            other = self._latest if message.type in _FROM_OTHERS else write
            return _newest([opening, state.latest.get(message.channel), other])
        if state.bind and state.bind.answer is None and state.turn is None:
            return state.bind
        peers = [state, *(self._open[n] for n in self._in_session.get(state.session or "", ()))]
        if turn := next(filter(None, (peer.turn for peer in peers)), None):
            return _newest([turn, state.bind])
        latest = _newest([opening, *(peer.latest.get("session") for peer in peers)])
        if latest and latest.role == "request" and latest.answer is None:
            return latest
        left = self._latest if message.type == "session-roster" else None
        if left and self._open[left.line.number].session != state.session:
            left = None
        return _newest([latest, left, write])


def exchange_id(message: Message) -> str | None:
    """What ties the frames of a tool call or transfer together."""
    if message.type in (INVOKE, RESULT):
        return message.text("correlationId")
    return message.text("transferId") if message.type in TRANSFERS else None


def _take_request(state: _Open, reply: Message) -> Step | None:
    if reply.reply_to is not None:
        return _pop(state.by_id, reply.reply_to)
    if reply.channel != "session" or reply.type is None:
        return None
    if reply.type != "error":
        return _pop(state.without_id, reply.type)
    # The Brain reads a connection's frames in order, so the oldest has failed.
    waiting = state.without_id
    return _pop(waiting, min(waiting, key=lambda kind: waiting[kind][0].position, default=None))


def _pop(queues: dict[Any, deque[Step]], key: str | None) -> Step | None:
    if key not in queues:
        return None
    step = queues[key].popleft()
    if not queues[key]:
        del queues[key]
    return step


def _newest(steps: Iterable[Step | None]) -> Step | None:
    return max(filter(None, steps), key=lambda step: step.position, default=None)
