"""Which session a connection is bound to.

A client need not wait for the reply to its bind or unbind: the Brain will have settled that before
it looks at the next frame. Such frames wait in a queue here until the reply shows their state.
"""

from collections import deque

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import WINDOW

_CHANGES = frozenset({"binds", "unbinds"})
_OUTCOME_MS = 30_000
"""After that, the outcome of a bind or unbind is taken to be lost."""


class Binding:
    def __init__(self, *, known: bool) -> None:
        self.known = known
        """If not, `session` being None proves nothing."""
        self.session: str | None = None
        self.changed = 0
        """The reply that set the present state."""
        self.changed_at = 0.0
        self.refusal: LinkedEvent | None = None
        """The `error` that left the connection unbound."""
        self.logout_sent = False
        self._queue: deque[LinkedEvent] = deque()
        """An open bind or unbind, and the frames behind it."""
        self._pushed: str | None = None
        """The session that the Brain's frames have named since that request."""
        self._former: deque[str] = deque(maxlen=20)
        self._unknown_since = 0

    def forget(self, number: int) -> None:
        self.known, self.refusal, self.session, self._unknown_since = False, None, None, number
        self._queue.clear()

    def from_client(self, frame: LinkedEvent) -> None:
        self.logout_sent |= "ends-session" in frame.traits
        if self._queue and frame.at - self._queue[0].at > _OUTCOME_MS:
            self.forget(frame.number)
        if not self._queue:
            frame.settles = self._settle(deque([frame]))
        elif len(self._queue) < WINDOW:
            self._queue.append(frame)

    def from_brain(self, frame: LinkedEvent) -> None:
        named, request = frame.message.session_id, frame.request
        asked = request or frame
        if not _CHANGES.isdisjoint(asked.traits):
            if frame.type in (asked.type, "error"):
                self._outcome(frame, asked)
                return
            self.forget(frame.number)
        if named is None:
            self.known |= "greets" in frame.traits and not (self.session or self._unknown_since)
        elif named == self.session and self.known:
            return
        elif self._queue:
            frame.session = named
            self._pushed = self._pushed if named in self._former else named
        elif not self.known:
            self.known, self.session = True, named
            if request and request.row and request.number >= self._unknown_since:
                frame.settles = [request]
        elif request and self._binds_unannounced(request):
            self._former.extend(filter(None, [self.session]))
            self.session, self.refusal = named, None
            self.changed, self.changed_at = frame.number, frame.at
        elif self.session and named not in self._former:
            frame.irregular = True

    def names_another(self, frame: LinkedEvent) -> bool:
        """Whether a Brain frame is for a session that this connection has nothing to do with."""
        named = frame.message.session_id
        settled = self.session is not None and not self._queue
        return settled and named not in (None, self.session, *self._former)

    def _binds_unannounced(self, request: LinkedEvent) -> bool:
        """Whether its reply, by naming a session, shows a bind that the catalog did not foresee."""
        if request.refused or request.number < self.changed:
            return False
        return request.row is None or (request.row.needs == "bound" and self.session is None)

    def _outcome(self, reply: LinkedEvent, asked: LinkedEvent) -> None:
        message, before, binds = reply.message, self.session, "binds" in asked.traits
        named = message.session_id or self._pushed
        if message.type != "error":
            given = (
                message.text("sessionId") or message.session_id or asked.message.text("sessionId")
            )
            self.session = (given or named) if binds else None
            self.known, self.refusal = self.session is not None or not binds, None
        elif "stays-bound-on-error" in asked.traits and named:
            self.known, self.session = True, before or named
        elif binds and before is None:
            self.refusal = reply
            # A connection that was bound already would have had a 403.
            self.known |= message.integer("errorCode") in (404, 409) and not named
        if before != self.session:
            self.changed, self.changed_at = reply.number, reply.at
            self._former.extend(filter(None, [before]))
        self._pushed = None
        if asked in self._queue:
            behind, self._queue = self._queue, deque()
            while behind.popleft() is not asked:
                pass
            reply.settles = self._settle(behind)

    def _settle(self, frames: deque[LinkedEvent]) -> list[LinkedEvent]:
        """Those up to the next bind or unbind, behind which the rest go on waiting."""
        settled = []
        while frames and not self._queue:
            settled.append(frame := frames.popleft())
            if not _CHANGES.isdisjoint(frame.traits):
                self._queue.append(frame)
        self._queue.extend(frames)
        return settled
