"""Playing the client's side of a recording, step by step."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Container, Coroutine
from secrets import token_hex
from typing import Any

from vance_inspect.client.connection import Connection, now
from vance_inspect.client.login import Identity
from vance_inspect.client.target import Target
from vance_inspect.protocol.text import duration
from vance_inspect.recording.events import Close, Control, Event, Handshake, Http, Tick
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.client.options import Options, Progress
from vance_inspect.replay.client.pacing import Pacer
from vance_inspect.replay.client.periods import Period
from vance_inspect.replay.client.reactions import Reactions
from vance_inspect.replay.client.rest import RestCaller
from vance_inspect.replay.client.script import RestRead, Script
from vance_inspect.replay.client.sessions import Sessions
from vance_inspect.replay.client.sockets import PING_ID, Sockets
from vance_inspect.replay.client.waiting import PUSH_SECONDS, Waiter
from vance_inspect.replay.compare.comparison import Difference, Kind
from vance_inspect.replay.frames import content, with_field
from vance_inspect.replay.traffic import ConnectionLog, Transmission, is_keep_alive

TIMEOUTS_IN_A_ROW = 3
"""After so many, a connection is given up."""
_SETTLE_SECONDS, _TICK_SECONDS = 0.1, 0.25
_NOTES = 1000
"""So many of each kind are kept."""

Linger = Callable[["Player"], Awaitable[None]]


class Player:
    def __init__(
        self,
        script: Script,
        target: Target,
        identities: dict[str | None, Identity],
        rest: RestCaller,
        live: LiveRun,
        options: Options,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.notes: list[Difference] = []
        self.script, self.live, self.options = script, live, options
        self._probes: dict[int, int] = {}
        """By recorded step: the live `ping` that was sent behind it."""
        self._recorded, self._identities = script.transcript, identities
        self.rest, self._on_progress = rest, on_progress
        self.sockets = Sockets(target, options.timeout, self._receive)
        self._waiter = Waiter(live, options.timeout, self.sockets)
        self.sessions = Sessions(script, live, self._waiter, self._note, options.new_sessions)
        self.pacer = Pacer(script, live, self._waiter, self.sockets, options.pace, self._progress)
        self._reactions = Reactions(script, live, options.pace)
        self._passed: list[Transmission] = []
        """The tool calls and closes of the recorded Brain since the client's last step."""
        self._noted: Counter[Kind] = Counter()
        self._timeouts: Counter[int] = Counter()
        self._tasks: set[asyncio.Task[object]] = set()
        self._failure: asyncio.Future[object] = asyncio.Future()
        self._done = 0
        self._total = len(script.pings()) + sum(step.by_client for step in script.traffic())

    async def play(self, probed: Container[int] = (), linger: Linger | None = None) -> None:
        """A `ping` follows each step in `probed`. `linger` runs before the connections close."""
        playing = self._spawn(self._play_all(probed, linger))
        try:
            await asyncio.wait([playing, self._failure], return_when=asyncio.FIRST_COMPLETED)
            (self._failure if self._failure.done() else playing).result()
        finally:
            for task in self._tasks:
                task.cancel()
            self.sockets.abort()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def wait_for(
        self, request: Transmission, over: Callable[[], bool], seconds: float
    ) -> None:
        """Wait until `over`, or until the Brain has been silent for well over `seconds`."""
        if not over():
            self._progress(f"waiting for the outcome of {request.label}", request.connection.number)
            ticking = self._spawn(self._tick())
            await self._waiter.until(over, recorded=seconds)
            ticking.cancel()

    def probe_behind(self, step: Transmission) -> Transmission | None:
        return self.live.transcript.item(self._probes.get(step.number, 0))

    def _spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        def finished(task: asyncio.Task[object]) -> None:
            self._tasks.discard(task)
            if not (task.cancelled() or self._failure.done()) and (error := task.exception()):
                self._failure.set_exception(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    async def _play_all(self, probed: Container[int], linger: Linger | None) -> None:
        previous, played_at = self._recorded.traffic[0], 0.0
        clock = asyncio.get_running_loop().time
        paced = {wait.close for wait in self.script.waits.values() if self.options.pace}
        opened = self.live.transcript.connections
        for step in self.script:
            if not isinstance(step, Transmission):
                await self._reach(step.at, previous)
                await self._begin(step)
                continue
            log = step.connection
            if log.number and not log.opening and log.number not in opened:
                await self._reach(step.at, previous)
                await self._open(log)  # An excerpt that begins in mid-connection.
            if not step.by_client:
                if step.number not in paced:
                    self._waiter.expect(step, previous.at)
                if step.role == "close" or "calls-tool" in step.traits:
                    self._passed.append(step)
                continue
            if step.role == "close":
                self._expect_late_replies(log)
            await self._reach(step.at, previous)
            if self.options.pace:
                await self.pacer.take_place(step, previous)
            if (pause := played_at + self._pause(previous, step) - clock()) > 0:
                await asyncio.sleep(pause)
            self._done += 1
            self._progress(step.label, log.number)
            previous, played_at = step, clock()
            await self._play(step)
            await self._follow_up(step, probe=step.number in probed)
        for number in self.sockets.numbers():
            log = self._recorded.connections[number]
            if not (log.close and self.script.wants(log.close)):
                self._expect_late_replies(log)
        await self._reach(math.inf, previous)
        if linger:
            await linger(self)
        self.live.add(Tick(now()))
        for number in self.sockets.numbers():
            await self.sockets.close(number)

    async def _tick(self) -> None:
        """Let the rules see their deadlines pass, also while nothing comes."""
        while True:
            if self.live.observer.inspector.next_deadline < now():
                self.live.add(Tick(now()))
            await asyncio.sleep(_TICK_SECONDS)

    async def _begin(self, what: Period | RestRead) -> None:
        if isinstance(what, RestRead):
            if reason := await self.rest.send(what.number, what.event):
                self.notes.append(
                    Difference("skipped", f"skipped the call: {reason}", a=what.number)
                )
        elif self.pacer.begin(what) and what.resumes:
            self._spawn(self.pacer.resume_after(what))

    async def _follow_up(self, step: Transmission, *, probe: bool) -> None:
        self.pacer.played(step)
        connection = self.sockets.get(step.connection_number)
        if connection and "ends-session" in step.traits:
            connection.withhold_pings(math.inf)  # No frame may follow it.
        elif connection and probe:
            self._probes[step.number] = self.live.count + 1
            await connection.ping()
        if "blocks-reading" in step.traits and (missed := self.live.missed_place(step)):
            self._note("timing", missed, step)

    def _pause(self, previous: Transmission, step: Transmission) -> float:
        gap, speed = max(step.at - previous.at, 0) / 1000, self.options.speed
        # Nothing confirms a notice or a close, and another connection could overtake it.
        unconfirmed = (
            previous.role in ("notice", "close") and previous.connection is not step.connection
        )
        return max(min(gap, _SETTLE_SECONDS) if unconfirmed else 0, gap / speed if speed else 0)

    def _expect_late_replies(self, log: ConnectionLog) -> None:
        until = min(log.until, self.script.end)
        for step in log.unanswered():
            self._waiter.expect_late_reply(step, (until - step.at) / 1000)

    async def _reach(self, at: float, previous: Transmission) -> None:
        """Wait for all that had come, and the time that had to pass, by this recorded moment."""
        missed = await self._waiter.catch_up(
            lambda step: self._progress(_waiting_for(step), step.connection.number, waiting=True)
        )
        await self.pacer.hold_until(at)
        for step in missed:
            waited = duration(self.options.timeout * 1000)
            self._note("timeout", f"gave up {_waiting_for(step)}, with a timeout of {waited}", step)
        silent = {step.connection.number for step in missed}
        self._timeouts.update(silent)
        if previous.connection.number not in silent and self.live.is_answered(previous):
            del self._timeouts[previous.connection.number]
        for step in self._passed:
            if step.role != "close":
                self._reactions.pass_over(step)
            elif at < math.inf:  # What follows counts on its being closed.
                await self.sockets.close(step.connection.number)
        self._passed.clear()
        for number in silent:
            if self._timeouts[number] >= TIMEOUTS_IN_A_ROW:
                await self.sockets.close(number, 1000, "replay timed out")

    async def _play(self, step: Transmission) -> None:
        event, connection = step.event, self.sockets.get(step.connection_number)
        if isinstance(event, Handshake):
            await self._open(step.connection)
        elif isinstance(event, Http):
            await self._write(step, event)
        elif connection is None:
            return
        elif isinstance(event, Close):
            await connection.close(event.code, event.reason)
        elif is_keep_alive(step.message):
            await self._ping(step, connection)
        elif step.role == "reaction":
            await self._reactions.play(step, connection)
        else:
            if step.binds:
                await self._close_vanished(step)
            await self.sessions.play(step, connection)

    async def _ping(self, step: Transmission, connection: Connection) -> None:
        text = str(content(step, self.live.ids)[0])
        if (step.message.id or "").startswith(PING_ID):  # This run's own would repeat it.
            text = with_field(text, "id", PING_ID + token_hex(4))
        await self.live.send(connection, text, recorded=step)
        if step.answer and (took := (step.answer.at - step.at) / 1000) < PUSH_SECONDS:
            self._waiter.expect_late_reply(step, PUSH_SECONDS + 2 * took)

    async def _write(self, step: Transmission, call: Http) -> None:
        rest = self.options.rest
        reason = await self.rest.send(step.number, call) if rest else "--rest is not given"
        if reason:
            self._note("skipped", f"skipped the REST write {step.label}: {reason}", step)

    async def _open(self, log: ConnectionLog) -> None:
        identity = None if log.status == 401 else self._identities.get(log.user)
        if identity is None:
            message = "the Brain refused this token, so it is sent as recorded"
            self._note("credentials", message, log.traffic[0])
        connection = await self.sockets.open(log, identity)
        if log.opening:
            self.live.pair(log.opening.number, self.live.count)
        if connection.is_open:
            self._spawn(connection.run())
            if log.gaps and log.welcome is None:
                opened = self.live.transcript.connections[log.number]
                await self._waiter.until(lambda: bool(opened.welcome) or not connection.is_open)

    async def _close_vanished(self, bind: Transmission) -> None:
        """A HAR shows no closes, but a connection that never speaks again has left its session."""
        for number in self.sockets.numbers():
            log = self._recorded.connections[number]
            if log.end_unknown and log.traffic[-1].number < bind.number:
                await self.sockets.close(number)
                await asyncio.sleep(_SETTLE_SECONDS)

    def _receive(self, event: Event) -> None:
        step = self.live.add(event)
        if isinstance(event, Control) and event.op == "ping":
            self.pacer.saw_ping(event.connection, event.at)
        connection = self.sockets.get(event.connection) if step and step.role == "push" else None
        if step and connection and (reaction := self._reactions.on_push(step, connection)):
            self._spawn(reaction)

    def _progress(
        self, text: str, connection: int, left: float | None = None, waiting: bool = False
    ) -> None:
        doing, comma, reason = text.partition(", as ")
        place = f" on connection {connection}" if connection else ""
        text = doing + place + comma + reason
        self._on_progress(Progress(self._done, self._total, text, waiting, left))

    def _note(self, kind: Kind, message: str, step: Transmission) -> None:
        self._noted[kind] += 1
        if self._noted[kind] == _NOTES:
            message += "; later notes of this kind are left out"
        if self._noted[kind] <= _NOTES:
            self.notes.append(Difference(kind, message, step.connection_number, step.number))


def _waiting_for(step: Transmission) -> str:
    if step.role == "reply" and step.cause:
        return f"waiting for the reply to {step.cause.label}"
    return f"waiting for {step.label}"
