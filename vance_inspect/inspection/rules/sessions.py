"""Checks a session across connections: who has bound it, under which profile, and its logout."""

from dataclasses import dataclass
from functools import partial

from vance_inspect.conversation.connection import creates_session
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Session
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.limits import in_words
from vance_inspect.inspection.reporter import Reporter
from vance_inspect.inspection.rules.closing import is_takeover
from vance_inspect.inspection.rules.keep_alive import KeepAlive
from vance_inspect.inspection.rules.reading import BrainReading
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher, Watchers
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Close

rule = Family("Connection and session", "session")

AFTER_LOGOUT = rule(
    "frame-after-logout",
    "error",
    "The client sent a frame after `logout`.",
    "The Brain is closing the connection and will not handle it.",
    "Stop the ping timer and every other sender before logging out.",
)
STILL_OPEN = rule(
    "open-after-logout",
    "warning",
    "The connection is still open 5 s after `logout`.",
    "The client waits for a close that does not come.",
    "The Brain has to close the client's socket. With several pods, the shipped one closes only "
    "the tunnel between them; on one pod, look for what holds up its logout handler.",
)
RESURRECTED = rule(
    "resumed-after-logout",
    "error",
    "A session was resumed with success after its `logout`.",
    "The user believes that it has ended.",
    "The Brain must answer such a resume with 404.",
)
BOUND_TWICE = rule(
    "session-bound-twice",
    "error",
    "One user has bound a session on two connections, and both stay open.",
    "Pushes and tool calls reach only one of them. With several pods, a takeover closes only the "
    "tunnel: the old connection is unbound and is not told, so its next command gets 403.",
    "The Brain must refuse the second bind with 409, or close the first connection.",
)
OTHER_PROFILE = rule(
    "resumed-under-other-profile",
    "drift",
    "A session was resumed under another profile than it was created with.",
    "The spec wants 409; the shipped Brain checks only in `session-bootstrap`, and may then offer "
    "tools that this client cannot run.",
    "Resume with the kind of client that created the session.",
)

_TAKEOVER_MS = 3000
"""How long after a bind the close of the replaced connection may arrive."""


@dataclass(slots=True)
class _Replacement:
    """The same user has bound this connection's session on a newer connection."""

    newer: "SessionLife"
    reply: LinkedEvent
    finding: Finding | None = None


class SessionLife(Watcher):
    wants = (*FROM_CLIENT, "binds", "error", "close")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._logout: LinkedEvent | None = None
        self._logouts: Window[Session, tuple[LinkedEvent, Reporter]] = self.shared(
            lambda: Window(SHARED_WINDOW)
        )
        self._replaced: _Replacement | None = None

    def observe(self, frame: LinkedEvent) -> None:
        if isinstance(frame.event, Close):
            self._closed(frame.event)
            return
        session, logout = self.connection.session, self._logout
        if frame.sender == "client" and logout and not logout.refused:
            # A client still pings and answers tools while its logout waits for the turn.
            routine = frame.role == "reaction" or "keep-alive" in frame.traits
            if not (routine and session.busy):
                message = f"{clip(frame.type or 'A frame')} was sent after logout."
                self.report.accuse(AFTER_LOGOUT, frame, message, related=[logout.number])
            return
        if frame.role == "reply" and "binds" in frame.traits and session.id:
            self._bound(frame, session)
        for settled in frame.settles:
            if "ends-session" in settled.traits and session.id:
                self._logged_out(settled, session)

    def _logged_out(self, logout: LinkedEvent, session: Session) -> None:
        limit = self.limits.logout

        def still_open(was_busy: bool) -> None:
            if logout.refused or self.report.overdue(logout):
                return
            if was_busy or session.busy:
                self.clock.after(1000 * limit, partial(still_open, bool(session.busy)))
            else:
                message = (
                    f"The Brain has not closed the connection {in_words(limit)} after logout. Its "
                    "handler may be stuck, or the session lives on another pod and only the tunnel "
                    "to that pod was closed."
                )
                self.report.flag(STILL_OPEN, logout, message, "brain")

        self._logout = logout
        blocker = self.peer(BrainReading).blocker()
        if blocker in (None, logout):  # Else the Brain has yet to read it.
            self._logouts.put(session, (logout, self.report))
            self.clock.after(1000 * limit, partial(still_open, False))

    def _bound(self, reply: LinkedEvent, session: Session) -> None:
        connection, self._replaced = self.connection, None
        logout, report = self._logouts.pop(session, (None, self.report))
        if reply.request and not (reply.request.action or reply.action):
            self.report.alterations.bound_afresh()
        if creates_session(reply):
            pass
        elif logout and not logout.refused and session.last_gap <= logout.number:
            name = clip(session.id or "")
            text = f"Session {name} was resumed although #{logout.number} logged it out."
            cause = report.overdue(logout)  # The Brain may never have handled it.
            self.report.accuse(RESURRECTED, reply, text, related=[logout.number], because=cause)
        elif session.profile and connection.profile and session.profile != connection.profile:
            text = f"A {quote(session.profile)} session was resumed as {quote(connection.profile)}."
            self.report.drift(OTHER_PROFILE, reply, text, "brain")
        same_user = (c for c in reversed(session.connections) if c.user == connection.user)
        if connection.user and (older := next((c for c in same_user if c is not connection), None)):
            self._watch_older(self.peer(SessionLife, older), reply)

    def _watch_older(self, older: "SessionLife", reply: LinkedEvent) -> None:
        replaced = older._replaced = _Replacement(self, reply)

        def judge() -> None:
            if older._replaced is replaced:
                older.flag_replaced()

        # A closed connection's clock has stopped, so both must be open for `judge` to run.
        def ask_older() -> None:
            older.clock.after(0, judge)

        self.clock.after(_TAKEOVER_MS, ask_older)

    def flag_replaced(self) -> Finding | None:
        """Flag, once, that this connection is still open although a newer one has its session."""
        if (replaced := self._replaced) is None or replaced.finding:
            return replaced.finding if replaced else None
        newer, reply, session = replaced.newer, replaced.reply, self.connection.session
        both = self.connection in session.connections and newer.connection in session.connections
        if not both or self.report.alterations.behind("session", reply.at):
            return None
        who, name = clip(self.connection.user or ""), clip(session.id or "")
        old = f"connection {self.connection.number}"
        if reply.request and reply.request.message.data.get("takeover") is True:
            text = (
                f"{who} has taken {name} over, but the Brain has neither closed {old} nor told it. "
                "With several pods, a takeover closes only the tunnel and leaves it unbound."
            )
        else:
            text = f"{who} is bound to {name} here and on {old}, which is still open."
        cause = self.peer(KeepAlive).lapsed
        replaced.finding = newer.report.flag(BOUND_TWICE, reply, text, "brain", because=cause)
        return replaced.finding

    def _closed(self, close: Close) -> None:
        """A refusal may come just before the close that the takeover brings about."""
        replaced = self._replaced
        in_time = replaced and close.at - replaced.reply.at < _TAKEOVER_MS
        if replaced and replaced.finding and in_time and is_takeover(self.connection, close):
            self.ledger.withdraw(replaced.finding)
