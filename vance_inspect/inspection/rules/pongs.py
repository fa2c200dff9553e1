"""Control pings, and the client whose reader is blocked."""

from functools import partial

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.limits import in_words
from vance_inspect.inspection.rules.reading import BrainReading
from vance_inspect.inspection.rules.slow import SLOW
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.protocol.text import clip, duration
from vance_inspect.recording.events import Control

rule = Family("Time")

NO_PONG = rule(
    "control-ping-unanswered",
    "warning",
    "A WebSocket control ping has had no pong for 20 s.",
    "The Brain closes with 4500 after 40 s without one; a JSON `ping` does not count.",
    "Keep reading the socket at all times: WebSocket libraries answer pings as they read.",
)
BLOCKED = rule(
    "client-blocked-by-tool",
    "warning",
    "The client fell silent on a tool call: no result, and no pong to a control ping.",
    "The Brain fails the call after 30 s, and closes with 4500 after 40 s without a pong.",
    "Run tools off the thread that reads the socket.",
)

_CALL_INTERVALS = 1.5
"""A tool call that came longer before the first unanswered ping did not begin the silence."""


class ControlPings(Watcher):
    wants = ("control",)

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self.last_from_brain = 0
        """Its latest control ping."""
        self._found: dict[Side, Finding] = {}
        """The finding on each side's current silence."""

    @property
    def client_not_reading(self) -> Finding | None:
        return self.ledger.root(self._found.get("client"))

    def observe(self, control: LinkedEvent) -> None:
        assert isinstance(control.event, Control)
        if (control.event.op, control.sender) == ("ping", "brain"):
            self.last_from_brain = control.number
        if control.event.op == "pong":
            self._ponged(control, self._found.pop(control.sender, None))
        elif self.connection.unponged.get(side := OTHER[control.sender]) is control:
            overdue = partial(self._overdue, side, control)
            self.clock.after(1000 * self.limits.control_ping, overdue, "pongs")
        elif side == "client" and (found := self.client_not_reading):
            self.ledger.link(found, control.number)

    def flag_client(self, ping: LinkedEvent) -> Finding:
        """Flag, once for each silence, that the client is not reading."""
        if found := self.client_not_reading:
            return found
        waited = duration(self.clock.traffic_time - ping.at)
        if invoke := self._blocking_call(ping):
            message = (
                f"The client has gone silent on this call of "
                f"{clip(invoke.message.text('name') or 'a tool')}: no result, and no pong for "
                f"{waited} to the control ping at #{ping.number}. It most likely runs the tool on "
                "the thread that reads the socket."
            )
            cause = self.report.overdue(invoke)
            found = self.report.flag(
                BLOCKED, invoke, message, "client", related=[ping.number], because=cause
            )
        else:
            message = (
                f"The client has not answered this control ping for {waited}: it is not reading, "
                "or can no longer be reached."
            )
            found = self.report.flag(NO_PONG, ping, message, "client")
        self._found["client"] = found
        return self.ledger.root(found) or found

    def _ponged(self, pong: LinkedEvent, found: Finding | None) -> None:
        in_time = pong.request and (pong.latency_ms or 0) < 1000 * self.limits.eviction
        if found and found.rule == NO_PONG.name and in_time and not self.connection.closed:
            self.ledger.withdraw(found, along=())
            message = f"The control ping was answered after {duration(pong.latency_ms or 0)}."
            self.report.flag(SLOW, pong, message, related=[found.event or 0])

    def _blocking_call(self, ping: LinkedEvent) -> LinkedEvent | None:
        """The first call since the client last showed that it reads; failing that, the latest."""
        calls = [
            call
            for call in self.connection.tools.open.values()
            if call.number < ping.number
            and ping.at - call.at < 1000 * _CALL_INTERVALS * self.limits.control_ping
            and not self.connection.gaps.since(call.number, "tools")
        ]
        reading = max(self.connection.client_pongs, default=0)
        return next((c for c in calls if c.number > reading), calls[-1] if calls else None)

    def _overdue(self, side: Side, ping: LinkedEvent) -> None:
        reading, report = self.peer(BrainReading), self.report
        if self.connection.unponged.get(side) is not ping:
            return
        if side == "client":
            self.flag_client(ping)
        elif blocker := reading.blocker(before=ping.number):
            symptom = f"the control ping at #{ping.number} has gone unanswered"
            reading.blame(blocker, symptom, [ping.number])
        else:
            waited = in_words(self.limits.control_ping)
            message = f"The Brain has not answered this control ping for {waited}."
            found = report.flag(NO_PONG, ping, message, "brain", because=report.brain_silent())
            self._found["brain"] = found
            report.mark_brain_silent(found)
            report.may_close(found, "client", 60_000)
