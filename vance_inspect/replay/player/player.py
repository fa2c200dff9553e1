"""The one Player. It plays a Plan step by step, within the sessions that it makes for itself."""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Container
from dataclasses import dataclass
from functools import partial

from vance_inspect.client.client import Client
from vance_inspect.client.clock import Clock
from vance_inspect.client.connection import Connection
from vance_inspect.client.login import Logins
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.limits import chosen_deadlines, valid_deadlines
from vance_inspect.inspection.pipeline import Pipeline, Sink
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.text import clip, duration
from vance_inspect.recording.events import Control, Http, Tick
from vance_inspect.recording.redaction import Redactor
from vance_inspect.replay.compare.comparison import Difference, Kind
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.periods import Period
from vance_inspect.replay.plan import (
    SETTLE_SECONDS,
    Answer,
    Closed,
    Connect,
    Disconnect,
    Moment,
    Pause,
    Plan,
    Send,
    Step,
    is_read,
)
from vance_inspect.replay.player.guard import Guard, SkippedError
from vance_inspect.replay.player.live import LiveRun
from vance_inspect.replay.player.pacing import Pacer
from vance_inspect.replay.player.rate import RateLimit
from vance_inspect.replay.player.reactions import Reactions
from vance_inspect.replay.player.rest import RestCaller
from vance_inspect.replay.player.sessions import SessionProvider
from vance_inspect.replay.player.users import Users
from vance_inspect.replay.player.waiting import Awaited, Waiter
from vance_inspect.replay.traffic import Transmission

_TIMEOUTS_IN_A_ROW = 3
"""After so many, a connection is given up."""
_NOTES = 1000
"""So many of each kind are kept."""


@dataclass(frozen=True)
class Played:
    numbers: dict[int, int]
    """By step: the event that it sent, or that it waited for."""
    findings: list[Finding]
    notes: list[Difference]
    """Where the play departed from the plan. `a` is the step."""

    @property
    def skipped(self) -> dict[int, str]:
        return {note.a: note.message for note in self.notes if note.kind == "skipped" and note.a}


async def play(
    plan: Plan,
    logins: Logins,
    options: Options,
    on_entry: Sink = lambda entry: None,
    *,
    rate: RateLimit | None = None,
    clock: Clock | None = None,
) -> Played:
    """Play the plan, and wait until each open request is answered or has a finding."""
    player = Player(plan, logins, options, on_entry, rate=rate, clock=clock)

    async def await_answers() -> None:
        sent = filter(None, map(player.live.twin, player.live.numbers))
        owed = [s for s in sent if s.role == "request" or "ends-session" in s.traits]
        await player.await_outcomes(owed)

    return await player.play(before_close=await_answers)


