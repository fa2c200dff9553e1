"""Deliberate requests that succeed although they cannot: after an end, or twice for one thing."""

from dataclasses import dataclass, field

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.rules.duties import is_deliberate, named_processes, rule
from vance_inspect.inspection.rules.listings import Listing
from vance_inspect.inspection.watcher import Watcher
from vance_inspect.protocol.text import quote
from vance_inspect.recording.events import Close

AFTER_END = rule(
    "accepted-after-end",
    "warning",
    "The Brain accepted deliberate work in a session that was logged out or for a process that "
    "was stopped, or it shows such a process as alive again.",
    "The client waits for work that is never done, or work goes on that the user has ended.",
    "Check the state of the session and the process for every request, from every participant.",
)
TWO_SUCCESSES = rule(
    "two-successes",
    "warning",
    "Two deliberate requests succeeded, although in either order the second must be refused.",
    "Each client believes that the process or the session is its own.",
    "Make the check and the change one atomic step, and answer the loser with 409.",
)


@dataclass(slots=True)
class _SessionOutcomes:
    logout: LinkedEvent | None = None
    logged_out: int = 0
    """The close by which the Brain confirmed the logout."""
    stopped: Window[str, int] = field(default_factory=lambda: Window(SHARED_WINDOW))
    """By process: the reply that confirmed its stop."""
    created: Window[str, LinkedEvent] = field(default_factory=lambda: Window(SHARED_WINDOW))
    """By process: the reply that confirmed its creation, unless it was stopped since."""
    bind: LinkedEvent | None = None
    """The reply to the latest bind."""


class Endings(Watcher):
    wants = ("reply", "ends-session", "close")

    def observe(self, event: LinkedEvent) -> None:
        outcomes = self.by_session.ensure(self.connection.session, _SessionOutcomes)
        request, logout = event.request, outcomes.logout
        if isinstance(close := event.event, Close):
            waited = logout and logout.connection is self.connection and not logout.refused
            if waited and (close.sender, close.code, close.action) == ("brain", 1000, None):
                outcomes.logged_out = event.number
        elif event.sender == "client":
            outcomes.logout = event if self.connection.session.id else None
        elif request and not request.refused and not event.mocked:
            if is_deliberate(request):
                self._judge_end(event, request, outcomes)
                self._judge_race(event, request, outcomes)
            self._remember(event, request, outcomes)

    def gap(self, hides: frozenset[str]) -> None:
        self.by_session.pop(self.connection.session, None)

    def _remember(self, reply: LinkedEvent, request: LinkedEvent, known: _SessionOutcomes) -> None:
        if "binds" in request.traits:
            known.bind = reply
        for name in named_processes(reply):
            if "stops-process" in request.traits:
                known.stopped.put(name, reply.number)
                known.created.pop(name, None)
            elif "creates-process" in request.traits:
                known.stopped.pop(name, None)
                known.created.put(name, reply)

    def _judge_end(self, reply: LinkedEvent, request: LinkedEvent, known: _SessionOutcomes) -> None:
        if breach := self._after_logout(request, known) or _after_stop(reply, request, known):
            message, end = breach
            self.report.accuse(AFTER_END, reply, message, related=[end, request.number])

    def _after_logout(
        self, request: LinkedEvent, known: _SessionOutcomes
    ) -> tuple[str, int] | None:
        # A bind is `resumed-after-logout`, and what follows that bind is no second fault.
        needs_session = request.row is not None and request.row.needs == "bound"
        is_work = needs_session and not request.traits & {"reads-only", "unbinds", "stops-process"}
        if is_work and self.connection.binding.changed < known.logged_out < request.number:
            return (
                f"{request.type} was accepted in a session that was logged out.",
                known.logged_out,
            )
        return None

    def _judge_race(
        self, reply: LinkedEvent, request: LinkedEvent, known: _SessionOutcomes
    ) -> None:
        if "creates-process" in request.traits:
            name = next(iter(named_processes(reply)), "")
            first, what = known.created.get(name), f"created the process {quote(name)}"
        elif "binds" in request.traits and known.bind and _bound_together(known.bind, reply):
            first, what = known.bind, "bound one user to the session without a takeover"
        else:
            return
        if first and first.request:
            message = f"{request.type} and the request at #{first.request.number} both {what}."
            related = [first.request.number, first.number, request.number]
            self.report.accuse(TWO_SUCCESSES, reply, message, related=related)


def _after_stop(
    reply: LinkedEvent, request: LinkedEvent, known: _SessionOutcomes
) -> tuple[str, int] | None:
    stopped = {name: end for name, end in known.stopped.items() if end < request.number}
    if "starts-turn" in request.traits:
        for name in stopped.keys() & named_processes(request):
            message = f"{request.type} was accepted for {quote(name)}, which was stopped."
            return message, stopped[name]
    if "lists-processes" in request.traits:
        items = Listing.of(reply, request, "lists-processes").items
        for name in stopped.keys() & items.keys():
            if (status := items[name].get("status")) != "CLOSED":
                return f"{quote(name)} was stopped, but is {quote(status)} again.", stopped[name]
    return None


def _bound_together(first: LinkedEvent, second: LinkedEvent) -> bool:
    """Whether these replies are to binds that one user had open at once, with no takeover."""
    one, other = first.request, second.request
    if not (one and other and one.connection and other.connection):
        return False
    return (
        other.number < first.number
        and one.connection is not other.connection
        and one.connection.user == other.connection.user
        and not (one.message.data.get("takeover") or other.message.data.get("takeover"))
    )
