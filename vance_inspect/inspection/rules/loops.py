"""Reconnect loops: a client that is refused again and again, or two that fight for a session."""

from vance_inspect.inspection.connection import Connection
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.world import Loop
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.handshake import Hello
from vance_inspect.protocol.text import clip, duration

SPAN_MS = 30_000

rule = Family("Connection and session")

RETRY_LOOP = rule(
    "retry-loop",
    "warning",
    "Three handshakes of one user and profile failed within 30 s.",
    "A browser cannot read the status of a refused upgrade, so it goes on retrying.",
    "Mend the cause of the refusals, and have the client check its login over REST when an "
    "upgrade fails.",
)
TAKEOVER_LOOP = rule(
    "takeover-loop",
    "warning",
    "One session was taken over three times within 30 s.",
    "Each takeover closes the other client, which reconnects and takes the session back.",
    "Stop one of the clients. A client that is closed with 1008 should not resume with "
    "`takeover` by itself.",
)


def count_handshake(connection: Connection, entry: Entry, hello: Hello, blame: Side | None) -> None:
    """`blame` is None for a handshake that succeeded, which ends any loop."""
    key = (hello.tenant, hello.user, hello.profile)
    if blame is None:
        connection.world.loops.pop(key, None)
    elif loop := _third(connection, key, entry):
        who = clip(f"{hello.user or 'an unknown user'} ({hello.profile})")
        advice = (
            "The client retries with a request that cannot succeed; a browser cannot see the "
            "status, so it has to check its login over REST."
            if blame == "client"
            else "The client keeps retrying while the Brain is not available."
        )
        message = f"Three handshakes of {who} failed within {_span(loop)}. {advice}"
        related = [number for number, _ in loop.attempts]
        loop.finding = connection.flag(RETRY_LOOP, entry, message, blame, related=related)


def count_takeover(connection: Connection, entry: Entry) -> None:
    if connection.session and (loop := _third(connection, (connection.session,), entry)):
        message = (
            f"Session {clip(connection.session)} changed hands three times within {_span(loop)}: "
            f"two clients of {clip(connection.user or 'one user')} keep taking it from each other."
        )
        related = [number for number, _ in loop.attempts]
        if request := connection.world.session(connection.session).last_takeover:
            related.append(request[0])
        loop.finding = connection.flag(TAKEOVER_LOOP, entry, message, "client", related=related)


def _third(connection: Connection, key: tuple[str | None, ...], entry: Entry) -> Loop | None:
    """Count an attempt. Returns the loop at the attempt that makes it one."""
    loops, now = connection.world.loops, entry.event.at
    loop = loops.get(key) or Loop()
    recent = [attempt for attempt in loop.attempts[-2:] if now - attempt[1] <= SPAN_MS]
    loop = loops.put(key, Loop([*recent, (entry.number, now)], loop.finding if recent else None))
    if loop.finding:
        connection.world.ledger.link(loop.finding, entry.number)
        return None
    return loop if len(loop.attempts) == 3 else None


def _span(loop: Loop) -> str:
    return duration(loop.attempts[-1][1] - loop.attempts[0][1])
