"""Why a connection ended, and whose doing that was."""

from vance_inspect.inspection.connection import Connection, Step
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Family, Finding, Rule
from vance_inspect.inspection.ledger import ALTERED
from vance_inspect.inspection.rules import loops
from vance_inspect.inspection.rules.pongs import flag_deaf_client
from vance_inspect.inspection.rules.waiting import blame_blocker
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.closes import EVICTED, NORMAL, POLICY, REPLACED, UNBOUND, meaning
from vance_inspect.protocol.text import clip, count, quote
from vance_inspect.recording.events import LOST, Close

rule = Family("Connection and session")

ABNORMAL = rule(
    "close-abnormal",
    "warning",
    "The connection was closed with a code that reports a problem.",
    "Open requests are lost, and the shipped clients reconnect.",
    "See what the finding says of the code, then the frames just before the close.",
)
CUT_SHORT = rule(
    "close-with-open-requests",
    "warning",
    "The Brain closed the connection, or it was lost, while requests were open.",
    "Their replies are gone for good: a resumed session does not repeat them.",
    "Find why it ended. The client should fail those requests rather than wait.",
)
TAKEOVER = rule(
    "session-taken-over",
    "note",
    "The Brain closed this connection because the same user took its session over.",
    "The newer connection now gets the session's pushes.",
    "Nothing, if the user meant to switch clients.",
)
LEFT = rule(
    "client-left-with-open-requests",
    "note",
    "The client closed the connection while requests were open.",
    "The Brain carries them out, but the replies are lost.",
    "Nothing, if the user simply left.",
)
LOST_QUIETLY = rule(
    "connection-lost",
    "note",
    "The connection ended without a close frame, and nothing was open.",
    "The session is unbound and lives on.",
    "Nothing, if the process was killed or the network went away.",
)
UNEXPLAINED = rule(
    "close-after-gap",
    "note",
    "The connection ended badly soon after events that the file leaves out.",
    "The cause is most likely among those.",
    "Check the whole recording.",
)

_ALTERED_MS = 15_000
"""Long enough for foot to give up on a `pong` that the user dropped."""
_SLOW_CAUSE_MS = 180_000
"""An eviction or a lost lease comes long after its cause."""


def check_close(connection: Connection, entry: Entry, close: Close) -> None:
    if close.action:
        return
    # Requests from before a gap may have been answered in it.
    still_open = (r for r in connection.requests.values() if connection.expects_answer(r))
    waiting = [request for request in still_open if request.entry.number >= connection.last_gap]
    related = [request.entry.number for request in waiting]
    message = _describe(close, waiting)
    if _is_takeover(connection, close):
        taker = connection.world.session(connection.session).last_takeover
        connection.flag(TAKEOVER, entry, message, related=[*(taker or ())[:1], *related])
        if "session" not in connection.altered:
            loops.count_takeover(connection, entry)
        return
    rule = _rule_for(close, waiting)
    if rule is None:
        return
    cause = _cause(connection, entry, close, rule, waiting)
    if (cause is None or cause.withdrawn) and rule.level == "warning":
        if connection.clock.holding:
            rule, message = ALTERED, f"{message} You were holding frames of this connection."
        elif act := _recent_alteration(connection, close):
            rule, related = ALTERED, [act, *related]
            message += f" This may follow from your change at #{act}."
        elif _follows_gap(connection, entry, close):
            rule = UNEXPLAINED
        elif (close.sender, close.code) == ("brain", 1009):
            connection.refusal = entry
            if invoke := next(reversed(connection.invokes.values()), None):
                tool = clip(invoke.message.text("name") or "a tool")
                message += f" Most likely that was the result of {tool}, still under way."
                related.insert(0, invoke.entry.number)
    blame = _blame(close) if rule.level == "warning" else None
    connection.flag(rule, entry, message, blame, related=related, because=cause)


