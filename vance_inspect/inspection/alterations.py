"""Remembers what the user changed, so that no peer is blamed for what follows."""

import math

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family, Topic
from vance_inspect.protocol.catalog import traits_of
from vance_inspect.protocol.envelope import decode
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Frame, faults_of

ALTERED = Family("Consequences")(
    "altered-traffic",
    "note",
    "Something is wrong with a frame that you injected or edited, or follows from such a change.",
    "The peers react as they would to real traffic, but neither is at fault.",
    "Nothing to change, unless you did not mean it.",
)

_TOPICS: dict[Trait, Topic] = {
    "greets": "session",
    "binds": "session",
    "unbinds": "session",
    "ends-session": "session",
    "registers-tools": "registry",
    "calls-tool": "tools",
    "tool-result": "tools",
    "transfer": "transfers",
    "subscription": "channels",
}
_LASTING = ("session", "registry", "channels")
_ALTERED_MS = 60_000
"""How long a change to one request, call or transfer may have consequences."""
_NOTICEABLE_HOLD_MS = 5000


class Alterations:
    """The frames of one connection that the user injected, edited, dropped or held."""

    def __init__(self) -> None:
        self.latest: LinkedEvent | None = None
        self.freeze_ended_at = -math.inf
        """When the latest freeze ended."""
        self._by_topic: dict[Topic, LinkedEvent] = {}

    def add(self, linked: LinkedEvent, frame: Frame) -> None:
        """Take a frame that the user has acted on or held."""
        faults = faults_of(frame)
        if "freeze" in faults:
            self.freeze_ended_at = frame.at
        waited = "freeze" in faults or (frame.held_ms or 0) > _NOTICEABLE_HOLD_MS
        if waited or (frame.action and not linked.mocked):
            self.latest = linked
        # After a planted error, both sides agree that nothing was done.
        if not frame.action or ("fail" in faults and linked.role != "reaction"):
            return
        sent = linked.message
        arrived = decode(frame.original) if frame.original is not None else sent
        # The client receives the outcome of a bind that was merely edited, and `welcome` binds
        # nothing, so both sides still agree.
        merely_edited = frame.action == "edited" and sent.type == arrived.type
        heard = merely_edited and (frame.sender == "client" or "greets" in linked.traits)
        for trait in traits_of(sent.channel, sent.type) | traits_of(arrived.channel, arrived.type):
            if (topic := _TOPICS.get(trait)) and not (topic == "session" and heard):
                self._by_topic[topic] = linked
        forged = frame.action == "injected" and frame.sender == "brain" and sent.id is not None
        addresses = {(each.id, each.reply_to, each.type) for each in (sent, arrived)}
        if forged or len(addresses) > 1:
            self._by_topic["replies"] = linked

    def bound_afresh(self) -> None:
        """A bind that the user left alone has succeeded, so both sides agree again."""
        self._by_topic.pop("session", None)

    def behind(self, topic: Topic | None, at: float) -> int | None:
        """The user's act that could explain a finding about this topic."""
        act = self._by_topic.get(topic) if topic else None
        return act.number if act and (topic in _LASTING or at - act.at <= _ALTERED_MS) else None
