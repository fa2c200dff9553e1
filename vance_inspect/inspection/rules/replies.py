"""Pairing replies with requests.

By `replyTo` where there is one. Without it, order decides: the Brain works through a connection
in sequence, so a bare reply answers the oldest frame that could have caused it.
"""

from collections import deque

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.world import WINDOW, Window
from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.protocol.envelope import error_channel
from vance_inspect.protocol.text import clip, quote

rule = Family("Requests and replies", "replies")

ID_REUSED = rule(
    "id-reused",
    "error",
    "An `id` was used before on this connection.",
    "The Brain does not check, so two replies carry the same `replyTo`.",
    "Draw ids from one counter for the whole connection.",
)
UNKNOWN_REQUEST = rule(
    "reply-unexpected",
    "error",
    "A reply answers no request of this connection.",
    "The peer drops it, and a request may be left waiting.",
    "Copy the request's `id` into `replyTo`, and answer on the connection that asked.",
)
SECOND_REPLY = rule(
    "reply-duplicate",
    "error",
    "A request was answered twice.",
    "The client acts on the first reply and drops this one.",
    "Look for a handler that replies and then fails.",
)
NO_REPLY_TO = rule(
    "reply-to-missing",
    "error",
    "A reply has no `replyTo`, although its request had an `id`.",
    "The client cannot match it, and waits until its own timeout.",
    "Set `replyTo` on every reply, errors included.",
)
NO_ID = rule(
    "request-without-id",
    "drift",
    "A reply has no `replyTo` because its request had no `id`; the spec wants one on every reply.",
    "The client can tell what was answered only by type and order.",
    "Give every request an `id`.",
)
WRONG_TYPE = rule(
    "reply-type-unexpected",
    "warning",
    "A reply has neither the type that the catalog gives nor `error`.",
    "The client may read its data as another message's.",
    "Reply with the request's own type; `ping` is answered by `pong`.",
)

_LOOSE_MS = 30_000
"""How long a frame that awaits no reply may still be what an `error` is about."""


