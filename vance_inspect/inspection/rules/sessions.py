"""The life of a session across connections: who holds it, under which profile, and its logout."""

from vance_inspect.inspection.connection import Connection, Step
from vance_inspect.inspection.deadlines import Timer
from vance_inspect.inspection.findings import Family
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

_LOGOUT_MS = 5000
_TAKEOVER_MS = 3000
"""How long after a bind the close of the replaced connection may arrive."""


def check_bound(connection: Connection, reply: Step, session_id: str) -> None:
    """A bind has succeeded."""
    session, message = connection.world.session(session_id), reply.message
    if message.type == "session-create" or message.data.get("sessionCreated") is True:
        session.profile, session.logout = connection.profile, None
    elif session.logout:
        text = f"Session {clip(session_id)} was resumed although #{session.logout} logged it out."
        connection.accuse(RESURRECTED, reply, text, related=[session.logout])
        session.logout = None
    elif session.profile and connection.profile and session.profile != connection.profile:
        text = f"A {quote(session.profile)} session was resumed as {quote(connection.profile)}."
        connection.drift(OTHER_PROFILE, reply.entry, text, "brain")
    if connection.user and not connection.closed:
        rival = session.holders.get(connection.user)
        session.holders[connection.user] = connection
        if rival and rival is not connection:
            _watch_rival(connection, rival, reply, session_id)


def _watch_rival(connection: Connection, rival: Connection, reply: Step, session_id: str) -> None:
    def judge() -> None:
        unchanged = rival.last_gap == seen and not rival.altered.get("session")
        if unchanged and rival.session == session_id == connection.session:
            who = clip(connection.user or "")
            text = f"{who} is bound to {clip(session_id)} here and on another open connection."
            connection.flag(BOUND_TWICE, reply.entry, text, "brain", because=rival.lapsed)

    # Each clock vouches that its own connection is still open.
    def ask_rival() -> None:
        rival.clock.at(rival.clock.now, judge)

    seen = rival.last_gap
    if seen >= 0:
        connection.clock.at(connection.clock.now + _TAKEOVER_MS, ask_rival)


class Logout:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._step: Step | None = None
        self._timer: Timer | None = None

    def sent(self, step: Step) -> None:
        connection = self._connection
        self._step = step
        if connection.blocker:
            return  # The Brain has yet to read it.
        connection.world.session(connection.session).logout = step.entry.number
        self._timer = connection.clock.at(connection.clock.now + _LOGOUT_MS, self._still_open)

    def refused(self) -> None:
        self._step = self._connection.world.session(self._connection.session).logout = None
        if self._timer:
            self._timer.cancel()

    def forbids(self, step: Step) -> bool:
        """Flag a client frame that comes after logout."""
        if self._step is None:
            return False
        message = f"{clip(step.message.type or 'A frame')} was sent after logout."
        related = [self._step.entry.number]
        self._connection.accuse(AFTER_LOGOUT, step, message, related=related)
        return True

    def _still_open(self) -> None:
        if self._step:
            message = "The Brain has not closed the connection 5 s after logout."
            self._connection.flag(STILL_OPEN, self._step.entry, message, "brain")
            # A client that has logged out has no lease to keep.
            self._connection.session = None
