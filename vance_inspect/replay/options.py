"""The options of a replay, and its reports of progress."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from vance_inspect.errors import InspectError
from vance_inspect.inspection.filter import Filter

MAX_TRIES = 1000


@dataclass(frozen=True)
class Options:
    speed: float | None = None
    """1 keeps the recorded pace; 0 never pauses. None keeps only what can cause timeouts."""
    timeout: float = 60
    """Seconds of silence after which a wait is given up."""
    connections: Collection[int] = ()
    """Play only these."""
    chosen: Collection[int] | None = None
    """Play only the requests that are, or brought about, these events."""
    only: Filter | None = None
    """The same, for the events that match."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What a recorded name, such as a project's, is called on the target."""
    rest: bool = False
    """Send the recorded REST writes too."""
    exact: bool = False
    ignore_paths: Sequence[str] = ()
    keep_bodies: Sequence[str] = ()
    """The routes whose REST bodies stay whole in what is kept of the new run."""
    in_place: bool = False
    """Go on in the recorded sessions, where the target has them."""
    allow_writes: bool = False
    """Send the frames that reach beyond the run's own sessions."""
    keep_sessions: bool = False
    """Leave the run's own sessions open."""
    tries: int = 1
    """How often `reproduce` plays a plan."""
    delete_sessions: bool = False
    """For one of many runs: the shipped Brain keeps 24 MB for each `logout` until it restarts."""

    def __post_init__(self) -> None:
        if not 1 <= self.tries <= MAX_TRIES:
            raise InspectError(f"--tries goes from 1 to {MAX_TRIES}")

    @property
    def pace(self) -> float:
        """The divisor of the recorded delays. 0 skips them all."""
        return 1 if self.speed is None else self.speed


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    """Both count the client's steps."""
    text: str
    """What is being sent or waited for. Safe to print."""
    waiting: bool = False
    """It is worth showing only where the next one replaces it."""
    seconds_left: float | None = None

    def __str__(self) -> str:
        left = f", {self.seconds_left:.0f} s left" if self.seconds_left else ""
        return f"[{self.done}/{self.total}{left}] {self.text}"
