"""The user, session and state of each connection."""

from dataclasses import dataclass, field

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.recording.events import LOST, Close, Handshake, outcome_is_planted


@dataclass(slots=True, eq=False)
class ConnectionSummary:
    number: int
    first: int
    user: str = ""
    profile: str = ""
    session: str | None = None
    ending: str = ""
    last: int = 0
    events: int = 0
    open_requests: dict[int, None] = field(default_factory=dict)
    interruptions: dict[int, Interruption] = field(default_factory=dict)
    """By event."""

    @property
    def state(self) -> str:
        return self.ending or ("bound" if self.session else "open")


class Connections:
    def __init__(self) -> None:
        self.all: list[ConnectionSummary] = []
        self.by_number: dict[int, ConnectionSummary] = {}
        self.by_event: list[ConnectionSummary | None] = [None]
        self.interruptions: dict[int, Interruption] = {}
        """By event, of all connections."""

    def interrupted(self, interruption: Interruption) -> None:
        self.interruptions[interruption.event] = interruption
        if connection := self.by_number.get(interruption.connection):
            connection.interruptions[interruption.event] = interruption

    def add(self, entry: Entry) -> None:
        event = entry.event
        if event.connection is None:
            self.by_event.append(None)
            return
        known = self.by_number.get(event.connection)
        if known is None or type(event) is Handshake:
            known = ConnectionSummary(event.connection, entry.number)
            self.by_number[event.connection] = known
            self.all.append(known)
        self.by_event.append(known)
        known.events += 1
        known.last = entry.number
        if not known.ending:
            known.session = entry.session
        if entry.awaits:
            known.open_requests[entry.number] = None
        if entry.answers:
            known.open_requests.pop(entry.answers, None)
        if type(event) is Handshake:
            hello = read_hello(event.url, event.request_headers)
            known.user, known.profile = hello.user or "", hello.profile if hello.tenant else ""
            if event.status != 101:
                known.ending = _refusal(event)
        elif type(event) is Close and not known.ending:
            known.ending = _ending(event)


def _refusal(event: Handshake) -> str:
    if outcome_is_planted(event):
        return f"{event.status or 'refused'} by the proxy"
    return f"refused {event.status}" if event.status else "unreachable"


def _ending(event: Close) -> str:
    if event.action:
        return "cut by the proxy" if event.code == LOST else f"closed {event.code} by proxy"
    side = "Brain" if event.sender == "brain" else "client"
    return f"lost on {side}'s side" if event.code == LOST else f"closed {event.code} by {side}"
