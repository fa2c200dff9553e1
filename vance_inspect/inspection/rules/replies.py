"""Replies that do not fit their requests, and ids that are used twice."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher
from vance_inspect.protocol.catalog import OTHER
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


class Replies(Watcher):
    wants = (*FROM_CLIENT, "reply", "irregular")
    between_pods = True

    def observe(self, frame: LinkedEvent) -> None:
        message, request, report = frame.message, frame.request, self.report
        if earlier := frame.reuses_id:
            text = f"The id {quote(message.id)} was already used at #{earlier}."
            # The Brain answers it all the same.
            report.accuse(
                ID_REUSED, frame, text, path="payload.id", related=[earlier], refusable=False
            )
        if frame.role != "reply" and message.reply_to is None:
            return
        if frame.pairing == "unknown":
            self._unknown(frame)
        elif frame.role != "reply":
            return
        elif request is None:
            if frame.pairing == "second":
                self._second(frame)
        elif frame.pairing == "despite-id":
            self._despite_id(frame, request)
        elif frame.of_unexpected_type and request.row:
            text = f"{request.type} was answered with {quote(frame.type)}, not {request.row.reply}."
            found = report.accuse(
                WRONG_TYPE, frame, text, path="payload.type", related=[request.number]
            )
            report.mark_unusable("brain", request.row.reply, found)
        elif request.awaits and request.message.id is None and not request.action:
            text = f"The reply has no replyTo, because {request.type} had no id."
            report.drift(NO_ID, frame, text, "client", [request.number])

    def _second(self, reply: LinkedEvent) -> None:
        first, id = reply.earlier, reply.message.reply_to or ""
        if not self.connection.gaps.since(first, "requests"):
            text = f"Request {quote(id)} was already answered at #{first}."
            related = [self.connection.requests.ids["client"].get(id, first), first]
            earlier = self.report.unusable("brain", first - 1, reply.type)
            cause = earlier if earlier and earlier.event == first else None
            self.report.accuse(SECOND_REPLY, reply, text, related=related, because=cause)

    def _despite_id(self, reply: LinkedEvent, request: LinkedEvent) -> None:
        asked = f"{clip(request.type or '')} had the id {quote(request.message.id)}"
        self.report.accuse(
            NO_REPLY_TO,
            reply,
            f"The reply has no replyTo, although {asked}.",
            path="payload.replyTo",
            related=[request.number],
            because=self.report.first_problem(reply) or self.report.first_error(request),
        )

    def _unknown(self, reply: LinkedEvent) -> None:
        if not self.connection.requests.remembers_all(reply):
            return
        report, name, to = self.report, reply.type, reply.message.reply_to
        what = f"{name} is a reply without replyTo" if to is None else f"replyTo is {quote(to)}"
        finding = report.accuse(
            UNKNOWN_REQUEST,
            reply,
            f"{what}, but no such request is known on this connection.",
            path=None if to is None else "payload.replyTo",
            because=report.first_problem(reply)
            or report.unusable(OTHER[reply.sender], reply.number - 10, name),
        )
        report.mark_unusable(reply.sender, name if reply.row else "", finding)
