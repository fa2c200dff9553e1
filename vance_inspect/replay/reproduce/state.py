"""Where a run has left the recorded path, so that the Brain is not in the state that it was in."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from vance_inspect.conversation.window import Window
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Close, Http
from vance_inspect.replay.client.faults import Fault
from vance_inspect.replay.client.player import Player
from vance_inspect.replay.reproduce import evidence
from vance_inspect.replay.traffic import ConnectionLog, Transmission, having

_KEPT = 1000
_SUGGESTS = "follow-up/"
"""The web UI posts there for suggestions, which changes nothing."""
_ADVICE = {
    403: "--user or --token names who may do that",
    404: "--map OLD=NEW gives the name or id that it has on this Brain",
    409: "free the session, or name another with --map",
}


@dataclass(frozen=True, slots=True)
class _Departure:
    step: Transmission
    reason: str
    stored_only: bool = False
    """It bears only on what the Brain has stored."""
    if_named: bool = False
    """It counts only for a fault whose finding names the step."""


def refusal(request: Transmission, answer: Transmission) -> str:
    code, text = answer.message.integer("errorCode"), answer.message.text("errorMessage")
    kind = "the bind " if "binds" in request.traits else ""
    reason = f"{kind}{request.label} (#{request.number}) was refused with {code}"
    reason += f" {quote(text, 120)}" if text else ""
    return f"{reason}; {_ADVICE[code]}" if code in _ADVICE else reason


class State:
    def __init__(self, player: Player) -> None:
        self._player, self._script, self._live = player, player.script, player.live
        notes = (*self._script.notes, *player.notes)
        self._skipped = {note.a: note.message for note in notes if note.kind == "skipped"}

    def differences(self, fault: Fault) -> Iterator[str]:
        """Those before the fault, on its connections or in their sessions."""
        items = evidence.involved(self._script, fault)
        root, item = evidence.root_of(self._script, fault), evidence.item_of(self._script, fault)
        connections = {0, fault.event.connection, *(each.connection.number for each in items)}
        sessions = {each.session for each in items if each.session}
        for departure in self._departures:
            step = departure.step
            if (
                (step.at, step.number) > (fault.event.at, fault.number)
                or step is item
                or (step is root and step.role == "request")
            ):
                continue
            if (
                sessions
                and step.connection.number not in connections
                and _session(step) not in sessions
            ):
                continue
            if step.role == "reaction" and step.cause is not root:
                continue
            if departure.if_named and step.number not in fault.numbers:
                continue
            if not (departure.stored_only and evidence.is_of_the_socket(fault)):
                yield departure.reason
        if root and root.binds and (reason := self._other_session(root)):
            yield reason
        for session in sessions & self._player.sessions.replaced:
            if not evidence.is_of_the_socket(fault):
                yield _empty(session)
        if (
            root
            and (before := self._step_before(root))
            and (missed := self._live.missed_place(before))
        ):
            yield f"{missed} (#{before.number})"

    def why_unsent(self, number: int) -> str | None:
        if (note := self._skipped.get(number)) is None:
            return None
        return f"the replay {note} (#{number})"

    def why_not_played(self, step: Transmission) -> str:
        name = f"{step.label} (#{step.number})"
        if reason := self.why_unsent(step.number):
            return reason
        if step.role == "reaction" and step.opener and not self._live.has_twin(step.opener):
            return f"the Brain sent no {step.opener.label} this time, so {name} was not due"
        log = self._live.transcript.connections.get(step.connection.number)
        if ending := self.ending(log):
            return f"{ending} before {name} was due"
        return f"{name} was not played; see --connection and --filter"

    def ending(self, log: ConnectionLog | None) -> str | None:
        """How a live connection came to an end that the replay had not planned."""
        if log and log.status != 101:
            return f"the upgrade was answered with {log.status or 'nothing'}"
        event = log.close.event if log and log.close else None
        if log and isinstance(event, Close) and (event.sender == "brain" or event.code != 1000):
            who = "the Brain closed" if event.sender == "brain" else "the replay had to close"
            return f"{who} connection {log.number} with {event.code}"
        if isinstance(event, Close) and "timed out" in event.reason:
            return "the replay gave up on a silent Brain (see --timeout)"
        return None

    @cached_property
    def _departures(self) -> list[_Departure]:
        """The first of each kind of step on each connection, in order."""
        found: Window[tuple[int, str, bool], _Departure] = Window(_KEPT)
        for step in self._script.traffic("by_client"):
            if len(found) < _KEPT and (departure := self._departure(step)):
                key = step.connection.number, step.label, departure.if_named
                found.setdefault(
                    key
                    if step.role != "reaction"
                    else (step.cause.number if step.cause else 0, "", False),
                    departure,
                )
        items = map(self._script.transcript.by_number.get, filter(None, self._skipped))
        large = [_Departure(i, self.why_not_played(i)) for i in items if i and i.unrecorded]
        return [*found.values(), *large]

    def _departure(self, step: Transmission) -> _Departure | None:
        if isinstance(step.event, Http):
            return self._of_write(step, step.event)
        twin, was = self._live.twin(step), step.answer
        if step.role == "close" or step.repeats or "reads-only" in step.traits:
            return None
        if twin is None:
            return _Departure(step, self.why_not_played(step))
        if step.role == "handshake" and twin.connection.status != step.connection.status == 101:
            return _Departure(step, self.ending(twin.connection) or "")
        if step.role != "request" or was is None:
            return None
        if twin.answer is None:
            reason = f"{step.label} (#{step.number}) has had no answer this time; see --timeout"
            return _Departure(step, reason) if self._script.wants(was) else None
        if twin.failed and not step.failed:
            return _Departure(step, refusal(step, twin.answer))
        if step.failed and not twin.failed:
            reason = f"{step.label} (#{step.number}) had been refused, and is now accepted"
            return _Departure(step, reason, if_named="binds" not in step.traits)
        if step.binds and (other := self._other_session(step)):
            return _Departure(step, other, stored_only=True)
        return None

    def _of_write(self, step: Transmission, call: Http) -> _Departure | None:
        if (call.status or 0) >= 400 or step.label.partition(" ")[2].startswith(_SUGGESTS):
            return None
        name = f"the REST write {step.label} (#{step.number}), on which it may depend,"
        if not self._player.options.rest:
            return _Departure(step, f"{name} was skipped; --rest sends it", stored_only=True)
        if not self._live.has_twin(step):
            why = self._skipped.get(step.number, "it cannot be sent").rpartition(": ")[2]
            advice = "make that change by hand, and leave it out with --filter 'not kind:http'"
            return _Departure(step, f"{name} was skipped, as {why}; {advice}", stored_only=True)
        if (status := self._player.rest.failures.get(step.number, 200)) != 200:
            reason = f"{name} was answered with {status or 'nothing'}; see --map"
            return _Departure(step, reason, stored_only=True)
        return None

    def _other_session(self, bind: Transmission) -> str | None:
        """The recorded bind found a session with a past, and this one got a new one."""
        was, now = _session(bind), self._live.twin(bind)
        if was is None or was in self._script.transcript.created or now is None:
            return None
        return _empty(was) if _session(now) in self._live.transcript.created else None

    def _step_before(self, root: Transmission) -> Transmission | None:
        """The client's previous step that changed anything."""
        changes = f"role IN ('request', 'notice') AND NOT {having('reads-only', 'causes-nothing')}"
        earlier = root.connection.traffic.where(f"{changes} AND position < ?", root.position)
        return next(reversed(earlier), None)


def _session(step: Transmission) -> str | None:
    answer = step.answer if step.binds else None
    return (answer and answer.message.text("sessionId")) or step.session


def _empty(session: str) -> str:
    return (
        f"the replay ran in a new session, without the history of {clip(session)}; "
        f"--map {clip(session)}=ID names one that has it"
    )
