"""What the Brain means by the code of an `error` frame."""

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


def meaning_of(code: int, request: str | None, reason: str | None) -> str:
    """A clause, for an error that answers a request of this type."""
    if reason == "session_bound_elsewhere":
        return "the user has the session open on another connection; takeover would close that"
    if known := _MEANINGS_FOR.get((request or "", code)) or _MEANINGS.get(code):
        return known
    return (
        "a code that the Brain is not known to use" if 400 <= code < 600 else "no HTTP error code"
    )