class Player:
    """`on_entry` gets each entry of the run, redacted."""

    def __init__(
        self,
        plan: Plan,
        logins: Logins,
        options: Options,
        on_entry: Sink = lambda entry: None,
        on_progress: Callable[[Progress], None] = lambda progress: None,
        *,
        rate: RateLimit | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.notes: list[Difference] = []
        self.altered: dict[int, str] = {}
        """Why a frame was not sent as it was planned."""
        self.probes: dict[int, int] = {}
        """By step: the live `ping` that was sent behind it."""
        self._plan, self._options, self._on_progress, self._rate = plan, options, on_progress, rate
        deadlines = {**valid_deadlines(plan.deadlines), **chosen_deadlines()}
        pipeline = Pipeline(redactor=Redactor((), options.keep_bodies), deadlines=deadlines)
        ids = IdMap(options.names)
        self.client = client = Client(
            logins, pipeline, self._receive, timeout=options.timeout, prefix="replay-", clock=clock
        )
        self.live = live = LiveRun(client, ids)
        pipeline.sinks += [live.add, on_entry]
        self.users, self._guard = Users(client, options.timeout), Guard(client, ids, options)
        self.rest = RestCaller(live, self.users, self._guard, options.timeout)
        self.sessions = SessionProvider(client, self._guard, ids, options, plan.project)
        self._reactions = Reactions(plan, live)
        self._waiter = Waiter(live, options.timeout, self._reactions.awaited)
        self.pacer = Pacer(live, self._waiter, options.pace, self._progress)
        self._passed: list[Step] = []
        """The steps whose waits are due before the next action."""
        self._previous = Step(0, 0, None, at=plan.steps[0].at if plan.steps else 0)
        self._played_at = 0.0
        self._noted: Counter[Kind] = Counter()
        self._timeouts: Counter[int] = Counter()
        self._done, self._total = 0, sum(step.action is not None for step in plan.steps)

    async def play(
        self, probed: Container[int] = (), before_close: Callable[[], Awaitable[None]] | None = None
    ) -> Played:
        """A `ping` follows each step in `probed`. `before_close` runs before the connections close.

        Raises InspectError if the target cannot be reached, or refuses the credentials.
        """
        try:
            await self.users.log_in(self._plan)
            self.live.ids.people = self.users.renamed
            for step in self._plan:
                if isinstance(step, Period):
                    await self._catch_up(step.at)
                    self.pacer.begin(step)
                else:
                    await self._take(step, probe=step.number in probed)
            await self._catch_up(math.inf)
            if before_close:
                await before_close()
            self.client.pipeline.feed(Tick(self.client.clock.now()))
            for connection in self.client.connections:
                await connection.close()
            self.client.check()
        finally:
            keep, delete = self._options.keep_sessions, self._options.delete_sessions
            await self.client.close(end_sessions=not keep, delete=delete)
        return Played(self.live.numbers, self.live.outcome.findings(), self.notes)

    async def await_outcomes(self, sent: Collection[Transmission], silence: float = 0) -> None:
        """Wait until each live frame is answered or flagged, or its connection has ended."""

        def is_settled(item: Transmission) -> bool:
            is_open = self.client.connection(item.connection.number)
            return bool(item.answer or item.number in self.live.flagged or not is_open)

        began = self.client.clock.now()
        for item in sent:
            if not is_settled(item):
                self._progress(f"waiting for the outcome of {item.label}", item.connection.number)
                await self._waiter.until(partial(is_settled, item), began, silence)

    async def _take(self, step: Step, *, probe: bool) -> None:
        self._waiter.expect(step)
        self._passed.append(step)
        if step.action is None and all(isinstance(wait, Awaited) for wait in step.after):
            return
        waited = any(each.after for each in self._passed)
        await self._catch_up(step.at)
        await self._keep_time(step)
        if step.action is None:
            return
        if self._rate:
            await self._rate.admit(self.client.clock, wait=waited or type(step.action) is Connect)
        self._done += 1
        self._progress(step.label, step.connection)
        self._previous, self._played_at = step, self.client.clock.now()
        await self._act(step)
        self.pacer.played(step)
        twin, connection = self.live.twin(step.number), self.client.connection(step.connection)
        if twin and connection and "ends-session" in twin.traits:
            connection.withhold_pings(math.inf)  # No frame may follow it.
        elif connection and probe:
            self.probes[step.number] = self.live.next_number
            await connection.ping()
        if twin and "blocks-reading" in twin.traits and (missed := self.live.missed_place(step)):
            self._note("timing", missed, step)

    async def _catch_up(self, at: float) -> None:
        """Wait for what the Brain was to send, and the time that had to pass, by this moment."""
        missed = await self._waiter.catch_up(partial(self._progress, waiting=True))
        await self.pacer.hold_until(at)
        for step, purpose in missed:
            self._note_timeout(purpose, step)
        silent = {step.connection for step, _ in missed}
        self._timeouts.update(silent)
        if self._previous.connection not in silent and self.live.is_answered(self._previous.number):
            del self._timeouts[self._previous.connection]
        for step in self._passed:
            self._reactions.pass_over(step.number)
            for wait in step.after:
                if isinstance(wait, Closed) and at < math.inf:  # What follows counts on it.
                    await self._close(wait.connection)
        self._passed.clear()
        for number in silent:
            if self._timeouts[number] >= _TIMEOUTS_IN_A_ROW:
                await self._close(number, "replay timed out")

    async def _keep_time(self, step: Step) -> None:
        clock, previous, speed = self.client.clock, self._previous, self._options.speed
        for wait in step.after:
            if isinstance(wait, Pause):
                await clock.sleep(wait.seconds)
            elif isinstance(wait, Moment) and not await self.pacer.reach(wait):
                self._note_timeout(f"waiting for the turn's {wait.sign}", step)
        await self.pacer.take_place(step, previous.at)
        gap = max(step.at - previous.at, 0) / 1000
        pause, sent = gap / speed if speed else 0, self.live.twin(previous.number)
        # Nothing confirms a notice or a close, and another connection could overtake it.
        if sent and sent.role in ("notice", "close") and previous.connection != step.connection:
            pause = max(pause, min(gap, SETTLE_SECONDS))
        if (left := pause - (clock.now() - self._played_at) / 1000) > 0:
            await clock.sleep(left)

    async def _act(self, step: Step) -> None:
        connection = self.client.connection(step.connection)
        match step.action:
            case Connect() as connect:
                await self._connect(step, connect)
            case Http() as call:
                await self._call(step, call)
            case Answer(call_number):
                await self._reactions.answer(call_number)
            case Disconnect(code, reason) if connection:
                self.live.numbers[step.number] = self.live.next_number
                await connection.close(code, reason)
            case Send(opener=opener) as send if connection:
                if opener is None or opener in self.live.numbers:
                    await self._send(step, send, connection)

    async def _connect(self, step: Step, connect: Connect) -> None:
        if connect.was_refused:
            message = "the Brain refused this token, so it is sent as recorded"
            self._note("credentials", message, step)
        connection = await self.users.connect(connect, step.connection)
        log = self.live.transcript.connections[step.connection]
        self.live.numbers[step.number] = log.traffic[0].number
        if connect.awaits_welcome:
            await self._waiter.until(lambda: log.welcome or not connection.is_open)

    async def _call(self, step: Step, call: Http) -> None:
        allowed = self._options.rest or is_read(call)
        reason = await self.rest.send(step.number, call) if allowed else "--rest is not given"
        if reason:
            what = "the call" if is_read(call) else f"the REST write {step.label}"
            self._note("skipped", f"skipped {what}: {reason}", step)

    async def _send(self, step: Step, send: Send, connection: Connection) -> None:
        note = partial(self._note, "session", step=step)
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
        await self.live.send(connection, send, text, step.number)

    async def _close(self, number: int, reason: str = "") -> None:
        if connection := self.client.connection(number):
            await connection.close(1000, reason)

    def _receive(
        self, connection: Connection, entry: LinkedEntry, push: DecodedMessage | None
    ) -> bool:
        if isinstance(event := entry.event, Control) and event.op == "ping":
            self.pacer.saw_ping(event.connection, event.at)
        if push is None or (item := self.live.transcript.item(entry.number)) is None:
            return False
        self._guard.see(push)
        if (session := connection.session) and not self._guard.may_use(session):
            connection.session = None
            self.client.spawn(connection.close(1000, "not the replay's session"))
            message = (
                f"the Brain bound the connection to session {clip(session)}, which is not one of "
                "this run's, so it was closed; see --in-place"
            )
            self.notes.append(Difference("session", message, connection.number))
        return item.role == "push" and self._reactions.on_push(item, connection)

    def _progress(
        self, text: str, connection: int, left: float | None = None, waiting: bool = False
    ) -> None:
        doing, comma, reason = text.partition(", as ")
        place = f" on connection {connection}" if connection else ""
        text = doing + place + comma + reason
        self._on_progress(Progress(self._done, self._total, text, waiting, left))

    def _note_timeout(self, purpose: str, step: Step) -> None:
        timeout = duration(self._options.timeout * 1000)
        self._note("timeout", f"gave up {purpose}, with a timeout of {timeout}", step)

    def _note(self, kind: Kind, message: str, step: Step) -> None:
        self._noted[kind] += 1
        if self._noted[kind] == _NOTES:
            message += "; later notes of this kind are left out"
        if self._noted[kind] <= _NOTES:
            number = step.number if step.number >= 0 else None
            self.notes.append(Difference(kind, message, step.connection or None, number))
