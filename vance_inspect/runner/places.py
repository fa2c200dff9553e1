"""The places in a clean run at which a fault can strike."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.catalog import Side, types_with
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Handshake, Http
from vance_inspect.recording.redaction.routes import is_login, path_of


def _frame(trait: Trait, sender: Side) -> Callable[[Entry], bool]:
    return lambda entry: entry.sender == sender and trait in entry.traits


_IS_PLACE: dict[str, Callable[[Entry], bool]] = {
    "login": lambda entry: isinstance(entry.event, Http) and is_login(entry.event.url),
    "upgrade": lambda entry: isinstance(entry.event, Handshake),
    "bind": _frame("binds", "client"),
    "registration": _frame("registers-tools", "client"),
    "steer": _frame("starts-turn", "client"),
    "first chunk": _frame("streams", "brain"),
    "tool call": _frame("calls-tool", "brain"),
    "tool result": _frame("tool-result", "client"),
    "steer reply": _frame("starts-turn", "brain"),
    "transfer": lambda entry: "transfer" in entry.traits and entry.message.integer("seq") == 0,
}


@dataclass(slots=True)
class Place:
    """The first event of its kind. Later events of that kind are not tried."""

    filter: str
    """Matches the events of this kind."""
    event: int
    counts: Counter[str]
    """How many events of each kind the run had, up to and including this one."""
    turn_left_ms: float = 0
    """How long the turn went on after it."""


@dataclass(slots=True)
class Places:
    """A sink for the entries of a run."""

    by_name: dict[str, Place] = field(default_factory=dict)
    _counts: Counter[str] = field(default_factory=Counter)
    _in_turn: list[tuple[Place, Entry]] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        name = next((name for name, is_place in _IS_PLACE.items() if is_place(entry)), None)
        if name:
            self._counts[name] += 1
        if name and name not in self.by_name:
            self.by_name[name] = Place(_filter(name, entry), entry.number, self._counts.copy())
            self._in_turn.append((self.by_name[name], entry))
        if name == "steer reply":
            for place, earlier in self._in_turn:
                if earlier.number >= (entry.request or 0):
                    place.turn_left_ms = entry.event.at - earlier.event.at
            self._in_turn.clear()

    def first(self, name: str) -> str:
        """The filter that strikes this place."""
        return f"{self.by_name[name].filter} nth:1"

    def next_after(self, name: str, earlier: str) -> str:
        """The filter that strikes the next event of this kind once the run is past `earlier`."""
        filter = self.by_name[name].filter
        if name == "bind":  # A client comes back with another type than it began with.
            filter = f"({' or '.join(f'type:{each}' for each in types_with('binds'))}) from:client"
        return f"{filter} nth:{self.by_name[earlier].counts[name] + 1}"


def _filter(name: str, entry: Entry) -> str:
    if isinstance(entry.event, Http):
        route = "access/*" if "/access/" in path_of(entry.event.url) else "refresh"
        return f"method:POST url:*/brain/*/{route}"
    fixed = {"upgrade": "kind:handshake", "first chunk": "is:chunk"}
    return fixed.get(name) or f"type:{entry.type} from:{entry.sender}"
