"""What each turn spent on the model.

After every model call the Brain reports the running totals of the process. A turn's share is the
difference from the totals before it, as long as no report in between can have gone unseen.
"""

from typing import Any, NamedTuple

from vance_inspect.conversation.connection import ConnectionState, creates_session
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Turn
from vance_inspect.conversation.window import Window

_TOTALS = ("llmCallCount", "tokensInTotal", "tokensOutTotal", "elapsedMs")


class Usage(NamedTuple):
    """None is a figure that the frames do not give."""

    calls: int | None
    tokens_in: int | None
    tokens_out: int | None
    ms: int | None

    def minus(self, earlier: "Usage") -> "Usage":
        pairs = zip(self, earlier, strict=True)
        return Usage(*(None if a is None or b is None or a < b else a - b for a, b in pairs))


_NOTHING = Usage(0, 0, 0, 0)


class UsageMeter:
    def __init__(self) -> None:
        self._totals: Window[tuple[str | None, str | None], tuple[int, Usage]] = Window()
        """By session and process id: the latest report's number, and its totals."""
        self._created: Window[str | None, int] = Window()
        """Where each session began, and so all its totals were zero."""
        self._accounted: Window[int, int] = Window()
        """By turn: the event up to which all its calls are known."""
        self._seen_before: Window[int, int] = Window()
        """By turn: the event since which its connection had missed nothing when it started."""

    def bound(self, reply: LinkedEvent) -> None:
        if creates_session(reply):
            self._created.put(reply.session, reply.number)

    def started(self, turn: Turn, connection: ConnectionState) -> None:
        self._seen_before.put(turn.first, _sees_since(connection))

    def report(self, frame: LinkedEvent, metrics: dict[str, Any]) -> Usage | None:
        """What these totals add to the frame's turn; None if they were reported before."""
        assert frame.connection is not None
        totals, turn = Usage(*(_figure(metrics, name) for name in _TOTALS)), frame.turn
        key = (frame.session, frame.message.text("processId"))
        number, before = self._totals.get(key) or (self._created.get(frame.session, -1), _NOTHING)
        self._totals.put(key, (frame.number, totals))
        if turn is None or totals == before:
            return None
        self._accounted.put(turn.first, frame.number)
        added = totals.minus(before)
        if added.calls == 1 or (added.calls and number >= self._seen_before.get(turn.first, 0)):
            return added
        if totals.calls == 1:  # A restart of the Brain resets the totals.
            return totals
        tokens = _figure(metrics, "lastCallTokensIn"), _figure(metrics, "lastCallTokensOut")
        whole = not turn.open_ended and _sees_since(frame.connection) <= turn.started
        return Usage(1, *tokens, None) if whole else Usage(None, None, None, None)

    def is_complete(self, turn: Turn, connection: ConnectionState) -> bool:
        """Whether no call can have gone unseen since the turn's latest report."""
        since = self._accounted.get(turn.first, turn.started or turn.first)
        return connection.binding.changed <= since and not connection.gaps.since(since, "turns")


def _sees_since(connection: ConnectionState) -> int:
    """The event since which the connection has shown all of its session's frames."""
    return max(connection.binding.changed, connection.gaps.last)


def _figure(metrics: dict[str, Any], name: str) -> int | None:
    value = metrics.get(name)
    return value if type(value) is int and 0 <= value < 1 << 53 else None
