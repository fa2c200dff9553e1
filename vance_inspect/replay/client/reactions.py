"""The client's part in tool calls and transfers, which the Brain begins. Nothing is executed."""

import asyncio
import json
from collections import Counter, defaultdict, deque
from collections.abc import Coroutine, Sequence
from typing import Any

from vance_inspect.client.connection import Connection
from vance_inspect.protocol.envelope import encode
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.frames import content
from vance_inspect.replay.traffic import Transmission

_RESULT_SECONDS = 0.5
_REFUSALS = {
    "client-file-upload-request": "transfer-finish",
    "transfer-init": "transfer-init-response",
}
_Key = tuple[str | None, str | None]


class Reactions:
    def __init__(self, recorded: Sequence[Transmission], live: LiveRun, speed: float) -> None:
        self._live, self._speed = live, speed
        self._unused: dict[_Key, deque[Transmission]] = defaultdict(deque)
        self._spare: dict[_Key, Transmission] = {}
        """For a tool that is called more often than it was: its last result."""
        self._spent: set[Transmission] = set()
        self._due: dict[Transmission, tuple[Transmission, Connection]] = {}
        """Recorded results, with the live invoke that is waiting for each."""
        pushes = [step for step in recorded if step.role == "push"]
        self._transfers = Counter((step.connection.number, step.type) for step in pushes)
        for invoke in (step for step in pushes if "calls-tool" in step.traits):
            for key in _keys(invoke):
                self._unused[key].append(invoke)
                if invoke.answer:
                    self._spare[key] = invoke.answer

    def on_push(
        self, push: Transmission, connection: Connection
    ) -> Coroutine[Any, Any, object] | None:
        """What the client has to do about a live push, if anything."""
        if "calls-tool" in push.traits:
            return self._on_invoke(push, connection)
        if push.type in _REFUSALS:
            self._transfers[connection.number, push.type] -= 1
            if self._transfers[connection.number, push.type] < 0:
                error = "vance-inspect replay: the recording holds no such transfer"
                data = {"transferId": push.message.text("transferId"), "ok": False, "error": error}
                return connection.send(encode(_REFUSALS[push.type], data))
        return None

    def pass_over(self, invoke: Transmission) -> None:
        """The replay has gone by: a later call is more likely a later invoke's twin."""
        self._spent.add(invoke)

    async def play(self, step: Transmission, connection: Connection) -> None:
        """The recording has reached this reaction. It is sent if what it reacts to has come."""
        if step.opener and step.opener.answer is step:
            await self._send_due(step)
        elif step.opener is None or step.opener in self._live.twin:
            await self._live.send(connection, *content(step, self._live.ids), recorded=step)

    def _on_invoke(
        self, invoke: Transmission, connection: Connection
    ) -> Coroutine[Any, Any, object]:
        recorded = self._claim(invoke)
        if recorded is None:
            spare = next(filter(None, map(self._spare.get, _keys(invoke))), None)
            return self._send_result(spare, invoke, connection)
        self._live.pair(recorded, invoke)
        if recorded.answer is None:
            return self._send_result(None, invoke, connection)
        # It goes in its recorded turn, or soon anyway: the Brain may do nothing else until then.
        self._due[recorded.answer] = invoke, connection
        took = (recorded.answer.at - recorded.at) / 1000 / self._speed if self._speed else 0
        return self._send_due(recorded.answer, took + _RESULT_SECONDS)

    def _claim(self, live: Transmission) -> Transmission | None:
        """The earliest unused invoke of the same tool, with the same parameters if there is one."""
        for key in _keys(live):
            invokes = self._unused[key]
            while invokes:
                if (invoke := invokes.popleft()) not in self._spent:
                    self._spent.add(invoke)
                    return invoke
        return None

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
            await connection.send(
                encode("client-tool-result", {"correlationId": correlation, "error": error})
            )
        else:
            self._live.ids.ids[result.message.text("correlationId") or ""] = correlation
            await connection.send(*content(result, self._live.ids))


def _keys(invoke: Transmission) -> tuple[_Key, _Key]:
    name = invoke.message.text("name")
    return (name, json.dumps(invoke.message.data.get("params"), sort_keys=True)), (name, None)
