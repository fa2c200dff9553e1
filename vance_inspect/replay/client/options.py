"""How a replay is to go, and how it tells of its progress."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    speed: float = 0
    """1 keeps the recorded pace; 0 goes as fast as the causal order allows."""
    timeout: float = 60
    """Seconds of silence after which a wait is given up."""
    connections: Collection[int] = ()
    """Play only these."""
    chosen: Collection[int] | None = None
    """Play only the requests that are, or brought about, these events."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What a recorded name, such as a project's, is called on the target."""
    rest: bool = False
    """Send the recorded REST writes too."""
    exact: bool = False
    ignore_paths: Sequence[str] = ()


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    """Both count the client's steps."""
    text: str
    """What is being sent or waited for. Safe to print."""
    waiting: bool = False
