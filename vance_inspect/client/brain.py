"""The Python API's connection: `Caller`, without async."""

import threading
from collections import deque
from collections.abc import Coroutine, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from vance_inspect.client.caller import REPLY_SECONDS, Caller
from vance_inspect.client.loop_thread import LoopThread
from vance_inspect.errors import InspectError
from vance_inspect.inspection.findings import Finding
from vance_inspect.protocol import envelope, jsontext
from vance_inspect.protocol.catalog import Catalog, using

T = TypeVar("T")

PUSHES_KEPT = 10_000


@dataclass(frozen=True)
class Message:
    """A frame from the Brain, as it came."""

    type: str
    data: dict[str, Any]
    """Empty where the frame has none."""
    channel: str = "session"
    pushes: list["Message"] = field(default_factory=list, repr=False)
    """On a reply: what else came while it was awaited, such as the turn of a steer."""


def _message(frame: envelope.DecodedMessage, pushes: list[envelope.DecodedMessage]) -> Message:
    before = [_message(push, []) for push in pushes]
    return Message(frame.type or "", frame.data, frame.channel or "", before)


class Brain:
    """An open connection, from `connect`. Use it in a `with` block, or `close` it."""

    def __init__(self, caller: Caller, catalog: Catalog) -> None:
        self._caller, self._catalog, self._thread = caller, catalog, LoopThread()
        self._pushes: deque[envelope.DecodedMessage] = deque(maxlen=PUSHES_KEPT)
        self._closing = threading.Lock()
        caller.on_push = self._pushes.append

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def session(self) -> str | None:
        """The id of the bound session."""
        return self._caller.session

    @property
    def findings(self) -> list[Finding]:
        """What `check` would find in the traffic so far. It can be read after the close, too."""

        async def findings() -> list[Finding]:
            return outcome.findings()

        outcome = self._caller.log.outcome
        try:
            with using(self._catalog):
                return self._thread.run(findings())
        except CancelledError:
            with self._closing:
                return outcome.findings()

    @property
    def problems(self) -> list[Finding]:
        """The errors and warnings among the findings."""
        return [finding for finding in self.findings if finding.at_least("warning")]

    def request(
        self, type: str, data: Mapping[str, Any] | None = None, *, timeout: float | None = None
    ) -> Message:
        """Send a request and return its reply, which may be of type `error`.

        Raises InspectError if none comes.
        """
        sent = self._run(self._caller.exchange(_frame(type, data, None), timeout=timeout))
        if sent.reply is None:
            notice = sent.entry and not sent.entry.awaits
            why = "its type has none; use send()" if notice else self._caller.explain(sent)
            raise InspectError(f"{type} got no reply: {why}")
        return _message(sent.reply, sent.pushes)

    def send(
        self, type: str, data: Mapping[str, Any] | None = None, *, channel: str | None = None
    ) -> None:
        """Send a frame without waiting; `receive` gets any reply. The catalog knows its channel."""
        if not self._run(self._caller.post(_frame(type, data, channel))):
            raise InspectError(f"cannot send {type}: {self._caller.ending}")

    def receive(self, type: str | None = None, *, timeout: float = REPLY_SECONDS) -> Message:
        """Take the oldest frame, of this type if given, that `request` has not had as its reply.

        Raises InspectError if none has come or comes in time.
        """
        return self._run(self._receive(type, timeout))

    def close(self) -> None:
        """Close the connection and the recording. The session lives on, unless it was ended."""
        with self._closing:
            if self._thread.stopped:
                return
            try:
                self._run(self._caller.close())
            finally:
                self._thread.stop()
                self._caller.log.close()

    async def _receive(self, type: str | None, timeout: float) -> Message:
        def oldest() -> envelope.DecodedMessage | None:
            return next((push for push in self._pushes if type in (None, push.type)), None)

        await self._caller.wait(oldest, timeout)
        if (push := oldest()) is None:
            why = f" within {timeout:g} s" if self._caller.is_open else f": {self._caller.ending}"
            raise InspectError(f"no {type or 'frame'} came{why}")
        self._pushes.remove(push)
        return _message(push, [])

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            with using(self._catalog):
                return self._thread.run(work)
        except CancelledError:
            raise InspectError("the connection is closed") from None


def _frame(type: str, data: Mapping[str, Any] | None, channel: str | None) -> str:
    inner = {"channel": channel, "type": type, "data": None if data is None else dict(data)}
    return jsontext.dumps({key: value for key, value in inner.items() if value is not None})
