"""Selects a part of a recording, and marks each place where events were left out with a gap."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from dataclasses import dataclass, replace

from vance_inspect.conversation.gaps import process_of, subjects_of
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.entry import Entry, LinkedEntry
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.recovery.clients import shows_recovery
from vance_inspect.recording.events import Comment, Event, Frame, Gap, Handshake, Http, Tick
from vance_inspect.recording.imports import is_vancetope

_TICK_MS = 1000
_MAX_SILENT = 20


@dataclass(frozen=True, slots=True)
class Selection:
    """The events that meet every condition given."""

    filter: Filter | None = None
    connections: frozenset[int] = frozenset()
    first: int = 1
    last: int | None = None

    def __call__(self, entry: Entry) -> bool:
        number, event = entry.number, entry.event
        if number < self.first or (self.last is not None and number > self.last):
            return False
        general = isinstance(event, Comment) and event.event is None
        if self.connections and event.connection not in self.connections and not general:
            return False
        return self.filter is None or self.filter(entry)


EVERYTHING = Selection()


class EventNumbers:
    """Event numbers, added in rising order, at 8 bytes each."""

    def __init__(self) -> None:
        self._numbers = array("q")

    def __len__(self) -> int:
        return len(self._numbers)

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and self.rank(number) is not None

    def add(self, number: int) -> None:
        self._numbers.append(number)

    def rank(self, number: int | None) -> int | None:
        """Its place among them, from 1; None if it is not one of them."""
        index = bisect_left(self._numbers, number or 0)
        return index + 1 if index < len(self) and self._numbers[index] == number else None


def part_of(
    entries: Iterable[LinkedEntry],
    selection: Callable[[Entry], bool],
    origins: MutableSequence[int] | None = None,
) -> Iterator[Event]:
    """The selected events and the comments on them, with a gap where a connection loses some.

    `origins` gets the number that each of them had before.
    """
    cutter = _Cutter(selection, array("q") if origins is None else origins)
    for entry in entries:
        yield from cutter.feed(entry)


class _KeptFrames:
    """What the client has sent on one connection, of the events that are kept."""

    def __init__(self) -> None:
        self.newest = 0
        self._waiting: dict[str | None, LinkedEvent] = {}
        self._oldest: dict[str | None, LinkedEvent] = {}
        """Like `_waiting` by process, but the request that has waited longest."""

    def add(self, linked: LinkedEvent) -> None:
        if linked.role in ("request", "notice"):
            self.newest = linked.number
            if "waits-for-turn" in linked.traits:
                self._waiting[name := linked.message.text("processName")] = linked
                if not _is_open(self._oldest.setdefault(name, linked), linked.number):
                    self._oldest[name] = linked

    def waiting_beside(self, process: str | None, now: int) -> list[int]:
        """The requests that wait for a process which is certainly another."""
        others = (each for name, each in self._oldest.items() if name not in (None, process))
        return [each.number for each in others if process and _is_open(each, now)]

    def awaited(self, now: int) -> list[str | None]:
        return [name for name, request in self._waiting.items() if _is_open(request, now)]


def _is_open(request: LinkedEvent, now: int) -> bool:
    """At event `now`. Its links may show a later answer, if the entries were gathered first."""
    return not 0 < request.answered_by <= now


class _Cutter:
    def __init__(self, selection: Callable[[Entry], bool], origins: MutableSequence[int]) -> None:
        self._selection, self._origins = selection, origins
        self._kept = EventNumbers()
        self._hidden: dict[int, set[str]] = defaultdict(set)
        """By connection: what the gap that is open there hides, as far as it has been said."""
        self._kept_frames: dict[int, _KeptFrames] = defaultdict(_KeptFrames)
        self._evidence: set[int] = set()
        """Events to come that belong to an error or a warning."""
        self._foreign: dict[int, LinkedEvent] = {}
        """Handshakes of other products' sockets, without which their frames would be judged."""
        self._early: dict[int, list[Entry]] = defaultdict(list)
        """Comments that stand before their event."""
        self._now = 0.0
        self._interrupted: int | None = None
        """The latest connection that was interrupted or refused, until a REST call is cut."""

    def feed(self, entry: LinkedEntry) -> Iterator[Event]:
        event, linked = entry.event, entry.linked
        for problem in (finding for finding in entry.findings if finding.at_least("warning")):
            self._evidence.update([entry.number, *problem.related])
        if isinstance(event, Gap) and event.silent:
            yield replace(event, silent=self._ranks(event.silent))
        elif not entry.number:
            yield event
        elif isinstance(event, Comment):
            if (event.event or 0) > entry.number:
                self._early[event.event or 0].append(entry)
            else:
                yield from self._comment(entry, entry.number)
        elif self._selection(entry):
            yield from self._keep(linked)
            refused = isinstance(event, Handshake) and event.status != 101
            if refused or (entry.interruptions and event.connection is not None):
                self._interrupted = event.connection
        else:
            yield from self._cut(linked)
        for comment in self._early.pop(entry.number, ()):
            yield from self._comment(comment, entry.number)

    def _ranks(self, numbers: list[int]) -> list[int] | None:
        return list(filter(None, map(self._kept.rank, numbers))) or None

    def _comment(self, entry: Entry, place: int) -> Iterator[Event]:
        assert isinstance(entry.event, Comment)
        about = self._kept.rank(entry.event.event)
        if about or self._selection(entry):
            self._kept.add(place)
            self._origins.append(entry.number)
            yield replace(entry.event, event=about)

    def _keep(self, entry: LinkedEvent) -> Iterator[Event]:
        event = entry.event
        if event.connection is not None:
            self._hidden.pop(event.connection, None)
            self._kept_frames[event.connection].add(entry)
            opening = self._foreign.pop(event.connection, None)
            if opening and not isinstance(event, Handshake):
                self._kept.add(entry.number - 1)
                self._origins.append(opening.number)
                yield opening.event
        self._kept.add(entry.number)
        self._origins.append(entry.number)
        self._now = event.at
        yield event

    def _cut(self, entry: LinkedEvent) -> Iterator[Event]:
        event = entry.event
        if isinstance(event, Handshake) and not is_vancetope(event):
            self._foreign[event.connection] = entry
        if isinstance(event, Http) and self._interrupted is not None and shows_recovery(event):
            yield from self._tick(event.at)
            yield Gap(self._interrupted, hides=["calls"])
            self._interrupted = None
        if event.connection is None or "anything" in self._hidden.get(event.connection, ()):
            return
        kept, fresh = self._kept_frames[event.connection], event.connection not in self._hidden
        awaited = kept.awaited(entry.number)
        hides = subjects_of(entry, lambda n: bool(self._kept.rank(n)), kept.newest, awaited)
        if entry.number in self._evidence:
            hides.add("anything")
        process = process_of(entry) if "turns" in hides and "anything" not in hides else None
        subjects = {*hides, f"turns of {process}"} if "turns" in hides else {*hides}
        if not fresh and subjects <= self._hidden[event.connection]:
            return
        self._hidden[event.connection] |= subjects
        yield from self._tick(event.at - ((event.held_ms or 0) if isinstance(event, Frame) else 0))
        silent = self._ranks(kept.waiting_beside(process, entry.number)[:_MAX_SILENT])
        listed: list[str] | None = None if "anything" in hides else sorted(hides)
        yield Gap(event.connection, hides=listed, silent=silent)

    def _tick(self, at: float) -> Iterator[Event]:
        """A gap ends the deadlines of what it hides. Those that had passed by then are to fire."""
        if self._kept and at > self._now + _TICK_MS:
            self._now = at
            yield Tick(at)
