"""Why a fault that did not come back may still be there. It is gone only if none applies."""

import re
from collections.abc import Iterator

from vance_inspect.protocol.text import duration
from vance_inspect.recording.events import Close, Control, Frame, Handshake, Http
from vance_inspect.recording.tokens import REDACTED
from vance_inspect.replay.client.activities import Activity
from vance_inspect.replay.client.faults import Fault
from vance_inspect.replay.client.player import Player
from vance_inspect.replay.reproduce import evidence
from vance_inspect.replay.reproduce.state import State, refusal
from vance_inspect.replay.traffic import Transmission, having

_AT_ONCE_MS, _LATE_MS = 300, 1000
_MODEL_CALLED_MS = 3000
"""So far into a turn, the model has been called, whether or not it has said anything."""
_MUCH_SHORTER_MS = 5000
_DATA = "payload.data"
_SCRUBBED = re.compile(r"\bscrubbed-\d")
_UNKNOWN_TYPE = re.compile(r"(?i)\b(unknown|unsupported) (\w+ )?type")


class Doubts:
    def __init__(self, player: Player) -> None:
        self._player, self._script, self._live = player, player.script, player.live
        self._state = State(player)

    def of(self, fault: Fault) -> Iterator[str]:
        """The most telling first. Each is a clause, with what to change if anything would help."""
        yield from self._state.differences(fault)
        yield from self._not_reached(fault)
        yield from self._out_of_place(fault)
        yield from self._other_outcome(fault)
        yield from self._not_waited(fault)
        if fault.finding.blame == "client" and not self.is_now_tolerated(fault):
            yield (
                "the fault is the recorded client's own, and this run did not show it again; "
                "a mended client is tested by recording it anew"
            )

    def _not_reached(self, fault: Fault) -> Iterator[str]:
        item, event = evidence.item_of(self._script, fault), fault.event
        if isinstance(event, Http) and not self._live.numbers[fault.number]:
            yield self._state.why_unsent(fault.number) or "the REST call was left out"
        elif item is None and not isinstance(event, Http | Control):
            yield "a replay cannot bring about an event of that kind"
        elif event.connection and event.connection not in self._live.transcript.connections:
            why = self._state.why_unsent(fault.number)
            yield (
                why or f"connection {event.connection} was left out; see --connection and --filter"
            )
        for each in evidence.involved(self._script, fault):
            if self._live.twin(each):
                continue
            if each.by_client and (each is item or not (each.repeats or each.role == "close")):
                yield self._state.why_not_played(each)
            elif each.role == "push" and (
                each.opener or not each.traits.isdisjoint(("calls-tool", "transfer"))
            ):
                yield f"the Brain sent no {each.label} this time, as the model acted otherwise"

    def _out_of_place(self, fault: Fault) -> Iterator[str]:
        steps = [each for each in evidence.involved(self._script, fault) if each.by_client]
        root, speed = evidence.root_of(self._script, fault), self._player.options.pace
        held = evidence.held_back(self._script, fault)
        for step in steps:
            if "keep-alive" in step.traits and step is not root:
                continue
            if step.role == "close" and step is not root:
                continue
            if missed := self._live.missed_place(step, exactly=step is not held):
                yield f"{missed}; a prompt or model that takes as long is needed, or more --tries"
            if speed != 1 and self._script.during(step):
                yield f"--speed moved {step.label} from its place in the turn; leave it out"
        if root and not evidence.is_of_the_socket(fault):
            yield from self._other_turn(fault, root)
        if held and (twin := self._live.twin(held)):
            yield from self._not_seen_reading(held, twin)

    def _other_turn(self, fault: Fault, root: Transmission) -> Iterator[str]:
        """The Brain was asked other words, or its model did other things."""
        twin, event = self._live.twin(root), fault.event
        text = (twin.event.text or "") if twin and isinstance(twin.event, Frame) else ""
        if _SCRUBBED.search(text) or REDACTED in text:
            yield (
                f"the content of {root.label} (#{root.number}) is scrubbed or redacted, and may be "
                f"what set it off; use the raw recording, or export it with --keep"
            )
        if twin and _began_a_turn(root) and not (twin.failed or _began_a_turn(twin)):
            yield f"{root.label} (#{root.number}) began no turn this time"
        tool_at = self._script.survey.activities.first_tool_at.get(root.number, fault.shown_at + 1)
        ran_tool = twin and twin.number in self._live.observer.activities.first_tool_at
        if tool_at <= fault.shown_at and not ran_tool:
            yield "the recorded turn had run a tool by then, and this one ran none"
        close = evidence.item_of(self._script, fault)
        for turn in self._script.during(close) if close and isinstance(event, Close) else ():
            steer = self._live.twin(self._script.transcript.by_number.get(turn.first))
            if steer and steer.by_client and steer.answer:
                was, took = min(turn.seen_at, event.at) - turn.began_at, steer.answer.at - steer.at
                if took < was / 2 and was - took > _MUCH_SHORTER_MS:
                    yield f"the turn took only {duration(took)}, against {duration(was)} or more"

    def _not_seen_reading(self, step: Transmission, twin: Transmission) -> Iterator[str]:
        proof = (self._player.probe_behind(step) or twin).answer or evidence.goodbye(twin)
        turns = [each for each in self._live.during(twin) if each.kind == "turn"]
        if proof is None and step.role == "notice" and not all(turn.ended for turn in turns):
            return  # Nothing may be asked behind it, but the turn has outlasted the wait.
        if proof is None:
            yield f"the Brain was not seen to read on behind {step.label}"
        elif all(turn.ended and turn.ended < proof.number for turn in turns):
            took = proof.at - twin.at
            # One that had to wait for a sign may have come just as the turn ended by itself.
            due = max(step.at - each.began_at for each in self._script.during(step)) + _LATE_MS
            on_time = (turn for turn in turns if twin.at - turn.began_at < due)
            if not any(_was_cut_short(turn, twin.at, took) for turn in on_time):
                yield (
                    f"the Brain read on only once the turn was over, {duration(took)} behind "
                    f"{step.label}: too soon for the fault to show; a longer turn is needed"
                )

    def _other_outcome(self, fault: Fault) -> Iterator[str]:
        item, live = evidence.item_of(self._script, fault), self._live
        if isinstance(fault.event, Http):
            status = self._player.rest.failures.get(fault.number, 200)
            if status != 200 and not (status == 400 and (fault.event.status or 0) >= 500):
                yield f"the call is now answered with {status or 'nothing'}; see --map and --rest"
        if isinstance(fault.event, Handshake):
            log = live.transcript.connections.get(fault.event.connection)
            if log and log.status != 101:
                yield f"the upgrade is now answered with {log.status or 'nothing'}"
        root = evidence.root_of(self._script, fault)
        asked = [root] if root and root.role == "request" else []
        for request in dict.fromkeys([*asked, *evidence.open_requests(self._script, fault)]):
            twin = live.twin(request)
            answer = twin.answer if twin else None
            if answer is None:
                if not evidence.is_of_the_socket(fault):
                    yield f"{request.label} (#{request.number}) has had no answer this time"
            elif "error" in answer.traits and not _is_fair_refusal(request, answer):
                yield refusal(request, answer)
        path = fault.finding.path or ""
        if item and not (item.by_client or "error" in item.traits) and path.startswith(_DATA):
            yield from self._nothing_to_see(item, path)

    def _nothing_to_see(self, item: Transmission, path: str) -> Iterator[str]:
        """A field cannot be at fault in a frame that did not come, or in a list that is empty."""
        log = self._live.transcript.connections.get(item.connection.number)
        alike = log.traffic.where("kind = ?", item.kind) if log else ()
        twins = [self._live.twin(item)] if item.role == "reply" else alike
        steps = path.split(".")[:-1]
        if not any(
            twin and not twin.by_client and _holds(twin.message.root, steps) for twin in twins
        ):
            where = f" with {'.'.join(steps)}" if len(steps) > 2 else ""
            yield f"the Brain sent no {item.label}{where} this time, so there was nothing to judge"

    def _not_waited(self, fault: Fault) -> Iterator[str]:
        if (wait := self._script.waits.get(fault)) is None:
            return
        live, speed = self._live, self._player.options.pace
        request = self._script.transcript.by_number.get(wait.request)
        if live.numbers[wait.push] or (live.is_answered(request) and not wait.close):
            return
        if evidence.goodbye(live.twin(evidence.root_of(self._script, fault))):
            return
        log = live.transcript.connections.get(wait.connection)
        if not 0 < speed <= 1:
            yield f"--speed cut short its wait of {duration(wait.length)}; leave it out"
        elif wait not in self._player.pacer.waited:
            yield self._state.ending(log) or "the replay did not get to the wait in which it lies"
        elif wait.cut_short and self._player.options.speed is None:
            yield f"it came after over {duration(wait.length)}, which only --speed 1 waits for"

    def is_now_tolerated(self, fault: Fault) -> bool:
        """Whether the recorded Brain refused the client or closed, and this one did not."""
        if isinstance(fault.event, Handshake):
            opened = self._live.transcript.connections.get(fault.event.connection)
            return fault.event.status != 101 and bool(opened and opened.status == 101)
        root, log = evidence.root_of(self._script, fault), self._script.transcript.connections
        close = log[n].close if (n := fault.event.connection or 0) in log else None
        if close and not close.by_client and close.number in fault.numbers:
            live = self._live.transcript.connections.get(n)
            return bool(live and (live.close is None or live.close.by_client))
        twin = self._live.twin(root)
        return bool(root and root.failed and twin and twin.answer and not twin.failed)


