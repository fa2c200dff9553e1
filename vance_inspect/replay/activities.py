"""The turns, tool calls and transfers of a run, and which of them each step was sent in."""

from dataclasses import dataclass, field
from typing import Literal

from vance_inspect.conversation.causes import is_rest_write
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Operation, Session, Turn
from vance_inspect.conversation.window import Window

LONGEST_WAIT_MS = 900_000
"""The longest that the Brain waits for anything: a model call on a long prompt."""
_FOLLOWED = 50
"""How many may be running at once. Beyond that, the oldest is forgotten."""

ActivityKind = Literal["turn", "tool call", "transfer"]
Sign = Literal["start", "output", "text", "tool"]
"""How far a turn has got. `output` is any, be it thinking or a tool; `text` is the answer's."""


@dataclass(eq=False, slots=True)
class Activity:
    kind: ActivityKind
    first: int
    """The steer, or else the Brain's first frame."""
    began_at: float
    session: str | None
    seen_at: float
    """Its latest frame."""
    unasked_in: str | None = None
    """For a turn that no steer began, the name of its process."""
    signs: dict[Sign, float] = field(default_factory=dict)
    """When a turn first gave each."""
    stored_at: float = 0
    """When a turn last stored a message."""
    ended: int = 0
    ended_at: float = 0
    unseen_since: float | None = None
    """Its session has had no connection since, and no frame of it has come."""

    def signs_before(self, at: float) -> set[Sign]:
        return {sign for sign, given_at in self.signs.items() if given_at <= at}


@dataclass(slots=True)
class _Running:
    activity: Activity
    session: Session
    turn: Turn | None
    operation: Operation | None


class Activities:
    """Give it each event as the conversation links it."""

    def __init__(self) -> None:
        self.first_tool_at: dict[int, float] = {}
        """By steer: when its turn first ran a tool."""
        self._running: Window[int, _Running] = Window(_FOLLOWED)
        self._places: dict[int, tuple[Activity, ...]] = {}

    @property
    def running(self) -> list[Activity]:
        return [each.activity for each in self._running.values()]

    def during(self, number: int, at: float) -> list[Activity]:
        """What was running at a step of the client or a close, as far as the run shows it."""
        every = self._places.get(number, ())
        return [each for each in every if each.unseen_since is None or each.unseen_since >= at]

    def add(self, linked: LinkedEvent) -> None:
        if not linked.known_to_brain:
            return
        own = linked.sender == "client" and linked.role in ("handshake", "request", "notice")
        if self._running and (own or linked.role == "close" or is_rest_write(linked.event)):
            self._settle(linked)
            if self._running:
                self._places[linked.number] = tuple(self.running)
        if linked.connection:
            self._begin(linked, linked.connection.session)
            self._follow(linked)
        if linked.ends or linked.operation or linked.role in ("reply", "close"):
            self._settle(linked)

    def _begin(self, linked: LinkedEvent, session: Session) -> None:
        turn, at, traits = linked.turn, linked.at, linked.traits
        if turn and turn.first == linked.number:
            activity = Activity("turn", turn.first, at, linked.session, at)
            if turn.process and not turn.asked_on:
                activity.unasked_in = turn.process.name
        elif "calls-tool" in traits:
            activity = Activity("tool call", linked.number, at, linked.session, at)
        elif linked.transfer and linked.transfer.first == linked.number:
            activity = Activity("transfer", linked.number, at, linked.session, at)
        else:
            return
        self._running.put(linked.number, _Running(activity, session, turn, linked.operation))

    def _follow(self, linked: LinkedEvent) -> None:
        turn, at, traits = linked.turn, linked.at, linked.traits
        if turn and linked.sender == "brain" and (own := self._running.get(turn.first)):
            activity, signs = own.activity, own.activity.signs
            activity.seen_at, activity.unseen_since = at, None
            if turn.started:
                signs.setdefault("start", turn.started_at)
            if linked.operation or linked.transfer or "calls-tool" in traits:
                self.first_tool_at.setdefault(turn.first, signs.setdefault("tool", at))
                signs.setdefault("output", at)
            if "streams" in traits:
                signs.setdefault("output", at)
                signs.setdefault("output" if "thinking" in traits else "text", at)
            if "stores-message" in traits:
                activity.stored_at = at
        if linked.transfer and linked.ends:
            self._end(linked.transfer.first, linked)
        elif "tool-result" in traits and linked.request:
            self._end(linked.request.number, linked)
        elif turn and linked.ends:
            self._end(turn.first, linked)

    def _settle(self, linked: LinkedEvent) -> None:
        """End whatever is over without a frame of its own that says so."""
        for first, each in list(self._running.items()):
            activity = each.activity
            over = (each.turn and each.turn.ended) or (each.operation and each.operation.ended)
            if over or linked.at > activity.seen_at + LONGEST_WAIT_MS:
                self._end(first, linked)
            elif each.session.id and not each.session.connections:
                activity.unseen_since = activity.unseen_since or linked.at

    def _end(self, first: int, linked: LinkedEvent) -> None:
        if each := self._running.pop(first, None):
            each.activity.ended, each.activity.ended_at = linked.number, linked.at
