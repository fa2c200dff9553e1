"""What a client has on one connection, as far as it knows: its session, tools and open turns."""

from dataclasses import dataclass

from vance_inspect.conversation.connection import ConnectionState
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Turn
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.clock import ConnectionClock

TURNS_KEPT = 20


@dataclass(slots=True, eq=False)
class OpenTurn:
    turn: Turn
    steer: LinkedEvent | None = None
    """The client's own, until that has its reply."""
    delivered: bool = False
    """Its message has reached the client."""
    over: LinkedEvent | None = None
    """The frame that shows that it has ended."""
    stopped: bool = False
    """The client has asked to pause or stop it, so it may end with no message."""

    def note_stop(self, stop: LinkedEvent) -> None:
        process = self.turn.process
        self.stopped |= stop.message.text("processName") in (None, process and process.name)


class ClientView:
    def __init__(self, connection: ConnectionState, clock: ConnectionClock) -> None:
        self.connection, self.clock = connection, clock
        self.handshake: LinkedEvent | None = None
        self.welcome: LinkedEvent | None = None
        self.bind: LinkedEvent | None = None
        """A bind whose answer the client has not had."""
        self.registration: LinkedEvent | None = None
        """The latest, if it offered any tool."""
        self.turns: Window[Turn, OpenTurn] = Window(TURNS_KEPT)
        self.logout: LinkedEvent | None = None
        self.replaced = False
        """The client has taken the session to another connection."""

    @property
    def session(self) -> str | None:
        return None if self.bind else self.connection.session.id

    def add(self, frame: LinkedEvent) -> None:
        """Take a frame that the client has sent or received."""
        traits, turn = frame.traits, frame.turn
        if frame.sender == "client":
            if "starts-turn" in traits and turn:
                self.turns.put(turn, OpenTurn(turn, frame))
            elif "binds" in traits and self.connection.session.id is None:
                self.bind = frame
            elif "registers-tools" in traits:
                self.registration = frame if tool_count(frame) else None
            elif "unbinds" in traits:
                self.forget()
            elif "ends-session" in traits:
                self.logout = frame
            elif "cancels-tools" in traits:
                for each in self.turns.values():
                    each.note_stop(frame)
        elif turn and not frame.transfer:
            self._of_turn(frame, turn)
        elif self.bind and (frame.request is self.bind or "binds" in traits):
            self.bind = None
        elif "greets" in traits:
            self.welcome = frame

    def forget(self) -> None:
        self.bind = self.registration = None
        self.turns.clear()

    def _of_turn(self, frame: LinkedEvent, turn: Turn) -> None:
        known = self.turns.get(turn)
        if frame.ends and (frame.role == "reply" or not (known and known.steer)):
            self.turns.pop(turn, None)
            return
        # A worker answers to its parent, and not to the client.
        if not (known or turn.ended or (turn.process and turn.process.parent_id)):
            known = self.turns.put(turn, OpenTurn(turn))
        if known and (frame.ends or "stores-message" in frame.traits):
            known.delivered = True  # Or else the turn has ended with no message to deliver.


def tool_count(registration: LinkedEvent) -> int:
    tools = registration.message.data.get("tools")
    return len(tools) if type(tools) is list else 0


def seen_by_client(frame: LinkedEvent) -> bool:
    """Whether the client has sent or received it, whatever the proxy did to it."""
    if frame.sender == "client":
        return frame.action != "injected"
    return frame.action not in ("dropped", "withheld")
