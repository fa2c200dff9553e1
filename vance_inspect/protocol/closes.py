"""The close codes and reasons that Vancetope uses, and what they really mean."""

from vance_inspect.protocol.catalog import Side

POLICY = 1008
EVICTED = 4500
NORMAL: dict[Side, tuple[int, ...]] = {"brain": (1000,), "client": (1000, 1001, 1005)}

REPLACED = "Replaced by newer connection"
"""How the reason for a takeover begins."""
UNBOUND = "Session no longer bound"
INTERRUPTED = "The current thread was interrupted"

_BY_REASON = {
    REPLACED: "the same user took the session over on another connection",
    UNBOUND: "the Brain no longer has the session bound to this connection",
    INTERRUPTED: "a known bug of the Brain, which was seen when a script was cancelled",
}
_BY_CODE = {
    1000: "a normal end",
    1001: "it is going away",
    1002: "the code for broken WebSocket framing",
    1003: "the code for a binary frame",
    1005: "it gave no code",
    1007: "the code for invalid UTF-8",
    POLICY: "the code for a violated policy",
    1009: "the code for a message that is too large",
    1011: "it met an internal error",
    1012: "it is restarting",
    EVICTED: "it read no control pong for 40 s, or could not send fast enough",
}


def meaning(code: int, reason: str) -> str:
    known = (text for start, text in _BY_REASON.items() if reason.startswith(start))
    return next(known, None) or _BY_CODE.get(code, "a code that Vancetope does not use")
