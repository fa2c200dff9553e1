"""The client's part in tool calls and transfers, which the Brain begins. Nothing is executed."""

from collections import Counter, OrderedDict, defaultdict
from itertools import islice

from vance_inspect.client.client import no_result_for
from vance_inspect.client.connection import Connection
from vance_inspect.protocol import compose
from vance_inspect.protocol.transfers import REFUSALS
from vance_inspect.replay.plan import Answer, Plan, Push, Send, ToolCall, hash_of_parameters
from vance_inspect.replay.player.live import LiveRun
from vance_inspect.replay.traffic import Transmission

_LOOK_AHEAD = 100
"""How many of a tool's planned calls are searched for one with the same parameters."""


class Reactions:
    def __init__(self, plan: Plan, live: LiveRun) -> None:
        self._calls = {call.number: call for call in plan.calls}
        self.awaited = {call.step: call for call in plan.calls if call.step is not None}
        """By the step that waits for it."""
        self._live = live
        self._unanswered = {each.number for each in plan.periods if each.kind == "no-result"}
        self._blocking = {each.number for each in plan.periods if each.kind == "no-pongs"}
        self._answers = {s.action.call: s.number for s in plan.steps if type(s.action) is Answer}
        self._unused: dict[str | None, dict[int, ToolCall]] = defaultdict(OrderedDict)
        for call in plan.calls:
            self._unused[call.tool][call.number] = call
        self._last = {call.tool: call for call in plan.calls if call.result is not None}
        self._due: dict[int, tuple[Transmission, Connection]] = {}
        """By planned call: the live one that waits for its result."""
        self._transfers = Counter(
            (step.connection, wait.kind)
            for step in plan.steps
            for wait in step.after
            if isinstance(wait, Push) and wait.kind in REFUSALS
        )

    def on_push(self, push: Transmission, connection: Connection) -> bool:
        """Returns whether the plan handles it, in case it is a tool call or begins a transfer."""
        if "calls-tool" in push.traits:
            self._on_call(push, connection)
        elif push.kind in REFUSALS:
            self._transfers[connection.number, push.kind] -= 1
        return self._transfers[connection.number, push.kind] >= 0

    def pass_over(self, number: int) -> None:
        """The play has gone by this step: a live call is now more likely a later one's twin."""
        if call := self.awaited.get(number):
            self._unused[call.tool].pop(call.number, None)

    async def answer(self, number: int, delay: float = 0) -> None:
        """Send the result of a planned call, if that has come and is still waiting."""
        if delay:
            await self._live.client.clock.sleep(delay)
        if due := self._due.pop(number, None):
            await self._send_result(self._calls[number], *due, self._answers.get(number))

    def _on_call(self, invoke: Transmission, connection: Connection) -> None:
        spawn = self._live.client.spawn
        if (call := self._claim(invoke)) is None:
            last = self._last.get(invoke.message.text("name"))
            spawn(self._send_result(last, invoke, connection, None))
            return
        if call.step is not None:
            self._live.numbers[call.step] = invoke.number
        if call.number in self._unanswered:
            return
        self._due[call.number] = invoke, connection
        # A result must not overtake the pongs that its client withheld.
        if call.delay is not None and not (call.number in self._blocking and call.result):
            spawn(self.answer(call.number, call.delay))

    def _claim(self, invoke: Transmission) -> ToolCall | None:
        """The earliest unused call of the same tool, with the same parameters if there is one."""
        unused = self._unused[invoke.message.text("name")]
        wanted, earliest = hash_of_parameters(invoke.message), islice(unused.values(), _LOOK_AHEAD)
        calls = sorted(earliest, key=lambda call: call.parameters != wanted)
        return unused.pop(calls[0].number) if calls else None

    async def _send_result(
        self, call: ToolCall | None, invoke: Transmission, connection: Connection, step: int | None
    ) -> None:
        result, ids = call.result if call else None, self._live.ids
        if isinstance(result, Send):
            correlation = invoke.message.text("correlationId") or ""
            ids.ids[result.message.text("correlationId") or ""] = correlation
            await self._live.send(connection, result, ids.rewrite(str(result.text)), step)
        elif connection.is_open:
            if step is not None:
                self._live.numbers[step] = self._live.next_number
            if result is None:
                await connection.post(no_result_for(invoke.message))
            else:
                await connection.post(compose.tool_result(invoke.message, result=dict(result)))
