"""First condition for `gone`: the replay reached the bug's place, with the Brain in its state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from vance_inspect.inspection.rules.closing import UNEXPLAINED
from vance_inspect.protocol.closes import EVICTED
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Close, Control, Frame, Http
from vance_inspect.recording.tokens import REDACTED
from vance_inspect.replay.reproduce.evidence import Evidence
from vance_inspect.replay.reproduce.replayed import Replayed
from vance_inspect.replay.traffic import ConnectionLog, Transmission

_SUGGESTS = "follow-up/"
"""The web UI posts there for suggestions, which changes nothing."""
_SCRUBBED = re.compile(r"\bscrubbed-\d")
_ADVICE = {
    403: "--user or --token names who may do that",
    404: "--map OLD=NEW gives the name or id that it has on this Brain",
    409: "free the session, or name another with --map",
}


@dataclass(frozen=True, slots=True)
class _Departure:
    """A step that went otherwise than in the recording."""

    step: Transmission
    reason: str
    stored_only: bool = False
    """It affects only what the Brain has stored."""
    if_named: bool = False
    """It counts only for a bug whose finding names the step."""


class StateCheck:
    def __init__(self, replayed: Replayed) -> None:
        self._replayed = replayed
        self._recorded, self._live = replayed.recorded.transcript, replayed.live.transcript

    def failures(self, evidence: Evidence) -> Iterator[str]:
        yield from self._earlier_departures(evidence)
        yield from self._not_reached(evidence)
        yield from self._cause_not_recorded(evidence)
        if not evidence.is_about_reading:
            yield from self._other_content(evidence)

    def _earlier_departures(self, evidence: Evidence) -> Iterator[str]:
        """Those before the bug, on its connections or in their sessions."""
        bug, trigger = evidence.bug, evidence.trigger
        sessions, connections = _sessions(evidence), {0, *evidence.connections}
        for departure in self._departures:
            step = departure.step
            later = (step.at, step.number) > (bug.event.at, bug.number)
            own = step in (evidence.item, *evidence.rivals) or (
                step is trigger and step.role == "request"
            )
            nearby = step.connection.number in connections or _session(step) in sessions
            irrelevant = (
                (step.role == "reaction" and step.cause is not trigger)
                or (departure.if_named and step.number not in bug.numbers)
                or (departure.stored_only and evidence.is_about_reading)
            )
            if (nearby or not sessions) and not (later or own or irrelevant):
                yield departure.reason

    def _not_reached(self, evidence: Evidence) -> Iterator[str]:
        bug, item, event = evidence.bug, evidence.item, evidence.bug.event
        if isinstance(event, Http) and bug.number not in self._replayed.twins:
            yield self._why_skipped(bug.number) or "the REST call was left out"
        elif item is None and not isinstance(event, Http | Control):
            yield "a replay cannot bring about an event of that kind"
        elif event.connection and event.connection not in self._live.connections:
            left_out = f"connection {event.connection} was left out; see --connection and --filter"
            yield self._why_skipped(bug.number) or left_out
        for each in evidence.involved:
            if self._replayed.twin(each):
                continue
            if each.by_client and (each is item or not (each.repeats or each.role == "close")):
                yield self._why_not_played(each)
            elif each.role == "push" and (each.opener or each.traits & {"calls-tool", "transfer"}):
                yield f"the Brain sent no {each.label} this time, as the model acted otherwise"

    def _cause_not_recorded(self, evidence: Evidence) -> Iterator[str]:
        """A replay cannot repeat what the file leaves out."""
        close = evidence.close.event if evidence.close else None
        if not isinstance(close, Close) or evidence.is_about_reading:
            return
        log = self._recorded.connections.get(close.connection)
        has_pongs = close.connection in self._replayed.with_control_frames
        if close.code == EVICTED and not (has_pongs and log and not log.gaps):
            yield (
                "the Brain evicts a client over missing control pongs, and the file does not show "
                "which of them the client sent; use a whole recording, with its control frames"
            )
        findings = self._replayed.recorded.findings
        if any(f.rule == UNEXPLAINED.name and f.connection == close.connection for f in findings):
            yield "the file leaves out events just before the close; use the whole recording"

    def _other_content(self, evidence: Evidence) -> Iterator[str]:
        trigger = evidence.trigger
        for session in sorted(_sessions(evidence).intersection(self._replayed.without_history)):
            yield _without_history(session)
        if trigger is None:
            return
        if trigger.binds and (reason := self._other_session(trigger)):
            yield reason
        if change := self._replayed.altered.get(trigger.number):
            yield f"{name_of(trigger)} was not sent as recorded: {change}"
        twin = self._replayed.twin(trigger)
        text = (twin.event.text or "") if twin and isinstance(twin.event, Frame) else ""
        if _SCRUBBED.search(text) or REDACTED in text:
            yield (
                f"the content of {name_of(trigger)} is scrubbed or redacted, and may be what set "
                "the bug off; use the raw recording, or export it with --keep"
            )

    @cached_property
    def _departures(self) -> list[_Departure]:
        """The first for each type of step on each connection, and for each turn's reactions."""
        found: dict[object, _Departure] = {}
        for step in self._recorded.traffic:
            played = step.by_client and step.at <= self._replayed.played_until
            if played and (departure := self._departure(step)):
                kind = step.connection.number, step.kind, departure.if_named
                found.setdefault(step.cause if step.role == "reaction" else kind, departure)
        items = filter(None, map(self._recorded.item, self._replayed.skipped))
        too_large = [_Departure(i, self._why_not_played(i)) for i in items if i.unrecorded]
        return [*found.values(), *too_large]

    def _departure(self, step: Transmission) -> _Departure | None:
        if isinstance(step.event, Http):
            return self._departure_of_write(step, step.event)
        if step.role == "close" or step.repeats or "reads-only" in step.traits:
            return None
        if (twin := self._replayed.twin(step)) is None:
            return _Departure(step, self._why_not_played(step))
        if step.role == "handshake" and twin.connection.status != step.connection.status == 101:
            return _Departure(step, unplanned_end(twin.connection) or "")
        if step.role != "request" or step.answer is None or twin.answer is None:
            return None
        if twin.failed and not step.failed:
            return _Departure(step, refusal(step, twin.answer))
        if step.failed and not twin.failed:
            reason = f"{name_of(step)} had been refused, and is now accepted"
            return _Departure(step, reason, if_named="binds" not in step.traits)
        if step.binds and (other := self._other_session(step)):
            return _Departure(step, other, stored_only=True)
        return None

    def _departure_of_write(self, step: Transmission, call: Http) -> _Departure | None:
        replayed = self._replayed
        if (call.status or 0) >= 400 or step.label.partition(" ")[2].startswith(_SUGGESTS):
            return None
        if not replayed.options.rest:
            outcome = "was skipped; --rest sends it"
        elif step.number not in replayed.twins:
            why = replayed.skipped.get(step.number, "it cannot be sent").rpartition(": ")[2]
            advice = "make that change by hand, and leave it out with --filter 'not kind:http'"
            outcome = f"was skipped, as {why}; {advice}"
        elif step.number in replayed.failed_calls:
            status = replayed.failed_calls[step.number]
            outcome = f"was answered with {status or 'nothing'}; see --map"
        else:
            return None
        reason = f"the REST write {name_of(step)}, on which the bug may depend, {outcome}"
        return _Departure(step, reason, stored_only=True)

    def _other_session(self, bind: Transmission) -> str | None:
        """The recorded bind found a session with a history, and the live one got a new one."""
        was, twin = _session(bind), self._replayed.twin(bind)
        if was is None or was in self._recorded.created or twin is None:
            return None
        return _without_history(was) if _session(twin) in self._live.created else None

    def _why_skipped(self, number: int) -> str | None:
        note = self._replayed.skipped.get(number)
        return f"the replay {note} (#{number})" if note else None

    def _why_not_played(self, step: Transmission) -> str:
        if reason := self._why_skipped(step.number):
            return reason
        if step.role == "reaction" and step.opener and not self._replayed.twin(step.opener):
            return f"the Brain sent no {step.opener.label} this time for {name_of(step)} to answer"
        if ending := unplanned_end(self._live.connections.get(step.connection.number)):
            return f"{ending} before {name_of(step)} was due"
        return f"{name_of(step)} was not played; see --connection and --filter"


