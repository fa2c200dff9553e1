"""The timed points of a turn: its steer, start and end, and each model call, tool and transfer.

A milestone has no links to other events, so the journal can carry it to the TUI. `timings` puts
those of one turn together.
"""

import re
from collections.abc import Hashable, Iterator
from typing import Any, Literal, NamedTuple

from vance_inspect.conversation.linked import LinkedEvent, Transfer
from vance_inspect.conversation.session import Turn
from vance_inspect.conversation.turns import status_of
from vance_inspect.conversation.usage import UsageMeter
from vance_inspect.conversation.window import SHARED_WINDOW, Window

SpanKind = Literal["tool", "client", "upload", "download"]
Kind = Literal[
    "asked",
    "started",  # With ENGINE_TURN_START.
    "running",  # Its first frame came without that.
    "first-chunk",
    "model",
    "status",  # The Brain says why it takes longer.
    "answer",
    "uncounted",  # Model calls may have gone unseen.
    "done",
    "failed",
    "paused",
    "unseen",  # It has ended while no connection was bound.
    "closed",  # The end of a span.
    "message",  # A chat message that belongs to no turn; `turn` is its own number.
    SpanKind,
]

_TOOL = re.compile(r"Calling tool: (.+)|Tool (\S+) (?:done|failed)")
_DELAYS = ("PROVIDER", "COMPACTION", "WAITING")
_LONGEST_TEXT = 200


class Milestone(NamedTuple):
    turn: int
    """The turn's first event."""
    kind: Kind
    text: str = ""
    """The name of the process, model, tool or file; for an end, what went wrong."""
    within: int = 0
    """The first event of the turn that this one waits for or works for, or of its span."""
    ms: int | None = None
    """How long it took, if only the Brain reports that."""
    calls: int | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None


class Milestones:
    """Give it each event as the conversation returns it. Repeated chunks may be left out."""

    def __init__(self) -> None:
        self._meter = UsageMeter()
        self._spans: Window[Hashable, int] = Window()
        """The first event of each tool's run, by the `Operation` and by its id."""
        self._halted: Window[int, bool] = Window(SHARED_WINDOW)
        """By turn: whether it was asked to halt, and has given no answer since."""
        self._said: Window[int, None] = Window(SHARED_WINDOW)
        """Hashes of the latest steers and messages, to recognise their echoes and copies."""

    def of(self, linked: LinkedEvent) -> list[Milestone]:
        return [Milestone(turn, "unseen") for turn in linked.ended_unseen] + self._own(linked)

    def _own(self, linked: LinkedEvent) -> list[Milestone]:
        if linked.turn:
            if "streams" in linked.traits and not linked.first_chunk:
                return []
            return [
                each._replace(text=_short(each.text)) if each.text else each
                for each in self._in_turn(linked, linked.turn)
            ]
        if "binds" in linked.traits and linked.role == "reply":
            self._meter.bound(linked)
        elif metrics := _metrics(linked):
            self._meter.report(linked, metrics)
        elif "stores-message" in linked.traits and self._is_new_message(linked):
            return [Milestone(linked.number, "message")]
        return []

    def _in_turn(self, frame: LinkedEvent, turn: Turn) -> Iterator[Milestone]:
        assert frame.connection is not None
        first, traits, status = turn.first, frame.traits, status_of(frame)
        if "starts-turn" in traits and frame.sender == "client":
            self._said.put(hash((frame.session, frame.message.text("content"))), None)
            yield Milestone(first, "asked", frame.message.text("processName") or "", _ahead(turn))
        elif frame.number == turn.started and turn.process:
            self._meter.started(turn, frame.connection)
            kind: Kind = "started" if status.get("tag") == "ENGINE_TURN_START" else "running"
            yield Milestone(first, kind, turn.process.name, _parent_turn(frame, turn))
        if frame.transfer:
            yield from _transfer(frame, frame.transfer, first)
            return
        if frame.first_chunk:
            yield Milestone(first, "first-chunk")
        elif "calls-tool" in traits:
            within = self._spans.get(frame.operation, 0)
            yield Milestone(first, "client", frame.message.text("name") or "", within)
        elif "tool-result" in traits and frame.request:
            yield Milestone(first, "closed", _error(frame), frame.request.number)
        elif "stores-message" in traits and not frame.copy:
            self._halted.pop(first, None)
            yield Milestone(first, "answer")
        elif status:
            yield from self._status(frame, first, status)
        elif (metrics := _metrics(frame)) and (usage := self._meter.report(frame, metrics)):
            model = _text(metrics, "modelAlias")
            yield Milestone(first, "model", model, 0, usage.ms, *usage[:3])
        if frame.ends:
            if not (frame.copy or self._meter.is_complete(turn, frame.connection)):
                yield Milestone(first, "uncounted")
            yield self._end(frame, turn)

    def _status(self, frame: LinkedEvent, turn: int, status: dict[str, Any]) -> Iterator[Milestone]:
        tag, text, operation = status.get("tag"), _text(status, "text"), frame.operation
        id = _text(status, "operationId")
        if operation and tag == "TOOL_START":
            self._spans.put(id, self._spans.put(operation, frame.number))
            yield Milestone(turn, "tool", _tool_name(text))
        elif operation and operation in self._spans:
            error = (_text(status, "detail") or "failed") if operation.failed else ""
            yield Milestone(turn, "closed", error, self._spans[operation])
        elif frame.copy:
            return
        elif tag == "TOOL_END" and not (id and id in self._spans):  # Its start went unseen.
            ms = usage.get("elapsedMs") if type(usage := status.get("usage")) is dict else None
            known = ms if type(ms) is int and 0 <= ms < 1 << 53 else None
            yield Milestone(turn, "tool", _tool_name(text), ms=known)
            if known is not None:
                yield Milestone(turn, "closed", _text(status, "detail"), frame.number)
        elif tag == "ENGINE_HALT_REQUESTED":
            self._halted.put(turn, True)
            yield Milestone(turn, "status", text or tag)
        elif tag in _DELAYS:
            yield Milestone(turn, "status", text or tag)

    def _end(self, frame: LinkedEvent, turn: Turn) -> Milestone:
        if "error" in frame.traits:
            code, why = frame.message.integer("errorCode"), frame.message.text("errorMessage")
            return Milestone(turn.first, "failed", f"{code or 'error'} {why or ''}".rstrip())
        paused = turn.paused or turn.first in self._halted
        return Milestone(turn.first, "paused" if paused else "done")

    def _is_new_message(self, frame: LinkedEvent) -> bool:
        message = frame.message
        said, id = message.text("content"), message.text("chatMessageId")
        keys = [hash((frame.session, id, said))]
        keys += [hash((frame.session, said))] * (message.text("role") == "USER")
        is_new = not any(key in self._said for key in keys)
        self._said.put(keys[0], None)
        return is_new


