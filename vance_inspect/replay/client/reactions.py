"""The client's part in tool calls and transfers, which the Brain begins. Nothing is executed."""

import asyncio
import json
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Coroutine
from itertools import islice
from typing import Any

from vance_inspect.client.connection import Connection
from vance_inspect.protocol import compose
from vance_inspect.protocol.transfers import REFUSALS
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.traffic import Transmission

_RESULT_SECONDS = 0.5
_LOOK_AHEAD = 100
"""How many of a tool's recorded calls are searched for one with the same parameters."""


class Reactions:
    def __init__(self, script: Script, live: LiveRun, speed: float) -> None:
        self._script, self._live, self._speed = script, live, speed
        self._unanswered = {each.number for each in script.periods() if each.kind == "no-result"}
        self._blocking = {each.number for each in script.periods() if each.kind == "no-pongs"}
        self._unused: dict[str | None, dict[int, int]] = defaultdict(OrderedDict)
        """By tool: its recorded calls, each with a hash of its parameters."""
        self._spare: dict[str | None, Transmission] = {}
        """For a tool that is called more often than it was: its last result."""
        self._due: dict[Transmission, tuple[Transmission, Connection]] = {}
        """Recorded results, with the live invoke that is waiting for each."""
        self._transfers: Counter[tuple[int, str | None]] = Counter()
        for push in (step for step in script.traffic() if step.role == "push"):
            if "transfer" in push.traits:
                self._transfers[push.connection.number, push.type] += 1
            elif "calls-tool" in push.traits:
                tool = push.message.text("name")
                self._unused[tool][push.number] = _parameters(push)
                if push.answer:
                    self._spare[tool] = push.answer

    def on_push(
        self, push: Transmission, connection: Connection
    ) -> Coroutine[Any, Any, object] | bool:
        """What to do about a live push; else whether the recording sees to it."""
        if "calls-tool" in push.traits:
            return self._on_invoke(push, connection) or True
        if push.type in REFUSALS:
            self._transfers[connection.number, push.type] -= 1
        return self._transfers[connection.number, push.type] >= 0

    def pass_over(self, invoke: Transmission) -> None:
        """The replay has gone by: a later call is more likely a later invoke's twin."""
        self._unused[invoke.message.text("name")].pop(invoke.number, None)

    async def play(self, step: Transmission, connection: Connection) -> None:
        """The recording has reached this reaction. It is sent if what it reacts to has come."""
        if step.opener and step.opener.answer is step:
            await self._send_due(step)
        elif step.opener is None or self._live.has_twin(step.opener):
            await self._live.send(
                connection, *self._script.content(step, self._live.ids), recorded=step
            )

    def _on_invoke(
        self, invoke: Transmission, connection: Connection
    ) -> Coroutine[Any, Any, object] | None:
        recorded = self._claim(invoke)
        if recorded is None:
            spare = self._spare.get(invoke.message.text("name"))
            return self._send_result(spare, invoke, connection)
        self._live.pair(recorded.number, invoke.number)
        if recorded.number in self._unanswered:
            return None
        if recorded.answer is None:
            return self._send_result(None, invoke, connection)
        # It goes in its recorded turn, or soon anyway: the Brain may do nothing else until then.
        self._due[recorded.answer] = invoke, connection
        if recorded.number in self._blocking:  # It must not overtake the pongs.
            return None
        took = (recorded.answer.at - recorded.at) / 1000 / self._speed if self._speed else 0
        return self._send_due(recorded.answer, took + _RESULT_SECONDS)

    def _claim(self, live: Transmission) -> Transmission | None:
        """The earliest unused invoke of the same tool, with the same parameters if there is one."""
        unused, wanted = self._unused[live.message.text("name")], _parameters(live)
        alike = (n for n, given in islice(unused.items(), _LOOK_AHEAD) if given == wanted)
        number = next(alike, None) or next(iter(unused), 0)
        unused.pop(number, None)
        return self._script.transcript.item(number)

    async def _send_due(self, result: Transmission, delay: float = 0) -> None:
        if delay:
            await asyncio.sleep(delay)
        if result in self._due:
            await self._send_result(result, *self._due.pop(result))

    async def _send_result(
        self, result: Transmission | None, invoke: Transmission, connection: Connection
    ) -> None:
        correlation = invoke.message.text("correlationId") or ""
        if result is None:
            error = "vance-inspect replay: the recording holds no result for this call"
            await connection.post(compose.tool_result(invoke.message, error=error))
        else:
            played = result if self._live.twin(result.opener) is invoke else None
            self._live.ids.ids[result.message.text("correlationId") or ""] = correlation
            message = self._script.content(result, self._live.ids)
            await self._live.send(connection, *message, recorded=played)


def _parameters(invoke: Transmission) -> int:
    return hash(json.dumps(invoke.message.data.get("params"), sort_keys=True))
