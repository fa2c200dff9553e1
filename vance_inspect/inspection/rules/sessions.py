"""The life of a session across connections: who holds it, under which profile, and its logout."""

from functools import partial

from vance_inspect.conversation.connection import creates_session
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Session
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.limits import in_words
from vance_inspect.inspection.reporter import Reporter
from vance_inspect.inspection.rules.keep_alive import KeepAlive
from vance_inspect.inspection.rules.reading import BrainReading
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher, Watchers
from vance_inspect.protocol.text import clip, quote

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
    "Look for what holds up the Brain's logout handler.",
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
    "One user is bound to a session on two connections, and both stay open.",
    "Pushes and tool calls reach only one of them.",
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


class SessionLife(Watcher):
    wants = (*FROM_CLIENT, "binds", "error")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._logout: LinkedEvent | None = None
        self._logouts: Window[Session, tuple[LinkedEvent, Reporter]] = self.shared(
            lambda: Window(SHARED_WINDOW)
        )

    def observe(self, frame: LinkedEvent) -> None:
        session, logout = self.connection.session, self._logout
        if frame.sender == "client" and logout and not logout.refused:
            # A client goes on with its duties while the Brain lets its logout wait for the turn.
            dutiful = frame.role == "reaction" or "keep-alive" in frame.traits
            if not (dutiful and session.busy):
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
                message = f"The Brain has not closed the connection {in_words(limit)} after logout."
                self.report.flag(STILL_OPEN, logout, message, "brain")

        self._logout = logout
        if self.peer(BrainReading).blocker() in (
            None,
            logout,
        ):  # Else the Brain has yet to read it.
            self._logouts.put(session, (logout, self.report))
            self.clock.after(1000 * limit, partial(still_open, False))

    def _bound(self, reply: LinkedEvent, session: Session) -> None:
        connection = self.connection
        logout, report = self._logouts.pop(session, (None, self.report))
        if reply.request and not (reply.request.action or reply.action):
            self.report.alterations.bound_afresh()
        if creates_session(reply):
            pass
        elif logout and not logout.refused and session.last_gap <= logout.number:
            name = clip(session.id or "")
            text = f"Session {name} was resumed although #{logout.number} logged it out."
            cause = report.overdue(logout)  # The Brain may never have got round to it.
            self.report.accuse(RESURRECTED, reply, text, related=[logout.number], because=cause)
        elif session.profile and connection.profile and session.profile != connection.profile:
            text = f"A {quote(session.profile)} session was resumed as {quote(connection.profile)}."
            self.report.drift(OTHER_PROFILE, reply, text, "brain")
        rivals = (c for c in reversed(session.connections) if c.user == connection.user)
        if connection.user and (rival := next((c for c in rivals if c is not connection), None)):
            self._watch_rival(self.peer(KeepAlive, rival), reply, session)

    def _watch_rival(self, rival: KeepAlive, reply: LinkedEvent, session: Session) -> None:
        def judge() -> None:
            both = (
                rival.connection in session.connections and self.connection in session.connections
            )
            if both and not rival.report.alterations.behind("session", reply.at):
                who, name = clip(self.connection.user or ""), clip(session.id or "")
                text = f"{who} is bound to {name} here and on another open connection."
                self.report.flag(BOUND_TWICE, reply, text, "brain", because=rival.lapsed)

        # Each clock vouches that its own connection is still open.
        def ask_rival() -> None:
            rival.clock.after(0, judge)

        self.clock.after(_TAKEOVER_MS, ask_rival)
