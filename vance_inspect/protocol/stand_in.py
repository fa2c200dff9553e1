"""The one field that the stand-in Brain adds to the protocol."""

from collections.abc import Mapping
from typing import Any

CLOCK_FIELD = "standInClock"
"""In `server` of its `welcome`, and only when its timers are shortened."""


def stand_in_clock(welcome: Mapping[str, Any]) -> int:
    """How many times as fast as a real Brain's the sender's timers run."""
    server = welcome.get("server")
    clock = server.get(CLOCK_FIELD) if isinstance(server, dict) else None
    return clock if type(clock) is int and 1 < clock <= 1000 else 1
