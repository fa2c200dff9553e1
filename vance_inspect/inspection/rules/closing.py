"""Explains why a connection ended, and who is at fault."""

from vance_inspect.conversation.connection import ConnectionState
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.alterations import ALTERED
from vance_inspect.inspection.findings import Family, Finding, Rule
from vance_inspect.inspection.ledger import FOLLOW_ON
from vance_inspect.inspection.rules.keep_alive import KeepAlive
from vance_inspect.inspection.rules.pongs import ControlPings
from vance_inspect.inspection.rules.reading import BrainReading
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher, Watchers
from vance_inspect.protocol.catalog import OTHER, Side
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
    "The Brain may still carry them out, but the replies are lost.",
    "Nothing, if the user simply left.",
)
LOST_QUIETLY = rule(
    "connection-lost",
    "note",
    "The connection ended without a close frame, and nothing was open.",
    "The Brain unbinds the session, which normally lives on.",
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
_AFTER_FREEZE_MS = 5000
_SLOW_CAUSE_MS = 180_000
"""An eviction or a lost lease comes long after its cause."""


class Closing(Watcher):
    wants = ("close", *FROM_CLIENT)

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._too_large: tuple[LinkedEvent, Finding] | None = None
        """A close with 1009 that no frame has explained so far."""

    def observe(self, event: LinkedEvent) -> None:
        if isinstance(event.event, Close):
            if not event.action:
                self._closed(event, event.event)
        elif self._too_large and (cause := self.report.first_error(event)):
            # The Brain closes as soon as a message passes its limit, so the close may overtake it.
            (close, finding), self._too_large = self._too_large, None
            self.ledger.withdraw(finding)
            self.ledger.flag(FOLLOW_ON, close, "The Brain closed with 1009.", because=cause)

    def _closed(self, linked: LinkedEvent, close: Close) -> None:
        connection = self.connection
        waiting = [
            request
            for request in connection.requests.open.values()
            if connection.expects_answer(request)
            and not connection.gaps.since(request.number, "replies")
        ]
        related, message = [request.number for request in waiting], _describe(close, waiting)
        if is_takeover(connection, close):
            taker = (connection.session.last_takeover or ())[:1]
            self.report.flag(TAKEOVER, linked, message, related=[*taker, *related])
            return
        if (rule := _rule_for(close, waiting)) is None:
            return
        # After a freeze, pings and the close that they led to arrive all at once.
        after_freeze = close.at - self.report.alterations.freeze_ended_at <= _AFTER_FREEZE_MS
        cause, too_large = (
            None if after_freeze else self._cause(linked, close, rule, waiting),
            False,
        )
        if cause is None and rule.level == "warning":
            if self.clock.holding:
                rule, message = ALTERED, f"{message} You were holding frames of this connection."
            elif act := self._recent_alteration(close):
                rule, related = ALTERED, [act, *related]
                message += f" This may follow from your change at #{act}."
            elif self._follows_gap(linked, close):
                rule = UNEXPLAINED
            elif too_large := (close.sender, close.code) == ("brain", 1009):
                for invoke in list(connection.tools.open.values())[-1:]:
                    tool = clip(invoke.message.text("name") or "a tool")
                    message += f" Most likely that was the result of {tool}, still under way."
                    related.insert(0, invoke.number)
        blame = None
        if cause is None and rule.level == "warning":
            blame, why_nobody = _blame(connection, close)
            message += why_nobody
        finding = self.report.flag(rule, linked, message, blame, related=related, because=cause)
        self._too_large = (linked, finding) if too_large else None

    def _cause(
        self, linked: LinkedEvent, close: Close, rule: Rule, waiting: list[LinkedEvent]
    ) -> Finding | None:
        report, lapsed = self.report, self.ledger.root(self.peer(KeepAlive).lapsed)
        if (close.sender, close.code) == ("brain", EVICTED):
            return self._eviction(linked, close.reason)
        if (
            (close.sender, close.code) == ("brain", POLICY)
            and close.reason in (UNBOUND, "")
            and lapsed
        ):
            return lapsed
        if rule.level == "warning" and (reason := report.reason_to_close(close.sender)):
            return reason
        if close.code == LOST:
            silent = self.peer(ControlPings).client_not_reading
            if known := silent or self._gave_up(close, waiting):
                return known
        causes = [report.overdue(request) or report.first_error(request) for request in waiting]
        return causes[0] if rule is not ABNORMAL and causes and all(causes) else None

    def _eviction(self, close: LinkedEvent, reason: str) -> Finding | None:
        """The Brain has missed control pongs. Were they not sent, or not read?"""
        pings, reading = self.peer(ControlPings), self.peer(BrainReading)
        ping = self.connection.unponged.get("client")
        # The last ping may have crossed the close; one that was followed by another has not.
        crossing_ms = 1000 * self.limits.control_ping / 2
        ignored = ping and (close.at - ping.at > crossing_ms or ping.number < pings.last_from_brain)
        if pings.client_not_reading or ignored:
            return pings.flag_client(ping) if ping else pings.client_not_reading
        if blocker := reading.blocker():
            pongs, evicted = self.connection.client_pongs, f"at #{close.number} the Brain evicted"
            symptom = (
                f"the client's control pongs lay unread, and {evicted} it with 4500"
                if pongs
                else f"{evicted} the client with 4500, as it does when it reads no control pong"
            )
            if pongs and "send limit" in reason:
                symptom += ", under a misleading reason about a send limit"
            return reading.blame(blocker, symptom, [*pongs, close.number])
        return None

    def _gave_up(self, close: Close, waiting: list[LinkedEvent]) -> Finding | None:
        """foot gives up on a ping after 10 s, which may be just before our own deadline."""
        reading = self.peer(BrainReading)
        for ping in (request for request in waiting if "keep-alive" in request.traits):
            waited = close.at - ping.at > 1000 * self.limits.ping / 2
            if waited and (blocker := reading.blocker(before=ping.number)):
                symptom = (
                    f"the ping at #{ping.number} went unanswered until the connection was dropped"
                )
                return reading.blame(blocker, symptom, [ping.number])
        return self.report.overdue(blocker) if (blocker := reading.blocker()) else None

    def _recent_alteration(self, close: Close) -> int | None:
        act = self.report.alterations.latest
        window = _SLOW_CAUSE_MS if close.code in (POLICY, EVICTED) else _ALTERED_MS
        return act.number if act and close.at - act.at <= window else None

    def _follows_gap(self, linked: LinkedEvent, close: Close) -> bool:
        gaps = self.connection.gaps
        recent = close.at - gaps.resumed_at <= _SLOW_CAUSE_MS
        return gaps.resumed == linked.number or (close.code in (POLICY, EVICTED, LOST) and recent)


def is_takeover(connection: ConnectionState, close: Close) -> bool:
    if (close.sender, close.code) != ("brain", POLICY) or close.reason == UNBOUND or close.action:
        return False
    request = connection.session.last_takeover
    return close.reason.startswith(REPLACED) or (
        request is not None and not close.reason and close.at - request[1] < 5000
    )


def _rule_for(close: Close, waiting: list[LinkedEvent]) -> Rule | None:
    if close.code == LOST:
        return CUT_SHORT if waiting else LOST_QUIETLY
    if close.code not in NORMAL[close.sender]:
        return ABNORMAL
    if waiting:
        return CUT_SHORT if close.sender == "brain" else LEFT
    return None


def _blame(connection: ConnectionState, close: Close) -> tuple[Side | None, str]:
    """For a close that no finding explains: who is at fault, or else the causes that fit."""
    if close.reason.startswith(UNBOUND):
        causes = "another client took the session over or ended it, or the Brain lost the bind"
    elif (close.sender, close.code) == ("brain", POLICY):
        causes = "a takeover that passed unseen, a lost permission, or a mistake of the Brain"
    elif close.code in (1002, 1003, 1007):
        causes = "the frame passed unseen, a gateway changed it, or the code is wrong"
    elif (close.sender, close.code) == ("brain", LOST):
        causes = "the Brain went down, or a gateway or the network cut the connection"
    elif (close.sender, close.code) == ("brain", EVICTED) and not connection.client_pongs:
        causes = "the client stopped reading, or the Brain did"
    else:
        return OTHER[close.sender] if close.code == 1009 else close.sender, ""
    return None, f" The recording does not show the cause: perhaps {causes}."


def _describe(close: Close, waiting: list[LinkedEvent]) -> str:
    who = "Brain" if close.sender == "brain" else "client"
    if close.code == LOST:
        message = f"The {who}'s side of the connection ended without a close frame."
    else:
        reason = f" {quote(close.reason, 125)}" if close.reason else ""
        message = (
            f"The {who} closed with {close.code}{reason}: {meaning(close.code, close.reason)}."
        )
    if waiting:
        names = ", ".join(clip(request.type or "", 30) for request in waiting[:3])
        more = ", …" if len(waiting) > 3 else ""
        message += f" {count(len(waiting), 'request')} left open ({names}{more})."
    return message