def _rule_for(close: Close, waiting: list[Step]) -> Rule | None:
    if close.code == LOST:
        return CUT_SHORT if waiting else LOST_QUIETLY
    if close.code not in NORMAL[close.sender]:
        return ABNORMAL
    if waiting:
        return CUT_SHORT if close.sender == "brain" else LEFT
    return None


def _is_takeover(connection: Connection, close: Close) -> bool:
    if (close.sender, close.code) != ("brain", POLICY) or close.reason == UNBOUND:
        return False
    request = connection.world.session(connection.session).last_takeover
    return close.reason.startswith(REPLACED) or (
        request is not None and not close.reason and close.at - request[1] < 5000
    )


def _cause(
    connection: Connection, entry: Entry, close: Close, rule: Rule, waiting: list[Step]
) -> Finding | None:
    if (close.sender, close.code) == ("brain", EVICTED):
        return _eviction(connection, entry)
    if (close.sender, close.code) == ("brain", POLICY) and connection.lapsed:
        return connection.lapsed
    now = connection.clock.now
    for finding, closer, until in reversed(connection.provocations):
        if closer == close.sender and now <= until and rule.level == "warning":
            return finding
    if close.code == LOST and (known := connection.deaf or _blocked_by(connection, entry, waiting)):
        return known
    excuses = [request.overdue or request.breach for request in waiting]
    return excuses[0] if rule is not ABNORMAL and excuses and all(excuses) else None


def _eviction(connection: Connection, entry: Entry) -> Finding | None:
    """The Brain has missed control pongs. Were they not sent, or not read?"""
    ping = connection.unponged.get("client")
    if connection.deaf or (ping and entry.event.at - ping.event.at > 10_000):
        return connection.deaf or (flag_deaf_client(connection, ping) if ping else None)
    if blocker := connection.blocker:
        symptom = (
            f"the client's control pongs lay unread, and at #{entry.number} the Brain evicted it "
            "with 4500, under a misleading reason about a send limit"
        )
        return blame_blocker(connection, blocker, symptom, [*connection.last_pongs, entry.number])
    return None


def _blocked_by(connection: Connection, entry: Entry, waiting: list[Step]) -> Finding | None:
    """foot gives up on a ping after 10 s, which may be just before our own deadline."""
    if (blocker := connection.blocker) is None:
        return None
    for request in waiting:
        ping = request.entry
        if (
            ping.type == "ping"
            and ping.number > blocker.entry.number
            and entry.event.at - ping.event.at > 5000
        ):
            symptom = f"the ping at #{ping.number} went unanswered until the connection was dropped"
            return blame_blocker(connection, blocker, symptom, [ping.number])
    return blocker.overdue


def _recent_alteration(connection: Connection, close: Close) -> int | None:
    act = connection.last_altered
    window = _SLOW_CAUSE_MS if close.code in (POLICY, EVICTED) else _ALTERED_MS
    if act and close.at - act.event.at <= window:
        return act.number
    return None


def _follows_gap(connection: Connection, entry: Entry, close: Close) -> bool:
    slow = close.code in (POLICY, EVICTED, LOST)
    recent = close.at - connection.last_gap_at <= _SLOW_CAUSE_MS
    return connection.last_gap == entry.number or (slow and recent)


def _blame(close: Close) -> Side:
    # These codes are complaints about what the other side sent.
    if close.code in (1002, 1003, 1007, 1009) or close.reason == UNBOUND:
        return "client" if close.sender == "brain" else "brain"
    return close.sender


def _describe(close: Close, waiting: list[Step]) -> str:
    who = "Brain" if close.sender == "brain" else "client"
    if close.code == LOST:
        message = f"The {who}'s side of the connection ended without a close frame."
    else:
        reason = f" {quote(close.reason, 125)}" if close.reason else ""
        message = (
            f"The {who} closed with {close.code}{reason}: {meaning(close.code, close.reason)}."
        )
    if waiting:
        names = ", ".join(clip(request.message.type or "", 30) for request in waiting[:3])
        more = ", …" if len(waiting) > 3 else ""
        message += f" {count(len(waiting), 'request')} left open ({names}{more})."
    return message
