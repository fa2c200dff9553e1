"""What an `error` frame means for the request that it answers."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.watcher import Watcher
from vance_inspect.protocol.blocks import has_blocks
from vance_inspect.protocol.text import clip, quote

rule = Family("Requests and replies")

FAILURE = rule(
    "error-unexpected",
    "warning",
    "The Brain sent an `error` with a 5xx code, with 401, or with a code that HTTP does not have.",
    "The request was not carried out; after a 401 the Brain closes the connection.",
    "For 5xx, read the Brain's log at that time. For 401, log in again.",
)
REFUSAL = rule(
    "error-reply",
    "note",
    "The Brain refused a request with a 4xx `error`, which is an ordinary answer.",
    "The request was not carried out, and the connection stays open.",
    "Check that the client handles the refusal.",
)
BLOCKS_IGNORED = Family("Blocks")(
    "blocks-not-supported",
    "note",
    "A message of blocks without `content` was refused with 400.",
    "The shipped Brain ignores blocks, so it saw an empty message.",
    "Send a plain-text `content` beside the blocks.",
)

_MEANINGS = {
    400: "the frame is malformed, or its type is unknown here",
    401: "the token is no longer accepted",
    403: "the user lacks the permission, or the connection is in the wrong bind state",
    404: "what it names does not exist",
    409: "it conflicts with the current state",
    413: "its content is too large",
    429: "the channel already has 100 subscriptions",
    500: "the Brain's handler failed",
    502: "the pod that owns the session cannot be reached",
}
_MEANINGS_FOR = {
    ("session-create", 403): "the project is not the user's, or a session is already bound",
    ("session-resume", 403): "the session is another user's, or one is already bound",
    ("session-create", 404): "there is no such project",
    ("session-create", 409): "another pod owns the project",
    ("session-resume", 404): "the session does not exist, or was ended by logout",
    ("session-resume", 409): "the session is open on another connection, or archived",
    ("session-bootstrap", 403): "it needs an unbound connection and a write grant on the tenant",
    ("session-bootstrap", 404): "there is no such project or session",
    ("session-bootstrap", 409): "the session is open elsewhere, or belongs to another profile",
    ("session-unbind", 403): "no session is bound",
    ("process-steer", 404): "the session has no process of that name",
    ("process-create", 409): "the session already has a process of that name",
    ("daemon-register", 403): "only the daemon profile may register",
    ("daemon-register", 409): "another connection holds that daemon name",
    ("pointer-move", 409): "the path is not subscribed",
}


class ErrorFrames(Watcher):
    wants = ("error",)
    between_pods = True

    def observe(self, frame: LinkedEvent) -> None:
        code, asked, report = frame.message.integer("errorCode"), frame.request, self.report
        if code is None:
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
            report.flag(REFUSAL, frame, message, related=related)
        elif code == 401:
            report.may_close(
                report.flag(FAILURE, frame, message, "client", related=related), "brain"
            )
        else:
            report.may_close(report.accuse(FAILURE, frame, message, related=related), "brain", 1000)

    def _stalled(self, request: LinkedEvent, code: int) -> Finding | None:
        """The Brain gives up on a model that stays silent, which has been flagged already."""
        return self.report.overdue(request) if code >= 500 and request.turn else None


def _describe(frame: LinkedEvent, code: int) -> str:
    request = frame.request.type if frame.request else None
    meaning = _MEANINGS_FOR.get((request or "", code)) or _MEANINGS.get(code)
    if frame.message.text("reason") == "session_bound_elsewhere":
        meaning = "the user has the session open on another connection; takeover would close that"
    if meaning is None:
        meaning = (
            "a code that the Brain is not known to use"
            if 400 <= code < 600
            else "no HTTP error code"
        )
    said = frame.message.text("errorMessage")
    opening = f"{clip(request)} was answered with" if request else "The Brain sent"
    return f"{opening} error {code}: {meaning}." + (f" It said {quote(said, 160)}." if said else "")


def _only_blocks(request: LinkedEvent) -> bool:
    data = request.message.data
    return "starts-turn" in request.traits and not data.get("content") and has_blocks(data)
