"""Sending a recorded frame, and first making the session that it counts on if there is none."""

import itertools
from collections.abc import Callable
from secrets import token_hex
from typing import Any

from vance_inspect.client.connection import Connection
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import lookup
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.protocol.text import clip
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.waiting import Waiter
from vance_inspect.replay.compare.comparison import Kind
from vance_inspect.replay.frames import with_field
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.transcript import RETRY_ID, SETUP_ID

_LACKING = (403, 404)
"""For this user, another user's session is as good as none."""


class Sessions:
    def __init__(
        self,
        script: Script,
        live: LiveRun,
        waiter: Waiter,
        note: Callable[[Kind, str, Transmission], None],
        new_sessions: bool,
    ) -> None:
        self._recorded, self._live, self._waiter, self._note = script.transcript, live, waiter, note
        self._content = script.content
        self.replaced: set[str] = set()
        """The recorded sessions that have an empty one in their place."""
        self._new_sessions = new_sessions
        self._binding: dict[int, Transmission] = {}
        self._supplied: set[int] = set()

    async def play(self, step: Transmission, connection: Connection) -> None:
        if step.connection.gaps:
            await self._supply_missing_bind(step, connection)
        session, (message, as_text) = (
            step.message.text("sessionId"),
            self._content(step, self._live.ids),
        )
        if step.binds and step.answer:
            made = step.answer.message.text("sessionId") in self._recorded.created
            named = step.answer.message.text("projectId")
            if (
                (made or self._new_sessions)
                and named
                and not (session or step.message.text("projectId"))
            ):
                # Without a project the Brain resumes the latest session, if it has one by now.
                message = _with_project(str(message), self._live.ids.translate(named))
            if session and session not in self._live.ids.ids and self._new_sessions:
                await self._create(
                    step, session, connection, "runs side by side cannot share session"
                )
                await self._ask(connection, "session-unbind", None)
                message, as_text = self._content(step, self._live.ids)
        sent = await self._live.send(connection, message, as_text, recorded=step)
        if not (sent and step.binds):
            return
        if step.connection.gaps:
            self._binding[connection.number] = sent
        if session and step.answer and session not in self._live.ids.ids:
            answer = await self._answer(sent, connection)
            if answer and answer.message.integer("errorCode") in _LACKING:
                await self._resume_a_new_one(step, session, connection)
            elif answer and "error" not in answer.traits:
                message = f"the target has session {clip(session)}, so the replay goes on in it"
                self._note("session", message, step)

    async def _resume_a_new_one(
        self, step: Transmission, session: str, connection: Connection
    ) -> None:
        """Create one and let go of it, so that the recorded request has its turn after all."""
        if await self._create(step, session, connection, "the target lacks session"):
            await self._ask(connection, "session-unbind", None)
            text, _ = self._content(step, self._live.ids)
            retry = with_field(str(text), "id", RETRY_ID + token_hex(4))
            await self._live.send(connection, retry, recorded=step)

    async def _supply_missing_bind(self, step: Transmission, connection: Connection) -> None:
        row = lookup(step.message.channel, step.type)
        binding, number = self._binding.get(connection.number), connection.number
        if not (row and row.needs == "bound") or self._live.bound.get(number):
            return
        if number in self._supplied or (binding and (binding.failed or not binding.answer)):
            return
        if (session := _recorded_session(step)) is None:
            return
        self._supplied.add(connection.number)
        if known := self._live.ids.ids.get(session):
            await self._ask(connection, "session-resume", {"sessionId": known, "takeover": True})
        else:
            await self._create(step, session, connection, "the recording lacks the bind to session")
        # The registration of the tools has most likely gone with the bind.
        names = {
            each.message.text("name")
            for each in step.connection.traffic
            if "calls-tool" in each.traits
        }
        tools = [
            {"name": name, "primary": True, "source": "client", "paramsSchema": {"type": "object"}}
            for name in sorted(filter(None, names))
        ]
        if tools and self._live.bound.get(connection.number):
            await self._ask(connection, "client-tool-register", {"tools": tools})

    async def _create(
        self, step: Transmission, session: str, connection: Connection, why: str
    ) -> bool:
        project = await self._project(step, connection)
        created = await self._ask(connection, "session-create", {"projectId": project})
        new = created.get("sessionId")
        self.replaced.add(session)
        if isinstance(new, str):
            self._live.ids.ids[session] = new
            outcome = f"created {clip(new)} in its place, without its history"
        else:
            outcome = f"could not create one in project {clip(project)} (see --map)"
        self._note("session", f"{why} {clip(session)}; {outcome}", step)
        return isinstance(new, str)

    async def _project(self, step: Transmission, connection: Connection) -> str:
        """The session's own, else any that the recording names, else the target's first."""
        steps = itertools.chain([step.answer or step], self._recorded.traffic)
        if project := next(filter(None, (each.message.text("projectId") for each in steps)), None):
            return self._live.ids.translate(project)
        match await self._ask(connection, "project-list", {}):
            case {"projects": [{"name": str(name)}, *_]}:
                return name
        return "default"

    async def _ask(self, connection: Connection, type_: str, data: object) -> dict[str, Any]:
        sent = await self._live.send(connection, encode(type_, data, id=SETUP_ID + token_hex(4)))
        answer = sent and await self._answer(sent, connection)
        return answer.message.data if answer else {}

    async def _answer(self, sent: Transmission, connection: Connection) -> Transmission | None:
        await self._waiter.until(lambda: sent.answer is not None or not connection.is_open)
        return sent.answer


def _with_project(text: str, project: str) -> str:
    message = decode(text)
    message.payload["data"] = message.data | {"projectId": project}
    return jsontext.dumps(message.root)


def _recorded_session(step: Transmission) -> str | None:
    """None if the connection was unbound. foot's own frames do not say; the Brain's all do."""
    later = step.connection.after(step)
    of_brain = (each for each in later if each.message.channel == "session" and not each.by_client)
    if witness := step.answer or next(of_brain, None):
        return witness.message.session_id
    return step.message.session_id or f"of connection {step.connection.number}"
