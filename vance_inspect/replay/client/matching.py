"""Matching the frames of a live run to the recorded ones, and learning the new ids from them."""

import asyncio
from array import array
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

from vance_inspect.client.client import Client
from vance_inspect.client.connection import Connection
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.replay.activities import Activity
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.survey import Observer
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import Transcript

_Key = tuple[int | None, str, str | None]
_Waiting = defaultdict[_Key, deque[Transmission]]
_UNMATCHED = 500
"""How many pushes of one kind may wait for their twins."""


class _Numbers:
    """From one run's event numbers to the other's, in four bytes each. 0 stands for none."""

    def __init__(self) -> None:
        self._others = array("I")

    def __getitem__(self, number: int) -> int:
        return self._others[number] if number < len(self._others) else 0

    def __setitem__(self, number: int, other: int) -> None:
        self._others.extend(0 for _ in range(number + 1 - len(self._others)))
        self._others[number] = other


class LiveRun:
    """A recorded event's twin is the live one that took its place."""

    def __init__(self, script: Script, ids: IdMap, client: Client, observer: Observer) -> None:
        self.transcript, self.observer = Transcript(), observer
        self.numbers = _Numbers()
        """Of each recorded event's twin."""
        self.heard_at = 0.0
        """When the Brain last sent more than a keep-alive, by the loop's clock."""
        self.ids, self.news, self._script = ids, client.news, script
        self._playing = 0
        self._recorded = _Numbers()
        self._expected: _Waiting = defaultdict(partial(deque, maxlen=_UNMATCHED))
        self._arrived: _Waiting = defaultdict(partial(deque, maxlen=_UNMATCHED))

    @property
    def count(self) -> int:
        """The number of the latest event."""
        return self.observer.pipeline.count

    async def send(
        self,
        connection: Connection,
        message: str | bytes,
        as_text: bool = False,
        recorded: Transmission | None = None,
        deliberate: bool = False,
    ) -> Transmission | None:
        """Send a frame in the place of `recorded`. Returns it, unless the connection has ended."""
        if not connection.is_open:
            return None
        self._playing, number = recorded.number if recorded else 0, self.count + 1
        await connection.send(message, as_text=as_text, deliberate=deliberate)
        return self.transcript.item(number)

    def add(self, entry: LinkedEntry) -> Transmission | None:
        recorded, self._playing = self._playing, 0
        step = self.transcript.add(entry)
        if recorded:
            self.pair(recorded, self.count)
        if step is None:
            return None
        if step.by_client or step.aside:
            return step
        self.heard_at = asyncio.get_running_loop().time()
        if step.role == "reply":
            self._learn_from_reply(step)
        elif step.role == "push" and "calls-tool" not in step.traits:
            key = _key(step)
            if not (varies(step) and self._arrived[key]):
                self._arrived[key].append(step)
            self._pair_pushes(key)
        return step

    def pair(self, recorded: int, live: int) -> None:
        self.numbers[recorded], self._recorded[live] = live, recorded

    def has_twin(self, step: Transmission | None) -> bool:
        return step is not None and self.numbers[step.number] != 0

    def twin(self, step: Transmission | None) -> Transmission | None:
        if step and step.role == "reply":
            request = self.twin(step.cause)
            return request.answer if request else None
        if step and step.role == "close":
            log = self.transcript.connections.get(step.connection.number)
            return (
                close
                if log and (close := log.close) and close.by_client == step.by_client
                else None
            )
        return self.transcript.item(self.numbers[step.number]) if step else None

    def activity(self, recorded: Activity, among: list[Activity] | None = None) -> Activity | None:
        """The live turn, tool call or transfer in the place of a recorded one, if it is running."""
        running = self.observer.activities.running if among is None else among
        if recorded.unasked_in is None:
            first = self.numbers[recorded.first]
            return next((live for live in running if live.first == first), None)
        # Nothing asked for this turn, so only its process tells it from others.
        place = recorded.unasked_in, self.ids.translate(recorded.session or "")
        return next((live for live in running if (live.unasked_in, live.session) == place), None)

    def during(self, twin: Transmission) -> list[Activity]:
        return self.observer.activities.during(twin.number, twin.at)

    def missed_place(self, step: Transmission, *, exactly: bool = False) -> str | None:
        """Why a step that was sent did not meet what it met in the recording, if it did not.

        Unless `exactly`, a model that was still thinking is as good as one that was answering.
        """
        if (twin := self.twin(step)) is None:
            return None
        for recorded in self._script.during(step):
            if recorded.session != step.session:
                continue
            if (live := self.activity(recorded, self.during(twin))) is None:
                if self.numbers[recorded.first]:
                    return f"the {recorded.kind} was over before {step.label} was due"
                return f"the {recorded.kind} in which {step.label} was sent did not come"
            lacking = recorded.signs_before(step.at) - live.signs_before(twin.at)
            if lacking and (exactly or lacking != {"text"}):
                return f"the turn had not got as far when {step.label} was sent"
        return None

    def expect(self, push: Transmission) -> None:
        """The recording has reached this push."""
        self._expected[key := _key(push)].append(push)
        self._pair_pushes(key)

    def move_on(self, is_open: Callable[[int | None], object]) -> None:
        """Forget the pushes that can no longer be matched with the right one."""
        for key, steps in list(self._expected.items()):
            while steps and (varies(steps[0]) or self.is_over(steps[0])):
                steps.popleft()
            if not steps or not is_open(key[0]):
                del self._expected[key]
        for key, steps in list(self._arrived.items()):
            if not steps or varies(steps[0]) or not is_open(key[0]):
                del self._arrived[key]

    def is_answered(self, request: Transmission | None) -> bool:
        twin = self.twin(request)
        return twin is not None and twin.answer is not None

    def is_over(self, step: Transmission) -> bool:
        """It came before its cause's reply, and this time that reply is here already."""
        cause = step.cause
        unanswered = cause is not None and cause.answer is None
        return (unanswered or step.within_request) and self.is_answered(cause)

    def _learn_from_reply(self, reply: Transmission) -> None:
        number = self._recorded[reply.cause.number] if reply.cause else 0
        request = self._script.transcript.item(number)
        if request and request.answer and request.answer.type == reply.type:
            self.ids.learn_frame(request.answer.message, reply.message, "brain", certain=True)

    def _pair_pushes(self, key: _Key) -> None:
        expected, arrived = self._expected[key], self._arrived[key]
        while expected and arrived:
            recorded, live = expected.popleft(), arrived.popleft()
            self.pair(recorded.number, live.number)
            if not recorded.repeats:
                self.ids.learn_frame(recorded.message, live.message, "brain")


def _key(step: Transmission) -> _Key:
    return step.connection_number, step.kind, step.turn_mark


def varies(push: Transmission) -> bool:
    """How many come is chance. Not so for the progress that marks a turn's start or end."""
    return push.repeats and not push.turn_mark
