"""Gives each bug of a recording its verdict, from a finished replay.

`reproduced`: the same rule fired at the corresponding event, for the same cause (recurrence.py).
`gone`: it did not fire for any cause, no request has lost its answer, and all of these hold, for
the bug and for whatever it is a consequence of:
  1. the replay reached its place, with the Brain in the same state (state.py);
  2. each step met its turn as recorded, and the replay waited as long (timing.py);
  3. the Brain was seen to do its job (duties.py);
  4. if the client was to blame, this Brain tolerates what the recorded one refused.
`undecided`: anything else. The reason is the first condition that fails.
"""

from collections.abc import Iterator

from vance_inspect.inspection.findings import Finding
from vance_inspect.protocol.text import duration
from vance_inspect.recording.events import Handshake
from vance_inspect.replay.planning.analysis import SYMPTOM
from vance_inspect.replay.planning.bugs import Bug
from vance_inspect.replay.reproduce.duties import DutyCheck
from vance_inspect.replay.reproduce.evidence import Evidence
from vance_inspect.replay.reproduce.recurrence import Recurrences
from vance_inspect.replay.reproduce.replayed import Replayed
from vance_inspect.replay.reproduce.state import StateCheck
from vance_inspect.replay.reproduce.timing import TimingCheck
from vance_inspect.replay.reproduce.verdict import BugVerdict

_RECORD_ANEW = "a mended client is tested by recording it anew"


class Judge:
    def __init__(self, replayed: Replayed) -> None:
        self.recurrences = Recurrences(replayed)
        self._replayed = replayed
        self._state, self._timing = StateCheck(replayed), TimingCheck(replayed)
        self._duties = DutyCheck(replayed, self.recurrences)

    def verdict(self, evidence: Evidence) -> BugVerdict:
        bug = evidence.bug
        rule, number = bug.finding.rule, bug.number
        if again := self.recurrences.of(bug):
            reason = self._why_reproduced(evidence, again)
            return BugVerdict(rule, number, "reproduced", reason, again.event)
        if missing := next(self._inconclusive_reasons(evidence), None):
            reason = f"Cannot tell whether {_name(bug)} is fixed: {missing}."
            return BugVerdict(rule, number, "undecided", reason)
        return BugVerdict(rule, number, "gone", self._why_gone(evidence))

    def _inconclusive_reasons(self, evidence: Evidence) -> Iterator[str]:
        """The most useful first. Each is a clause, with what to change if anything would help."""
        if other := self.recurrences.of_any_cause(evidence.bug):
            yield f"{other.rule} fired again, but for another cause: {other.message.rstrip('.')}"
        if unanswered := self._duties.unanswered:
            yield unanswered
        yield from self._state.failures(evidence)
        yield from self._timing.failures(evidence)
        yield from self._duties.failures(evidence)
        if evidence.bug.finding.blame == "client" and not self._is_now_tolerated(evidence):
            yield f"the recorded client's own mistake did not show in this run; {_RECORD_ANEW}"
        for cause in evidence.causes:
            of_cause = Evidence(self._replayed.recorded, cause)
            if cause.finding.blame == "client":  # The replay repeats it, even to a fixed Brain.
                yield from self._state.failures(of_cause)
                yield from self._timing.failures(of_cause)
            elif self.recurrences.of(cause):
                yield f"{cause.finding.rule}, of which it was a part, still fires"
            else:
                yield from self._inconclusive_reasons(of_cause)

    def _is_now_tolerated(self, evidence: Evidence) -> bool:
        """Whether the recorded Brain refused the client or closed, and this one did not."""
        event, trigger = evidence.bug.event, evidence.trigger
        log = self._replayed.live.transcript.connections.get(event.connection or 0)
        if isinstance(event, Handshake):
            return event.status != 101 and bool(log and log.status == 101)
        if evidence.close:
            return bool(log and (log.close is None or log.close.by_client))
        twin = self._replayed.twin(trigger)
        return bool(trigger and trigger.failed and twin and twin.answer and not twin.failed)

    def _why_reproduced(self, evidence: Evidence, again: Finding) -> str:
        bug, place = evidence.bug, f"at #{again.event} of the new run"
        if bug.finding.rule == SYMPTOM:
            return f"{_name(bug)} came again, {place}."
        reason = f"{_name(bug)} fired again, {place}: {again.message}"
        if bug.finding.blame == "client":
            reason += f" A replay repeats the recorded client's mistake: {_RECORD_ANEW}."
            if self._is_now_tolerated(evidence):
                reason += " This Brain no longer refuses it or closes over it."
        return reason

    def _why_gone(self, evidence: Evidence) -> str:
        reason = "the replay reached its place in the same state"
        wait, twin = self._replayed.waits.get(evidence.bug), self._replayed.twin(evidence.trigger)
        if wait and not wait.request:
            reason += f", outwaited the recorded {duration(wait.length)}"
        if twin and twin.answer and twin.failed:
            outcome = f"refused {twin.label} with {twin.answer.message.integer('errorCode')}"
        else:
            outcome = f"answered {twin.label}" if twin and twin.answer else "did its job"
        return f"{_name(evidence.bug)} did not come back: {reason}, and the Brain {outcome}."


def _name(bug: Bug) -> str:
    return f"the symptom at #{bug.number}" if bug.finding.rule == SYMPTOM else str(bug)
