"""The base of the rules that need to know what came before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeVar

from vance_inspect.conversation.connection import ConnectionState
from vance_inspect.conversation.linked import LinkedEvent, Role
from vance_inspect.conversation.session import Session
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.clock import ConnectionClock
from vance_inspect.inspection.deadlines import Deadlines
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.inspection.limits import Changes, TimeLimits
from vance_inspect.inspection.reporter import Reporter
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Event, Handshake

Interest = Role | Trait | Literal["irregular"]
FROM_CLIENT: tuple[Interest, ...] = ("request", "notice", "reaction")

T = TypeVar("T")
W = TypeVar("W", bound="Watcher")


class Watcher:
    """A group of rules, with the state that they keep for one connection.

    The conversation has taken an event before any watcher sees it.
    """

    wants: ClassVar[tuple[Interest, ...]] = ()
    """`observe` gets the events that have any of these roles or traits."""
    client_view: ClassVar[bool] = False
    """It also wants frames that the Brain never saw or sent: dropped, or injected in its name."""
    between_pods: ClassVar[bool] = False
    """It also judges the tunnel between two pods, which has no token and no envelope."""

    def __init__(self, watchers: "Watchers") -> None:
        self.connection, self.clock = watchers.connection, watchers.clock
        self.report, self.ledger = watchers.report, watchers.scope.ledger
        self.limits, self._watchers = watchers.clock.limits, watchers

    def observe(self, event: LinkedEvent) -> None:
        raise NotImplementedError

    def gap(self, hides: frozenset[str]) -> None:
        """Events are missing here: forget what they could have changed. Timers are stopped."""

    def peer(self, kind: type[W], connection: ConnectionState | None = None) -> W:
        """The watcher of that kind on this connection, or on another that is open."""
        own = self._watchers
        return (own.scope.by_number[connection.number] if connection else own).of(kind)

    def shared(self, make: Callable[[], T]) -> T:
        """What this watcher's kind remembers across connections. It must be bounded."""
        memory, kind = self._watchers.scope.memory, type(self)
        found: T = memory[kind] if kind in memory else memory.setdefault(kind, make())
        return found

    @property
    def by_session(self) -> Window[Session, Any]:
        """`shared` state by session. That of an unbound connection is freed with the connection."""
        bound = self.connection.session.id is not None
        return self.shared(lambda: Window(SHARED_WINDOW)) if bound else self._while_unbound

    @cached_property
    def _while_unbound(self) -> Window[Session, Any]:
        return Window(1)


@dataclass(slots=True)
class Scope:
    """What the watchers of all connections have in common."""

    kinds: Sequence[type[Watcher]]
    chosen_deadlines: Changes
    ledger: Ledger = field(default_factory=Ledger)
    deadlines: Deadlines = field(default_factory=Deadlines)
    by_number: dict[int, "Watchers"] = field(default_factory=dict)
    memory: dict[type[Watcher], Any] = field(default_factory=dict)
    _interested: dict[object, list[type[Watcher]]] = field(default_factory=dict)

    def interested_in(self, event: LinkedEvent) -> list[type[Watcher]]:
        tunnel = event.connection is not None and event.connection.between_pods
        key = (event.role, event.traits, event.irregular, event.known_to_brain, tunnel)
        if (kinds := self._interested.get(key)) is None:
            marks = {event.role, *event.traits, "irregular" if event.irregular else None}
            kinds = self._interested[key] = [
                kind
                for kind in self.kinds
                if marks.intersection(kind.wants)
                and (event.known_to_brain or kind.client_view)
                and (kind.between_pods or not tunnel)
            ]
        return kinds


class Watchers:
    """One watcher of each kind, for one connection."""

    def __init__(self, connection: ConnectionState, scope: Scope, first: Event) -> None:
        self.connection, self.scope = connection, scope
        recorded = first.deadlines if isinstance(first, Handshake) else None
        limits = TimeLimits.of({**(recorded or {}), **scope.chosen_deadlines})
        self.clock = ConnectionClock(
            scope.deadlines, scope.ledger, limits, partial=connection.gaps.partial
        )
        self.report = Reporter(connection, self.clock, scope.ledger)
        self.by_kind = {kind: kind(self) for kind in scope.kinds}

    def of(self, kind: type[W]) -> W:
        found = self.by_kind[kind]
        assert isinstance(found, kind)
        return found

    def gap(self, hides: frozenset[str]) -> None:
        self.clock.stop(hides)
        for watcher in self.by_kind.values():
            watcher.gap(hides)
