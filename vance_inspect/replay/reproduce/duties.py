"""Third condition for `gone`: the Brain was seen to do its job.

A Brain that is frozen, silent or refuses the work does not show the bug either.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.rules.duties import NOT_REFUSED
from vance_inspect.inspection.rules.endings import AFTER_END
from vance_inspect.inspection.rules.sessions import RESURRECTED
from vance_inspect.protocol.catalog import lookup
from vance_inspect.recording.events import Close, Http
from vance_inspect.replay.planning.analysis import SYMPTOM
from vance_inspect.replay.reproduce.evidence import (
    Evidence,
    began_a_turn,
    close_after_logout,
    led_to,
)
from vance_inspect.replay.reproduce.recurrence import Recurrences
from vance_inspect.replay.reproduce.replayed import Replayed
from vance_inspect.replay.reproduce.state import name_of, refusal, unplanned_end
from vance_inspect.replay.traffic import ConnectionLog, Transmission

UNKNOWN_TYPE = re.compile(r"(?i)\b(unknown|unsupported) (\w+ )?type")
_OWED_REFUSALS = {
    NOT_REFUSED.name: (400, 404, 409, 413, 422),
    AFTER_END.name: (400, 403, 404, 409, 410),
    RESURRECTED.name: (404, 409, 410),
}
"""By rule: the codes with which a fixed Brain refuses the request."""


class DutyCheck:
    def __init__(self, replayed: Replayed, recurrences: Recurrences) -> None:
        self._replayed, self._live, self._recurrences = replayed, replayed.live, recurrences

    def failures(self, evidence: Evidence) -> Iterator[str]:
        yield from self._call_failed(evidence)
        for step in evidence.owed:
            if twin := self._replayed.twin(step):
                yield from self._not_completed(evidence, step, twin)
        racers = [self._replayed.twin(each) for each in (evidence.trigger, *evidence.rivals)]
        if evidence.rivals and all(twin and twin.failed for twin in racers):
            yield "none of the requests that raced has succeeded this time"
        for number in sorted(evidence.connections):
            if log := self._live.transcript.connections.get(number):
                yield from self._connection_failed(evidence, log)
        yield from self._nothing_to_judge(evidence)
        yield from self._new_findings(evidence)

    @cached_property
    def unanswered(self) -> str | None:
        """Names the first request of the whole run that was answered only in the recording."""
        for step in self._replayed.recorded.transcript.traffic:
            was, twin = step.answer, self._replayed.twin(step)
            if step.role == "request" and was and twin and twin.answer is None:
                ran_on = "waits-for-turn" in step.traits and was.at > self._replayed.played_until
                if not ran_on:
                    return f"{name_of(step)} has had no answer this time; see --timeout"
        return None

    def _call_failed(self, evidence: Evidence) -> Iterator[str]:
        call, number = evidence.bug.event, evidence.bug.number
        if isinstance(call, Http) and number in self._replayed.failed_calls:
            status = self._replayed.failed_calls[number]
            if not (status == 400 and (call.status or 0) >= 500):
                yield f"the call is now answered with {status or 'nothing'}; see --map and --rest"

    def _not_completed(
        self, evidence: Evidence, step: Transmission, twin: Transmission
    ) -> Iterator[str]:
        logged_out = close_after_logout(twin.connection)
        if step.role != "request":
            if not logged_out:
                yield f"the Brain has not closed the connection after {name_of(step)}"
        elif twin.answer is None:
            ended_by_logout = logged_out and "starts-turn" in step.traits
            if step is evidence.trigger or not ended_by_logout:
                yield f"{name_of(step)} has had no answer this time"
        elif twin.failed:
            if not _is_proper_refusal(evidence, step, twin.answer):
                yield refusal(step, twin.answer)
        elif _lacks_output(step, twin):
            yield f"{name_of(step)} was answered, but its turn gave no text and called no tool"

    def _connection_failed(self, evidence: Evidence, log: ConnectionLog) -> Iterator[str]:
        was = self._replayed.recorded.transcript.connections.get(log.number)
        ping = self._live.item(self._replayed.final_pings.get(log.number))
        if log.status != 101:
            if log.number == evidence.bug.event.connection or (was and was.status == 101):
                yield f"the upgrade is now answered with {log.status or 'nothing'}"
            return
        if log.welcome is None:
            yield f"the Brain sent no welcome on connection {log.number}"
        if ping and (ping.answer is None or ping.failed):
            yield f"the Brain answered no ping on connection {log.number} at the end of the replay"
        if log.close and not log.close.by_client and not close_after_logout(log):
            close = was.close if was else None
            expected = (
                close is not None
                and close is not evidence.close
                and close.at <= self._replayed.played_until
                and _ending(close) == _ending(log.close)
            )
            if not expected:
                yield unplanned_end(log) or ""

    def _nothing_to_judge(self, evidence: Evidence) -> Iterator[str]:
        """A field is not fixed if its frame did not come, or if its list is empty."""
        item, path = evidence.item, evidence.bug.finding.path
        if not (item and path) or item.by_client or "error" in item.traits:
            return
        if item.role == "reply":
            frames = [twin] if (twin := self._replayed.twin(item)) else []
        elif path.startswith("payload.data"):
            log = self._live.transcript.connections.get(item.connection.number)
            frames = [each for each in log.traffic if each.kind == item.kind] if log else []
        else:
            return  # A push with a wrong envelope may be one that should never have been sent.
        steps = path.split(".")[:-1]
        if not any(not each.by_client and _holds(each.message.root, steps) for each in frames):
            where = f" with {'.'.join(steps)}" if len(steps) > 2 else ""
            yield f"the Brain sent no {item.label}{where} this time, so there was nothing to judge"

    def _new_findings(self, evidence: Evidence) -> Iterator[str]:
        twins = filter(None, map(self._replayed.twin, evidence.involved))
        near = {each.number for twin in twins for each in (twin, twin.answer) if each}
        for found in self._recurrences.around(sorted(near)):
            if found.rule != SYMPTOM and found.at_least("warning") and self._is_new(found):
                yield f"the new run has {found.rule} in its place: {found.message.rstrip('.')}"
        for found in self._new:
            if found.rule == evidence.bug.finding.rule:
                yield f"it came at another place, #{found.event} of the new run; see --record"
        for found in self._new:
            # A wrong field in an unrelated frame does not keep the Brain from its work.
            harmless = found.path or found.blame == "client" or found.rule == SYMPTOM
            if found.at_least("warning") and not harmless:
                yield f"the Brain failed in another way, {found.rule}: {found.message.rstrip('.')}"

    @cached_property
    def _new(self) -> list[Finding]:
        """The first new finding of each rule."""
        first: dict[str, Finding] = {}
        for finding in filter(self._is_new, self._live.findings):
            first.setdefault(finding.rule, finding)
        return list(first.values())

    def _is_new(self, finding: Finding) -> bool:
        item = self._live.item(finding.event)
        if item and item.aside and finding.rule == SYMPTOM:
            return False  # The replay's own requests may match --expect.
        if item and item.role == "close" and close_after_logout(item.connection):
            return False  # A logout leaves the running turn's steer open.
        return self._recurrences.is_new(finding)


def _is_proper_refusal(evidence: Evidence, request: Transmission, answer: Transmission) -> bool:
    """The recorded 4xx again, a 400 for input that the recorded Brain could not handle, or the
    refusal that it owed."""
    code, text = answer.message.integer("errorCode") or 0, answer.message.text("errorMessage")
    was = request.answer.message.integer("errorCode") if request.answer else None
    if code == was:
        return 400 <= code < 500
    is_made_up = evidence.is_deliberate and not lookup(request.message.channel, request.type)
    if UNKNOWN_TYPE.search(text or "") and not is_made_up:
        return False
    owed = _OWED_REFUSALS.get(evidence.bug.finding.rule, ()) if request is evidence.trigger else ()
    if code in owed or (code == 409 and evidence.rivals):
        return True
    if code != 400 or began_a_turn(request):
        return False
    bad_input = any(
        each.finding.blame == "client" and each.number == request.number
        for each in (evidence.bug, *evidence.causes)
    )
    return (
        bad_input or (evidence.is_deliberate and not evidence.is_about_reading) or (was or 0) >= 500
    )


def _lacks_output(steer: Transmission, twin: Transmission) -> bool:
    """Whether a steer that called for a turn was merely acknowledged."""
    if "starts-turn" not in steer.traits:
        return False
    had_no_turn = steer.answer and not (steer.failed or began_a_turn(steer))
    halted = any("blocks-reading" in each.traits for each in twin.connection.after(twin))
    return not (had_no_turn or halted or led_to(twin, {"streams", "stores-message", "calls-tool"}))


def _ending(close: Transmission) -> object:
    return (close.by_client, close.event.code) if isinstance(close.event, Close) else None


def _holds(value: object, steps: list[str]) -> bool:
    """Whether there is an object at this path. Any position in a list will do."""
    if not steps:
        return isinstance(value, dict) or bool(value)
    if isinstance(value, list):
        return any(_holds(item, steps[1:]) for item in value)
    return isinstance(value, dict) and _holds(value.get(steps[0]), steps[1:])
