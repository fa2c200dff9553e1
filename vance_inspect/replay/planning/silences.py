"""The client's silences: pongs, session frames and tool results that it did not send."""

from collections.abc import Container
from dataclasses import dataclass

from vance_inspect.client.connection import ping_interval
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.protocol.closes import EVICTED, POLICY, REPLACED
from vance_inspect.recording.events import Close, Control, Damage, Frame, Gap
from vance_inspect.replay.activities import LONGEST_WAIT_MS
from vance_inspect.replay.periods import CONTROL_PING_MS, INSTANT_MS, Period

_LATE_PONG_MS = 1000
_PING_GRACE_MS = 10_000
_LEASE_INTERVALS, _LEASE_MS = 4, 120_000
_CALL_MS = 30_000
_SOCKET_BUFFER_BYTES = 1 << 20


@dataclass(slots=True)
class _Peer:
    """What one open connection has shown so far."""

    number: int
    seen_at: float = 0
    gap: int = 0
    """Events are missing after this one."""
    interval_ms: float = 1000 * ping_interval({})
    """Of the JSON `ping`."""
    pinged_at: float = 0
    ping_ms: float = 0
    """Between the Brain's control pings."""
    unponged: Period | None = None
    call: tuple[int, float] | None = None
    """The first tool call since the client last sent anything."""
    quiet: Period | None = None
    """Since its latest session frame."""
    longest: Period | None = None
    session: str | None = None

    @property
    def lease_ms(self) -> float:
        return min(_LEASE_INTERVALS * self.interval_ms, _LEASE_MS)


