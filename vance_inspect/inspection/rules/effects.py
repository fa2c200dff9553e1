"""Whether what the Brain answered to a deliberate request agrees with what it did.

Only deliberate requests are judged. Their sender owns the session, whereas an ordinary recording
does not show what other clients and REST calls did to it meanwhile.
"""

from collections import deque
from dataclasses import dataclass, field

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.rules.duties import is_deliberate, prompts_of, rule
from vance_inspect.inspection.rules.listings import LIST_KINDS, Listing
from vance_inspect.inspection.watcher import Watcher
from vance_inspect.protocol.text import duration
from vance_inspect.protocol.traits import Trait

REFUSAL_TOOK_EFFECT = rule(
    "refusal-took-effect",
    "warning",
    "The Brain refused a deliberate request, and yet carried out a part of it.",
    "The client believes that nothing has changed, so a second try fails or does the work twice.",
    "Check the whole request before the first change, or undo the change when refusing.",
)
EFFECT_MISSING = rule(
    "effect-missing",
    "warning",
    "The Brain accepted a deliberate request, and later reads or pushes do not show its work.",
    "The client goes on as if the work had been done.",
    "Carry out every field of the request, or refuse it.",
)


@dataclass(slots=True)
class _SessionChanges:
    requests: deque[LinkedEvent] = field(default_factory=lambda: deque(maxlen=20))
    """The latest requests that may change the session."""
    reply: LinkedEvent | None = None
    """To the last of those, if that is deliberate."""
    listings: dict[Trait, Listing] = field(default_factory=dict)
    """The latest of each kind."""
    last_work: int = 0
    """The latest progress frame or message of a user."""


class EffectWatcher(Watcher):
    wants = ("request", "reply", "reports-progress", "stores-message")

    def observe(self, frame: LinkedEvent) -> None:
        changes: _SessionChanges = self.by_session.ensure(self.connection.session, _SessionChanges)
        if frame.role == "request":
            if frame.traits.isdisjoint(("reads-only", "keep-alive")):
                changes.requests.append(frame)
                changes.reply = None
        elif frame.role == "push":
            if "reports-progress" in frame.traits or frame.message.text("role") == "USER":
                changes.last_work = frame.number
        elif (request := frame.request) and is_deliberate(request) and not frame.mocked:
            self._answered(frame, request, changes)

    def gap(self, hides: frozenset[str]) -> None:
        self.by_session.pop(self.connection.session, None)

    def _answered(self, reply: LinkedEvent, request: LinkedEvent, changes: _SessionChanges) -> None:
        if "binds" in request.traits and self.connection.binding.changed == reply.number:
            if request.refused:
                message = f"{request.type} was refused, yet it left the connection bound."
                self.report.accuse(REFUSAL_TOOK_EFFECT, reply, message, related=[request.number])
                return
            changes.requests.append(request)  # It was sent before the session was known.
        if changes.requests and changes.requests[-1] is request:
            changes.reply = reply
        if request.refused:
            return
        for trait in LIST_KINDS.keys() & request.traits:
            self._read_back(reply, request, Listing.of(reply, request, trait), changes)
        # A steer to a process that has ended is `accepted-after-end`.
        if reply.message.text("status") != "CLOSED":
            for path in prompts_of(request):
                self._await_turn(reply, request, path, changes)

    def _await_turn(
        self, reply: LinkedEvent, request: LinkedEvent, path: str, changes: _SessionChanges
    ) -> None:
        def expire() -> None:
            worked = any(each.last_output > reply.number for each in session.processes.values())
            if changes.last_work < request.number and not worked and changes.reply is reply:
                message = (
                    f"{request.type} was accepted, but {duration(limit)} later its {path} has "
                    "neither started a turn nor been stored as a message."
                )
                self.report.flag(EFFECT_MISSING, reply, message, "brain", related=[request.number])

        session, limit = self.connection.session, 1000 * self.limits.request
        if changes.last_work < request.number:
            self.clock.after(limit, expire)

    def _read_back(
        self, answer: LinkedEvent, read: LinkedEvent, listing: Listing, changes: _SessionChanges
    ) -> None:
        """Judge the latest change, by the first list that was asked for after its reply."""
        before, reply = changes.listings.get(listing.trait), changes.reply
        changes.listings[listing.trait], previous = listing, before.asked if before else 0
        if not (reply and (request := reply.request) and previous < reply.number < read.number):
            return
        earlier = list(changes.requests)[:-1]
        if request.refused:
            alone = all(0 < each.answered_by < previous for each in earlier)
            shown = next(listing.gained(request, before), None) if before and alone else None
            broken, verb = REFUSAL_TOOK_EFFECT, "refused"
        else:
            raced = any(_may_come_last(each, request) for each in earlier)
            shown = None if raced else next(listing.lacks(request, reply), None)
            broken, verb = EFFECT_MISSING, "accepted"
        if shown:
            message = f"{request.type} was {verb}, but {read.type} then shows {shown}."
            related = [request.number, reply.number, read.number]
            self.report.flag(broken, answer, message, "brain", related=related)


def _may_come_last(earlier: LinkedEvent, request: LinkedEvent) -> bool:
    """Whether the Brain may have handled the earlier request after this one."""
    was_open = not earlier.answered_by or earlier.answered_by > request.number
    return was_open and earlier.connection is not request.connection
