"""Checks each client frame against the bind state in which the Brain handles it."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.rules.sessions import SessionLife
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher, Watchers
from vance_inspect.protocol.error_codes import NO_SESSION, causes_in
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
    "The client tried to bind a session while one was bound, and did not succeed.",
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
BIND_LOST = rule(
    "bind-lost",
    "warning",
    "The Brain treats a bound connection as unbound.",
    "Every command that needs the session gets 403 until the client binds again. With several "
    "pods, this happens when the tunnel to the session's pod drops, or a takeover closes it.",
    "The Brain has to bind the new tunnel, or close the connection. A client may bind again.",
)
NO_SESSION_ID = rule(
    "session-id-missing",
    "warning",
    "A bound client left the envelope's `sessionId` out, and the Brain refused the frame as if no "
    "session were bound.",
    "One pod ignores the id. Several pods route by it alone, so the frame misses its session.",
    "Set `sessionId` in the envelope of every session frame after a bind.",
)
OTHER_SESSION = rule(
    "session-id-mismatch",
    "warning",
    "The envelope's `sessionId` is not the session that is bound.",
    "One pod ignores the id. Several pods route by it alone, so the frame misses its session.",
    "Set it to the id of the bound session after every bind.",
)


class BindState(Watcher):
    wants = (*FROM_CLIENT, "reply", "irregular")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._after_refusal: tuple[int, Finding] | None = None
        """A refused bind, and the first finding about a client that went on regardless."""
        self._accused: Window[int, Finding] = Window()
        """By frame, until its answer shows whether the Brain agrees."""
        self._denied: LinkedEvent | None = None
        """A 403 to a command that was sent while bound, with no success since."""
        self._lost: Finding | None = None
        """The first finding about those refusals."""
        self._accepted_without_id = 0
        """The latest command that needs a session, and succeeded without the outer `sessionId`."""
        self.last_lost_bind = 0
        """The latest `error` that was flagged as a lost bind."""

    def observe(self, frame: LinkedEvent) -> None:
        binding = self.connection.binding
        if frame.sender == "brain" and binding.names_another(frame):
            self._mismatch(frame)
        if frame.role == "reply" and (request := frame.request) and request.row:
            self._answered(frame, request, request.row.needs)
        for settled in frame.settles if binding.known else ():
            self._judge(settled, waited=settled is frame)

    def gap(self, hides: frozenset[str]) -> None:
        if "anything" in hides:
            self._denied = self._lost = None

    def _answered(self, reply: LinkedEvent, request: LinkedEvent, needs: str) -> None:
        accused, binding = self._accused.pop(request.number, None), self.connection.binding
        if not request.refused:
            if accused:
                self.ledger.withdraw(accused, along=())
            if needs == "unbound" and self._denied and (accused or self._lacked_id):
                self._bound_again(self._denied, request)
            if needs == "bound" and request.message.session_id is None:
                self._accepted_without_id = request.number
            if needs == "unbound" or (needs == "bound" and "waits-for-turn" not in request.traits):
                self._denied = self._lost = None
        elif needs == "bound" and reply.message.integer("errorCode") == 403 and not accused:
            unseen = self.connection.gaps.since(request.number, "anything")
            if binding.session and request.number > binding.changed and not unseen:
                self._denied = self._denied or reply
                if NO_SESSION in causes_in(reply.message.text("errorMessage")):
                    self._refused_as_unbound(reply, request)

    def _refused_as_unbound(self, refusal: LinkedEvent, request: LinkedEvent) -> None:
        """A missing outer `sessionId` explains it, unless the recording shows another cause."""
        if (
            request.message.session_id is not None
            or self._accepted_without_id > self.connection.binding.changed
            or (self._lost and not self._lacked_id)
            or self.peer(SessionLife).flag_replaced()
        ):
            self._bind_lost(refusal)
            return
        message = (
            f"{request.type} has no sessionId in its envelope, and was refused with 403 although "
            f"{clip(request.session or 'a session')} is bound. Several pods route by that id."
        )
        related = [refusal.number, *self._since()]
        found = self.report.accuse(
            NO_SESSION_ID, request, message, related=related, because=self._lost
        )
        self._lost = self._lost or found

    @property
    def _lacked_id(self) -> bool:
        return self._lost is not None and self._lost.rule == NO_SESSION_ID.name

    def _bound_again(self, denied: LinkedEvent, bind: LinkedEvent) -> None:
        """A second bind has succeeded, so the Brain had lost the first.

        After a missing id, only the same session shows that: another may live on another pod.
        """
        if not self._lost or (self._lacked_id and bind.session == denied.session):
            self._bind_lost(denied)

    def _bind_lost(self, refusal: LinkedEvent) -> None:
        assert refusal.request
        if self._lost and self._lacked_id:  # The id would not have helped.
            self.ledger.withdraw(self._lost)
            self._lost = None
        message = (
            f"{refusal.request.type} was refused with 403 as if no session were bound, but "
            f"{clip(refusal.request.session or 'one')} is, and the client has not left it."
        )
        related = [refusal.request.number, *self._since(before=refusal.number)]
        cause = self._lost or self.peer(SessionLife).flag_replaced()
        found = self.report.accuse(BIND_LOST, refusal, message, related=related, because=cause)
        self._lost, self.last_lost_bind = cause or found, refusal.number

    def _judge(self, frame: LinkedEvent, *, waited: bool) -> None:
        bound, needs = self.connection.binding.session, frame.row and frame.row.needs
        if needs == "bound" and bound is None:
            self._unbound(frame, waited=waited)
        elif needs == "unbound" and bound is not None and frame.answered_by == 0:
            if self._lost:
                self.ledger.link(self._lost, frame.number)
                return
            message = f"{frame.type} was sent while session {clip(bound)} is bound."
            found = self.report.accuse(ALREADY_BOUND, frame, message, related=self._since())
            self._accused.put(frame.number, found)
        elif bound is not None and frame.message.session_id not in (None, bound):
            self._mismatch(frame)

    def _unbound(self, frame: LinkedEvent, *, waited: bool) -> None:
        report, name, refusal = self.report, frame.type, self.connection.binding.refusal
        if "sent-while-unbound" in frame.traits:
            message = f"{name} was sent while no session is bound."
            report.drift(HARMLESSLY_UNBOUND, frame, message, "client")
        elif refusal is None or (bind := refusal.request) is None:
            message = f"{name} needs a session, and none is bound."
            finding = report.accuse(UNBOUND, frame, message, related=self._since())
            self._accused.put(frame.number, finding)
        else:
            how = "went on as if it had succeeded" if waited else "had not waited for that answer"
            message = (
                f"{name} needs a session, but the {bind.type} at #{bind.number} was refused with "
                f"{quote(refusal.message.data.get('errorCode'))}. The client {how}."
            )
            earlier = self._after_refusal
            cause = earlier[1] if earlier and earlier[0] == refusal.number else None
            if not (cause or waited):  # The refusal came after this frame.
                cause = report.first_problem(bind) or report.first_problem(refusal)
            related = [bind.number, refusal.number]
            finding = report.accuse(UNBOUND, frame, message, related=related, because=cause)
            self._after_refusal = (refusal.number, cause or finding)
            self._accused.put(frame.number, finding)

    def _mismatch(self, frame: LinkedEvent) -> None:
        named, bound = frame.message.session_id, self.connection.binding.session
        message = f"sessionId is {quote(named)}, but {quote(bound)} is bound."
        self.report.accuse(OTHER_SESSION, frame, message, path="sessionId", related=self._since())

    def _since(self, before: float = float("inf")) -> list[int]:
        changed = self.connection.binding.changed
        return [changed] if 0 < changed < before else []