class Silences:
    """Give it each event as the conversation links it, then call `finish`."""

    def __init__(self) -> None:
        self.evictions: dict[int, tuple[float, int]] = {}
        """By connection: the time between its control pings, and how many had no pong."""
        self._peers: dict[int, _Peer] = {}
        self._calls: Window[int, LinkedEvent] = Window()
        self._renewed: Window[str, tuple[float, float]] = Window(SHARED_WINDOW)
        """By session: its latest frame from any participant, and when its lease last lapsed."""
        self._found: dict[Period, bool] = {}
        """With whether a gap may hide what the client sent."""
        self._last = 0

    def add(self, linked: LinkedEvent) -> None:
        event, self._last = linked.event, linked.number or self._last
        if isinstance(event, Damage):
            for each in self._peers.values():
                each.gap = self._last
        connection = linked.connection
        if connection is None or not linked.known_to_brain:
            return
        if connection.closed and connection.number not in self._peers:
            return
        peer = self._peers.setdefault(connection.number, _Peer(connection.number))
        if isinstance(event, Gap):
            peer.gap = self._last
            return
        peer.seen_at = linked.at
        if isinstance(event, Control):
            self._control(peer, linked, event)
        elif isinstance(event, Close):
            self._leave(self._peers.pop(peer.number), linked.at, event)
        elif linked.sender == "client":
            self._from_client(peer, linked)
        elif isinstance(event, Frame):
            self._from_brain(peer, linked, event)
        peer.session = connection.session.id

    def finish(self, end: float, blamed: Container[int | None]) -> list[Period]:
        """A gap may hide what the client sent, unless a finding says that it sent nothing."""
        for peer in self._peers.values():
            self._leave(peer, peer.seen_at if peer.gap else end, None)
        return [each for each, hidden in self._found.items() if not hidden or each.number in blamed]

    def _control(self, peer: _Peer, linked: LinkedEvent, control: Control) -> None:
        at, silence = linked.at, peer.unponged
        if (control.sender, control.op) == ("brain", "ping"):
            peer.ping_ms, peer.pinged_at = peer.pinged_at and at - peer.pinged_at, at
            if silence is None:
                # A client that runs a tool on its reading thread has been silent since the call.
                recent = peer.call if peer.call and at - peer.call[1] < _CALL_MS else None
                number, since = recent or (linked.number, at)
                silence = peer.unponged = Period("no-pongs", peer.number, number, since, at)
                silence.first_ping_at, silence.bytes_read = at, _SOCKET_BUFFER_BYTES
            silence.pings += 1
        elif (control.sender, control.op) == ("client", "pong"):
            peer.unponged = peer.call = None
            if silence and (silence.pings > 1 or at - silence.first_ping_at >= _LATE_PONG_MS):
                silence.resumes = True
                self._no_pongs(peer, silence, at)

    def _from_client(self, peer: _Peer, linked: LinkedEvent) -> None:
        peer.call = None
        if peer.unponged:
            peer.unponged.bytes_read = None
        if "tool-result" in linked.traits and linked.request:
            self._calls.pop(linked.request.number, None)
        if linked.role == "handshake" or linked.message.channel == "session":
            self._no_frames(peer, linked.at, renews=True)
            peer.quiet = Period("no-frames", peer.number, linked.number, linked.at, 0, kept=False)

    def _from_brain(self, peer: _Peer, linked: LinkedEvent, frame: Frame) -> None:
        if peer.unponged and peer.unponged.bytes_read is not None:
            peer.unponged.bytes_read += frame.byte_count
        if "greets" in linked.traits:
            peer.interval_ms = 1000 * ping_interval(linked.message.data)
        elif "calls-tool" in linked.traits:
            peer.call = peer.call or (linked.number, linked.at)
            self._calls.put(linked.number, linked)

    def _leave(self, peer: _Peer, at: float, close: Close | None) -> None:
        code = close.code if close and close.sender == "brain" else None
        silence = peer.unponged
        # Otherwise the client left before it could answer.
        if silence and (code == EVICTED or at - silence.first_ping_at >= _LATE_PONG_MS):
            self._no_pongs(peer, silence, at)
        if code == EVICTED:
            self.evictions[peer.number] = peer.ping_ms, silence.pings if silence else 0
        self._no_frames(peer, at, renews=False)
        if close and code == POLICY and not close.reason.startswith(REPLACED) and peer.longest:
            peer.longest.kept = True  # The bind was lost, however long this Brain's lease is.
            self._found.setdefault(peer.longest, False)
        for number, call in list(self._calls.items()):
            if call.event.connection == peer.number:
                self._no_result(peer, self._calls.pop(number), at)

    def _no_pongs(self, peer: _Peer, silence: Period, until: float) -> None:
        silence.until = min(until, silence.at + LONGEST_WAIT_MS)
        silence.ping_ms = max(peer.ping_ms, CONTROL_PING_MS)
        self._found[silence] = peer.gap >= silence.number and not silence.resumes

    def _no_frames(self, peer: _Peer, at: float, *, renews: bool) -> None:
        lapsed_at = 0.0
        if peer.session:
            since = peer.quiet.at if peer.quiet else at
            renewed_at, lapsed_at = self._renewed.get(peer.session, (since, 0))
            lapsed_at = at if at - renewed_at >= peer.lease_ms else lapsed_at
            self._renewed.put(peer.session, (at if renews else renewed_at, lapsed_at))
        if (quiet := peer.quiet) is None:
            return
        quiet.until = min(at, quiet.at + LONGEST_WAIT_MS)
        if peer.session and not (peer.longest and peer.longest.length > quiet.length):
            peer.longest = quiet
        if quiet.length >= min(peer.interval_ms + _PING_GRACE_MS, peer.lease_ms):
            quiet.kept = lapsed_at > quiet.at and quiet.length >= peer.lease_ms
            self._found[quiet] = peer.gap >= quiet.number

    def _no_result(self, peer: _Peer, call: LinkedEvent, at: float) -> None:
        # A call whose turn was over at once says nothing about the client.
        until = (call.turn and call.turn.ended_at) or max(at, call.at + INSTANT_MS)
        if until - call.at >= INSTANT_MS:
            silence = Period("no-result", peer.number, call.number, call.at, until, kept=False)
            self._found[silence] = peer.gap >= call.number
