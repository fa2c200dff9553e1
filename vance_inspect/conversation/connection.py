"""One WebSocket connection, and where each of its events fits in."""

from collections import deque
from collections.abc import Sequence

from vance_inspect.conversation.binding import Binding
from vance_inspect.conversation.gaps import SUBJECTS, Gaps
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.requests import Requests
from vance_inspect.conversation.session import RecentSessions, Session, Turn
from vance_inspect.conversation.tools import ToolCalls, Transfers
from vance_inspect.conversation.turns import Turns, sign_of_life
from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.protocol.handshake import Hello
from vance_inspect.recording.events import Control

_OF_A_TURN = frozenset({"streams", "stores-message", "reports-progress"})


class ConnectionState:
    def __init__(
        self,
        number: int,
        sessions: RecentSessions,
        hello: Hello | None,
        *,
        partial: bool = False,
        between_pods: bool = False,
    ) -> None:
        self.number = number
        self.between_pods = between_pods
        """One pod relays a client's frames to another, without their envelopes."""
        self.hello = hello
        """None where the handshake is missing."""
        self.user = hello.user if hello else None
        self.profile = hello.profile if hello else None
        self.closed = False
        self.gaps = Gaps(partial=partial)
        self.requests = Requests(self.gaps)
        self.binding = Binding(known=not partial)
        self.tools = ToolCalls()
        self.welcome = 0
        self.answers_without_id = False
        """The shipped Brain does; to the spec, a frame without `id` expects no answer."""
        self.last_brain_frame = 0
        self.struck: LinkedEvent | None = None
        """The latest frame that a planted fault was applied to."""
        self.unponged: dict[Side, LinkedEvent] = {}
        """The oldest control ping that this side has yet to answer."""
        self.client_pongs: deque[int] = deque(maxlen=2)
        self._sessions = sessions
        self._transfers = Transfers()
        self._turns = Turns(self)
        self.session = self._no_session = Session(None)
        """The one that is bound, or was at the close."""

    def expects_answer(self, request: LinkedEvent) -> bool:
        if request.row is None:  # Nothing says that a type newer than the catalog has a reply.
            return False
        has_id = request.message.id is not None
        return has_id or self.answers_without_id or "keep-alive" in request.traits

    def session_named(self, id: str | None) -> Session:
        return self.session if id in (None, self.session.id) else self._sessions[id or ""]

    def frame(self, frame: LinkedEvent) -> None:
        frame.session, known = self.session.id, frame.known_to_brain
        if getattr(frame.event, "fault", None):
            self.struck = frame
        if known:
            self.requests.add(frame)
            (self._from_client if frame.sender == "client" else self._from_brain)(frame)
            for settled in frame.settles:
                self._settled(settled)
        traits, session = frame.traits, self.session
        if "calls-tool" in traits:
            self.tools.invoke(frame, session, self._active_session())
        elif "tool-result" in traits:
            self.tools.result(frame, session)
        elif "transfer" in traits:
            self._transfers.add(frame, self._active_session())
        else:
            if frame.sender == "client" and "registers-tools" in traits:
                self.tools.register(frame, session)
            if frame.sender == "client" and "cancels-tools" in traits:
                self.tools.cancel(frame, session)
            return
        if known:
            sign_of_life(
                session, frame.turn.process if frame.turn else None, frame.number, frame.at
            )

    def repeat_chunk(self, first: LinkedEvent, number: int, at: float) -> None:
        self.last_brain_frame = number
        self._turns.chunk(first, number)
        if session := self._sessions.last_active:
            sign_of_life(session, first.turn.process if first.turn else None, number, at)

    def control(self, linked: LinkedEvent, event: Control) -> None:
        if event.op == "ping":
            self.unponged.setdefault(OTHER[event.sender], linked)
            return
        if ping := self.unponged.pop(event.sender, None):
            linked.answers(ping, "by-order")
        if event.sender == "client":
            self.client_pongs.append(linked.number)

    def gap(
        self, next_number: int, hides: frozenset[str] = SUBJECTS, silent: Sequence[int] = ()
    ) -> None:
        self.gaps.add(next_number, hides, silent)
        self._turns.mark_out_of_sight()
        if "pongs" in hides:
            self.unponged.clear()
        if "anything" in hides:
            self.session.last_gap = next_number
            self.binding.forget(next_number)
            self._move_to(None)

    def close(self) -> None:
        self.closed = True
        self._leave()

    def _from_client(self, frame: LinkedEvent) -> None:
        message = frame.message
        if message.channel == "session":
            self.session.last_client_frame = (frame.number, frame.at)
        if frame.row is None or (message.bare and not self.between_pods):
            return
        if "binds" in frame.traits and (wanted := message.text("sessionId")):
            frame.session = wanted
            if message.data.get("takeover") is True:
                self._sessions[wanted].last_takeover = (frame.number, frame.at)
        if "starts-turn" in frame.traits:
            frame.turn = Turn(frame.number, frame.at, self)
        self.binding.from_client(frame)
        if self.binding.session != self.session.id:
            self._move_to(None)

    def _from_brain(self, frame: LinkedEvent) -> None:
        message, traits, before = frame.message, frame.traits, self.session.id
        frame.irregular = not self.last_brain_frame or message.id is not None
        self.last_brain_frame = frame.number
        self.binding.from_brain(frame)
        if self.binding.session != before:
            self._move_to(self.binding.session)
            frame.session = self.session.id
        if not _OF_A_TURN.isdisjoint(traits):
            session = self._sessions.last_active = self._session_of(frame)
            self._turns.follow(frame, session)
        elif frame.request and frame.request.turn and frame.request.role == "request":
            self._turns.answered(frame, frame.request.turn)
        elif "greets" in traits and not self.welcome:
            self.welcome, self.user = frame.number, self.user or message.text("userId")
            self.answers_without_id = message.text("editorId") is not None
        elif "lists-processes" in traits:
            self._turns.listed(frame, self.session)
        elif "lists-participants" in traits:
            listed = message.data.get("participants")
            self._session_of(frame).participants = len(listed) if type(listed) is list else 0
        elif "binds" in traits and creates_session(frame):
            self.session.profile = self.profile

    def _settled(self, frame: LinkedEvent) -> None:
        if "starts-turn" in frame.traits and frame.turn and not frame.answered_by:
            self._turns.queue(frame, frame.turn, self.session)

    def _session_of(self, push: LinkedEvent) -> Session:
        return self.session_named(push.message.text("sessionId") or push.session)

    def _active_session(self) -> Session:
        """The session whose turn is likeliest to be behind a tool call on this connection."""
        serves_others = self.session.id is None and not self.session.busy
        return (serves_others and self._sessions.last_active) or self.session

    def _move_to(self, id: str | None) -> None:
        if id != self.session.id:
            self._leave()
            self.session = self._sessions[id] if id else self._no_session
            if id and not self.closed:
                self.session.connections.append(self)

    def _leave(self) -> None:
        if self in self.session.connections:
            self.session.connections.remove(self)
        if not self.session.connections:
            self._turns.mark_out_of_sight()


def creates_session(reply: LinkedEvent) -> bool:
    """Whether a successful bind made its session."""
    return "creates-session" in reply.traits or reply.message.data.get("sessionCreated") is True
