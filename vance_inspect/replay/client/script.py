"""What a replay is to play: the traffic, and the periods whose time it keeps."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from copy import copy
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self

from vance_inspect.protocol.closes import NORMAL
from vance_inspect.recording.events import Close, Http
from vance_inspect.replay.activities import Activity
from vance_inspect.replay.client.faults import Fault, ping_behind, wait_of
from vance_inspect.replay.client.recorded_sessions import RecordedSessions
from vance_inspect.replay.client.survey import Survey
from vance_inspect.replay.frames import content
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.options import Options
from vance_inspect.replay.part import drop_unplayable, keep_chosen, keep_connections
from vance_inspect.replay.periods import INSTANT_MS, Period
from vance_inspect.replay.plan import Send
from vance_inspect.replay.traffic import Transmission

_AT = attrgetter("at")


@dataclass(frozen=True, slots=True)
class RestRead:
    """A REST call that changes nothing. It is played only where it is the fault."""

    number: int
    at: float
    event: Http


class Script:
    """It waits for `faults` to show. Raises InspectError if the options leave nothing to play."""

    def __init__(self, survey: Survey, faults: Sequence[Fault], options: Options) -> None:
        self.survey, self.faults = survey, faults
        self.transcript = transcript = survey.transcript
        waits = ((fault, wait_of(fault, transcript, survey.evictions)) for fault in faults)
        self.waits = {fault: wait for fault, wait in waits if wait}
        self.silences = survey.silences if options.pace else []
        self.reads: list[RestRead] = []
        self.end = math.inf
        """The recorded time after which only outcomes are played."""
        self._outcomes: set[int] = set()
        self._parting: set[int] = set()
        self._connections: Set[int] | None = None
        self._steps: Set[int] | None = None
        self._texts: Mapping[int, str] = {}
        keep_connections(transcript, options.connections)
        if (chosen := survey.chosen if options.chosen is None else options.chosen) is not None:
            keep_chosen(transcript, set(chosen))
        self.notes = drop_unplayable(transcript)
        self.sessions = RecordedSessions(transcript)

    def __iter__(self) -> Iterator[Transmission | Period | RestRead]:
        """In the order of time. A period follows the event with which it begins."""
        extras = self.pings(), self.reads, sorted(self.periods(), key=_AT)
        return heapq.merge(self.traffic(), *extras, key=_AT)

    def traffic(self) -> Iterator[Transmission]:
        """What is played of the traffic."""
        return filter(self.wants, self.transcript.traffic)

    def pings(self) -> list[Transmission]:
        """The recorded keep-alives that are more than that: a fault or a silence hangs on them."""
        numbers = {each.number for each in self.silences}.union(*(f.numbers for f in self.faults))
        pings = {ping for n in numbers if (ping := ping_behind(n, self.transcript))}
        played = (ping for ping in pings if self._plays(ping.connection.number))
        return sorted(filter(self.wants, played), key=_AT)

    def periods(self) -> Iterator[Period]:
        for silence in self.silences:
            unwanted = self._steps is not None and silence.number not in self._steps
            if self._plays(silence.connection) and silence.at <= self.end and not unwanted:
                cut = silence.kept and silence.until > self.end
                yield replace(silence, until=self.end, resumes=False) if cut else silence
        yield from (wait for wait in self.waits.values() if self._plays(wait.connection))

    def wants(self, item: Transmission) -> bool:
        if item.at > self.end and not self._is_outcome(item):
            return False
        if item.number in self._parting:
            return False
        if self._steps is None:
            return True
        if item.role != "write" and not self._plays(item.connection.number):
            return False
        step = item if item.by_client and item.role != "reaction" else item.cause
        return step is None or step.role == "handshake" or step.number in self._steps

    def during(self, step: Transmission) -> list[Activity]:
        return self.survey.activities.during(step.number, step.at)

    def content(self, step: Transmission, ids: IdMap) -> tuple[str | bytes, bool]:
        """The message to send, and whether it is bytes that went in a text frame."""
        if (text := self._texts.get(step.number)) is None:
            return content(step, ids)
        return ids.rewrite(text), False

    def send(self, step: Transmission) -> Send:
        text, as_text = self.content(step, IdMap())
        reply = step.answer.message.data if step.answer and not step.failed else None
        deliberate = getattr(step.event, "deliberate", False)
        return Send(text, deliberate, reply, self.sessions.of(step), as_text)

    @property
    def older_sessions(self) -> set[str]:
        """Those that it binds, and that began before the recording."""
        bound = filter(None, map(self.sessions.of, (s for s in self.traffic() if s.by_client)))
        return {each.id for each in bound} - self.transcript.created

    def up_to(self, faults: Sequence[Fault]) -> Self:
        """Without what came once these had shown, but for the outcome of what came before."""
        part = copy(self)
        part.faults, part.waits = faults, {f: self.waits[f] for f in faults if f in self.waits}
        part.end = max([*(f.shown_at for f in faults), *(w.until for w in part.waits.values())])
        part._outcomes, part._parting, part.reads = set(), set(), []
        for fault in faults:
            event, item = fault.event, self.transcript.item(fault.number)
            if isinstance(event, Http) and event.method in ("GET", "HEAD"):
                part.reads.append(RestRead(fault.number, event.at - event.duration_ms, event))
            if item and fault.shown_at - event.at < INSTANT_MS:
                part._outcomes.add((item.cause or item).number)
            # A client that merely gave up must not keep this run from seeing the wait out.
            close = item.connection.close if item else None
            if close and close is not item and close.at >= part.end and _merely_left(close):
                part._parting.add(close.number)
        part.reads.sort(key=_AT)
        return part

    def only(self, connections: Set[int], steps: Set[int], texts: Mapping[int, str]) -> Self:
        """With just these steps and silences of the client, some of them in other words."""
        part = copy(self)
        part._connections, part._steps, part._texts = connections, steps, texts
        return part

    def _plays(self, connection: int) -> bool:
        wanted = self._connections is None or connection in self._connections
        return wanted and connection in self.transcript.connections

    def _is_outcome(self, item: Transmission) -> bool:
        cause = item.cause
        if cause is None or cause.at > self.end or cause.connection is not item.connection:
            return False
        if item.role == "reply":
            return cause.number in self._outcomes or "waits-for-turn" not in cause.traits
        return cause.number in self._outcomes and item.within_request


def _merely_left(close: Transmission) -> bool:
    event = close.event
    return isinstance(event, Close) and close.by_client and event.code in NORMAL["client"]
