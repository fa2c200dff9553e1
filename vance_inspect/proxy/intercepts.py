"""The user's orders to hold, drop or delay the frames that match a filter."""

import itertools
import logging
import math
from dataclasses import dataclass

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import Filter, parse_filter
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.rules.frames import check_frame
from vance_inspect.protocol.catalog import row_of
from vance_inspect.protocol.text import quote
from vance_inspect.proxy.direction import Decision
from vance_inspect.proxy.reachability import why_never
from vance_inspect.proxy.settings import Intercept
from vance_inspect.recording.events import Frame

_KEEP_ALIVE_TERMS = {("type", "ping"), ("type", "pong"), ("is", "keepalive"), ("is", "keep-alive")}
_FINDING_FIELDS = {"rule", "level", "blame"}
_KNOWN_STATES = {"request", "reply", "keepalive", "keep-alive", "chunk", "flagged"}
_KNOWN_ONLY_LATER = {"latency", "event", "group"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Compiled:
    order: Intercept
    filter: Filter
    reaches_keep_alives: bool
    needs_findings: bool


class Intercepts:
    def __init__(self) -> None:
        self.active: dict[int, _Compiled] = {}
        self._ids = itertools.count(1)

    def add(self, order: Intercept) -> int:
        compiled = parse_filter(order.filter)
        for name, value in compiled.terms:
            if name in _KNOWN_ONLY_LATER or (name == "is" and value not in _KNOWN_STATES):
                term = f"is:{value}" if name == "is" else name
                raise InspectError(f"cannot {order.action} by {term}: it is known only afterwards")
        if order.action == "delay" and not 0 < order.delay_ms < math.inf:
            raise InspectError("a delay must be a positive number of milliseconds")
        # Holding `from:client` must not get the client evicted, so keep-alives wait only if named.
        named = order.action == "drop" or not _KEEP_ALIVE_TERMS.isdisjoint(compiled.terms)
        if reason := why_never(compiled, keep_alives=named):
            raise InspectError(f"{order.action} {quote(order.filter)} can never match: {reason}")
        if compiled.doubt:
            _log.warning("%s may never match. %s", quote(order.filter), compiled.doubt.advice)
        findings = any(
            term[0] in _FINDING_FIELDS or term == ("is", "flagged") for term in compiled.terms
        )
        id = next(self._ids)
        self.active[id] = _Compiled(order, compiled, named, findings)
        return id

    def judge(self, entry: Entry, frame: Frame) -> Decision:
        message, wait = entry.message, 0.0
        row = row_of(message.channel, message.type, frame.sender, message.reply_to is not None)
        entry.awaits = bool(row and row.reply and frame.sender == "client")
        if any(each.needs_findings for each in self.active.values()):
            entry.findings = [
                Finding(rule.name, rule.level, None, frame.connection, text, path, frame.sender)
                for rule, text, path, _ in check_frame(frame, message, row)
            ]
        for each in self.active.values():
            if (each.reaches_keep_alives or not entry.is_keep_alive) and each.filter(entry):
                if each.order.action == "drop":
                    return Decision("dropped")
                wait = max(wait, math.inf if each.order.action == "hold" else each.order.delay_ms)
        return Decision(None, wait, entry.is_keep_alive)
