"""Notices the interruptions of one connection, and shows its frames to the recovery on it."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.recovery.client_view import ClientView, seen_by_client
from vance_inspect.inspection.recovery.clients import Clients, is_same_client
from vance_inspect.inspection.recovery.progress import InterruptionCause
from vance_inspect.inspection.rules.binding import UNBOUND
from vance_inspect.inspection.rules.closing import is_takeover
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher, Watchers
from vance_inspect.protocol.closes import REPLACED
from vance_inspect.recording.events import LOST, Close, Handshake, faults_of

_GOING_AWAY = 1001
_ALTERED_MS = 15_000
"""How long after a held or dropped frame the end of the connection is put down to that."""


class Interruptions(Watcher):
    wants = (
        *("handshake", "close", *FROM_CLIENT, "reply"),
        *("greets", "reports-progress", "stores-message"),
    )
    client_view = True

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self.clients: Clients = watchers.scope.memory[Interruptions]
        self._view = ClientView(self.connection, self.clock)

    def observe(self, linked: LinkedEvent) -> None:
        if isinstance(event := linked.event, Handshake):
            self._view.handshake = linked
            self.clients.upgraded(self._view, linked)
        elif isinstance(event, Close):
            self._closed(linked, event)
        elif not self.connection.closed and seen_by_client(linked):
            self._frame(linked)

    def gap(self, hides: frozenset[str]) -> None:
        self._view.turns.clear()
        if "anything" in hides:
            self._view.forget()
        if self.connection.hello is None or "handshakes" in hides:
            self.clients.mark_gap()
        elif hides == {"calls"}:
            self.clients.mark_gap(of_rest=True)
        if recovery := self.clients.by_connection.get(self._view):
            recovery.stop_judging("events are missing")
            recovery.progress.publish()

    def _frame(self, frame: LinkedEvent) -> None:
        view, clients = self._view, self.clients
        if view.replaced:  # The client does not read what thaws on a connection that it gave up.
            return
        view.add(frame)
        if "binds" in frame.traits:
            self._binding(frame)
        if "error" in frame.traits and frame.request and self._server_error(frame, frame.request):
            return
        if (recovery := clients.by_connection.get(view)) is None:
            return
        if frame.sender == "client" and not frame.traits.isdisjoint(("unbinds", "ends-session")):
            recovery.stop_judging("the client left its session")
        for settled in frame.settles:
            if (error := self.report.first_error(settled)) and error.rule == UNBOUND.name:
                recovery.went_on_unbound(UNBOUND, settled)
        recovery.observe(frame)
        recovery.progress.publish()

    def _binding(self, frame: LinkedEvent) -> None:
        """A client that resumes the session of a connection that the user froze has given it up."""
        named = frame.message.text("sessionId")
        if self.clients.binding(self._view, named, frame) or frame.sender != "client":
            return
        session = self.connection.session_named(named)
        others = (self.peer(Interruptions, each) for each in session.connections)
        frozen = next((each for each in others if each.clock.holding and each is not self), None)
        old = frozen._view if frozen else self.clients.abandoned.pop(named, None)
        if old and not old.replaced and is_same_client(old.connection, self.connection):
            old.replaced, number = True, old.connection.number
            name = f"stall of connection {number}, given up"
            cause = InterruptionCause(frame, frame.number, number, name, planted=True)
            self.clients.lose(old, cause)
            self.clients.binding(self._view, named, frame)

    def _server_error(self, error: LinkedEvent, request: LinkedEvent) -> bool:
        """Returns whether it is an interruption."""
        code, binds = error.message.integer("errorCode") or 0, "binds" in request.traits
        # A bootstrap may fail after it has bound.
        relevant = not self.connection.session.id if binds else "registers-tools" in request.traits
        if not (relevant and 500 <= code <= 599) or getattr(request.event, "deliberate", False):
            return False
        name = f"error {code} for the {'bind' if binds else 'tool registration'}"
        planted = error.action is not None
        cause = InterruptionCause(error, error.number, self.connection.number, name, planted)
        recovery = self.clients.interrupt(self._view, cause)
        if binds:
            recovery.session = recovery.session or request.message.text("sessionId")
            recovery.bind_failed(error)
        else:
            recovery.registration_failed(error, request)
        recovery.progress.publish()
        return True

    def _closed(self, linked: LinkedEvent, close: Close) -> None:
        connection, view = self.connection, self._view
        act = self.report.alterations.latest
        altered = self.clock.holding or (act is not None and close.at - act.at <= _ALTERED_MS)
        if view.replaced or connection.hello is None:
            return
        if view.logout and not view.logout.refused:
            self.clients.release(view, "the client logged out")
        elif is_takeover(connection, close) or close.reason.startswith(REPLACED):
            self.clients.release(view, "its session was taken over")
        elif close.sender == "brain":
            struck = connection.struck
            own = struck and close.fault and faults_of(struck.event) & faults_of(close)
            number = struck.number if struck and own else linked.number
            after_freeze = close.at - self.report.alterations.freeze_ended_at <= _ALTERED_MS
            planted = bool(close.action or self.clock.holding or after_freeze)
            cause = InterruptionCause(linked, number, connection.number, _name(close), planted)
            self.clients.lose(view, cause)
        else:
            if altered and view.session and close.code == LOST:
                self.clients.abandoned.put(view.session, view)
            self.clients.left(view, for_good=close.code == _GOING_AWAY)


def _name(close: Close) -> str:
    if close.code != LOST:
        return f"close with {close.code}"
    return (
        "outage" if "outage" in faults_of(close) else "cut" if close.action else "lost connection"
    )
