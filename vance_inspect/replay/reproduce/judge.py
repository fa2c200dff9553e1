"""The verdict on each fault of a recording, from a run that has played it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.rules.loops import RETRY_LOOP, TAKEOVER_LOOP
from vance_inspect.protocol.text import duration
from vance_inspect.replay.client.faults import Fault
from vance_inspect.replay.client.player import Player
from vance_inspect.replay.client.survey import SYMPTOM
from vance_inspect.replay.reproduce.doubts import Doubts
from vance_inspect.replay.reproduce.evidence import behind, goodbye, involved
from vance_inspect.replay.reproduce.verdict import FaultVerdict
from vance_inspect.replay.traffic import Transmission

_LOOPS = (RETRY_LOOP.name, TAKEOVER_LOOP.name)
_INDEX = re.compile(r"\.\d+\b")
_OWN = (
    "The fault is the recorded client's own, and a replay sends it again: "
    "a mended client is tested by recording it anew."
)


class Judge:
    """`findings` are those of the live run, its symptoms included."""

    def __init__(self, player: Player, findings: Sequence[Finding]) -> None:
        self._script, self._live, self._doubts = player.script, player.live, Doubts(player)
        self._findings = findings
        self._at: dict[int | None, list[Finding]] = defaultdict(list)
        self._naming: dict[int, list[Finding]] = defaultdict(list)
        self._alike: dict[tuple[object, ...] | None, list[Finding]] = defaultdict(list)
        for finding in findings:
            self._at[finding.event].append(finding)
            for number in finding.related:
                self._naming[number].append(finding)
            item = self._live.transcript.by_number.get(finding.event or 0)
            self._alike[_kind(finding, item)].append(finding)

    def verdict(self, fault: Fault) -> FaultVerdict:
        rule, name = fault.finding.rule, _name(fault)
        if again := next(self._counterparts(fault), None):
            what = "came again" if rule == SYMPTOM else "fired again"
            reason = f"{name} {what}, at #{again.event} of the new run"
            reason += "." if rule == SYMPTOM else f": {again.message}"
            if fault.finding.blame == "client":
                reason += f" {_OWN}"
                if self._doubts.is_now_tolerated(fault):
                    reason += " This Brain no longer refuses it or closes over it."
            return FaultVerdict(rule, fault.number, "reproduced", reason, again.event)
        if doubt := next(self._reasons_to_doubt(fault), None):
            return FaultVerdict(rule, fault.number, "undecided", f"Cannot tell of {name}: {doubt}.")
        wait = self._script.waits.get(fault)
        waited = (
            f", and outwaited the recorded {duration(wait.length)}"
            if wait and not wait.request
            else ""
        )
        reason = (
            f"{name} did not come back: the replay reached its place in the same state{waited}."
        )
        return FaultVerdict(rule, fault.number, "gone", reason)

    def is_new(self, finding: Finding) -> bool:
        """Whether nothing in the recording corresponds to this live finding."""
        return id(finding) not in self._known

    @cached_property
    def _known(self) -> set[int]:
        survey = self._script.survey
        rules = {fault.finding.rule for fault in self._script.faults}
        recorded = survey.faults(
            f for f in survey.findings if f.at_least("warning") or f.rule in rules
        )
        known: set[int] = set()
        for fault in (*recorded, *survey.symptoms):
            for each in self._counterparts(fault):
                if id(each) in known:
                    break
                known.add(id(each))
        return known

    def _counterparts(self, fault: Fault) -> Iterator[Finding]:
        """The live findings of the same rule at the corresponding event, the surest first."""
        was, item = fault.finding, self._script.transcript.by_number.get(fault.number)
        twin, kind = self._twin(fault.number), _kind(was, item)
        groups = [self._at.get(twin), self._alike.get(kind) if kind else None]
        if was.rule != SYMPTOM:  # The blame may fall on another frame of the same exchange.
            groups += [self._naming.get(twin), *(self._at.get(self._twin(n)) for n in was.related)]
        for found in (each for group in groups for each in group or ()):
            if (found.rule, _path(found)) == (was.rule, _path(was)) and found.at_least(was.level):
                yield found

    def _twin(self, number: int) -> int:
        twin = self._live.twin(self._script.transcript.by_number.get(number))
        return twin.number if twin else self._live.numbers[number]

    def _reasons_to_doubt(self, fault: Fault) -> Iterator[str]:
        yield from self._doubts.of(fault)
        for whole in behind(fault, self._script.faults):
            if whole.finding.blame == "client":
                continue  # That stays, even where the Brain now takes it better.
            if again := next(self._counterparts(whole), None):
                yield f"{again.rule}, of which it was a part, still fires"
            yield from self._doubts.of(whole)
        twins = [self._live.twin(item) for item in involved(self._script, fault)]
        near = {each.number for twin in twins if twin for each in (twin, twin.answer) if each}
        due = {close.number for close in map(goodbye, twins) if close}
        for number in near:
            for found in (*self._at.get(number, ()), *self._naming.get(number, ())):
                grave = found.at_least("warning") and found.rule != SYMPTOM
                if grave and found.event not in due and self.is_new(found):
                    yield f"the new run has {found.rule} in its place: {found.message.rstrip('.')}"
        if other := self._elsewhere.get(fault.finding.rule):
            yield f"it came at another place, #{other.event} of the new run; see --record"

    @cached_property
    def _elsewhere(self) -> dict[str, Finding]:
        """By rule, the first new finding. The replay's own requests may fail as they like."""
        items, found = self._live.transcript, dict[str, Finding]()
        for finding in filter(self.is_new, self._findings):
            item = items.by_number.get(finding.event or 0)
            if not (finding.rule == SYMPTOM and item and item.aside):
                found.setdefault(finding.rule, finding)
        return found


def _kind(finding: Finding, item: Transmission | None) -> tuple[object, ...] | None:
    """What corresponding events have in common, where one cannot be told from the next."""
    if finding.rule in _LOOPS:
        return (finding.rule,)
    if item is None:
        return (finding.rule, finding.connection) if finding.connection else None
    if item.role == "push" or "keep-alive" in item.traits:
        return finding.rule, finding.connection, item.label
    return None


def _path(finding: Finding) -> str:
    """A list shows the Brain's state, so the place in it means nothing."""
    path = finding.path or ""
    return path if finding.blame == "client" else _INDEX.sub("", path)


def _name(fault: Fault) -> str:
    return f"the symptom at #{fault.number}" if fault.finding.rule == SYMPTOM else str(fault)
