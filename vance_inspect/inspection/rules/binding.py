"""Whether the client's frames fit the bind state that they meet."""

import re

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import Window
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
    "pods, the tunnel to the session's pod has dropped and was reopened without the bind.",
    "The Brain has to bind the new tunnel, or close the connection. A client may bind again.",
)
OTHER_SESSION = rule(
    "session-id-mismatch",
    "warning",
    "The envelope's `sessionId` is not the session that is bound.",
    "It is only a routing hint: one pod ignores it, several may misroute the frame.",
    "Update the id after every bind, or leave it out.",
)

_NO_SESSION = re.compile(r"bound session|session (is )?bound|not bound|unbound|no session", re.I)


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
            if accused and needs == "unbound" and self._denied and not self._lost:
                self._bind_lost(self._denied)
            if needs == "unbound" or (needs == "bound" and "waits-for-turn" not in request.traits):
                self._denied = self._lost = None
        elif needs == "bound" and reply.message.integer("errorCode") == 403 and not accused:
            unseen = self.connection.gaps.since(request.number, "anything")
            if binding.session and request.number > binding.changed and not unseen:
                self._denied = self._denied or reply
                if _NO_SESSION.search(reply.message.text("errorMessage") or ""):
                    self._bind_lost(reply)

    def _bind_lost(self, refusal: LinkedEvent) -> None:
        assert refusal.request
        message = (
            f"{refusal.request.type} was refused with 403 as if no session were bound, but "
            f"{clip(refusal.request.session or 'one')} is, and the client has not left it."
        )
        related = [refusal.request.number, *self._since(before=refusal.number)]
        found = self.report.accuse(BIND_LOST, refusal, message, related=related, because=self._lost)
        self._lost = self._lost or found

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
            self._accused.put(frame.number, finding)

    def _mismatch(self, frame: LinkedEvent) -> None:
        named, bound = frame.message.session_id, self.connection.binding.session
        message = f"sessionId is {quote(named)}, but {quote(bound)} is bound."
        self.report.accuse(OTHER_SESSION, frame, message, path="sessionId", related=self._since())

    def _since(self, before: float = float("inf")) -> list[int]:
        changed = self.connection.binding.changed
        return [changed] if 0 < changed < before else []
