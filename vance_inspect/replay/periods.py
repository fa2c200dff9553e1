"""The stretches of a recording whose length can trigger the Brain's timeouts."""

from dataclasses import dataclass
from typing import Literal

INSTANT_MS = 100
"""What took less than this took no time."""
CONTROL_PING_MS = 20_000
"""How often the shipped Brain sends a control ping."""


@dataclass(eq=False, slots=True)
class Period:
    """A silence of the client, or the wait for a bug to show."""

    kind: Literal["no-pongs", "no-frames", "no-result", "bug"]
    connection: int
    number: int
    """The event with which it begins."""
    at: float
    until: float
    kept: bool = True
    """If not, the replay is as silent, but does not wait for the time to pass."""
    needs: tuple[int, ...] = ()
    """As for a step."""

    # Of `no-pongs`, and of a wait for an eviction:
    pings: int = 0
    """The control pings that it lasted, or is to last."""
    ping_ms: float = 0
    """How long the next one may take."""
    first_ping_at: float = 0
    resumes: bool = False
    """The client then sent its pongs after all."""
    bytes_read: int | None = None
    """If the client was not reading either: how much its socket took meanwhile."""

    # Of a wait for a bug:
    slack_ms: float = 0
    """How much longer than in the recording it may take this time."""
    follows_push: bool = False
    """It begins with a push, and so only if that comes."""
    request: int | None = None
    """The request whose reply ends the wait."""
    push: int | None = None
    """The push whose coming ends the wait."""
    close: int = 0
    """The Brain's close, with which it ended."""
    cut_short: bool = False
    """The recorded client waited longer than a replay does."""

    @property
    def length(self) -> float:
        return self.until - self.at
