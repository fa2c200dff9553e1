"""Provides the session that a frame counts on: a new one, unless the user allows an old one."""

from collections.abc import Callable
from dataclasses import replace

from vance_inspect.client.client import UNRECORDED, Client
from vance_inspect.client.connection import Connection
from vance_inspect.protocol import compose
from vance_inspect.protocol.catalog import lookup
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.text import clip
from vance_inspect.replay.frames import with_data
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.options import Options
from vance_inspect.replay.plan import RecordedSession, Send
from vance_inspect.replay.player.guard import Guard, SkippedError

Note = Callable[[str], None]


class SessionProvider:
    """`project` is for a new session where the frame names none."""

    def __init__(
        self, client: Client, guard: Guard, ids: IdMap, options: Options, project: str | None
    ) -> None:
        self.replaced: set[str] = set()
        """The recorded sessions that have an empty one in their place."""
        self._client, self._guard, self._ids = client, guard, ids
        self._options, self._project = options, project
        self._joined: dict[str, set[str | None]] = {}
        """The existing sessions that are in use, each with its users."""
        self._holders: dict[str, Connection] = {}
        """By recorded session: our connection in the place of another client that held it."""
        self._has_bound: set[int] = set()
        """The connections that have sent a bind, or have been given one."""

    async def prepare(self, send: Send, connection: Connection, note: Note) -> Send:
        """Returns the frame with the session or project that it left open. Raises SkippedError."""
        message = send.message
        row, was = lookup(message.channel, message.type), send.session
        if was and was.state == "bound":
            if connection.number not in self._has_bound and not connection.session:
                self._has_bound.add(connection.number)
                await self._supply_bind(was, connection, note)
            return send
        if row is None or "binds" not in row.traits:
            return send
        self._has_bound.add(connection.number)
        if was:
            await self._provide(was, connection, note)
            holder = self._holders.pop(was.id, None) if was.state == "free" else None
            if holder and not message.data.get("takeover"):
                await self._client.ask(holder, "session-unbind")
        if "creates-session" in row.traits or "projectId" not in fields_of(row.model):
            return send
        if not _leaves_the_choice_to_the_brain(message):
            return send
        # The Brain would resume the user's latest session, whichever that is.
        if was:
            return replace(send, text=with_data(str(send.text), sessionId=was.id))
        project = (send.reply or {}).get("projectId") or await self._any_project(connection)
        return replace(send, text=with_data(str(send.text), projectId=project))

    async def _provide(self, was: RecordedSession, connection: Connection, note: Note) -> None:
        """Afterwards the recorded id stands for a session that may be bound, or for none."""
        ids, name = self._ids, clip(was.id)
        if was.id in self._options.names and not self._guard.owns(ids.ids.get(was.id)):
            ids.ids[was.id] = self._options.names[was.id]
        live = ids.translate(was.id)
        if self._guard.owns(live) or (was.state == "missing" and live == was.id):
            return
        why = f"session {name} is not one of this run's (see --in-place)"
        if self._guard.may_use(live):
            if (obstacle := await self._obstacle(live, connection)) is None:
                if live not in self._joined:
                    note(f"the replay goes on in the existing session {clip(live)}")
                self._joined.setdefault(live, set()).add(connection.upgrade.user)
                return
            if live in self._joined or connection.session or was.state == "missing":
                raise SkippedError(obstacle)
            why = obstacle
        if was.state == "missing" or connection.session:
            return  # The Brain refuses a made-up id in the same way.
        if was.state == "refused":
            raise SkippedError(f"{why}, and a new one would not be refused as it was")
        if was.state == "held":
            connection = await self._client.open(connection.upgrade, UNRECORDED)
            self._holders[was.id] = connection
        if not await self._create(was, connection, why, note) and self._guard.may_use(live):
            raise SkippedError(why)
        if was.state == "free" and connection.session:
            await self._client.ask(connection, "session-unbind")

    async def _obstacle(self, session: str, connection: Connection) -> str | None:
        """Why this user must not bind an existing session.

        The Brain refuses its owner while they have another connection to it. A guest's other
        connection it closes unasked, so a guest joins only where the roster shows none.
        """
        user = connection.upgrade.user
        if user in self._joined.get(session, ()):
            return None
        match await self._ask(connection, "session-list", {}):
            case {"sessions": list(own)} if not _has(own, "sessionId", session):
                pass
            case _:
                return None
        if inside := next((c for c in self._client.connections if c.session == session), None):
            match await self._ask(inside, "session-who", None):
                case {"participants": list(present)} if not _has(present, "userId", user):
                    return None
        return (
            f"the target lists no session {clip(session)} for {clip(user or 'this user')}, and "
            "joining as a guest could close a connection of theirs"
        )

    async def _supply_bind(self, was: RecordedSession, connection: Connection, note: Note) -> None:
        live = self._ids.translate(was.id)
        usable = self._guard.may_use(live) and was.id.startswith("sess_")
        if self._guard.owns(live) or (usable and not await self._obstacle(live, connection)):
            ours = self._guard.owns(live) or self._guard.holder(live, connection.upgrade.user)
            data = {"sessionId": live, "takeover": bool(ours)}
            await self._client.ask(connection, "session-resume", data)
        else:
            why = f"the recording lacks the bind to session {clip(was.id)}"
            await self._create(was, connection, why, note)
        # The registration of the tools has most likely gone with the bind.
        if was.tools and connection.session:
            frame = compose.register_tools({name: name for name in was.tools})
            await self._client.ask(connection, frame["type"], frame["data"])

    async def _create(
        self, was: RecordedSession, connection: Connection, why: str, note: Note
    ) -> bool:
        project = self._ids.translate(was.project or await self._any_project(connection))
        created = await self._ask(connection, "session-create", {"projectId": project})
        if was.has_history:
            self.replaced.add(was.id)
        if not isinstance(new := created.get("sessionId"), str):
            note(f"{why}; could not create one in project {clip(project)} (see --map)")
            return False
        self._ids.ids[was.id] = new
        note(f"{why}; created {clip(new)} in its place, without its history")
        if was.shared:
            data = {"sessionId": new, "allowMultipleClients": True}
            await self._ask(connection, "session-metadata-patch", data)
        return True

    async def _any_project(self, connection: Connection) -> str:
        if self._project:
            return self._project
        match await self._ask(connection, "project-list", {}):
            case {"projects": [{"name": str(name)}, *_]}:
                return name
        return "default"

    async def _ask(self, connection: Connection, type: str, data: object) -> dict[str, object]:
        answer = await self._client.ask(connection, type, data)
        return answer.data if answer else {}


def _leaves_the_choice_to_the_brain(bind: DecodedMessage) -> bool:
    values = bind.data.get("sessionId"), bind.data.get("projectId")
    blank = all(value is None or (isinstance(value, str) and not value.strip()) for value in values)
    return blank and isinstance(bind.payload.get("data"), dict)


def _has(items: list[object], key: str, value: object) -> bool:
    return any(isinstance(item, dict) and item.get(key) == value for item in items)
