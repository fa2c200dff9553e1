"""The real Brain's timing faults, which the stand-in has only when they are switched on."""

LATE_PAUSE = "late-pause"
"""Behind a pause that comes during the model call, it reads nothing until the turn has ended."""
EVICTION = "eviction"
"""It closes with 4500 after two missed control pongs, however short the clock."""
DEAD_TURN = "dead-turn"
"""A turn whose prompt has the word "hang" starts, and is never heard of again."""

BUGS = (LATE_PAUSE, EVICTION, DEAD_TURN)
SHORT_CLOCK = 10
