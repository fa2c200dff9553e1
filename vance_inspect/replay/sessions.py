"""Sending a recorded frame, and first making the session that it counts on if there is none."""

import itertools
from collections.abc import Callable
from secrets import token_hex
from typing import Any

from vance_inspect.protocol.catalog import lookup
from vance_inspect.protocol.envelope import encode
from vance_inspect.protocol.text import clip
from vance_inspect.replay.comparison import Kind
from vance_inspect.replay.frames import content, with_field
from vance_inspect.replay.live import Live
from vance_inspect.replay.steps import INVOKE, Step
from vance_inspect.replay.transcript import RETRY_ID, SETUP_ID, Transcript
from vance_inspect.replay.waiting import Waiter
from vance_inspect.replay.wire import Wire

_LACKING = (403, 404)
"""For this user, another user's session is as good as none."""


class Sessions:
    def __init__(
        self,
        recorded: Transcript,
        live: Live,
        waiter: Waiter,
        note: Callable[[Kind, str, Step], None],
    ) -> None:
        self._recorded, self._live, self._waiter, self._note = recorded, live, waiter, note
        self._binding: dict[int, Step] = {}
        self._supplied: set[int] = set()

    async def play(self, step: Step, wire: Wire) -> None:
        if step.line.gaps:
            await self._supply_missing_bind(step, wire)
        sent = await wire.send(*content(step, self._live.ids), recorded=step)
        if not (sent and step.binds):
            return
        self._binding[wire.number] = sent
        session = step.message.text("sessionId")
        if session and step.answer and session not in self._live.ids.ids:
            answer = await self._answer(sent, wire)
            if answer and answer.message.integer("errorCode") in _LACKING:
                await self._resume_a_new_one(step, session, wire)
            elif answer and answer.type != "error":
                message = f"the target has session {clip(session)}, so the replay goes on in it"
                self._note("session", message, step)

    async def _resume_a_new_one(self, step: Step, session: str, wire: Wire) -> None:
        """Create one and let go of it, so that the recorded request has its turn after all."""
        if await self._create(step, session, wire, "the target lacks session"):
            await self._ask(wire, "session-unbind", None)
            text, _ = content(step, self._live.ids)
            retry = with_field(str(text), "id", RETRY_ID + token_hex(4))
            await wire.send(retry, recorded=step)

    async def _supply_missing_bind(self, step: Step, wire: Wire) -> None:
        row = lookup(step.message.channel, step.type)
        session = (step.answer or step).message.session_id
        binding = self._binding.get(wire.number)
        if not (session and row and row.needs == "bound") or self._live.bound.get(wire.number):
            return
        if wire.number in self._supplied or (binding and binding.answer is None):
            return
        self._supplied.add(wire.number)
        if known := self._live.ids.ids.get(session):
            await self._ask(wire, "session-resume", {"sessionId": known, "takeover": True})
        else:
            await self._create(step, session, wire, "the recording lacks the bind to session")
        # The registration of the tools has most likely gone with the bind.
        names = {each.message.text("name") for each in step.line.steps if each.type == INVOKE}
        tools = [
            {"name": name, "primary": True, "source": "client", "paramsSchema": {"type": "object"}}
            for name in sorted(filter(None, names))
        ]
        if tools and self._live.bound.get(wire.number):
            await self._ask(wire, "client-tool-register", {"tools": tools})

    async def _create(self, step: Step, session: str, wire: Wire, why: str) -> bool:
        project = await self._project(step, wire)
        created = await self._ask(wire, "session-create", {"projectId": project})
        new = created.get("sessionId")
        if isinstance(new, str):
            self._live.ids.ids[session] = new
            outcome = f"created {clip(new)} in its place, without its history"
        else:
            outcome = f"could not create one in project {clip(project)} (see --map)"
        self._note("session", f"{why} {clip(session)}; {outcome}", step)
        return isinstance(new, str)

    async def _project(self, step: Step, wire: Wire) -> str:
        """The session's own, else any that the recording names, else the target's first."""
        steps = itertools.chain([step.answer or step], self._recorded.steps)
        if project := next(filter(None, (each.message.text("projectId") for each in steps)), None):
            return self._live.ids.translate(project)
        match await self._ask(wire, "project-list", {}):
            case {"projects": [{"name": str(name)}, *_]}:
                return name
        return "default"

    async def _ask(self, wire: Wire, type_: str, data: object) -> dict[str, Any]:
        sent = await wire.send(encode(type_, data, id=SETUP_ID + token_hex(4)))
        answer = sent and await self._answer(sent, wire)
        return answer.message.data if answer else {}

    async def _answer(self, sent: Step, wire: Wire) -> Step | None:
        await self._waiter.until(lambda: sent.answer is not None or not wire.is_open)
        return sent.answer
