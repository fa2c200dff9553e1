"""Playing the Brain's side: each step of a live client sets off what it caused in the recording.

A real client never repeats itself exactly, so nothing waits for a step that is not its cause.
"""

import asyncio
import contextlib
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from vance_inspect.protocol.envelope import Message, decode, encode
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Close, Frame
from vance_inspect.replay import withholding
from vance_inspect.replay.frames import close_arguments, content, with_field
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.steps import Line, Step
from vance_inspect.replay.transcript import Transcript, exchange_id, is_keep_alive, role_of
from vance_inspect.replay.wire import now
from vance_inspect.webserver import WebSocket

REACTION_SECONDS = 30
"""As long as the Brain waits for a tool's result or a transfer's next frame."""
NOT_RECORDED = 501


@dataclass(eq=False)
class Seat:
    """A live client in the place of a recorded one."""

    line: Line
    socket: WebSocket
    session: str | None = None
    unplayed: dict[object, deque[Step]] = field(default_factory=lambda: defaultdict(deque))
    ids: dict[Step, str | None] = field(default_factory=dict)
    """The live id of each recorded step that the client has taken."""

    def send(self, type_: str, data: object, reply_to: str | None = None) -> None:
        self.socket.send(encode(type_, data, session_id=self.session, reply_to=reply_to))


@dataclass(eq=False)
class _Cue:
    """What one step of a client caused and is still to come, with the time of the last so far."""

    steps: deque[Step]
    recorded_at: float
    played_at: float


class Stage:
    def __init__(
        self, script: Transcript, speed: float, allow_tools: bool, log: Callable[[str], None]
    ) -> None:
        self.ids = IdMap()
        self._speed, self._allow_tools, self._log = speed, allow_tools, log
        self._seats: dict[Line, Seat] = {}
        self._cues: list[_Cue] = []
        self._changed = asyncio.Event()
        self._effects: dict[Step | Line, list[Step]] = defaultdict(list)
        for step in script.steps:
            awaited = step.role == "reaction" and step.opener and allow_tools and not step.repeats
            if awaited or not step.by_client:
                cause = step.cause if step.cause and step.cause.role != "handshake" else step.line
                self._effects[cause].append(step)

    def enter(self, line: Line, socket: WebSocket) -> Seat:
        seat = self._seats[line] = Seat(line, socket)
        for step in line.steps:
            if step.by_client and isinstance(step.event, Frame):
                seat.unplayed[_key(step.message)].append(step)
        if line.steps:
            self._cue(line, line.steps[0].at)
        return seat

    def leave(self, seat: Seat) -> None:
        del self._seats[seat.line]
        if (close := seat.line.close) and close.by_client:
            self._cue(close, close.at)
        self._changed.set()

    def receive(self, seat: Seat, text: str | bytes) -> None:
        message = decode(text if isinstance(text, str) else "")
        if is_keep_alive(message):
            times = {"clientTimestamp": message.integer("clientTimestamp") or 0}
            seat.send("pong", {**times, "serverTimestamp": int(now())}, message.id)
        elif steps := seat.unplayed.get(_key(message)):
            step = steps.popleft()
            seat.ids[step] = None if message.bare else message.id
            if step.binds:
                self._fit_bind(step.message, message)
            self._cue(step, step.at)
        elif role_of(message) == "request":
            name = clip(message.type or "malformed frame")
            problem = f"the recording holds no further {name} on connection {seat.line.number}"
            self._log(f"{problem}; answered with an error")
            error = {"errorCode": NOT_RECORDED, "errorMessage": f"vance-inspect serve: {problem}"}
            seat.send("error", error, message.id)

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            self._changed.clear()
            for cue in self._cues:
                self._skip_reactions(cue, clock())
            self._cues = [cue for cue in self._cues if cue.steps]
            ready = [cue for cue in self._cues if not cue.steps[0].by_client]
            if any(self._due(cue) <= clock() for cue in ready):
                # Whatever came before a due step is due as well: order counts for more than pace.
                await self._advance(min(ready, key=lambda cue: cue.steps[0].position), clock())
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(min(map(self._due, self._cues), default=None)):
                    await self._changed.wait()

    def _cue(self, cause: Step | Line, at: float) -> None:
        if effects := self._effects.get(cause):
            self._cues.append(_Cue(deque(effects), at, asyncio.get_running_loop().time()))
        self._changed.set()

    def _due(self, cue: _Cue) -> float:
        if cue.steps[0].by_client:
            return cue.played_at + REACTION_SECONDS
        gap = max(cue.steps[0].at - cue.recorded_at, 0) / 1000
        return cue.played_at + (gap / self._speed if self._speed else 0)

    def _skip_reactions(self, cue: _Cue, time: float) -> None:
        while cue.steps and (step := cue.steps[0]).by_client:
            seat = self._seats.get(step.line)
            if seat and step not in seat.ids and self._due(cue) > time:
                return
            cue.recorded_at, cue.played_at = cue.steps.popleft().at, time

    async def _advance(self, cue: _Cue, time: float) -> None:
        cue.played_at = min(self._due(cue), time)
        step = cue.steps.popleft()
        cue.recorded_at = step.at
        if seat := self._seats.get(step.line):
            self._perform(step, seat)
        await asyncio.sleep(0)

    def _perform(self, step: Step, seat: Seat) -> None:
        if isinstance(step.event, Close):
            self._log(f"connection {seat.line.number}: closing with {step.event.code}, as recorded")
            if arguments := close_arguments(step.event.code, step.event.reason):
                seat.socket.close(*arguments)
            else:
                seat.socket.drop()
            return
        message, as_text = content(step, self.ids)
        if step.role == "reply" and step.cause and isinstance(message, str):
            live_id = seat.ids.get(step.cause)
            # Where the Brain failed to name the request, it fails to again.
            if step.message.reply_to is not None or step.cause.message.id is None:
                message = with_field(message, "replyTo", live_id)
        if step.message.channel == "session":
            seat.session = step.message.session_id and self.ids.translate(step.message.session_id)
        if not self._allow_tools and withholding.would_be_executed(message):
            if step.opener is None:
                notice = withholding.notice(step)
                self._log(f"connection {seat.line.number}: {notice}")
                seat.send("notify", {"text": f"vance-inspect serve {notice}", "severity": "WARN"})
        elif step.unrecorded:
            self._log(f"connection {seat.line.number}: event {step.number} was too large to record")
        else:
            seat.socket.send(message, as_text=as_text)

    def _fit_bind(self, recorded: Message, live: Message) -> None:
        """The client is told of the session and project that it asked for."""
        self.ids.learn_frame(recorded, live, "client", certain=True)
        old, new = recorded.text("projectId"), live.text("projectId")
        if old and new:
            self.ids.names[old] = new


def _key(message: Message) -> object:
    if role_of(message) == "reaction":
        return message.type, exchange_id(message), message.data.get("last") is True
    return message.channel, message.type, message.bare
