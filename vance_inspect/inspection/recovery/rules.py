"""The rules of recovery. Each is a warning after a planted interruption, and otherwise a note."""

from vance_inspect.inspection.findings import Family

REPEAT_MS = 5000

rule = Family("Recovery")

NEVER_RECONNECTED = rule(
    "never-reconnected",
    "warning",
    "After its connection ended, the client tried no login or upgrade for 15 s. After failed "
    "attempts it has 15 s plus twice its last wait.",
    "The user faces a client that hangs or has quit, while the session lives on.",
    "Fail the open requests when the connection ends, and reconnect with a growing wait.",
)
NOT_RESUMED = rule(
    "session-not-resumed",
    "warning",
    "A client that was bound sent no bind for 15 s after its new `welcome`, or after a 5xx for its "
    "bind. If it binds another session, this is a note.",
    "The Brain refuses every command that needs a session.",
    "Send `session-resume` after each reconnect, and again after a 5xx.",
)
TOOLS_NOT_RESTORED = rule(
    "tools-not-restored",
    "warning",
    "A client that had tools is bound again, and steered or let 15 s pass without having them "
    "registered.",
    "The Brain forgets a client's tools with the connection, so the next turn has none.",
    "Register the tools after each bind, and again after a 5xx.",
)
STEER_REPEATED = rule(
    "steer-repeated",
    "warning",
    "Within 5 s of binding again, the client repeated a steer whose turn had begun.",
    "A turn goes on without its client, so the Brain does the work twice.",
    "Wait for the turn's message or fetch the history, and repeat only a steer that is not in it.",
)
ANSWER_LOST = rule(
    "answer-lost",
    "warning",
    "A turn ended while the client was away, and the client steered on or let 15 s pass without "
    "fetching the history. This is judged only if the client's REST calls pass the proxy.",
    "The Brain repeats nothing, so the user never sees the answer.",
    "After binding again, send `process-messages` or get the session's messages over REST.",
)
RECOVERY_SLOW = rule(
    "recovery-slow",
    "note",
    "The client took a step of its recovery only after the time for it had passed.",
    "Nothing was lost, but the user had to wait.",
    "Shorten the client's wait, unless it is meant to be that long.",
)
