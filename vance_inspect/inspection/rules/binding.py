"""Which session a connection is bound to, and whether the client's frames fit that.

A client need not wait for the reply to its bind or unbind: the Brain will have settled that before
it looks at the next frame. Such frames wait in a queue here until the reply tells their state.
"""

from collections import deque

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.rules.sessions import Logout, check_bound
from vance_inspect.inspection.rules.waiting import REQUEST_MS
from vance_inspect.inspection.world import WINDOW
from vance_inspect.protocol.catalog import BINDS
from vance_inspect.protocol.text import clip, quote

rule = Family("Connection and session", "session")

UNBOUND = rule(
    "session-required",
    "error",
    "The client sent a command that needs a session while none was bound.",
    "The Brain answers 403 and does nothing.",
    "Bind first, and go on only if the bind's reply is no `error`.",
)
ALREADY_BOUND = rule(
    "session-already-bound",
    "error",
    "The client tried to bind a session while one was bound.",
    "The Brain answers 403, and the old session stays bound.",
    "Send `session-unbind` first.",
)
HARMLESSLY_UNBOUND = rule(
    "unbound-cleanup",
    "drift",
    "`session-unbind` or `intellij-mcp-register` was sent while no session was bound.",
    "The Brain answers 403; the shipped clients do this and ignore the answer.",
    "Send it only while bound.",
)
OTHER_SESSION = rule(
    "session-id-mismatch",
    "warning",
    "The envelope's `sessionId` is not the session that is bound.",
    "It is only a routing hint: one pod ignores it, several may misroute the frame.",
    "Update the id after every bind, or leave it out.",
)

_CHANGES = BINDS | {"session-unbind"}
_TOLERATED = ("session-unbind", "intellij-mcp-register")


class Binding(Watcher):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._known = connection.complete
        self._queue: deque[Step] = deque()
        """An open bind or unbind, and the frames behind it."""
        self._pushed: str | None = None
        """The session that the Brain's frames have named since that request."""
        self._change: int | None = None
        """The reply that set the present state."""
        self._refused: tuple[Step, Step] | None = None
        self._after_refusal: Finding | None = None
        self._former: deque[str] = deque(maxlen=20)
        self._logout = Logout(connection)

    def frame(self, step: Step) -> None:
        if step.sender == "brain":
            self._from_brain(step)
        elif not self._logout.forbids(step) and step.row and not step.message.bare:
            self._note_takeover(step)
            if self._queue and step.entry.event.at - self._queue[0].entry.event.at > REQUEST_MS:
                self.gap()  # Its outcome will never be known.
            if not self._queue:
                self._judge(step)
            elif len(self._queue) < WINDOW:
                self._queue.append(step)

    def gap(self) -> None:
        self._known, self._refused, self.connection.session = False, None, None
        self._queue.clear()

    def _from_brain(self, step: Step) -> None:
        message, connection = step.message, self.connection
        named, asked = message.session_id, step.asked
        if asked is not None or message.type in _CHANGES:
            request = asked.message.type if asked else message.type
            if request in _CHANGES and message.type in (request, "error"):
                self._outcome(step, request)
                return
            if request in _CHANGES:
                self.gap()
            if request == "logout" and message.type == "error":
                self._logout.refused()
        if named is None or (named == connection.session and self._known):
            if named is None and message.type == "welcome" and connection.session is None:
                self._known = connection.last_gap == 0 or self._known
        elif self._queue:
            step.entry.session = named
            self._pushed = self._pushed if named in self._former else named
        elif not self._known:
            self._known, connection.session = True, named
        elif connection.session and named not in self._former:
            self._mismatch(step, named)

    def _outcome(self, step: Step, request: str | None) -> None:
        connection, message, asked = self.connection, step.message, step.asked
        before = connection.session
        if message.type != "error":
            given = asked.message.text("sessionId") if asked else None
            bound = message.text("sessionId") or message.session_id or given or self._pushed
            connection.session = bound if request in BINDS else None
            self._known, self._refused = bound is not None or request not in BINDS, None
            if connection.session:
                if asked and not (asked.entry.action or step.entry.action):
                    connection.altered.pop("session", None)
                check_bound(connection, step, connection.session)
        elif request == "session-bootstrap" and (named := message.session_id or self._pushed):
            # Binding is a bootstrap's first step, and a later failure does not undo it.
            self._known, connection.session = True, before or named
        elif request in BINDS and asked and before is None:
            self._refused, self._after_refusal = (asked, step), None
        if before != connection.session:
            self._change = step.entry.number
            self._former.extend(filter(None, [before]))
        self._pushed = None
        if asked and asked in self._queue:
            self._release(asked)

    def _release(self, answered: Step) -> None:
        behind, self._queue = self._queue, deque()
        while behind.popleft() is not answered:
            pass
        while behind and not self._queue:
            self._judge(behind.popleft(), answered)
        self._queue.extend(behind)

    def _judge(self, step: Step, behind: Step | None = None) -> None:
        assert step.row is not None
        name, needs, bound = step.row.name, step.row.needs, self.connection.session
        if name in _CHANGES:
            self._queue.append(step)
        if not self._known:
            return
        if needs == "bound" and bound is None:
            self._unbound(step, name, behind)
        elif needs == "unbound" and bound is not None:
            message = f"{name} was sent while session {clip(bound)} is bound."
            self.connection.accuse(ALREADY_BOUND, step, message, related=self._since())
        elif bound is not None and step.message.session_id not in (None, bound):
            self._mismatch(step, step.message.session_id)
        if name == "logout" and bound is not None:
            self._logout.sent(step)

    def _unbound(self, step: Step, name: str, behind: Step | None) -> None:
        connection = self.connection
        if name in _TOLERATED:
            message = f"{name} was sent while no session is bound."
            connection.drift(HARMLESSLY_UNBOUND, step.entry, message, "client")
        elif self._refused is None:
            message = f"{name} needs a session, and none is bound."
            connection.accuse(UNBOUND, step, message, related=self._since())
        else:
            bind, refusal = self._refused
            message = (
                f"{name} needs a session, but the {bind.message.type} at #{bind.entry.number} was "
                f"refused with {quote(refusal.message.data.get('errorCode'))}. The client went on "
                "as if it had succeeded."
            )
            # A client that did not wait for the refusal could not have heeded it.
            cause = self._after_refusal or ((bind.flaw or refusal.flaw) if behind else None)
            related = [bind.entry.number, refusal.entry.number]
            finding = connection.accuse(UNBOUND, step, message, related=related, because=cause)
            self._after_refusal = cause or finding

    def _mismatch(self, step: Step, named: str | None) -> None:
        message = f"sessionId is {quote(named)}, but {quote(self.connection.session)} is bound."
        self.connection.accuse(
            OTHER_SESSION, step, message, path="sessionId", related=self._since()
        )

    def _note_takeover(self, step: Step) -> None:
        message, entry = step.message, step.entry
        if message.type in BINDS and (wanted := message.text("sessionId")):
            entry.session = wanted
            if message.data.get("takeover") is True:
                self.connection.world.session(wanted).last_takeover = (entry.number, entry.event.at)

    def _since(self) -> list[int]:
        return [self._change] if self._change else []
