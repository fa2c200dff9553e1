"""Client tools and file transfers: which frames belong together, and to which turn."""

from collections import deque
from itertools import islice

from vance_inspect.conversation.linked import LinkedEvent, Transfer
from vance_inspect.conversation.session import Operation, Session, Turn
from vance_inspect.conversation.window import SHARED_WINDOW, WINDOW, Window
from vance_inspect.recording.events import faults_of

_CANDIDATES = 20
"""How many of a session's busy processes are searched for the one that runs a tool."""


class ToolCalls:
    """An invoke and its result pair by `correlationId`."""

    def __init__(self) -> None:
        self.registered: set[str] = set()
        self.open: Window[str, LinkedEvent] = Window()
        self._answered: Window[str, int] = Window()
        self._cancels: deque[LinkedEvent] = deque(maxlen=5)

    def register(self, frame: LinkedEvent, session: Session) -> None:
        tools = frame.message.data.get("tools")
        if isinstance(tools, list):
            names = {t["name"] for t in tools if isinstance(t, dict) and type(t.get("name")) is str}
            for known in (self.registered, session.tools):
                if len(known) > WINDOW:
                    known.clear()
                known |= names

    def cancel(self, frame: LinkedEvent, session: Session) -> None:
        (self._cancels if "unbinds" in frame.traits else session.cancels).append(frame)

    def cancels_of(self, invoke: LinkedEvent, session: Session) -> list[LinkedEvent]:
        """The pauses, stops and unbinds since the invoke that have not been refused."""
        every = (*self._cancels, *session.cancels)
        return [cancel for cancel in every if cancel.number > invoke.number and not cancel.refused]

    def invoke(self, frame: LinkedEvent, session: Session, active: Session) -> None:
        if (id := frame.message.text("correlationId")) is None:
            frame.pairing = "unknown"
            return
        if frame.action == "injected" and "duplicate" in faults_of(frame.event):
            frame.pairing = "second"  # The result is the original's.
            return
        session.calls.put(id, self.open.put(id, frame))
        frame.turn, frame.operation = _caller(active, frame.message.text("name") or "")
        if frame.operation:
            frame.operation.invoke = frame.number

    def result(self, frame: LinkedEvent, session: Session) -> None:
        if (id := frame.message.text("correlationId")) is None:
            return
        # The client may send a result again that a fault has kept from the Brain.
        lost = frame.action == "dropped"
        invoke = self.open.pop(id, session.calls.get(id) if lost else session.calls.pop(id, None))
        if invoke is None:
            frame.earlier = self._answered.get(id, 0)
            frame.pairing = "second" if frame.earlier else "unknown"
            return
        self._answered.put(id, frame.number)
        frame.answers(invoke, "by-id")
        frame.turn, frame.operation = invoke.turn, invoke.operation
        if frame.operation and frame.known_to_brain:
            frame.operation.result = (frame.number, frame.event.connection, frame.at)


class Transfers:
    """The frames of a transfer share a `transferId`."""

    def __init__(self) -> None:
        self._by_id: Window[str, Transfer] = Window(SHARED_WINDOW)

    def add(self, frame: LinkedEvent, active: Session) -> None:
        if (id := frame.message.text("transferId")) is None:
            return
        transfer, upload = self._by_id.get(id), "requests-upload" in frame.traits
        if transfer is None or upload:
            turn = _caller(active, "transfer")[0]
            transfer = Transfer(frame.number, frame.at, "client" if upload else "brain", turn)
            self._by_id.put(id, transfer)
        frame.transfer, frame.turn = transfer, transfer.turn
        frame.ends = "ends-transfer" in frame.traits


def _caller(session: Session, tool: str) -> tuple[Turn | None, Operation | None]:
    """The turn that has announced this tool, or else any tool, or else the latest one."""
    processes = list(islice(reversed(session.busy), _CANDIDATES))
    turns = [process.running for process in processes if process.running]
    free = [(turn, op) for turn in turns for op in turn.operations.values() if not op.invoke]
    if free:
        return next((pair for pair in free if tool in pair[1].text), free[0])
    turns += [next(iter(process.queued.values())) for process in processes if process.queued]
    return (turns[0] if turns else None), None
