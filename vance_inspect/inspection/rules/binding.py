"""Whether the client's frames fit the bind state that they meet."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher, Watchers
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


class BindState(Watcher):
    wants = (*FROM_CLIENT, "reply", "irregular")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._after_refusal: tuple[int, Finding] | None = None
        """A refused bind, and the first finding about a client that went on regardless."""

    def observe(self, frame: LinkedEvent) -> None:
        binding = self.connection.binding
        if frame.sender == "brain" and binding.names_another(frame):
            self._mismatch(frame)
        for settled in frame.settles if binding.known else ():
            self._judge(settled, waited=settled is frame)

    def _judge(self, frame: LinkedEvent, *, waited: bool) -> None:
        bound, needs = self.connection.binding.session, frame.row and frame.row.needs
        if needs == "bound" and bound is None:
            self._unbound(frame, waited=waited)
        elif needs == "unbound" and bound is not None and frame.answered_by == 0:
            message = f"{frame.type} was sent while session {clip(bound)} is bound."
            self.report.accuse(ALREADY_BOUND, frame, message, related=self._since())
        elif bound is not None and frame.message.session_id not in (None, bound):
            self._mismatch(frame)

    def _unbound(self, frame: LinkedEvent, *, waited: bool) -> None:
        report, name, refusal = self.report, frame.type, self.connection.binding.refusal
        if "sent-while-unbound" in frame.traits:
            message = f"{name} was sent while no session is bound."
            report.drift(HARMLESSLY_UNBOUND, frame, message, "client")
        elif refusal is None or (bind := refusal.request) is None:
            message = f"{name} needs a session, and none is bound."
            report.accuse(UNBOUND, frame, message, related=self._since())
        else:
            message = (
                f"{name} needs a session, but the {bind.type} at #{bind.number} was refused with "
                f"{quote(refusal.message.data.get('errorCode'))}. The client went on as if it had "
                "succeeded."
            )
            earlier = self._after_refusal
            cause = earlier[1] if earlier and earlier[0] == refusal.number else None
            if not (cause or waited):  # It could not have heeded a refusal that had yet to come.
                cause = report.first_problem(bind) or report.first_problem(refusal)
            related = [bind.number, refusal.number]
            finding = report.accuse(UNBOUND, frame, message, related=related, because=cause)
            self._after_refusal = (refusal.number, cause or finding)

    def _mismatch(self, frame: LinkedEvent) -> None:
        named, bound = frame.message.session_id, self.connection.binding.session
        message = f"sessionId is {quote(named)}, but {quote(bound)} is bound."
        self.report.accuse(OTHER_SESSION, frame, message, path="sessionId", related=self._since())

    def _since(self) -> list[int]:
        return list(filter(None, [self.connection.binding.changed]))
