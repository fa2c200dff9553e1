"""A Plan is plain data: what a client does, step by step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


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
    """Bytes go in a binary frame, unless `as_text`."""
    deliberate: bool = False
    """It is sent to test the Brain, so what is wrong with it is nobody's fault."""
    reply: Mapping[str, Any] | None = None
    """A sample of its reply's data. In later texts, each id of the sample becomes the live one."""
    session: RecordedSession | None = None
    as_text: bool = False
