"""The bugs that the stand-in has only when they are switched on."""

LATE_PAUSE = "late-pause"
"""After a pause during the model call, the connection is not read until the turn has ended."""
EVICTION = "eviction"
"""It closes with 4500 after two missed control pongs, however short the clock."""
DEAD_TURN = "dead-turn"
"""A turn whose prompt has the word "hang" starts, and then sends no further frame."""

TIMING_BUGS = (LATE_PAUSE, EVICTION, DEAD_TURN)
"""Each has a scripted client of the same name that provokes it."""

SILENT_REQUEST = "silent-request"
"""`projectgroup-list` gets no answer."""
MISTYPED_500 = "mistyped-500"
"""A mistyped field of a session request gets 500 instead of 400."""
TYPELESS_CLOSE = "typeless-close"
"""A session payload without `type` closes the connection with 1011."""
REFUSAL_BINDS = "refusal-binds"
"""A `session-bootstrap` that names a project and is refused leaves the connection bound."""
LOST_EFFECT = "lost-effect"
"""`process-create` succeeds, but `process-list` lacks the process."""
ZOMBIE_SESSION = "zombie-session"
"""A session can be resumed and worked in after its `logout`."""
CREATE_RACE = "create-race"
"""A `process-create` succeeds for a name whose first creation has not been answered yet."""

BUGS = (
    *TIMING_BUGS,
    SILENT_REQUEST,
    MISTYPED_500,
    TYPELESS_CLOSE,
    REFUSAL_BINDS,
    LOST_EFFECT,
    ZOMBIE_SESSION,
    CREATE_RACE,
)
SHORT_CLOCK = 10
