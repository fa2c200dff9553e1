"""What the Brain means by the code of an `error` frame, and what to do about it."""

import re

_MEANINGS = {
    400: "the frame is malformed, or the Brain does not accept its type or a value in it",
    401: "the token is no longer accepted",
    403: "the user lacks the permission, or the connection is in the wrong bind state",
    404: "what it names does not exist",
    409: "it conflicts with the current state",
    413: "its content is too large",
    429: "a limit is reached, such as the 100 subscriptions of a channel",
    500: "the Brain's handler failed",
    502: "something behind the Brain cannot be reached, such as the session's pod",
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
    ("session-unbind", 403): "the Brain has no session bound to this connection",
    ("process-steer", 404): "the session has no process of that name",
    ("process-create", 409): "the session already has a process of that name",
    ("daemon-register", 403): "only the daemon profile may register",
    ("daemon-register", 409): "another connection holds that daemon name",
    ("pointer-move", 409): "the path is not subscribed",
}
_ADVICE = {
    401: "Log in again.",
    502: "Check that every pod runs, and that the pods can reach each other.",
}

NO_SESSION, NO_HANDLER = "no session", "unknown type"
BAD_ARGUMENT, OTHER_POD = "missing or invalid", "another pod"
_CAUSES = {
    NO_SESSION: r"bound session|session (is )?bound|not bound|unbound|no session",
    NO_HANDLER: r"(unknown|unsupported|no such)\b.{0,30}\b(type|channel)",
    BAD_ARGUMENT: r"required|missing|must|blank|empty|payload",
    OTHER_POD: r"owned by live cluster|(this|another) pod",
}
"""Each name matches its own pattern and no other, so scrubbing can keep it in a text's place."""


def causes_in(said: str | None) -> list[str]:
    """The causes that an `errorMessage` names, of those that the rules tell apart."""
    return [name for name, words in _CAUSES.items() if re.search(words, said or "", re.IGNORECASE)]


def meaning_of(code: int, request: str | None, reason: str | None) -> str:
    """A clause, for an error that answers a request of this type."""
    if reason == "session_bound_elsewhere":
        return "the user has the session open on another connection; takeover would close that"
    if known := _MEANINGS_FOR.get((request or "", code)) or _MEANINGS.get(code):
        return known
    return (
        "a code that the Brain is not known to use" if 400 <= code < 600 else "no HTTP error code"
    )


def advice_for(code: int, request: str | None, said: str | None) -> str:
    """A sentence, for an error that is no ordinary refusal. `said` is its `errorMessage`."""
    if (request, code) == ("session-bootstrap", 500) and OTHER_POD in causes_in(said):
        return (
            "The project lives on another pod: session-create is routed there and "
            "session-bootstrap is not, so bind with session-create."
        )
    if 400 <= code < 600:
        return _ADVICE.get(code, "Read the Brain's log at that time.")
    return "The Brain should send a 4xx or 5xx code."
