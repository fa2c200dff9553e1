"""Control pings, and the client whose reader is blocked."""

from functools import partial

from vance_inspect.inspection.connection import Connection, Step
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.rules.waiting import blame_blocker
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

_PONG_MS = 20_000
_CALL_MS = 30_000
"""Pings come every 20 s, so an older call did not begin this silence."""


def check_control(connection: Connection, entry: Entry, event: Control) -> None:
    if event.op == "ping":
        side = OTHER[event.sender]
        if connection.unponged.setdefault(side, entry) is entry:
            overdue = partial(_overdue, connection, side, entry)
            connection.clock.at(connection.clock.now + _PONG_MS, overdue)
        elif side == "client" and connection.deaf:
            connection.world.ledger.link(connection.deaf, entry.number)
        return
    if ping := connection.unponged.pop(event.sender, None):
        entry.answers(ping)
    if event.sender == "client":
        connection.deaf = None
        connection.last_pongs.append(entry.number)


def flag_deaf_client(connection: Connection, ping: Entry) -> Finding:
    """Say, once for each spell, that the client is not reading."""
    if connection.deaf and not connection.deaf.withdrawn:
        return connection.deaf
    waited = duration(connection.world.deadlines.now - ping.event.at)
    if invoke := _blocking_call(connection, ping):
        tool = clip(invoke.message.text("name") or "a tool")
        message = (
            f"The client has gone silent on this call of {tool}: "
            f"no result, and no pong for {waited} to the control ping at #{ping.number}. It most "
            "likely runs the tool on the thread that reads the socket."
        )
        cause = invoke.overdue
        finding = connection.flag(
            BLOCKED, invoke.entry, message, "client", related=[ping.number], because=cause
        )
        connection.deaf = cause or finding
    else:
        message = f"The client has not answered this control ping for {waited}: it is not reading."
        connection.deaf = connection.flag(NO_PONG, ping, message, "client")
    return connection.deaf


def _blocking_call(connection: Connection, ping: Entry) -> Step | None:
    """The first call since the client last showed that it reads; failing that, the latest."""
    calls = [
        step
        for step in connection.invokes.values()
        if step.entry.number < ping.number and ping.event.at - step.entry.event.at < _CALL_MS
    ]
    reading = max(connection.last_pongs, default=0)
    return next(
        (step for step in calls if step.entry.number > reading), calls[-1] if calls else None
    )


def _overdue(connection: Connection, side: Side, ping: Entry) -> None:
    if connection.unponged.get(side) is not ping:
        return
    if side == "client":
        flag_deaf_client(connection, ping)
    elif blocker := connection.blocker:
        symptom = f"the control ping at #{ping.number} has gone unanswered"
        blame_blocker(connection, blocker, symptom, [ping.number])
    else:
        message, cause = (
            "The Brain has not answered this control ping for 20 s.",
            connection.silence(),
        )
        finding = connection.flag(NO_PONG, ping, message, "brain", because=cause)
        connection.mute = cause or finding
        connection.provoke(connection.mute, "client", 60_000)
