"""Playing a recording once: each live connection, and each request, is the next recorded one.

A real client never repeats itself exactly, so nothing waits for a step that is not its cause.
"""

from collections import deque
from collections.abc import Callable

from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.handshake import Hello
from vance_inspect.replay.brain.playback import Effects, LiveClient, RecordedAnswer
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript


def _type_of(message: DecodedMessage) -> object:
    return message.channel, message.type, message.bare


def learn_bind(ids: IdMap, recorded: DecodedMessage, live: DecodedMessage) -> None:
    """Map the recorded session and project to those that the live client asked for."""
    ids.learn_frame(recorded, live, "client", certain=True)
    if (old := recorded.text("projectId")) and (new := live.text("projectId")):
        ids.names[old] = new


class Once:
    def __init__(
        self, transcript: Transcript, ids: IdMap, allow_tools: bool, log: Callable[[str], None]
    ) -> None:
        self._transcript, self._ids, self._log = transcript, ids, log
        self._effects = Effects(transcript, allow_tools)
        self._connections = iter(transcript.connections.values())
        self._last_number = max(transcript.connections)
        self._unplayed: dict[LiveClient, dict[object, deque[Transmission]]] = {}
        """For each client, the requests and notices of its recorded connection, by type."""

    def connection_for(self, hello: Hello) -> tuple[ConnectionLog, IdMap]:
        if (connection := next(self._connections, None)) is None:
            self._last_number += 1
            self._log("the recorded connections are used up; --loop would play them again")
            connection = ConnectionLog(self._transcript.store, self._last_number)
        return connection, self._ids

    def on_connect(self, client: LiveClient) -> RecordedAnswer:
        traffic, unplayed = client.connection.traffic, self._unplayed.setdefault(client, {})
        for step in traffic:
            if step.role in ("request", "notice"):
                unplayed.setdefault(_type_of(step.message), deque()).append(step)
        began = traffic[0].at if traffic else 0
        return RecordedAnswer(self._effects.of(client.connection), began, self._ids)

    def on_frame(self, client: LiveClient, message: DecodedMessage) -> RecordedAnswer | None:
        if not (steps := self._unplayed[client].get(_type_of(message))):
            return None
        step = steps.popleft()
        if step.binds:
            learn_bind(self._ids, step.message, message)
        reply_to = None if message.bare else message.id
        return RecordedAnswer(self._effects.of(step), step.at, self._ids, reply_to)

    def on_disconnect(self, client: LiveClient) -> RecordedAnswer | None:
        del self._unplayed[client]
        if (close := client.connection.close) and close.by_client:
            return RecordedAnswer(self._effects.of(close), close.at, self._ids)
        return None

    def describe_missing(self, client: LiveClient, name: str) -> str:
        return f"the recording holds no further {name} on connection {client.number}"
