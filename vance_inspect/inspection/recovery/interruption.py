"""An interruption, and how far the client has recovered from it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

Step = Literal["reconnect", "bind", "tools", "steer", "answer"]
RecoveryState = Literal["recovered", "failed", "undecided"]


@dataclass(frozen=True, slots=True)
class Interruption:
    """It is issued again whenever it changes. Replace it by `event`."""

    event: int
    """The frame that the fault struck, or else the close or the 5xx."""
    connection: int
    planted: bool
    """If not, a failed step is only a note: the user may simply have quit."""
    state: RecoveryState
    step: Step | None
    """The first that failed, or else the first that is still open."""
    rule: str | None
    """The rule that names the failed step."""
    summary: str
    """Such as `cut at #20: back in 1.5 s, bound again, answer delivered`."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
