"""Reconnect loops: a client that is refused repeatedly, or two that keep taking one session."""

from dataclasses import dataclass, field

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Session
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.recovery.watcher import Interruptions
from vance_inspect.inspection.rules.closing import is_takeover
from vance_inspect.inspection.rules.handshake import at_fault
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.handshake import Hello
from vance_inspect.protocol.text import clip, duration
from vance_inspect.recording.events import Close, Handshake, outcome_is_planted

SPAN_MS = 30_000
_BACKING_OFF = 1.2
"""How much longer than its first wait a later one must be, to be more than chance."""

rule = Family("Connection and session")

RETRY_LOOP = rule(
    "retry-loop",
    "warning",
    "Three handshakes of one user and profile failed within 30 s, and the client did not both log "
    "in between them and back off.",
    "A browser cannot read the status of a refused upgrade, so it goes on retrying.",
    "Fix the cause of the refusals, and have the client check its login over REST when an "
    "upgrade fails.",
)
TAKEOVER_LOOP = rule(
    "takeover-loop",
    "warning",
    "One session was taken over three times within 30 s.",
    "Each takeover closes the other client, which reconnects and takes the session back.",
    "Stop one of the clients. A client that is closed with 1008 should not resume with "
    "`takeover` by itself.",
)


@dataclass(slots=True)
class _RetrySeries:
    attempts: list[tuple[int, float]] = field(default_factory=list)
    finding: Finding | None = None
    first_wait_ms: float | None = None
    logins: int = 0
    """How many of the latest attempts in a row had a login since the one before."""

    @property
    def backs_off(self) -> bool:
        """The client logs in between its attempts, and backs off."""
        wait = self.attempts[-1][1] - self.attempts[-2][1]
        return self.logins >= 2 and wait > (self.first_wait_ms or 0) * _BACKING_OFF

    @property
    def span(self) -> str:
        return duration(self.attempts[-1][1] - self.attempts[0][1])


class Loops(Watcher):
    wants = ("handshake", "close")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._loops: Window[Session | tuple[str | None, ...], _RetrySeries] = self.shared(
            lambda: Window(SHARED_WINDOW)
        )
        """Takeovers by session; refusals by tenant, user and profile."""

    def observe(self, linked: LinkedEvent) -> None:
        event, connection = linked.event, self.connection
        if isinstance(event, Handshake) and connection.hello:
            self._handshake(linked, event, connection.hello)
        elif isinstance(event, Close) and is_takeover(connection, event):
            self._takeover(linked, connection.session)

    def gap(self, hides: frozenset[str]) -> None:
        # A handshake may have ended a loop, and a login may have excused it.
        if self.connection.hello is None or "handshakes" in hides or hides == {"calls"}:
            for key in [key for key in self._loops if isinstance(key, tuple)]:
                del self._loops[key]

    def _handshake(self, linked: LinkedEvent, event: Handshake, hello: Hello) -> None:
        key = (hello.tenant, hello.user, hello.profile)
        if event.status == 101:
            self._loops.pop(key, None)
        elif outcome_is_planted(event) and not at_fault(hello, event):
            return  # To keep trying through a planted outage is right.
        elif loop := self._count_attempt(
            key, linked, self.peer(Interruptions).clients.last_login(key[1])
        ):
            who = clip(f"{hello.user or 'an unknown user'} ({hello.profile})")
            blame = at_fault(hello, event)
            advice = "The client keeps retrying while it cannot reach the Brain."
            if blame == "client":
                advice = "The client retries with a request that is refused each time."
            if blame == "client" and hello.profile == "web":
                advice += (
                    " A browser cannot see the status, so it has to check its login over REST."
                )
            message = f"Three handshakes of {who} failed within {loop.span}. {advice}"
            related = [number for number, _ in loop.attempts]
            loop.finding = self.report.flag(RETRY_LOOP, linked, message, blame, related=related)

    def _takeover(self, close: LinkedEvent, session: Session) -> None:
        if session.id is None or self.report.alterations.behind("session", close.at):
            return
        if loop := self._count_attempt(session, close):
            message = (
                f"Session {clip(session.id)} changed hands three times within {loop.span}: "
                f"connections of {clip(self.connection.user or 'one user')} keep taking it from "
                "each other, as when two clients both reconnect with takeover."
            )
            related = [n for n, _ in (*loop.attempts, *filter(None, [session.last_takeover]))]
            loop.finding = self.report.flag(
                TAKEOVER_LOOP, close, message, "client", related=related
            )

    def _count_attempt(
        self, key: Session | tuple[str | None, ...], attempt: LinkedEvent, last_login: int = 0
    ) -> _RetrySeries | None:
        """Count an attempt. Returns the loop at the attempt that makes it one."""
        loop = self._loops.get(key) or _RetrySeries()
        recent = [earlier for earlier in loop.attempts[-2:] if attempt.at - earlier[1] <= SPAN_MS]
        loop = self._loops.put(key, loop if recent else _RetrySeries())
        if recent:
            loop.logins = loop.logins + 1 if last_login > recent[-1][0] else 0
            loop.first_wait_ms = loop.first_wait_ms or attempt.at - recent[-1][1]
        loop.attempts = [*recent, (attempt.number, attempt.at)]
        if loop.finding:
            self.ledger.link(loop.finding, attempt.number)
            return None
        return loop if len(loop.attempts) == 3 and not loop.backs_off else None
