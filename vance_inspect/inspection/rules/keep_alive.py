"""The JSON keep-alive: `ping`, `pong`, and the lease that any session frame renews."""

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Family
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
    "A bound client sent no session frame for 2 minutes, so its lease on the session lapsed.",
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

_LEASE_MS, _PING_GRACE_MS, _SKEW_MS = 120_000, 10_000, 5000


class KeepAlive(Watcher):
    client_side = True

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._interval_ms: float | None = None
        self._last_ping: tuple[Entry, float] | None = None
        self._last_sent: tuple[Entry, float] | None = None
        self._skew_noted = False

    def frame(self, step: Step) -> None:
        name, lapsed = step.message.type, self.connection.lapsed
        if (
            lapsed
            and step.asked
            and step.asked.entry.number > (lapsed.event or 0)
            and name != "error"
        ):
            self.connection.lapsed = None  # The lease was retaken.
        if step.sender == "client":
            if step.message.channel == "session":
                self._renew(step.entry)
            if name == "ping":
                self._pinged(step.entry)
        elif name == "pong" and step.asked and step.asked.message.type == "ping":
            self._check_pong(step, step.asked)
        elif name == "welcome" and isinstance(server := step.message.data.get("server"), dict):
            interval = server.get("pingInterval")
            if type(interval) is int and interval > 0:
                self._interval_ms = interval * 1000
                self._pinged(step.entry)

    def gap(self) -> None:
        self._last_ping = self._last_sent = None

    def _pinged(self, entry: Entry) -> None:
        if self._interval_ms is not None:
            idle, now = self._last_ping is None, self.connection.clock.now
            self._last_ping = (entry, now)
            if idle:
                self._watch_pings(self._interval_ms + _PING_GRACE_MS)

    def _watch_pings(self, limit: float) -> None:
        def expire() -> None:
            if self._last_ping is not watched:
                self._watch_pings(limit)
            elif watched and not self.connection.deaf:
                message = f"The client has sent no ping for {duration(limit)} since this frame."
                self.connection.drift(NO_PING, watched[0], message, "client")

        if watched := self._last_ping:
            self.connection.clock.at(watched[1] + limit, expire)

    def _renew(self, entry: Entry) -> None:
        idle = self._last_sent is None
        self._last_sent = (entry, self.connection.clock.now)
        if idle:
            self._watch_lease()

    def _watch_lease(self) -> None:
        def expire() -> None:
            if self._last_sent is not watched:
                self._watch_lease()
            elif watched:
                self._last_sent = None
                self._lapse(watched[0])

        if watched := self._last_sent:
            self.connection.clock.at(watched[1] + _LEASE_MS, expire)

    def _lapse(self, last: Entry) -> None:
        connection = self.connection
        if connection.session is None:
            return
        streaming = connection.last_sign > last.number
        message = (
            f"The client has sent no session frame for 2 minutes since this one"
            f"{', while a turn was streaming' if streaming else ''}. Its lease on "
            f"{clip(connection.session)} has lapsed, and the Brain may close with 1008."
        )
        related = [connection.last_sign] if streaming else []
        finding = connection.flag(
            LEASE_LAPSED, last, message, "client", related=related, because=connection.deaf
        )
        connection.lapsed = connection.deaf or finding

    def _check_pong(self, pong: Step, ping: Step) -> None:
        sent, echoed = (step.message.integer("clientTimestamp") for step in (ping, pong))
        server, related = pong.message.integer("serverTimestamp"), [ping.entry.number]
        if echoed is not None and echoed != (sent or 0):
            message = f"pong has clientTimestamp {echoed}, but the ping had {sent}."
            path = "payload.data.clientTimestamp"
            self.connection.accuse(
                WRONG_ECHO, pong, message, path=path, related=related, because=ping.flaw
            )
        elif sent and server and not (self._skew_noted or ping.flaw or pong.flaw):
            under_way = (pong.entry.latency_ms or 0) + (
                getattr(ping.entry.event, "held_ms", 0) or 0
            )
            if not -_SKEW_MS <= server - sent <= _SKEW_MS + under_way:
                self._skew_noted = True
                side = "ahead of" if server > sent else "behind"
                message = (
                    f"The Brain's clock is {duration(abs(server - sent))} {side} the client's."
                )
                self.connection.flag(CLOCKS_DIFFER, pong.entry, message, related=related)