class Replies(Watcher):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._ids: dict[Side, Window[str, int]] = {"client": Window(), "brain": Window()}
        self._by_id: Window[str, list[Step]] = Window()
        """Open requests; more than one where an id was reused."""
        self._answered: Window[str, tuple[int, Finding | None]] = Window()
        self._loose: deque[Step] = deque(maxlen=200)
        """Recent client frames that are no open request, and yet may earn an `error`."""
        self._without_id: deque[Step] = deque(maxlen=200)

    def frame(self, step: Step) -> None:
        message = step.message
        if message.id is not None:
            self._note_id(step, message.id)
        if step.sender == "client":
            self._from_client(step)
        elif message.reply_to is not None:
            self._addressed(step, message.reply_to)
        elif message.type == "error":
            self._bare_error(step)
        elif (row := step.row) and (row.reply or row.name == "pong"):
            self._bare_reply(step)

    def _note_id(self, step: Step, id: str) -> None:
        ids = self._ids[step.sender]
        if earlier := ids.get(id):
            message = f"The id {quote(id)} was already used at #{earlier}."
            breach = step.breach
            self.connection.accuse(ID_REUSED, step, message, path="payload.id", related=[earlier])
            step.breach = breach  # The Brain answers it all the same.
        ids.put(id, step.entry.number)

    def _from_client(self, step: Step) -> None:
        message, row = step.message, step.row
        if message.reply_to is not None and message.reply_to not in self._ids["brain"]:
            self._unknown(step, f"replyTo is {quote(message.reply_to)}")
        named = message.id is not None and message.channel == "session" and message.type
        if not (row.reply if row else named):
            self._loose.append(step)
            return
        step.entry.awaits = True
        self.connection.requests.put(step.entry.number, step)
        if message.id is not None:
            self._by_id.put(message.id, [*self._by_id.get(message.id, ())[-9:], step])
        if message.id is None or message.bare:
            self._without_id.append(step)

    def _addressed(self, step: Step, id: str) -> None:
        if waiting := self._by_id.get(id):
            fits = (r for r in waiting if r.row and r.row.reply == step.message.type)
            request = next(fits, waiting[0])
            self._pair(step, request)
            self._answered.put(id, (step.entry.number, self._check_type(step, request)))
        elif notice := next((sent for sent in self._loose if sent.message.id == id), None):
            self._pair(step, notice)
            self._answered.put(id, (step.entry.number, None))
        elif id in self._answered:
            first, doubt = self._answered[id]
            if self.connection.last_gap <= first:
                message = f"Request {quote(id)} was already answered at #{first}."
                related = [self._ids["client"].get(id, first), first]
                self.connection.accuse(SECOND_REPLY, step, message, related=related, because=doubt)
        elif id not in self._ids["client"]:
            self._unknown(step, f"replyTo is {quote(id)}")

    def _check_type(self, step: Step, request: Step) -> Finding | None:
        expected, seen = request.row.reply if request.row else None, step.message.type
        if expected is None or seen in (expected, "error", None):
            return None
        message = f"{request.message.type} was answered with {quote(seen)}, not {expected}."
        related = [request.entry.number]
        # Its data was checked against the model of the wrong type.
        self.connection.world.ledger.discard(step.entry, "Payload")
        step.flaw = step.breach = None
        return self.connection.accuse(
            WRONG_TYPE, step, message, path="payload.type", related=related
        )

    def _bare_reply(self, step: Step) -> None:
        def fits(request: Step) -> bool:
            return request.row is not None and request.row.reply == step.message.type

        if request := next(filter(fits, self._without_id), None):
            self._pair_without_id(step, request)
        elif request := next(filter(fits, self.connection.requests.values()), None):
            self._pair_despite_id(step, request)
        else:
            self._unknown(step, f"{step.message.type} is a reply without replyTo")

    def _bare_error(self, step: Step) -> None:
        channel, since = step.message.channel, step.entry.event.at - _LOOSE_MS
        loose = [
            s
            for s in self._loose
            if error_channel(s.message) == channel and s.entry.event.at > since
        ]
        suspects = [sent for sent in loose if sent.breach]
        if channel == "session":
            suspects += self._without_id
        if suspects:
            self._pair_without_id(step, min(suspects, key=_turn_to_fail))
        elif loose:
            step.asked = loose[-1]
            self._loose.remove(step.asked)
            step.entry.answers(step.asked.entry)
        elif channel == "session" and step.message.integer("errorCode") != 401:
            # A 401 comes unasked, when the token is revoked.
            newest = next(reversed(self.connection.requests.values()), None)
            if newest and newest.entry.number >= self.connection.last_gap:
                self._pair_despite_id(step, newest)

    def _pair_without_id(self, step: Step, request: Step) -> None:
        self._pair(step, request)
        if request.entry.awaits and request.message.id is None:
            message = f"The reply has no replyTo, because {request.message.type} had no id."
            if not request.entry.action:
                self.connection.drift(NO_ID, step.entry, message, "client", [request.entry.number])

    def _pair_despite_id(self, step: Step, request: Step) -> None:
        self._pair(step, request)
        asked = f"{clip(request.message.type or '')} had the id {quote(request.message.id)}"
        self.connection.accuse(
            NO_REPLY_TO,
            step,
            f"The reply has no replyTo, although {asked}.",
            path="payload.replyTo",
            related=[request.entry.number],
            because=step.flaw or request.breach,
        )

    def _pair(self, step: Step, request: Step) -> None:
        number, id = request.entry.number, request.message.id
        step.asked = request
        step.entry.answers(request.entry)
        self.connection.requests.pop(number, None)
        if id is not None and request in (waiting := self._by_id.get(id, [])):
            waiting.remove(request)
            if not waiting:
                del self._by_id[id]
        if request in self._without_id:
            self._without_id.remove(request)
        # The Brain has read past everything before this frame without complaint.
        while self._loose and self._loose[0].entry.number <= number:
            self._loose.popleft()

    def _unknown(self, step: Step, what: str) -> None:
        connection = self.connection
        if connection.complete and len(self._ids[OTHER[step.sender]]) < WINDOW:
            message = f"{what}, but no such request is known on this connection."
            path = None if step.message.reply_to is None else "payload.replyTo"
            name, recent = step.message.type, step.entry.number - 10
            cause = step.flaw or connection.explanation_from(OTHER[step.sender], recent, name)
            finding = connection.accuse(UNKNOWN_REQUEST, step, message, path=path, because=cause)
            connection.garbled[step.sender, name if step.row else ""] = cause or finding


def _turn_to_fail(sent: Step) -> tuple[bool, int]:
    """In order, but a steer is answered only after its turn, and holds nothing up."""
    return sent.message.type == "process-steer" and not sent.breach, sent.entry.number