def name_of(step: Transmission) -> str:
    return f"{step.label} (#{step.number})"


def refusal(request: Transmission, answer: Transmission) -> str:
    code, text = answer.message.integer("errorCode"), answer.message.text("errorMessage")
    kind = "the bind " if "binds" in request.traits else ""
    reason = f"{kind}{name_of(request)} was refused with {code}"
    reason += f" {quote(text, 120)}" if text else ""
    return f"{reason}; {_ADVICE[code]}" if code in _ADVICE else reason


def unplanned_end(log: ConnectionLog | None) -> str | None:
    """How a live connection ended, unless the replay closed it as planned."""
    if log and log.status != 101:
        return f"the upgrade was answered with {log.status or 'nothing'}"
    event = log.close.event if log and log.close else None
    if log and isinstance(event, Close) and (event.sender == "brain" or event.code != 1000):
        who = "the Brain closed" if event.sender == "brain" else "the replay had to close"
        return f"{who} connection {log.number} with {event.code}"
    if isinstance(event, Close) and "timed out" in event.reason:
        return "the replay gave up on a silent Brain (see --timeout)"
    return None


def _sessions(evidence: Evidence) -> set[str]:
    binds = (each for each in evidence.involved if "binds" in each.traits)
    named = (each.message.text("sessionId") for each in binds)
    return set(filter(None, (*named, *(each.session for each in evidence.involved))))


def _session(step: Transmission) -> str | None:
    answer = step.answer if step.binds else None
    return (answer and answer.message.text("sessionId")) or step.session


def _without_history(session: str) -> str:
    return (
        f"the replay ran in a new session, without the history of {clip(session)}; "
        f"--in-place uses the recorded one, and --map {clip(session)}=ID another that has it"
    )
