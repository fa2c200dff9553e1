"""Second condition for `gone`: each step met its turn as recorded, and the wait was as long."""

from collections.abc import Iterator

from vance_inspect.protocol.text import duration
from vance_inspect.replay.activities import Activity
from vance_inspect.replay.reproduce.evidence import Evidence, began_a_turn, close_after_logout
from vance_inspect.replay.reproduce.replayed import Replayed
from vance_inspect.replay.reproduce.state import name_of, unplanned_end
from vance_inspect.replay.traffic import Transmission

_AT_ONCE_MS, _LATE_MS = 300, 1000
_MODEL_CALLED_MS = 3000
"""This far into a turn, the model has been called, whether or not it has said anything."""
_MUCH_SHORTER_MS = 5000


class TimingCheck:
    def __init__(self, replayed: Replayed) -> None:
        self._replayed, self._recorded, self._live = replayed, replayed.recorded, replayed.live

    def failures(self, evidence: Evidence) -> Iterator[str]:
        yield from self._mistimed_steps(evidence)
        if evidence.trigger and not evidence.is_about_reading:
            yield from self._other_turn(evidence, evidence.trigger)
        for step in evidence.held_back:
            if twin := self._replayed.twin(step):
                yield from self._turn_too_short(step, twin)
        yield from self._wait_cut_short(evidence)

    def _mistimed_steps(self, evidence: Evidence) -> Iterator[str]:
        trigger, mistimed = evidence.trigger, self._replayed.mistimed
        if trigger and (before := _change_before(trigger)) and before.number in mistimed:
            yield f"{mistimed[before.number]} (#{before.number})"
        for step in (*evidence.involved, *evidence.held_back):
            incidental = step.role == "close" or "keep-alive" in step.traits
            if not step.by_client or (incidental and step is not trigger):
                continue
            if missed := mistimed.get(step.number):
                yield f"{missed}; a prompt or model that takes as long is needed, or more --tries"
            if self._replayed.options.speed not in (None, 1) and self._recorded.during(step):
                yield f"--speed moved {step.label} from its place in the turn; leave it out"

    def _other_turn(self, evidence: Evidence, trigger: Transmission) -> Iterator[str]:
        """The model did other things this time."""
        bug, twin, item = evidence.bug, self._replayed.twin(trigger), evidence.item
        if twin and began_a_turn(trigger) and not (twin.failed or began_a_turn(twin)):
            yield f"{name_of(trigger)} began no turn this time"
        tool_at = self._recorded.activities.first_tool_at.get(trigger.number)
        ran_tool = twin and twin.number in self._live.activities.first_tool_at
        if tool_at is not None and tool_at <= bug.shown_at and not ran_tool:
            yield "the recorded turn had run a tool by then, and this one ran none"
        for turn in self._recorded.during(item) if item and item.role == "close" else ():
            steer = self._replayed.twin(self._recorded.item(turn.first))
            if steer and steer.by_client and steer.answer:
                was = min(turn.seen_at, bug.event.at) - turn.began_at
                took = steer.answer.at - steer.at
                if took < was / 2 and was - took > _MUCH_SHORTER_MS:
                    yield f"the turn took only {duration(took)}, against {duration(was)} or more"

    def _turn_too_short(self, step: Transmission, twin: Transmission) -> Iterator[str]:
        """A Brain that stops reading behind a step looks fixed if the turn ends soon enough."""
        ping = self._live.item(self._replayed.pings_behind.get(step.number))
        proof = (ping or twin).answer or close_after_logout(twin.connection)
        turns = [each for each in self._live.during(twin) if each.kind == "turn"]
        if proof is None:
            if ping:
                yield f"the Brain was not seen to read on behind {step.label}"
        elif all(turn.ended and turn.ended < proof.number for turn in turns):
            if step.role == "notice" and self._outlasted(step, twin, proof):
                return
            took = proof.at - twin.at
            # A step that had to wait for the turn's output may have come just as the turn ended.
            due = max(step.at - each.began_at for each in self._recorded.during(step)) + _LATE_MS
            on_time = (turn for turn in turns if twin.at - turn.began_at < due)
            if not any(_was_cut_short(turn, twin.at, took) for turn in on_time):
                yield (
                    f"the Brain read on only once the turn was over, {duration(took)} behind "
                    f"{step.label}: too soon for the bug to show; a longer turn is needed"
                )

    def _outlasted(self, logout: Transmission, twin: Transmission, close: Transmission) -> bool:
        """No ping may follow a logout, so the proof is that the connection outlived the wait."""
        waits = (w for w in self._replayed.completed_waits if w.number == logout.number and w.close)
        return any(close.at - twin.at > wait.length for wait in waits)

    def _wait_cut_short(self, evidence: Evidence) -> Iterator[str]:
        replayed, speed = self._replayed, self._replayed.options.speed
        if (wait := replayed.waits.get(evidence.bug)) is None:
            return
        request = replayed.twin(self._recorded.item(wait.request))
        log = self._live.transcript.connections.get(wait.connection)
        if wait.push in replayed.twins or (request and request.answer and not wait.close):
            return
        logged_out = any("ends-session" in step.traits for step in evidence.owed)
        if log and logged_out and close_after_logout(log):
            return
        if speed is not None and not 0 < speed <= 1:
            yield f"--speed cut short the wait of {duration(wait.length)}; leave it out"
        elif wait not in replayed.completed_waits:
            yield unplanned_end(log) or "the replay did not get to the wait in which the bug showed"
        elif wait.cut_short and speed is None:
            yield f"it came after over {duration(wait.length)}, which only --speed 1 waits for"


def _change_before(step: Transmission) -> Transmission | None:
    """The client's previous step that changed anything."""
    sent = (each for each in step.connection.before(step) if each.role in ("request", "notice"))
    return next((each for each in sent if not each.traits & {"reads-only", "causes-nothing"}), None)


def _was_cut_short(turn: Activity, sent_at: float, took: float) -> bool:
    """The Brain ended the turn at once, and did not wait for a model that was at work."""
    signs = turn.signs_before(sent_at) - {"start"}
    model_called = bool(signs) or sent_at - turn.began_at > _MODEL_CALLED_MS
    finishing = turn.stored_at > sent_at - _LATE_MS
    return model_called and not finishing and took < _AT_ONCE_MS
