"""What an `error` frame means for the request that it answers."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.rules.binding import BindState
from vance_inspect.inspection.watcher import Watcher
from vance_inspect.protocol.blocks import has_blocks
from vance_inspect.protocol.error_codes import advice_for, meaning_of
from vance_inspect.protocol.text import clip, quote

rule = Family("Requests and replies")

FAILURE = rule(
    "error-unexpected",
    "warning",
    "The Brain sent an `error` that is no ordinary refusal: a 5xx, a token that it no longer "
    "accepts, or a code that HTTP does not have.",
    "The request failed, perhaps after a part of its work was done.",
    "Follow the advice for this code, with which the finding ends.",
)
REFUSAL = rule(
    "error-reply",
    "note",
    "The Brain refused a request with a 4xx `error`, which is an ordinary answer.",
    "The connection stays open, and the request should have changed nothing.",
    "Check that the client handles the refusal.",
)
BLOCKS_IGNORED = Family("Blocks")(
    "blocks-not-supported",
    "note",
    "A message of blocks without `content` was refused with 400.",
    "The shipped Brain ignores blocks, so it saw an empty message.",
    "Send a plain-text `content` beside the blocks.",
)


class ErrorFrames(Watcher):
    wants = ("error",)
    between_pods = True

    def observe(self, frame: LinkedEvent) -> None:
        code, asked, report = frame.message.integer("errorCode"), frame.request, self.report
        if code is None or frame.mocked or self.peer(BindState).last_lost_bind == frame.number:
            return
        message = _describe(frame, code)
        related = [asked.number] if asked else []
        # The frame that it answers may be among the events that are missing.
        unseen = asked is None and self.connection.gaps.since(0, "requests") and code != 401
        # What the Brain merely tolerates or misroutes does not make a handler fail.
        explains = report.first_error if code == 500 else report.first_problem
        if asked and (cause := explains(asked) or self._stalled(asked, code)):
            report.flag(FAILURE, frame, message, related=related, because=cause)
        elif asked and code == 400 and _only_blocks(asked):
            message += " The shipped Brain ignores blocks, and the message had no content."
            report.flag(BLOCKS_IGNORED, frame, message, "brain", related=related)
        elif unseen or (400 <= code < 500 and code != 401):
            note = report.flag(REFUSAL, frame, message, related=related)
            note.of_drift = code == 403 and self._cleans_up_unbound(asked)
        else:
            self._failure(frame, code, message, related)

    def _failure(self, frame: LinkedEvent, code: int, message: str, related: list[int]) -> None:
        report, request = self.report, frame.request.type if frame.request else None
        message += f" {advice_for(code, request, frame.message.text('errorMessage'))}"
        if code == 401:
            found = report.flag(FAILURE, frame, message, "client", related=related)
            report.may_close(found, "brain")
        else:
            report.may_close(report.accuse(FAILURE, frame, message, related=related), "brain", 1000)

    def _cleans_up_unbound(self, request: LinkedEvent | None) -> bool:
        """Whether the request is what the drift `unbound-cleanup` describes."""
        cleans_up = request is not None and "sent-while-unbound" in request.traits
        return cleans_up and self.connection.binding.session is None

    def _stalled(self, request: LinkedEvent, code: int) -> Finding | None:
        """The Brain gives up on a model that stays silent, which has been flagged already."""
        return self.report.overdue(request) if code >= 500 and request.turn else None


def _describe(frame: LinkedEvent, code: int) -> str:
    request = frame.request.type if frame.request else None
    meaning = meaning_of(code, request, frame.message.text("reason"))
    said = frame.message.text("errorMessage")
    opening = f"{clip(request)} was answered with" if request else "The Brain sent"
    return f"{opening} error {code}: {meaning}." + (f" It said {quote(said, 160)}." if said else "")


def _only_blocks(request: LinkedEvent) -> bool:
    data = request.message.data
    return "starts-turn" in request.traits and not data.get("content") and has_blocks(data)
