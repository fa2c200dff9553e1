"""A Plan is plain data: what a client does, step by step, and what it waits for.

A recording gives one, `explore` generates them, shrinking makes smaller ones, and the Player plays
them all. Steps without waits go out back to back. A wait for a step that was not played is over at
once, and so is one whose connection has ended. After a wait that timed out, the play goes on.
"""

import heapq
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

from vance_inspect.client.caller import DEFAULT_PROFILE
from vance_inspect.protocol.catalog import traits_of
from vance_inspect.protocol.envelope import DecodedMessage, decode
from vance_inspect.recording.events import Handshake, Http
from vance_inspect.replay.activities import Activity, Sign
from vance_inspect.replay.periods import Period
from vance_inspect.replay.traffic import label_of, label_of_call

PUSH_SECONDS = 1.0
"""How long a push may take, on top of twice the time that it took in the recording."""
SETTLE_SECONDS = 0.1
"""How long the Brain gets for a frame or close that it does not confirm."""


@dataclass(frozen=True, slots=True)
class Connect:
    user: str | None = None
    """A key of the credentials."""
    profile: str = DEFAULT_PROFILE
    recorded: Handshake | None = None
    """The upgrade request to repeat, with its own profile."""
    awaits_welcome: bool = True

    @property
    def was_refused(self) -> bool:
        """Then the recorded token is sent again, rather than the user's."""
        return self.recorded is not None and self.recorded.status == 401


@dataclass(frozen=True, slots=True)
class RecordedSession:
    """The session that a recorded frame counts on. The Player provides one in its place."""

    id: str
    state: Literal["free", "held", "missing", "refused", "bound"]
    """How a bind found it: `held` by a connection that the recording lacks, or `refused` for
    another reason. `bound`: the frame is no bind, and the recording lacks the one before it."""
    project: str | None = None
    shared: bool = False
    """Several users were in it."""
    has_history: bool = True
    """Not so for one that an earlier replay created just before its bind."""
    tools: tuple[str, ...] = ()
    """For `bound`: the tools that the connection had registered."""


@dataclass(frozen=True, slots=True)
class Send:
    text: str | bytes
    """The whole frame. Bytes go in a binary frame, unless `as_text`."""
    deliberate: bool = False
    """It is sent to test the Brain, so what is wrong with it is nobody's fault."""
    reply: Mapping[str, Any] | None = None
    """A sample of its reply's data. In later texts, each id of the sample becomes the live one."""
    session: RecordedSession | None = None
    as_text: bool = False
    opener: int | None = None
    """The `Push` that began its transfer. If that has not come, it is not sent."""

    @property
    def message(self) -> DecodedMessage:
        return decode(self.text if isinstance(self.text, str) else "")


@dataclass(frozen=True, slots=True)
class Disconnect:
    code: int = 1000
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Answer:
    """Sends the result of a `ToolCall`, if the call has come and has had none."""

    call: int


Action = Connect | Send | Disconnect | Answer | Http
_LABELS: dict[type, str] = {Connect: "handshake", Disconnect: "close", Answer: "a tool result"}


@dataclass(frozen=True, slots=True)
class Reply:
    """Waits for the reply to a step, until the Brain has been silent for the timeout."""

    step: int
    seconds: float | None = None
    """For a reply that may well not come: wait only so long after the step was sent."""
    silence: float = 0
    """How long the Brain was silent before it, in the recording. That extends the timeout."""


@dataclass(frozen=True, slots=True)
class Push:
    """Waits for a frame of the Brain, which then takes the number of the waiting step."""

    kind: str
    """See `traffic.kind_of`."""
    turn_mark: str | None = None
    seconds: float | None = None
    """None for one that the client cannot go on without: it is awaited as a reply is."""
    silence: float = 0
    sample: Mapping[str, Any] | None = None
    """Of its data, as for `Send.reply`."""
    varies: bool = False
    """How many of its kind come is chance."""
    opener: int | None = None
    """The `Push` that began its transfer."""
    request: int | None = None
    """It comes before the reply to this step, or not at all."""


@dataclass(frozen=True, slots=True)
class Closed:
    """Waits for the Brain's close. If that does not come, the Player closes before it goes on."""

    connection: int
    seconds: float | None = None
    """By default, the timeout."""


@dataclass(frozen=True, slots=True)
class Moment:
    """Waits until the turn that a step began has got so far, or is over."""

    step: int
    sign: Sign | Literal["end"]


@dataclass(frozen=True, slots=True)
class Within:
    """Waits for the place that the step had in a recorded turn, tool call or transfer."""

    activity: Activity
    matters: bool = True
    """It ran in the step's own session, so the step has missed its place if it is over."""


@dataclass(frozen=True, slots=True)
class Pause:
    """Waits for so long, once the other waits are over."""

    seconds: float


Wait = Reply | Push | Closed | Moment | Within | Pause


@dataclass(frozen=True, slots=True)
class Step:
    number: int
    """Unique among the plan's steps. From a recording, that of its event, or else below 0."""
    connection: int
    """From 1; 0 for a REST call."""
    action: Action | None
    """A step without one only waits."""
    after: tuple[Wait, ...] = ()
    needs: tuple[int, ...] = ()
    """The steps without which it makes no sense. Its connection's `Connect` goes without saying."""
    part_of: int | None = None
    """Shrinking keeps it for just as long as it keeps that step."""
    at: float = 0
    """When it was recorded."""

    @property
    def label(self) -> str:
        """What to call its action in a message. Safe to print."""
        if isinstance(self.action, Send):
            message = self.action.message
            return label_of(message, traits_of(message.channel, message.type))
        if isinstance(self.action, Http):
            return label_of_call(self.action)
        return _LABELS.get(type(self.action), "a wait")


@dataclass(frozen=True, slots=True)
class ToolCall:
    """What to do when the Brain calls a tool. Further calls get the tool's last result at once."""

    number: int
    tool: str | None
    result: Mapping[str, Any] | Send | None
    """The result, or the whole frame that carries it. None answers with an error."""
    delay: float | None = 0
    """Seconds until it is answered, unless an `Answer` step comes first. None: only by that."""
    parameters: int | None = None
    """A hash of the recorded call's parameters, to tell calls of one tool apart."""
    step: int | None = None
    """The step that waits for it with a `Push`."""


@dataclass(frozen=True, slots=True)
class Plan:
    steps: Sequence[Step]
    calls: Sequence[ToolCall] = ()
    periods: Sequence[Period] = ()
    """The recorded silences and waits whose length is kept, in the order of time."""
    tenants: Mapping[str | None, str | None] = field(default_factory=dict)
    """By recorded user."""
    project: str | None = None
    """For a new session, where a frame names none."""
    deadlines: Mapping[str, float] = field(default_factory=dict)
    """For the rules, where they differ from the defaults. The user's `--deadline` outranks them."""

    def __iter__(self) -> Iterator[Step | Period]:
        """In the order of play. A period follows the step with which it begins."""
        return heapq.merge(self.steps, self.periods, key=attrgetter("at"))


def hash_of_parameters(invoke: DecodedMessage) -> int:
    return hash(json.dumps(invoke.data.get("params"), sort_keys=True))


def is_read(call: Http) -> bool:
    return call.method in ("GET", "HEAD")