def _began_a_turn(steer: Transmission) -> bool:
    signs = f"cause_number = ? AND {having('sign-of-life')}"
    return "starts-turn" in steer.traits and bool(
        steer.connection.traffic.where(signs, steer.number)
    )


def _was_cut_short(turn: Activity, sent_at: float, took: float) -> bool:
    """The Brain ended the turn on the spot, rather than wait for a model that was at work."""
    signs = turn.signs_before(sent_at) - {"start"}
    model_called = bool(signs) or sent_at - turn.began_at > _MODEL_CALLED_MS
    finishing = turn.stored_at > sent_at - _LATE_MS
    return model_called and not finishing and took < _AT_ONCE_MS


def _is_fair_refusal(request: Transmission, answer: Transmission) -> bool:
    """The same as recorded; or 400 for a request that the Brain had failed on, or ignored."""
    was = request.answer.message.integer("errorCode") if request.answer else 500
    code, text = answer.message.integer("errorCode"), answer.message.text("errorMessage") or ""
    if request.answer and code == was:
        return True
    return code == 400 and (was or 0) >= 500 and not _UNKNOWN_TYPE.search(text)


def _holds(value: object, steps: list[str]) -> bool:
    """Whether there is an object at this path, with any place in a list as good as another."""
    if not steps:
        return isinstance(value, dict) or bool(value)
    if isinstance(value, list):
        return any(_holds(item, steps[1:]) for item in value)
    return isinstance(value, dict) and _holds(value.get(steps[0]), steps[1:])
