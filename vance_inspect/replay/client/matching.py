"""The live run as it unfolds, held against the recorded one: what has come, and what it teaches."""

import asyncio
import contextlib
from collections import defaultdict, deque
from collections.abc import Callable

from vance_inspect.client.connection import Connection
from vance_inspect.recording.events import Event, Marker
from vance_inspect.recording.redaction import redact_for_display
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import Transcript

_Key = tuple[int, str]


class LiveRun:
    def __init__(self, ids: IdMap, on_event: Callable[[Event], None]) -> None:
        self.events: list[Event] = []
        self.transcript = Transcript()
        self.twin: dict[Transmission | None, Transmission] = {}
        """From a recorded step to the live one that took its place."""
        self.bound: dict[int, str | None] = {}
        """Each connection's session."""
        self.heard_at = 0.0
        """When the Brain last sent more than a keep-alive, by the loop's clock."""
        self.ids, self._on_event = ids, on_event
        self._number = 0
        self._playing: Transmission | None = None
        self._recorded: dict[Transmission | None, Transmission] = {}
        self._expected: dict[_Key, deque[Transmission]] = defaultdict(deque)
        self._arrived: dict[_Key, deque[Transmission]] = defaultdict(deque)
        self._news = asyncio.Event()

    async def send(
        self,
        connection: Connection,
        message: str | bytes,
        as_text: bool = False,
        recorded: Transmission | None = None,
    ) -> Transmission | None:
        """Send a frame in the place of `recorded`. Returns it, unless the connection has ended."""
        if not connection.is_open:
            return None
        self._playing, place = recorded, len(self.transcript.traffic)
        await connection.send(message, as_text)
        return self.transcript.traffic[place]

    def add(self, event: Event) -> Transmission | None:
        recorded, self._playing = self._playing, None
        event = redact_for_display(event)
        self.events.append(event)
        self._on_event(event)
        self._number += not isinstance(event, Marker)
        step = self.transcript.add(self._number, event)
        self._news.set()
        if step and recorded:
            self.pair(recorded, step)
        if step and step.role in ("reply", "push") and step.message.channel == "session":
            self.bound[step.connection.number] = step.message.session_id
        if step is None or step.by_client or step in self.transcript.aside:
            return step
        self.heard_at = asyncio.get_running_loop().time()
        if step.role == "reply":
            self._learn_from_reply(step)
        elif step.role == "push" and "calls-tool" not in step.traits:
            self._arrived[_key(step)].append(step)
            self._pair_pushes(_key(step))
        return step

    def pair(self, recorded: Transmission, live: Transmission) -> None:
        self.twin[recorded], self._recorded[live] = live, recorded

    def expect(self, push: Transmission) -> None:
        """The recording has reached this push."""
        self._expected[_key(push)].append(push)
        self._pair_pushes(_key(push))

    def move_on(self) -> None:
        """Forget the pushes that can no longer be matched with the right one."""
        for key, steps in list(self._expected.items()):
            while steps and (steps[0].repeats or self.is_over(steps[0])):
                steps.popleft()
            if not steps:
                del self._expected[key]
        for key, steps in list(self._arrived.items()):
            if not steps or steps[0].repeats:
                del self._arrived[key]

    def is_answered(self, request: Transmission | None) -> bool:
        twin = self.twin.get(request)
        return twin is not None and twin.answer is not None

    def is_over(self, step: Transmission) -> bool:
        """It came before its cause's reply, and this time that reply is here already."""
        return step.within_request and self.is_answered(step.cause)

    async def news(self, seconds: float) -> None:
        """Wait for the next event, for so long at most."""
        self._news.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()

    def _learn_from_reply(self, reply: Transmission) -> None:
        request = self._recorded.get(reply.cause)
        if request and request.answer and request.answer.type == reply.type:
            self.ids.learn_frame(request.answer.message, reply.message, "brain", certain=True)

    def _pair_pushes(self, key: _Key) -> None:
        expected, arrived = self._expected[key], self._arrived[key]
        while expected and arrived:
            recorded, live = expected.popleft(), arrived.popleft()
            self.pair(recorded, live)
            if not recorded.repeats:
                self.ids.learn_frame(recorded.message, live.message, "brain")


def _key(step: Transmission) -> _Key:
    return step.connection.number, step.label
