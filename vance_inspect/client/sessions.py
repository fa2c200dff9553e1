"""Which session each of a client's connections is bound to, and which sessions it has created."""

from collections import defaultdict

from vance_inspect.client.connection import Connection, Upgrade
from vance_inspect.protocol.catalog import traits_of
from vance_inspect.protocol.envelope import DecodedMessage


class Sessions:
    """Give it the frames as they are on the wire. It keeps `Connection.session` up to date."""

    def __init__(self, left_open: set[str]) -> None:
        self.created: dict[str, Upgrade] = {}
        """Each with the upgrade request of the connection that created it."""
        self._left_open = left_open
        self._seen: set[str] = set()
        self._held: dict[Connection, str] = {}
        """Until the Brain has confirmed an unbind, or closed the connection."""
        self._asked: defaultdict[Connection, list[DecodedMessage]] = defaultdict(list)
        """The binds and unbinds that have no answer yet."""
        self._ending: dict[Connection, str] = {}

    @property
    def still_open(self) -> list[str]:
        """Of those that it has created."""
        return [session for session in self.created if session in self._left_open]

    @property
    def awaits_a_bind(self) -> bool:
        return any(asked and connection.is_open for connection, asked in self._asked.items())

    def may_be_held(self, session: str) -> bool:
        """Whether the Brain may still count one of our connections as bound to it."""
        return session in self._held.values()

    def ended(self, session: str) -> None:
        self._left_open.discard(session)

    def sent(self, connection: Connection, message: DecodedMessage) -> None:
        traits = traits_of(message.channel, message.type)
        if "ends-session" in traits and connection.session:
            self._ending[connection] = connection.session
        if not message.bare and not traits.isdisjoint(("binds", "unbinds")):
            self._asked[connection].append(message)
        if not message.bare and not traits.isdisjoint(("unbinds", "ends-session")):
            connection.session = None

    def received(self, connection: Connection, message: DecodedMessage) -> None:
        traits = traits_of(message.channel, message.type)
        if traits.isdisjoint(("binds", "unbinds", "error")):
            return
        request = self._answered(connection, message)
        if "unbinds" in traits:
            connection.session = None
            self._held.pop(connection, None)
        elif "binds" in traits:
            is_new = "creates-session" in traits or message.data.get("sessionCreated") is True
            self._bind(connection, message.text("sessionId") or message.session_id, is_new)
        elif (request or self._ending.pop(connection, None)) and not connection.session:
            # A refusal names the session to which the connection is bound in spite of it.
            self._bind(connection, message.session_id, bool(request and _asks_for_new(request)))

    def closed(self, connection: Connection, code: int | None) -> None:
        """`code` is that of the Brain's close, if it was the Brain's."""
        self._asked.pop(connection, None)
        if (session := self._ending.pop(connection, None)) and code == 1000:
            self.ended(session)

    def forget(self, connection: Connection) -> None:
        if connection.brain_has_closed:
            self._held.pop(connection, None)

    def _answered(self, connection: Connection, answer: DecodedMessage) -> DecodedMessage | None:
        asked = self._asked[connection]
        for place, request in enumerate(asked):
            if request.id == answer.reply_to:
                return asked.pop(place)
        return None

    def _bind(self, connection: Connection, session: str | None, is_new: bool) -> None:
        connection.session = session
        if session and is_new and session not in self._seen:
            self.created[session] = connection.upgrade
            self._left_open.add(session)
        if session:
            self._seen.add(session)
            self._held[connection] = session


def _asks_for_new(request: DecodedMessage) -> bool:
    project, session = request.text("projectId") or "", request.data.get("sessionId") or ""
    return bool(project.strip()) and not str(session).strip()
