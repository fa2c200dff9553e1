"""Which live findings are recorded ones that came back: the same rule, place and cause."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.ledger import FOLLOW_ON
from vance_inspect.inspection.rules.handshake import UPGRADE_REFUSED, mistake_behind
from vance_inspect.inspection.rules.loops import RETRY_LOOP, TAKEOVER_LOOP
from vance_inspect.inspection.rules.waiting import DEAD_TURN
from vance_inspect.protocol.closes import meaning
from vance_inspect.recording.events import Close, Handshake, Http
from vance_inspect.replay.planning.analysis import SYMPTOM
from vance_inspect.replay.planning.bugs import Bug
from vance_inspect.replay.reproduce.evidence import began_a_turn
from vance_inspect.replay.reproduce.replayed import InspectedRun, Replayed
from vance_inspect.replay.traffic import Transmission

_LOOPS = (RETRY_LOOP.name, TAKEOVER_LOOP.name)
_INDEX = re.compile(r"\.\d+\b")
_EXCEPTION = re.compile(r"\b[A-Z]\w{1,80}(?:Exception|Error)\b")


class Recurrences:
    def __init__(self, replayed: Replayed) -> None:
        self._replayed, self._recorded, self._live = replayed, replayed.recorded, replayed.live
        self._at: dict[int | None, list[Finding]] = defaultdict(list)
        self._naming: dict[int | None, list[Finding]] = defaultdict(list)
        self._alike: dict[object, list[Finding]] = defaultdict(list)
        for finding in self._live.findings:
            self._at[finding.event].append(finding)
            for number in finding.related:
                self._naming[number].append(finding)
            if kind := _kind(finding, self._live):
                self._alike[kind].append(finding)
        self._known: set[int] = set()
        for recorded in self._recorded.findings:
            for found in self._at_its_place(recorded):
                if id(found) in self._known:
                    break  # An earlier finding of the same kind has marked the rest.
                if self._same_cause(recorded, found):
                    self._known.add(id(found))

    def of(self, bug: Bug) -> Finding | None:
        """The live finding that shows this bug again."""
        again = (f for f in self._at_its_place(bug.finding) if self._same_cause(bug.finding, f))
        if isinstance(bug.event, Http) and bug.finding.rule != SYMPTOM:
            status = self._replayed.failed_calls.get(bug.number)
            return next(again, None) if status in (None, bug.event.status) else None
        return next(again, None)

    def of_any_cause(self, bug: Bug) -> Finding | None:
        return next(self._at_its_place(bug.finding), None)

    def is_new(self, finding: Finding) -> bool:
        """Whether the recording has nothing that corresponds to this live finding."""
        return id(finding) not in self._known

    def around(self, numbers: Iterable[int]) -> Iterator[Finding]:
        """The live findings that are about these live events, or name them."""
        for number in numbers:
            yield from (*self._at.get(number, ()), *self._naming.get(number, ()))

    def _at_its_place(self, was: Finding) -> Iterator[Finding]:
        """The live findings of the same rule at the corresponding event, the best match first."""
        twins = self._replayed.twins
        twin = twins.get(was.event or 0, 0)
        groups = [self._at.get(twin), self._alike.get(_kind(was, self._recorded))]
        if was.rule != SYMPTOM:  # The rule may flag another frame of the same exchange this time.
            groups.append(self._naming.get(twin))
            groups += (self._at.get(twins.get(n, 0)) for n in was.related)
        for found in (each for group in groups for each in group or ()):
            if (found.rule, _path(found)) == (was.rule, _path(was)) and found.at_least(was.level):
                yield found

    def _same_cause(self, was: Finding, now: Finding) -> bool:
        if was.rule == SYMPTOM or was.rule in _LOOPS or was.path:
            return True  # The filter, the loop or the field says all there is to say.
        if was.blame != now.blame:
            return False
        before, after = self._recorded.item(was.event), self._live.item(now.event)
        if was.rule == FOLLOW_ON.name and _root_rule(was) != _root_rule(now):
            return False
        if before is None or after is None:
            return True
        # Error texts hold ids and change with the Brain's version, but exception names are stable.
        thrown = _exceptions(before), _exceptions(after)
        if all(thrown) and thrown[0].isdisjoint(thrown[1]):
            return False
        return _cause(was, before) == _cause(now, after)


def _cause(finding: Finding, item: Transmission) -> object:
    """What separates the causes that one rule covers."""
    event = item.event
    if isinstance(event, Handshake) and finding.rule == UPGRADE_REFUSED.name:
        return event.status, mistake_behind(event)
    if isinstance(event, Close):
        return event.sender, event.code, meaning(event.code, event.reason)
    if "error" in item.traits:
        return item.message.integer("errorCode"), item.message.text("reason")
    return began_a_turn(item) if finding.rule == DEAD_TURN.name else None


def _exceptions(item: Transmission) -> set[str]:
    return set(_EXCEPTION.findall(item.message.text("errorMessage") or ""))


def _root_rule(follow_on: Finding) -> str:
    """The rule that a follow-on follows from, which the end of its message names."""
    return follow_on.message.rpartition("Follows from ")[2].partition(" ")[0]


def _kind(finding: Finding, run: InspectedRun) -> tuple[object, ...] | None:
    """What corresponding events have in common, where they cannot be paired one by one."""
    item = run.item(finding.event)
    if finding.rule in _LOOPS:
        return (finding.rule,)
    if item is None:
        return (finding.rule, finding.connection) if finding.connection else None
    if item.role == "push" or "keep-alive" in item.traits:
        return finding.rule, finding.connection, item.label
    return None


def _path(finding: Finding) -> str:
    """The Brain's lists show its stored state, so a position in them is ignored."""
    path = finding.path or ""
    return path if finding.blame == "client" else _INDEX.sub("", path)
