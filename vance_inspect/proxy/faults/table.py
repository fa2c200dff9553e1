"""The faults that are set, and which of them strike an event."""

import copy
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import Filter, parse_filter
from vance_inspect.inspection.filter.fields import all_fields
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.rules.frames import check_frame
from vance_inspect.protocol.catalog import lookup, row_of
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.text import quote
from vance_inspect.proxy.faults.editing import BODY, in_body, parse_edit
from vance_inspect.proxy.faults.fault import ACTIONS, ANSWERING, ENDING, WAITING, Fault
from vance_inspect.proxy.faults.reachability import names_http, why_never
from vance_inspect.recording.events import Frame, Http

_KEEP_ALIVE_STATES = {("is", "keepalive"), ("is", "keep-alive")}
_FINDING_FIELDS = {"rule", "level", "blame"}
_KNOWN_STATES = {"request", "reply", "keepalive", "keep-alive", "chunk", "flagged"}
_KNOWN_ONLY_LATER = {"latency", "event", "group"}

_log = logging.getLogger(__name__)


@dataclass
class CompiledFault:
    fault: Fault
    filter: Filter
    reaches_http: bool
    reaches_keep_alives: bool
    hits: int = 0
    warning: str | None = None
    """Describes a likely mistake in the fault."""

    @classmethod
    def of(cls, fault: Fault) -> "CompiledFault":
        """Raises InspectError for a filter that is wrong, or that can never match."""
        action, filter = fault.action, parse_filter(fault.filter)
        for name, value in filter.terms:
            if name in _KNOWN_ONLY_LATER or (name == "is" and value not in _KNOWN_STATES):
                term = f"is:{value}" if name == "is" else name
                raise InspectError(f"cannot {action} by {term}: it is known only afterwards")
        # Holding `from:client` must not get the client evicted, so keep-alives wait only if named.
        keep_alives = action not in ("hold", "delay") or any(map(_names_keep_alive, filter.terms))
        compiled = cls(fault, filter, names_http(filter), keep_alives)
        if reason := why_never(filter, compiled.obstacle):
            raise InspectError(f"{action} {quote(fault.filter)} can never match: {reason}")
        compiled.warning = _likely_mistake(fault, filter)
        return compiled

    @cached_property
    def _editable(self) -> tuple[type, ...]:
        edit = self.fault.argument or ""
        if parse_edit(edit)[0][0] == BODY:
            return (Http,)
        return (Frame,) if in_body(edit) is None else (Frame, Http)

    def obstacle(self, entry: Entry) -> str | None:
        """Why the action cannot apply to this event, whatever the filter says."""
        action = self.fault.action
        if action == "edit" and not isinstance(entry.event, self._editable):
            return "the path must fit: body.… in a REST response, data.… there or in a frame"
        if not isinstance(entry.event, Frame):
            if not ACTIONS[action].reaches_http:
                return f"{action} works on frames only; the first of a connection is type:welcome"
            return None if self.reaches_http else "upgrades and REST calls need kind: or url:"
        if not self.reaches_keep_alives and entry.is_keep_alive:
            return "keep-alives wait only for a filter that names them, as type:ping does"
        if action in ANSWERING:
            known = lookup(entry.channel, entry.type)
            row = row_of(entry.channel, entry.type, "client", False)
            if entry.sender != "client" or entry.type is None or (known and not row):
                return "only what the client sends can be answered"
            if action == "respond" and row and not row.reply:
                return "that type has no reply"
        return None


class FaultTable:
    def __init__(self) -> None:
        self.active: dict[int, CompiledFault] = {}
        self._ids = itertools.count(1)
        self._fields: set[str] = set()
        """The fields and states that the filters test."""

    def change(self, add: Sequence[Fault] = (), remove: Sequence[int | None] = ()) -> list[int]:
        """Apply all changes or none. None in `remove` removes every fault. Returns the new ids."""
        new = [CompiledFault.of(fault) for fault in add]
        if unknown := [id for id in remove if id is not None and id not in self.active]:
            raise InspectError(f"there is no fault {unknown[0]}")
        kept = {id: c for id, c in self.active.items() if id not in remove and None not in remove}
        added = {next(self._ids): compiled for compiled in new}
        self.active = kept | added
        terms = (term for compiled in self.active.values() for term in compiled.filter.terms)
        self._fields = {value if name == "is" else name for name, value in terms}
        for warning in filter(None, (compiled.warning for compiled in new)):
            _log.warning("%s", warning)
        return list(added)

    @property
    def names_preflights(self) -> bool:
        return any(("method", "options") in each.filter.terms for each in self.active.values())

    def would_answer(self, entry: Entry) -> bool:
        """Whether a fault would answer this request now. Its `nth:` does not count it."""
        answering = (c for c in self.active.values() if c.fault.action in ANSWERING)
        return any(not c.obstacle(entry) and copy.copy(c.filter.matches)(entry) for c in answering)

    def strike_frame(
        self, entry: Entry, frame: Frame, session: Callable[[], str | None]
    ) -> list[Fault]:
        message = entry.message
        row = row_of(message.channel, message.type, frame.sender, message.reply_to is not None)
        entry.awaits = bool(row and row.reply and frame.sender == "client")
        if "session" in self._fields:
            entry.session = session()
        if "flagged" in self._fields or self._fields & _FINDING_FIELDS:
            entry.findings = [
                Finding(rule.name, rule.level, None, frame.connection, text, path, frame.sender)
                for rule, text, path, _ in check_frame(frame, message, row)
            ]
        return self.strike(entry)

    def strike(self, entry: Entry) -> list[Fault]:
        """The faults that take effect. Each filter sees the event, so that `nth:` counts it.

        Of those that keep an event from passing, only one can: the first that was set.
        """
        matching = [c for c in self.active.values() if not c.obstacle(entry) and c.filter(entry)]
        final = next((c for c in matching if c.fault.action in ("drop", *ANSWERING, *ENDING)), None)
        if final:
            also = () if final.fault.action == "drop" else WAITING
            matching = [*(c for c in matching if c.fault.action in also), final]
        for compiled in matching:
            compiled.hits += 1
        return [compiled.fault for compiled in matching]


def _names_keep_alive(term: tuple[str, str]) -> bool:
    row = lookup("session", term[1]) if term[0] == "type" else None
    return term in _KEEP_ALIVE_STATES or bool(row and "keep-alive" in row.traits)


def _likely_mistake(fault: Fault, filter: Filter) -> str | None:
    if filter.warning:
        return f"{quote(fault.filter)} may never match. {filter.warning.advice}"
    edits_frames = fault.action == "edit" and not names_http(filter)
    for key in parse_edit(fault.argument or "")[0][2:] if edits_frames else ():
        if key not in all_fields() and (hint := did_you_mean(key, all_fields())):
            return f"no known message has a field {quote(key)}.{hint}"
    return None
