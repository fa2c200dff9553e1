"""Playing the client's side of a recording, step by step."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Container
from functools import partial
from secrets import token_hex

import httpx

from vance_inspect.client.client import Client
from vance_inspect.client.clock import now
from vance_inspect.client.connection import Connection
from vance_inspect.client.login import Identity, Logins
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.pipeline import Sink
from vance_inspect.protocol.envelope import Message
from vance_inspect.protocol.text import clip, duration
from vance_inspect.recording.events import Close, Control, Handshake, Http, Tick
from vance_inspect.recording.redaction import Redactor
from vance_inspect.replay.client.guard import Guard, SkippedError
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.client.pacing import Pacer
from vance_inspect.replay.client.reactions import Reactions
from vance_inspect.replay.client.rest import RestCaller
from vance_inspect.replay.client.script import RestRead, Script
from vance_inspect.replay.client.sockets import PING_ID, Sockets
from vance_inspect.replay.client.staging import Staging
from vance_inspect.replay.client.survey import Observer
from vance_inspect.replay.client.waiting import PUSH_SECONDS, Waiter
from vance_inspect.replay.compare.comparison import Difference, Kind
from vance_inspect.replay.frames import content, with_field
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.periods import Period
from vance_inspect.replay.traffic import ConnectionLog, Transmission, is_keep_alive

TIMEOUTS_IN_A_ROW = 3
"""After so many, a connection is given up."""
_SETTLE_SECONDS = 0.1
_NOTES = 1000
"""So many of each kind are kept."""

Linger = Callable[["Player"], Awaitable[None]]


class Player:
    def __init__(
        self,
        script: Script,
        logins: Logins,
        identities: dict[str | None, Identity],
        http: httpx.AsyncClient,
        ids: IdMap,
        options: Options,
        on_entry: Sink,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.notes: list[Difference] = []
        self.altered: dict[int, str] = {}
        """Why a frame was not sent as it was recorded."""
        observer = Observer(Redactor((), options.keep_bodies))
        self._client = client = Client(
            logins, observer.pipeline, self._receive, timeout=options.timeout, prefix="replay-"
        )
        live = LiveRun(script, ids, client, observer)
        observer.pipeline.sinks += [live.add, on_entry]
        self.script, self.live, self.options = script, live, options
        self._probes: dict[int, int] = {}
        """By recorded step: the live `ping` that was sent behind it."""
        self._recorded, self._identities = script.transcript, identities
        self._guard, self._on_progress = Guard(client, ids, options), on_progress
        self.rest = RestCaller(logins.target, http, identities, live, self._guard)
        self.sockets, self._spawn = Sockets(client), client.spawn
        self._waiter = Waiter(live, options.timeout, self.sockets)
        self.sessions = Staging(client, self._guard, ids, options, script.sessions.any_project)
        self.pacer = Pacer(script, live, self._waiter, self.sockets, options.pace, self._progress)
        self._reactions = Reactions(script, live, options.pace)
        self._passed: list[Transmission] = []
        """The tool calls and closes of the recorded Brain since the client's last step."""
        self._noted: Counter[Kind] = Counter()
        self._timeouts: Counter[int] = Counter()
        self._done = 0
        self._total = len(script.pings()) + sum(step.by_client for step in script.traffic())

    async def play(self, probed: Container[int] = (), linger: Linger | None = None) -> None:
        """A `ping` follows each step in `probed`. `linger` runs before the connections close."""
        try:
            await self._play_all(probed, linger)
            self._client.check()
        finally:
            await self._client.close(end_sessions=not self.options.keep_sessions)

    async def wait_for(
        self, request: Transmission, over: Callable[[], bool], seconds: float
    ) -> None:
        """Wait until `over`, or until the Brain has been silent for well over `seconds`."""
        if not over():
            self._progress(f"waiting for the outcome of {request.label}", request.connection.number)
            await self._waiter.until(over, recorded=seconds)

    def probe_behind(self, step: Transmission) -> Transmission | None:
        return self.live.transcript.item(self._probes.get(step.number, 0))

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
        self._client.pipeline.feed(Tick(now()))
        for number in self.sockets.numbers():
            await self.sockets.close(number)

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
            await self._send(step, connection)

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
        if connection.is_open and log.gaps and log.welcome is None:
            opened = self.live.transcript.connections[log.number]
            await self._waiter.until(lambda: bool(opened.welcome) or not connection.is_open)

    async def _close_vanished(self, bind: Transmission) -> None:
        """A HAR shows no closes, but a connection that never speaks again has left its session."""
        for number in self.sockets.numbers():
            log = self._recorded.connections[number]
            if log.end_unknown and log.traffic[-1].number < bind.number:
                await self.sockets.close(number)
                await asyncio.sleep(_SETTLE_SECONDS)

    async def _send(self, step: Transmission, connection: Connection) -> None:
        send, note = self.script.send(step), partial(self._note, "session", step=step)
        try:
            prepared = await self.sessions.prepare(send, connection, note)
            text, change = await self._guard.admit(prepared, connection)
        except SkippedError as reason:
            self._note("skipped", f"skipped {step.label}: {reason}", step)
            self._progress(f"skipped {step.label}: {reason}", 0)
            return
        if prepared is not send and send.reply is None:
            change = "it was given a project, so that it would not resume the latest session"
        if change:
            self.altered[step.number] = change
            note(f"{step.label} was not sent as recorded: {change}")
        await self.live.send(connection, text, send.as_text, step, send.deliberate)

    def _receive(self, connection: Connection, entry: LinkedEntry, push: Message | None) -> bool:
        if isinstance(event := entry.event, Control) and event.op == "ping":
            self.pacer.saw_ping(event.connection, event.at)
        if push is None or (step := self.live.transcript.item(entry.number)) is None:
            return False
        self._guard.see(push)
        if (session := connection.session) and not self._guard.may_use(session):
            connection.session = None
            self._spawn(connection.close(1000, "not the replay's session"))
            message = (
                f"the Brain bound the connection to session {clip(session)}, which is not one of "
                "this run's, so it was closed; see --in-place"
            )
            self.notes.append(Difference("session", message, connection.number))
        reaction = step.role == "push" and self._reactions.on_push(step, connection)
        return reaction if isinstance(reaction, bool) else bool(self._spawn(reaction))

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
