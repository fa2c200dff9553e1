"""The JSON keep-alive: `ping`, `pong`, and the lease that any session frame renews."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Session
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.limits import in_words
from vance_inspect.inspection.rules.pongs import ControlPings
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher, Watchers
from vance_inspect.protocol.text import clip, duration

rule = Family("Time")

WRONG_ECHO = Family("Time", "replies")(
    "pong-mismatch",
    "error",
    "A `pong` does not repeat the `clientTimestamp` of its `ping`.",
    "The client works out a wrong latency, or takes the pong for another's.",
    "Echo the value unchanged.",
)
NO_PING = rule(
    "ping-overdue",
    "drift",
    "The client sent no `ping` for `pingInterval` plus 10 s.",
    "By the spec the Brain would close; the shipped one goes by control pings, and foot skips "
    "pings while it sends anything else.",
    "Send `ping` at every interval if the client must work with any Brain.",
)
LEASE_LAPSED = Family("Time", "session")(
    "lease-lapsed",
    "warning",
    "No participant of a bound session sent a session frame for 2 minutes, so its lease lapsed.",
    "The next frame retakes the session if it is still free; if not, the Brain closes with 1008.",
    "Send `ping` on a timer of its own, also while a long turn is streaming in.",
)
CLOCKS_DIFFER = rule(
    "clock-skew",
    "note",
    "The clocks of client and Brain differ by more than 5 s.",
    "Times and token expiry look wrong on one side.",
    "Synchronise the clocks.",
)

_PING_GRACE_MS, _SKEW_MS = 10_000, 5000


class KeepAlive(Watcher):
    wants = (*FROM_CLIENT, "reply", "greets", "handshake")
    client_view = True

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self.lapsed: Finding | None = None
        """The lease has lapsed, and has not been retaken."""
        self._ping_limit_ms: float | None = None
        self._last_ping: LinkedEvent | None = None
        self._last_sent: LinkedEvent | None = None
        """The client's latest session frame, while its lease is timed."""
        self._last_of_client: LinkedEvent | None = None
        """Its latest frame on any channel, or else its upgrade."""
        self._skew_noted = False
        self._lapses: Window[int, Finding] = self.shared(lambda: Window(SHARED_WINDOW))
        """By the session's last frame, so that its participants share one finding."""

    def observe(self, frame: LinkedEvent) -> None:
        request, keep_alive = frame.request, "keep-alive" in frame.traits
        if frame.role == "handshake":
            self._last_of_client = frame
        elif frame.sender == "client":
            self._last_of_client = frame
            if frame.message.channel == "session":
                idle, self._last_sent = self._last_sent is None, frame
                if idle:
                    self._watch_lease(frame.at)
            if keep_alive:
                self._pinged(frame)
        elif request:
            if self.lapsed and request.number > (self.lapsed.event or 0) and not request.refused:
                self.lapsed = None
            if keep_alive and "keep-alive" in request.traits:
                self._check_pong(frame, request)
        elif "greets" in frame.traits and type(server := frame.message.data.get("server")) is dict:
            interval = server.get("pingInterval")
            if type(interval) is int and interval > 0:
                self._ping_limit_ms = interval * 1000 + _PING_GRACE_MS
                self._pinged(frame)

    def gap(self, hides: frozenset[str]) -> None:
        if "requests" in hides:
            self._last_ping = self._last_sent = None

    def _pinged(self, frame: LinkedEvent) -> None:
        if self._ping_limit_ms is not None:
            idle, self._last_ping = self._last_ping is None, frame
            if idle:
                self._watch_pings(frame, self._ping_limit_ms)

    def _watch_pings(self, ping: LinkedEvent, limit: float) -> None:
        def expire() -> None:
            if self._last_ping and self._last_ping is not ping:
                self._watch_pings(self._last_ping, limit)
            elif not self.peer(ControlPings).client_not_reading:
                self._flag_overdue(ping, limit)

        self.clock.after(self.clock.time_of(ping.at) + limit - self.clock.now, expire, "requests")

    def _flag_overdue(self, since: LinkedEvent, limit: float) -> None:
        """`since` is the last ping, or the `welcome` if there was none."""
        about, start = since, "this one"
        if since.sender == "brain":
            about, start = self._last_of_client or since, f"the welcome at #{since.number}"
        message = f"The client has sent no ping for {duration(limit)} since {start}."
        self.report.drift(NO_PING, about, message, "client", [since.number])

    def _watch_lease(self, since: float) -> None:
        def expire() -> None:
            if (last := self._last_sent) is None:
                return
            renewed = max(last.at, self.connection.session.last_client_frame[1])
            if renewed > since:
                self._watch_lease(renewed)
            else:
                self._last_sent = None
                self._lapse(last, self.connection.session)

        due = self.clock.time_of(since) + 1000 * self.limits.lease
        self.clock.after(due - self.clock.now, expire, "requests")

    def _lapse(self, last: LinkedEvent, session: Session) -> None:
        # A client that has logged out has no lease to keep, and one that is unseen may renew it.
        if session.id is None or "ends-session" in last.traits:
            return
        newest = max(last.number, session.last_client_frame[0])
        others = [each for each in session.connections if each is not self.connection]
        if session.participants > len(session.connections) or session.last_gap > newest:
            return
        if any(other.gaps.since(newest, "requests") for other in others):
            return
        if newest not in self._lapses or self._lapses[newest].withdrawn:
            streaming = session.last_sign > newest
            who = "No participant has sent a" if others else "The client has sent no"
            since = "this one" if newest == last.number else f"#{newest}"
            message = (
                f"{who} session frame for {in_words(self.limits.lease)} since {since}"
                f"{', while a turn was streaming' if streaming else ''}. The lease on "
                f"{clip(session.id)} has lapsed, and the Brain may close with 1008."
            )
            related = [newest, session.last_sign] if streaming else [newest]
            cause = self.peer(ControlPings).client_not_reading
            finding = self.report.flag(
                LEASE_LAPSED, last, message, "client", related=related, because=cause
            )
            self._lapses.put(newest, cause or finding)
        self.lapsed = self._lapses[newest]

    def _check_pong(self, pong: LinkedEvent, ping: LinkedEvent) -> None:
        sent, echoed = (frame.message.integer("clientTimestamp") for frame in (ping, pong))
        server, related = pong.message.integer("serverTimestamp"), [ping.number]
        cause = self.report.first_problem(ping)
        if echoed is not None and echoed != (sent or 0):
            message = f"pong has clientTimestamp {echoed}, but the ping had {sent}."
            path = "payload.data.clientTimestamp"
            self.report.accuse(WRONG_ECHO, pong, message, path=path, related=related, because=cause)
        elif sent and server and not (self._skew_noted or cause or self.report.first_problem(pong)):
            under_way = (pong.latency_ms or 0) + (getattr(ping.event, "held_ms", 0) or 0)
            if not -_SKEW_MS <= server - sent <= _SKEW_MS + under_way:
                self._skew_noted = True
                side = "ahead of" if server > sent else "behind"
                message = (
                    f"The Brain's clock is {duration(abs(server - sent))} {side} the client's."
                )
                self.report.flag(CLOCKS_DIFFER, pong, message, related=related)
