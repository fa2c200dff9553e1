"""Playing the client's side of a recording, step by step."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import clip, duration
from vance_inspect.recording.events import Close, Event, Handshake, Tick
from vance_inspect.replay.comparison import Difference, Kind
from vance_inspect.replay.live import Live
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.reactions import Reactions
from vance_inspect.replay.rest import RestWriter
from vance_inspect.replay.sessions import Sessions
from vance_inspect.replay.steps import INVOKE, Line, Step
from vance_inspect.replay.target import Identity, Target
from vance_inspect.replay.transcript import Transcript
from vance_inspect.replay.waiting import Waiter
from vance_inspect.replay.wire import Wire, now, upgrade_request

TIMEOUTS_IN_A_ROW = 3
"""After so many, a connection is given up."""
_SETTLE_SECONDS = 0.1
_DEFAULT_PING_SECONDS = 30


class Player:
    def __init__(
        self,
        recorded: Transcript,
        target: Target,
        identities: dict[str | None, Identity],
        rest: RestWriter,
        live: Live,
        options: Options,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.notes: list[Difference] = []
        self._recorded, self._target, self._identities = recorded, target, identities
        self._rest, self._live, self._options = rest, live, options
        self._on_progress = on_progress
        self._wires: dict[int, Wire] = {}
        self._waiter = Waiter(live, options.timeout, lambda step: self._is_open(step.line))
        self._sessions = Sessions(recorded, live, self._waiter, self._note)
        self._reactions = Reactions(recorded.steps, live, options.speed)
        self._passed: list[Step] = []
        """The Brain's recorded steps since the client's last."""
        self._timeouts: Counter[int] = Counter()
        self._tasks: set[asyncio.Task[object]] = set()
        self._failure: asyncio.Future[object] = asyncio.Future()
        self._done, self._total = 0, sum(step.by_client for step in recorded.steps)

    async def play(self) -> None:
        playing = self._spawn(self._play_all())
        try:
            await asyncio.wait([playing, self._failure], return_when=asyncio.FIRST_COMPLETED)
            (self._failure if self._failure.done() else playing).result()
        finally:
            for task in self._tasks:
                task.cancel()
            for wire in self._wires.values():
                wire.abort()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        def finished(task: asyncio.Task[object]) -> None:
            self._tasks.discard(task)
            if not (task.cancelled() or self._failure.done()) and (error := task.exception()):
                self._failure.set_exception(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    async def _play_all(self) -> None:
        previous, played_at = self._recorded.steps[0], 0.0
        clock = asyncio.get_running_loop().time
        for step in self._recorded.steps:
            if step.line.opening is None and step is step.line.steps[0] and step.role != "write":
                await self._catch_up(previous)
                await self._open(step.line)  # An excerpt that begins in mid-connection.
            if not step.by_client:
                self._waiter.expect(step, previous.at)
                self._passed.append(step)
                continue
            if step.role == "close":
                self._expect_late_replies(step.line)
            await self._catch_up(previous)
            if (pause := played_at + self._pause(previous, step) - clock()) > 0:
                await asyncio.sleep(pause)
            self._done += 1
            self._progress(step.label, step)
            previous, played_at = step, clock()
            await self._play(step)
        for line in self._recorded.lines.values():
            if line.close is None:
                self._expect_late_replies(line)
        await self._catch_up(previous)
        self._live.add(Tick(now()))
        for wire in self._wires.values():
            await wire.close()

    def _pause(self, previous: Step, step: Step) -> float:
        gap = max(step.at - previous.at, 0) / 1000
        # Nothing confirms a notice or a close, and another connection could overtake it.
        unconfirmed = previous.role in ("notice", "close") and previous.line is not step.line
        settle = min(gap, _SETTLE_SECONDS) if unconfirmed else 0
        return max(settle, gap / self._options.speed if self._options.speed else 0)

    def _expect_late_replies(self, line: Line) -> None:
        for step in line.steps:
            if step.role == "request" and step.answer is None:
                self._waiter.expect_late_reply(step, (line.until - step.at) / 1000)

    async def _catch_up(self, previous: Step) -> None:
        missed = await self._waiter.catch_up(
            lambda step: self._progress(_waiting_for(step), step, waiting=True)
        )
        for step in missed:
            waited = duration(self._options.timeout * 1000)
            self._note("timeout", f"gave up {_waiting_for(step)}, with a timeout of {waited}", step)
        silent = {step.line.number for step in missed}
        self._timeouts.update(silent)
        if previous.line.number not in silent and self._live.is_answered(previous):
            del self._timeouts[previous.line.number]
        for step in self._passed:
            if step.type == INVOKE:
                self._reactions.pass_over(step)
            elif step.role == "close":  # The Brain's. What follows counts on its being closed.
                await self._wires[step.line.number].close()
        self._passed.clear()
        for number in silent:
            if self._timeouts[number] >= TIMEOUTS_IN_A_ROW:
                await self._wires[number].close(1000, "replay timed out")

    async def _play(self, step: Step) -> None:
        event, wire = step.event, self._wires.get(step.line.number)
        if isinstance(event, Handshake):
            await self._open(step.line)
        elif step.role == "write":
            await self._write(step)
        elif wire is None or not wire.is_open:
            return
        elif isinstance(event, Close):
            await wire.close(event.code, event.reason)
        elif step.role == "reaction":
            await self._reactions.play(step, wire)
        else:
            if step.binds:
                await self._close_vanished(step)
            await self._sessions.play(step, wire)

    async def _write(self, step: Step) -> None:
        reason = await self._rest.send(step) if self._options.rest else "--rest is not given"
        if reason:
            self._note("skipped", f"skipped the REST write {step.label}: {reason}", step)

    async def _open(self, line: Line) -> None:
        hello, identity = line.hello, self._identities.get(line.user)
        if line.status == 401 or identity is None:
            # The bad token is the bug. It has no signature left, so it stays bad.
            token, tenant = hello.token, self._target.named_tenant or hello.tenant or "default"
            message = "the Brain refused this token, so it is sent as recorded"
            self._note("credentials", message, line.steps[0])
        else:
            token, tenant = identity.token, identity.tenant
        url, headers = upgrade_request(line, self._target.socket_url(tenant), token)
        first = not self._wires
        wire = self._wires[line.number] = Wire(line.number, self._receive, self._options.timeout)
        deflate = "permessage-deflate" in hello.headers.get("sec-websocket-extensions", "")
        answer = await wire.open(self._target, url, headers, deflate=deflate)
        if wire.is_open:
            self._spawn(wire.read())
            if line.welcome is None and line.gaps:
                opened = self._live.transcript.lines[line.number]
                await self._waiter.until(lambda: bool(opened.welcome) or not wire.is_open)
        elif answer.status is None and first:
            raise self._target.unreachable(answer.error or "")
        elif answer.status == 401 and line.status != 401 and identity:
            who = clip(identity.user or line.user or "the user")
            raise InspectError(
                f"{self._target.base} refused the token of {who} for tenant {clip(tenant)} (401): "
                "it has expired, is a refresh token, or is another Brain's or tenant's"
            )
        elif first and answer.status not in (400, line.status):
            raise InspectError(f"{url} answered the upgrade with {answer.status}; is that a Brain?")

    async def _close_vanished(self, bind: Step) -> None:
        """A HAR shows no closes, but a connection that never speaks again has left its session."""
        for number, wire in list(self._wires.items()):
            line = self._recorded.lines[number]
            if wire.is_open and line.end_unknown and line.steps[-1].position < bind.position:
                await wire.close()
                await asyncio.sleep(_SETTLE_SECONDS)

    def _receive(self, event: Event, recorded: Step | None = None) -> Step | None:
        step = self._live.add(event, recorded)
        if step and step.role == "push":
            wire = self._wires[step.line.number]
            if step is step.line.welcome:
                self._spawn(wire.keep_alive(_ping_interval(step)))
            elif reaction := self._reactions.on_push(step, wire):
                self._spawn(reaction)
        return step

    def _is_open(self, line: Line) -> bool:
        return line.number in self._wires and self._wires[line.number].is_open

    def _progress(self, text: str, step: Step, *, waiting: bool = False) -> None:
        place = f" on connection {step.line.number}" if step.line.number else ""
        self._on_progress(Progress(self._done, self._total, text + place, waiting))

    def _note(self, kind: Kind, message: str, step: Step) -> None:
        self.notes.append(Difference(kind, message, step.line.number or None, step.number))


def _waiting_for(step: Step) -> str:
    if step.role == "reply" and step.cause:
        return f"waiting for the reply to {step.cause.label}"
    return f"waiting for {step.label}"


def _ping_interval(welcome: Step) -> int:
    server = welcome.message.data.get("server")
    interval = server.get("pingInterval") if type(server) is dict else None
    return interval if type(interval) is int and interval > 0 else _DEFAULT_PING_SECONDS
