"""The state of one connection that several families of rules share."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from vance_inspect.inspection.clock import Clock
from vance_inspect.inspection.deadlines import Timer
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Finding, Rule, Topic
from vance_inspect.inspection.ledger import ALTERED
from vance_inspect.inspection.world import Window, World
from vance_inspect.protocol.catalog import MessageType, Side
from vance_inspect.protocol.envelope import Message
from vance_inspect.protocol.handshake import Hello

_LASTING = ("session", "registry", "channels")
_ALTERED_MS = 60_000
"""How long a change to one request, call or transfer may have consequences."""


@dataclass(slots=True, eq=False)
class Step:
    """A frame on its way through the rules, with what they tell each other about it."""

    entry: Entry
    sender: Side
    message: Message
    row: MessageType | None
    """Its line in the catalog, unless the type is unknown or comes from the wrong side."""
    flaw: Finding | None = None
    """Its first error or warning."""
    breach: Finding | None = None
    """Its first finding that gives the peer a reason to refuse it or leave it unanswered."""
    asked: "Step | None" = None
    """The client's frame that it answers."""
    timer: Timer | None = None
    """The deadline for its answer."""
    overdue: Finding | None = None
    """What was said when that deadline passed."""


class Provocation(NamedTuple):
    """A finding that would explain it if `closer` ended the connection before `until`."""

    finding: Finding
    closer: Side
    until: float


class Connection:
    def __init__(self, world: World, hello: Hello | None, *, partial: bool = False) -> None:
        self.world = world
        self.hello = hello
        self.user = hello.user if hello else None
        self.profile = hello.profile if hello else None
        self.clock = Clock(world, partial=partial)
        self.closed = False
        self.complete = hello is not None and not partial
        """Nothing is missing, so what was not seen did not happen."""
        self.last_gap = 0
        """The number of the first event after the latest gap; -1 until that has come."""
        self.last_gap_at = -math.inf
        self.session: str | None = None
        self.requests: Window[int, Step] = Window()
        """Those still open, by event number."""
        self.last_brain_frame = 0
        self.last_sign = 0
        """The latest frame by which a turn showed that it is alive."""
        self.last_activity = 0.0
        """When that was, on `clock`."""
        self.blocker: Step | None = None
        """An open request behind which the shipped Brain reads nothing."""
        self.last_pongs: deque[int] = deque(maxlen=2)
        self.invokes: Window[str, Step] = Window()
        """Those still open, by correlation id."""
        self.unponged: dict[Side, Entry] = {}
        """The oldest control ping that this side has yet to answer."""
        self.deaf: Finding | None = None
        """The client is not reading."""
        self.mute: Finding | None = None
        """The Brain has left something unanswered."""
        self.lapsed: Finding | None = None
        """The client has let its lease lapse."""
        self.garbled: dict[tuple[Side, str | None], Finding] = {}
        """The latest frame that failed to do its job, by sender and the type it was meant to be."""
        self.refusal: Entry | None = None
        """A close with 1009 that no frame has explained so far."""
        self.answers_without_id = False
        """The shipped Brain does; to the spec, a frame without `id` expects no answer."""
        self.provocations: deque[Provocation] = deque(maxlen=20)
        self.altered: dict[Topic, Entry] = {}
        self.last_altered: Entry | None = None
        self._drifts: set[str] = set()

    def flag(
        self,
        rule: Rule,
        entry: Entry,
        message: str,
        blame: Side | None = None,
        *,
        path: str | None = None,
        related: Iterable[int] = (),
        because: Finding | None = None,
    ) -> Finding:
        if entry.action in ("injected", "edited") and blame == entry.sender:
            rule, blame, because = ALTERED, None, None
            message = f"{message} You {entry.action} this frame."
        elif rule.level != "note" and (act := self._alteration(rule.topic, entry)):
            rule, blame, because, related = ALTERED, None, None, [act, *related]
            message = f"{message} This may follow from your change at #{act}."
        return self.world.ledger.flag(
            rule, entry, message, blame, path=path, related=related, because=because
        )

    def _alteration(self, topic: Topic | None, entry: Entry) -> int | None:
        act = self.altered.get(topic) if topic else None
        if act and (topic in _LASTING or entry.event.at - act.event.at <= _ALTERED_MS):
            return act.number
        return None

    def accuse(
        self,
        rule: Rule,
        step: Step,
        message: str,
        *,
        path: str | None = None,
        related: Iterable[int] = (),
        because: Finding | None = None,
    ) -> Finding:
        """Flag a frame as its sender's fault, so that what follows can be traced to it."""
        finding = self.flag(
            rule, step.entry, message, step.sender, path=path, related=related, because=because
        )
        root = because if because and finding.rule != ALTERED.name else finding
        if rule.level in ("error", "warning"):
            step.flaw = step.flaw or root
        if rule.level == "error" and step.breach is None:
            step.breach = root
            self.provoke(root, "brain" if step.sender == "client" else "client")
        return finding

    def drift(
        self, rule: Rule, entry: Entry, message: str, blame: Side, related: Iterable[int] = ()
    ) -> None:
        """Flag a drift, unless this connection has had it."""
        if rule.name not in self._drifts:
            finding = self.flag(rule, entry, message, blame, related=related)
            self._drifts.add(finding.rule)

    def provoke(self, finding: Finding, closer: Side, within_ms: float = 10_000) -> None:
        self.provocations.append(Provocation(finding, closer, self.clock.now + within_ms))

    def forgive(self, finding: Finding) -> None:
        """The peer has answered the frame at fault, so it is not about to close over it."""
        kept = (each for each in self.provocations if each.finding is not finding)
        self.provocations = deque(kept, maxlen=self.provocations.maxlen)

    def silence(self) -> Finding | None:
        """The finding at which the Brain fell silent, if it has sent no frame since."""
        return self.mute if self.mute and (self.mute.event or 0) > self.last_brain_frame else None

    def explanation_from(self, side: Side, since: int, *types: str | None) -> Finding | None:
        """A garbled frame that `side` sent after event `since`, and that may be of these types."""
        found = (self.garbled.get((side, name)) for name in (*types, None))
        return next((each for each in found if each and (each.event or 0) > since), None)

    def expects_answer(self, request: Step) -> bool:
        message = request.message
        return message.id is not None or self.answers_without_id or message.type == "ping"


class Watcher:
    """The rules of one family, with their memory of one connection."""

    types: ClassVar[frozenset[str] | None] = None
    """The message types that `frame` wants; None for every frame."""
    client_side: ClassVar[bool] = False
    """It also wants frames that the Brain knows nothing of: dropped, or injected in its name."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def frame(self, step: Step) -> None:
        raise NotImplementedError

    def repeated(self, chunk: Entry, times: int) -> None:
        """After `chunk` came `times` more with other text, for which `frame` was not called."""

    def gap(self) -> None:
        """Events are missing here: forget what they could have changed. Timers are stopped."""
