"""Playing the client's side of a recording, step by step."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

from vance_inspect.client.connection import Connection, now
from vance_inspect.client.login import Identity
from vance_inspect.client.target import Target
from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import clip, duration
from vance_inspect.recording.events import Close, Event, Handshake, Tick
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.client.options import Options, Progress
from vance_inspect.replay.client.reactions import Reactions
from vance_inspect.replay.client.rest import RestWriter
from vance_inspect.replay.client.sessions import Sessions
from vance_inspect.replay.client.upgrade import upgrade_request
from vance_inspect.replay.client.waiting import Waiter
from vance_inspect.replay.compare.comparison import Difference, Kind
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript

TIMEOUTS_IN_A_ROW = 3
"""After so many, a connection is given up."""
_SETTLE_SECONDS = 0.1


class Player:
    def __init__(
        self,
        recorded: Transcript,
        target: Target,
        identities: dict[str | None, Identity],
        rest: RestWriter,
        live: LiveRun,
        options: Options,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.notes: list[Difference] = []
        self._recorded, self._target, self._identities = recorded, target, identities
        self._rest, self._live, self._options = rest, live, options
        self._on_progress = on_progress
        self._connections: dict[int, Connection] = {}
        self._waiter = Waiter(live, options.timeout, lambda step: self._is_open(step.connection))
        self._sessions = Sessions(recorded, live, self._waiter, self._note)
        self._reactions = Reactions(recorded.traffic, live, options.speed)
        self._passed: list[Transmission] = []
        """The Brain's recorded steps since the client's last."""
        self._timeouts: Counter[int] = Counter()
        self._tasks: set[asyncio.Task[object]] = set()
        self._failure: asyncio.Future[object] = asyncio.Future()
        self._done, self._total = 0, sum(step.by_client for step in recorded.traffic)

    async def play(self) -> None:
        playing = self._spawn(self._play_all())
        try:
            await asyncio.wait([playing, self._failure], return_when=asyncio.FIRST_COMPLETED)
            (self._failure if self._failure.done() else playing).result()
        finally:
            for task in self._tasks:
                task.cancel()
            for connection in self._connections.values():
                connection.abort()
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
        previous, played_at = self._recorded.traffic[0], 0.0
        clock = asyncio.get_running_loop().time
        for step in self._recorded.traffic:
            if (
                step.connection.opening is None
                and step is step.connection.traffic[0]
                and step.role != "write"
            ):
                await self._catch_up(previous)
                await self._open(step.connection)  # An excerpt that begins in mid-connection.
            if not step.by_client:
                self._waiter.expect(step, previous.at)
                self._passed.append(step)
                continue
            if step.role == "close":
                self._expect_late_replies(step.connection)
            await self._catch_up(previous)
            if (pause := played_at + self._pause(previous, step) - clock()) > 0:
                await asyncio.sleep(pause)
            self._done += 1
            self._progress(step.label, step)
            previous, played_at = step, clock()
            await self._play(step)
        for log in self._recorded.connections.values():
            if log.close is None:
                self._expect_late_replies(log)
        await self._catch_up(previous)
        self._live.add(Tick(now()))
        for connection in self._connections.values():
            await connection.close()

    def _pause(self, previous: Transmission, step: Transmission) -> float:
        gap = max(step.at - previous.at, 0) / 1000
        # Nothing confirms a notice or a close, and another connection could overtake it.
        unconfirmed = (
            previous.role in ("notice", "close") and previous.connection is not step.connection
        )
        settle = min(gap, _SETTLE_SECONDS) if unconfirmed else 0
        return max(settle, gap / self._options.speed if self._options.speed else 0)

    def _expect_late_replies(self, log: ConnectionLog) -> None:
        for step in log.traffic:
            if step.role == "request" and step.answer is None:
                self._waiter.expect_late_reply(step, (log.until - step.at) / 1000)

    async def _catch_up(self, previous: Transmission) -> None:
        missed = await self._waiter.catch_up(
            lambda step: self._progress(_waiting_for(step), step, waiting=True)
        )
        for step in missed:
            waited = duration(self._options.timeout * 1000)
            self._note("timeout", f"gave up {_waiting_for(step)}, with a timeout of {waited}", step)
        silent = {step.connection.number for step in missed}
        self._timeouts.update(silent)
        if previous.connection.number not in silent and self._live.is_answered(previous):
            del self._timeouts[previous.connection.number]
        for step in self._passed:
            if "calls-tool" in step.traits:
                self._reactions.pass_over(step)
            elif step.role == "close":  # The Brain's. What follows counts on its being closed.
                await self._connections[step.connection.number].close()
        self._passed.clear()
        for number in silent:
            if self._timeouts[number] >= TIMEOUTS_IN_A_ROW:
                await self._connections[number].close(1000, "replay timed out")

    async def _play(self, step: Transmission) -> None:
        event, connection = step.event, self._connections.get(step.connection.number)
        if isinstance(event, Handshake):
            await self._open(step.connection)
        elif step.role == "write":
            await self._write(step)
        elif connection is None or not connection.is_open:
            return
        elif isinstance(event, Close):
            await connection.close(event.code, event.reason)
        elif step.role == "reaction":
            await self._reactions.play(step, connection)
        else:
            if step.binds:
                await self._close_vanished(step)
            await self._sessions.play(step, connection)

    async def _write(self, step: Transmission) -> None:
        reason = await self._rest.send(step) if self._options.rest else "--rest is not given"
        if reason:
            self._note("skipped", f"skipped the REST write {step.label}: {reason}", step)

    async def _open(self, log: ConnectionLog) -> None:
        hello, identity = log.hello, self._identities.get(log.user)
        if log.status == 401 or identity is None:
            # The bad token is the bug. It has no signature left, so it stays bad.
            token, tenant = hello.token, self._target.named_tenant or hello.tenant or "default"
            message = "the Brain refused this token, so it is sent as recorded"
            self._note("credentials", message, log.traffic[0])
        else:
            token, tenant = identity.token, identity.tenant
        url, headers = upgrade_request(log, self._target.socket_url(tenant), token)
        first = not self._connections
        connection = self._connections[log.number] = Connection(
            self._target,
            self._receive,
            number=log.number,
            timeout=self._options.timeout,
            ping_prefix="replay-ping-",
        )
        deflate = "permessage-deflate" in hello.headers.get("sec-websocket-extensions", "")
        answer = await connection.open(url, headers, deflate=deflate)
        if connection.is_open:
            self._spawn(connection.run())
            if log.welcome is None and log.gaps:
                opened = self._live.transcript.connections[log.number]
                await self._waiter.until(lambda: bool(opened.welcome) or not connection.is_open)
        elif answer.status is None and first:
            raise self._target.unreachable(answer.error or "")
        elif answer.status == 401 and log.status != 401 and identity:
            who = clip(identity.user or log.user or "the user")
            raise InspectError(
                f"{self._target.base} refused the token of {who} for tenant {clip(tenant)} (401): "
                "it has expired, is a refresh token, or is another Brain's or tenant's"
            )
        elif first and answer.status not in (400, log.status):
            raise InspectError(f"{url} answered the upgrade with {answer.status}; is that a Brain?")

    async def _close_vanished(self, bind: Transmission) -> None:
        """A HAR shows no closes, but a connection that never speaks again has left its session."""
        for number, connection in list(self._connections.items()):
            log = self._recorded.connections[number]
            if connection.is_open and log.end_unknown and log.traffic[-1].position < bind.position:
                await connection.close()
                await asyncio.sleep(_SETTLE_SECONDS)

    def _receive(self, event: Event) -> None:
        step = self._live.add(event)
        if step and step.role == "push":
            connection = self._connections[step.connection.number]
            if reaction := self._reactions.on_push(step, connection):
                self._spawn(reaction)

    def _is_open(self, log: ConnectionLog) -> bool:
        return log.number in self._connections and self._connections[log.number].is_open

    def _progress(self, text: str, step: Transmission, *, waiting: bool = False) -> None:
        place = f" on connection {step.connection.number}" if step.connection.number else ""
        self._on_progress(Progress(self._done, self._total, text + place, waiting))

    def _note(self, kind: Kind, message: str, step: Transmission) -> None:
        self.notes.append(Difference(kind, message, step.connection.number or None, step.number))


def _waiting_for(step: Transmission) -> str:
    if step.role == "reply" and step.cause:
        return f"waiting for the reply to {step.cause.label}"
    return f"waiting for {step.label}"
