"""Playing a recording once: each live connection, and each request, is the next recorded one.

A real client never repeats itself exactly, so nothing waits for a step that is not its cause.
"""

from collections.abc import Callable

from vance_inspect.protocol.catalog import row_of
from vance_inspect.protocol.envelope import Message
from vance_inspect.protocol.handshake import Hello
from vance_inspect.replay.brain.playback import Answer, LiveClient, caused_by, effects, unprompted
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import ConnectionLog, kind_of, label_of
from vance_inspect.replay.transcript import Transcript

ASKED = "role IN ('request', 'notice') AND kind = ?"


def kind_asked(message: Message) -> int:
    row = row_of(message.channel, message.type, "client", False)
    return kind_of(label_of(message, row.traits if row else frozenset()))


def learn_bind(ids: IdMap, recorded: Message, live: Message) -> None:
    """Map the recorded session and project to those that the live client asked for."""
    ids.learn_frame(recorded, live, "client", certain=True)
    if (old := recorded.text("projectId")) and (new := live.text("projectId")):
        ids.names[old] = new


class Once:
    def __init__(
        self, transcript: Transcript, ids: IdMap, allow_tools: bool, log: Callable[[str], None]
    ) -> None:
        self._transcript, self._ids, self._log = transcript, ids, log
        self._effects = effects(transcript, allow_tools)
        self._connections = iter(transcript.connections.rows)
        self._last_number = transcript.store.value("SELECT max(number) FROM connections WHERE kept")

    def connection_for(self, hello: Hello) -> tuple[ConnectionLog, IdMap]:
        if (connection := next(self._connections, None)) is None:
            self._last_number += 1
            self._log("the recorded connections are used up; --loop would play them again")
            connection = ConnectionLog(self._transcript, self._last_number)
        return connection, self._ids

    def on_connect(self, client: LiveClient) -> Answer:
        first = client.connection.traffic.first() if client.connection.kept else None
        steps = unprompted(self._effects, client.connection) if first else ()
        return Answer(iter(steps), first.at if first else 0, self._ids)

    def on_frame(self, client: LiveClient, message: Message) -> Answer | None:
        key = message.channel, message.type, message.bare
        later = client.connection.traffic.where(
            f"{ASKED} AND position > ?",
            kind_asked(message),
            client.played.get(key, -1),
            index="connection_number, kind",
        )
        for step in later:
            if (step.message.channel, step.message.type, step.message.bare) == key:
                client.played.put(key, step.position)
                if step.binds:
                    learn_bind(self._ids, step.message, message)
                steps = iter(caused_by(self._effects, step))
                return Answer(steps, step.at, self._ids, None if message.bare else message.id)
        return None

    def on_disconnect(self, client: LiveClient) -> Answer | None:
        if (close := client.connection.close) and close.by_client:
            return Answer(iter(caused_by(self._effects, close)), close.at, self._ids)
        return None

    def lacks(self, client: LiveClient, name: str) -> str:
        return f"the recording holds no further {name} on connection {client.connection.number}"
