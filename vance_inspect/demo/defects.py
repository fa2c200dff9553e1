"""The defects that the scripted foot can have. Each client is named for the rule that it breaks."""

CARELESS = "careless"
"""After a reconnect, it steers without binding."""
NEVER_RECONNECTED = "never-reconnected"
SESSION_NOT_RESUMED = "session-not-resumed"
TOOLS_NOT_RESTORED = "tools-not-restored"
ANSWER_LOST = "answer-lost"
STEER_REPEATED = "steer-repeated"

DEFECTS = (
    CARELESS,
    NEVER_RECONNECTED,
    SESSION_NOT_RESUMED,
    TOOLS_NOT_RESTORED,
    ANSWER_LOST,
    STEER_REPEATED,
)
