"""Finds the earlier events that an event depends on, such as its handshake, bind and request."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable

from vance_inspect.conversation.causes import is_rest_write
from vance_inspect.conversation.connection import creates_session
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.protocol.envelope import decode
from vance_inspect.recording.events import Http

_ID_LENGTHS = range(16, 64)
"""The ids that the Brain makes up have 24 to 37 characters."""


class Dependencies:
    """Give it each event after `Causes` has seen it. It keeps a few numbers for each."""

    def __init__(self) -> None:
        self._direct: dict[int, tuple[int, ...]] = {}
        self._replies: dict[int, int] = {}
        self._state: defaultdict[Hashable, dict[Hashable, int]] = defaultdict(dict)
        """By connection or session: the event that last set each part of its state."""
        self._origins: dict[str, int] = {}
        """Where the Brain first named each id."""
        self._previous: tuple[int, ...] = ()

    def of(self, numbers: Iterable[int], *, replies: bool = False) -> set[int]:
        """These events and all that they depend on; with `replies`, the answers to those too."""
        found, pending = set(), list(numbers)
        while pending:
            if (number := pending.pop()) not in found:
                found.add(number)
                pending += self._direct.get(number, ())
                if replies and number in self._replies:
                    pending.append(self._replies[number])
        return found

    def direct(self, number: int) -> tuple[int, ...]:
        return self._direct.get(number, ())

    def nearest(self, numbers: Iterable[int], among: Container[int]) -> set[int]:
        """Follows what these events depend on until it meets one of `among`, and returns those."""
        seen, pending = set(), list(numbers)
        while pending:
            if (number := pending.pop()) not in seen:
                seen.add(number)
                pending += () if number in among else self.direct(number)
        return {number for number in seen if number in among}

    def add(self, linked: LinkedEvent) -> None:
        if isinstance(event := linked.event, Http):
            if is_rest_write(event):
                body = decode(event.request_body or "").root
                used = [*event.url.partition("?")[0].split("/"), *_ids(body)]
                self._direct[linked.number] = tuple(filter(None, map(self._origins.get, used)))
                self._name_ids(linked, decode(event.response_body or "").root)
        elif linked.number and linked.connection:
            needed = tuple(sorted({n for n in self._needs(linked) if n and n != linked.number}))
            # The chunks of a stream share one tuple.
            self._previous = self._previous if needed == self._previous else needed
            self._direct[linked.number] = self._previous
            self._remember(linked)

    def _needs(self, linked: LinkedEvent) -> Iterable[int | None]:
        assert linked.connection is not None
        own, session = self._state[linked.event.connection], self._state[linked.session or ""]
        message, traits, turn = linked.message, linked.traits, linked.turn
        yield from (own.get("handshake"), own.get("welcome"))
        yield from (each.number for each in (linked.request, linked.cause) if each)
        if linked.role == "control" or "keep-alive" in traits:
            return
        if message.channel not in ("session", None):
            yield own.get((message.channel, message.text("path"))) or own.get(message.channel)
        elif linked.row is None or linked.row.needs != "any" or message.session_id or turn:
            yield own.get("bind")
        if "binds" in traits and linked.session:  # The outcome depends on who had it before.
            yield from (session.get(key) for key in ("created", "bind", "left"))
        if "calls-tool" in traits:
            yield own.get("tools") or session.get("tools")
        if linked.operation:
            yield session.setdefault(linked.operation, linked.number)
        if linked.transfer:
            yield own.get(linked.transfer.first)
        if turn and linked.sender == "brain":
            yield from (turn.first, turn.started)
        if linked.sender == "client":
            yield from map(self._origins.get, _ids(message.data))
            yield session.get(("process", message.text("processName")))
        if (linked.role == "request" and "waits-for-turn" in traits) or "ends-session" in traits:
            for process in linked.connection.session.busy:
                if process.running and message.text("processName") in (None, process.name):
                    yield from (process.running.first, process.running.started)

    def _remember(self, linked: LinkedEvent) -> None:
        own, session = self._state[linked.event.connection], self._state[linked.session or ""]
        message, number, request = linked.message, linked.number, linked.request
        asked = request.traits if request and linked.role == "reply" else frozenset()
        if request:
            self._replies[request.number] = number
        if linked.role == "handshake":
            own["handshake"] = number
        elif "greets" in linked.traits:
            own["welcome"] = number
        elif linked.role == "close" or "ends-session" in linked.traits:
            session["left"] = number
        elif "binds" in asked:
            own["bind"] = session["bind"] = number
            if creates_session(linked):
                session["created"] = number
        elif "unbinds" in asked and request:
            own["bind"] = self._state[request.session or ""]["left"] = number
        elif "registers-tools" in asked:
            own["tools"] = session["tools"] = number
        elif "creates-process" in asked:
            session["process", message.text("name")] = number
        elif "subscription" in linked.traits:
            own[message.channel] = own[message.channel, message.text("path")] = number
        elif linked.transfer:
            own[linked.transfer.first] = number
        if linked.sender == "brain" and "repeats" not in linked.traits:
            self._name_ids(linked, message.data)

    def _name_ids(self, linked: LinkedEvent, value: object) -> None:
        for id in _ids(value):
            if id != linked.session:
                self._origins.setdefault(id, linked.number)


def _ids(value: object) -> Iterable[str]:
    """The strings under keys such as `id` and `itemId` that are long enough to be made up."""
    if isinstance(value, list):
        for item in value:
            yield from _ids(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if type(item) is not str:
                yield from _ids(item)
            elif key.endswith(("id", "Id")) and len(item) in _ID_LENGTHS:
                yield item
