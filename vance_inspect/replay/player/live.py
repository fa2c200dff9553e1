"""Matches the events of a live run to the steps of its plan, and learns the new ids from them."""

from collections import defaultdict, deque
from collections.abc import Mapping
from functools import partial
from typing import Any

from vance_inspect.client.client import Client
from vance_inspect.client.connection import Connection
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.review import Outcome
from vance_inspect.replay.activities import Activities, Activity
from vance_inspect.replay.ids import IdMap, model_of
from vance_inspect.replay.plan import Push, Send, Step, Within
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import Transcript

_Key = tuple[int | None, str, str | None]
_UNMATCHED = 500
"""How many pushes of one kind may wait for their twins."""


class LiveRun:
    """A step's twin is the live event that it sent, or that it waited for."""

    def __init__(self, client: Client, ids: IdMap) -> None:
        self.client, self.ids = client, ids
        self.transcript, self.outcome, self.activities = Transcript(), Outcome(), Activities()
        self.numbers: dict[int, int] = {}
        """Of each step's twin."""
        self.heard_at = 0.0
        """When the Brain last sent more than a keep-alive."""
        self.flagged: set[int | None] = set()
        """The live events that are named by a finding which is not the client's."""
        self._samples: dict[int, Mapping[str, Any]] = {}
        """By live request: the sample of its reply."""
        queue = partial(deque[Any], maxlen=_UNMATCHED)
        self._expected: defaultdict[_Key, deque[tuple[int, Push]]] = defaultdict(queue)
        self._arrived: defaultdict[_Key, deque[Transmission]] = defaultdict(queue)

    @property
    def next_number(self) -> int:
        """A connection reports what it sends before it awaits anything, so that gets this one."""
        return self.client.pipeline.count + 1

    async def send(
        self, connection: Connection, send: Send, text: str | bytes, step: int | None
    ) -> None:
        """`text` is that of `send`, with the live ids."""
        if not connection.is_open:
            return
        if step is not None:
            self.numbers[step] = self.next_number
        if send.reply:
            self._samples[self.next_number] = send.reply
        await connection.send(text, as_text=send.as_text, deliberate=send.deliberate)

    def add(self, entry: LinkedEntry) -> None:
        self.outcome.add_findings(entry)
        for finding in (*entry.findings, *entry.late):
            if finding.blame != "client" and finding.level != "drift":
                self.flagged.update((finding.event, *finding.related))
        self.activities.add(entry.linked)
        item = self.transcript.add(entry)
        if item is None or item.by_client or item.aside:
            return
        self.heard_at = entry.event.at
        if item.role == "reply":
            sample = self._samples.pop(entry.request or 0, None)
            if sample and "error" not in item.traits:
                self._learn(sample, item, certain=True)
        elif item.role == "push" and "calls-tool" not in item.traits:
            key = item.connection_number, item.kind, item.turn_mark
            if not (item.varies and self._arrived[key]):
                self._arrived[key].append(item)
            self._pair_pushes(key)

    def twin(self, step: int | None) -> Transmission | None:
        return self.transcript.item(self.numbers.get(step)) if step is not None else None

    def is_answered(self, step: int | None) -> bool:
        twin = self.twin(step)
        return twin is not None and twin.answer is not None

    def begun_by(self, step: int, among: list[Activity] | None = None) -> Activity | None:
        """The turn, tool call or transfer that began with a step's twin, if it is running."""
        running = self.activities.running if among is None else among
        return next((live for live in running if live.first == self.numbers.get(step)), None)

    def activity(self, recorded: Activity, among: list[Activity] | None = None) -> Activity | None:
        """The live one in the place of a recorded one, if it is running."""
        if recorded.unasked_in is None:
            return self.begun_by(recorded.first, among)
        # Nothing asked for this turn, so only its process distinguishes it from others.
        place = recorded.unasked_in, self.ids.translate(recorded.session or "")
        running = self.activities.running if among is None else among
        return next((live for live in running if (live.unasked_in, live.session) == place), None)

    def missed_place(self, step: Step, *, exactly: bool = False) -> str | None:
        """Why a step that was sent did not meet what it met in the recording, if it did not.

        Unless `exactly`, a model that was still thinking is as good as one that was answering.
        """
        if (twin := self.twin(step.number)) is None:
            return None
        running = self.activities.during(twin.number, twin.at)
        for recorded in (w.activity for w in step.after if isinstance(w, Within) and w.matters):
            if (live := self.activity(recorded, running)) is None:
                if recorded.first in self.numbers:
                    return f"the {recorded.kind} was over before {step.label} was due"
                return f"the {recorded.kind} in which {step.label} was sent did not come"
            lacking = recorded.signs_before(step.at) - live.signs_before(twin.at)
            if lacking and (exactly or lacking != {"text"}):
                return f"the turn had not got as far when {step.label} was sent"
        return None

    def expect(self, step: Step, push: Push) -> None:
        """The plan has reached this push."""
        self._expected[key := (step.connection, push.kind, push.turn_mark)].append(
            (step.number, push)
        )
        self._pair_pushes(key)

    def move_on(self) -> None:
        """Forget the pushes that can no longer be matched with the right one."""
        for key, pushes in list(self._expected.items()):
            while pushes and (pushes[0][1].varies or self.is_answered(pushes[0][1].request)):
                pushes.popleft()
            if not pushes or not self.client.connection(key[0]):
                del self._expected[key]
        for key, items in list(self._arrived.items()):
            if not items or items[0].varies or not self.client.connection(key[0]):
                del self._arrived[key]

    def _pair_pushes(self, key: _Key) -> None:
        expected, arrived = self._expected[key], self._arrived[key]
        while expected and arrived:
            (step, push), item = expected.popleft(), arrived.popleft()
            self.numbers[step] = item.number
            if push.sample:
                self._learn(push.sample, item, certain=False)

    def _learn(self, sample: Mapping[str, Any], item: Transmission, *, certain: bool) -> None:
        model = model_of(item.message, "brain")
        self.ids.learn(dict(sample), item.message.data, model, certain=certain)