def _ahead(turn: Turn) -> int:
    """The turn that a steer has to wait for."""
    if turn.process is None:
        return 0
    queued = (first for first in reversed(turn.process.queued) if first != turn.first)
    running = turn.process.running
    in_sight = running and not (running.out_of_sight or running.end_unseen)
    return next(queued, running.first if running and in_sight else 0)


def _parent_turn(frame: LinkedEvent, turn: Turn) -> int:
    """A worker's turn that nobody asked for is attributed to the latest turn of its parent."""
    if turn.asked_on or not (frame.connection and turn.process and turn.process.parent_id):
        return 0
    session = frame.connection.session_named(frame.message.text("sessionId") or frame.session)
    parent = session.processes.get(session.names.get(turn.process.parent_id, ""))
    return parent.recent[-1].first if parent and parent.recent and parent is not turn.process else 0


def _transfer(frame: LinkedEvent, transfer: Transfer, turn: int) -> Iterator[Milestone]:
    if frame.number == transfer.first:
        name = frame.message.text("localPath") or frame.message.text("target") or ""
        yield Milestone(turn, "upload" if transfer.sender == "client" else "download", name)
    if frame.ends or frame.message.data.get("ok") is False:
        error = _error(frame) or "failed" * (frame.message.data.get("ok") is False)
        yield Milestone(turn, "closed", error, transfer.first)


def _metrics(frame: LinkedEvent) -> dict[str, Any]:
    reports = "reports-progress" in frame.traits and frame.known_to_brain and not frame.copy
    metrics = frame.message.data.get("metrics") if reports and frame.sender == "brain" else None
    return metrics if type(metrics) is dict else {}


def _tool_name(text: str) -> str:
    match = _TOOL.match(text)
    return (match[1] or match[2]) if match else text


def _error(frame: LinkedEvent) -> str:
    return frame.message.text("error") or ""


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if type(value) is str else ""


def _short(text: str) -> str:
    return text[:_LONGEST_TEXT].encode(errors="replace").decode()
