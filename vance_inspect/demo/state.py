"""What the stand-in remembers: clients, sessions and their processes."""

import asyncio
import itertools
import secrets
import time
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

from vance_inspect.protocol.envelope import encode
from vance_inspect.protocol.text import quote
from vance_inspect.webserver import WebSocket

Data = dict[str, Any]
HISTORY_LENGTH = 1000
_T = TypeVar("_T")


class RefusalError(Exception):
    """Raised by a handler to answer with an `error` frame."""

    def __init__(self, code: int, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.data = without_nulls(errorCode=code, errorMessage=message, reason=reason)


def without_nulls(**fields: Any) -> Data:
    """An object as the Brain writes it: without nulls."""
    return {name: value for name, value in fields.items() if value is not None}


def required(data: Data, field: str) -> str:
    """The text of a field that must not be blank."""
    text: str = data.get(field) or ""
    if not text.strip():
        raise RefusalError(400, f"{field} is required")
    return text


def instant() -> str:
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def now_ms() -> int:
    return int(time.time() * 1000)


def record_id() -> str:
    return secrets.token_hex(12)


@dataclass(eq=False)
class BrainState:
    """Everything that outlives a connection."""

    chunk_delay: float
    tool_timeout: float
    turn_seconds: float
    clock: int
    bugs: frozenset[str]
    sessions: dict[str, "SessionState"] = field(default_factory=dict)
    clients: list["ClientState"] = field(default_factory=list)
    invocations: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    def spawn(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task


@dataclass(eq=False)
class ClientState:
    """One WebSocket connection, and the session that it is bound to."""

    brain: BrainState
    socket: WebSocket
    tenant: str
    user: str
    profile: str
    editor_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    session: "SessionState | None" = None
    unread: bool = False
    """Whether the stand-in has stopped reading it, behind a request that waits for a turn."""
    subscriptions: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    answering: set[asyncio.Task[None]] = field(default_factory=set)
    """The tasks that answer its open requests."""
    tools: set[str] = field(default_factory=set)
    invokes: dict[str, asyncio.Future[Data]] = field(default_factory=dict)
    """The open calls of its tools, by correlation id."""
    daemon: tuple[str, str] | None = None
    """The project and the name under which it has registered as a daemon."""

    @property
    def identity(self) -> Data:
        return {"editorId": self.editor_id, "userId": self.user, "displayName": self.user}

    def send(
        self,
        type_: str,
        data: Data | None = None,
        *,
        channel: str = "session",
        reply_to: str | None = None,
    ) -> None:
        bound = self.session.id if self.session else None
        self.socket.send(encode(type_, data, channel=channel, session_id=bound, reply_to=reply_to))

    @property
    def bound(self) -> "SessionState":
        """The session of a client whose request has passed the bind check."""
        assert self.session is not None
        return self.session

    def drop_tools(self) -> None:
        self.tools.clear()
        for result in self.invokes.values():
            if not result.done():
                result.set_result({"error": "cancelled"})


Handler = Callable[[ClientState, Data], Awaitable[Data | None]]


@dataclass(eq=False)
class ProcessState:
    """A think-process. It holds the lock `turn` while it runs one."""

    name: str
    title: str
    engine: str
    goal: str | None = None
    id: str = field(default_factory=record_id)
    status: str = "IDLE"
    created_at: str = field(default_factory=instant)
    messages: deque[Data] = field(default_factory=lambda: deque(maxlen=HISTORY_LENGTH))
    usage: Counter[str] = field(default_factory=Counter)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    halt: asyncio.Event = field(default_factory=asyncio.Event)
    """Set by a pause or stop. The running turn then begins no further model call."""
    work: asyncio.Task[bool] | None = None
    """The model and tool calls of the running turn. A logout cancels them."""
    ended: bool = False
    """A stop or logout was accepted. The status is CLOSED once the running turn is over."""
    listed: bool = True
    """False only under the bug `lost-effect`."""
    committed: bool = True
    """False only under the bug `create-race`, until its creation is answered."""

    def check_alive(self) -> None:
        if self.ended:
            raise RefusalError(409, f"Think-process {quote(self.name)} has been stopped")

    @property
    def summary(self) -> Data:
        return {
            "thinkProcessId": self.id,
            "name": self.name,
            "engine": self.engine,
            "status": self.status,
        }


@dataclass(eq=False)
class SessionState:
    tenant: str
    owner: str
    project: str
    profile: str
    id: str = field(default_factory=lambda: f"sess_{secrets.token_hex(16)}")
    created_at: int = field(default_factory=now_ms)
    active_at: int = field(default_factory=now_ms)
    closed: bool = False
    clients: list[ClientState] = field(default_factory=list)
    processes: dict[str, ProcessState] = field(default_factory=dict)
    metadata: Data = field(
        default_factory=lambda: {
            "titleAutoGenerated": False,
            "tags": [],
            "pinned": False,
            "allowMultipleClients": False,
        }
    )

    @property
    def roster(self) -> Data:
        return {"sessionId": self.id, "participants": [each.identity for each in self.clients]}

    @property
    def counts(self) -> Data:
        states = [each.status for each in self.workers]
        running, blocked = states.count("RUNNING"), states.count("BLOCKED")
        return {
            "sessionId": self.id,
            "running": running,
            "waiting": len(states) - running - blocked,
            "blocked": blocked,
            "total": len(states),
        }

    @property
    def workers(self) -> list[ProcessState]:
        """The processes that are counted: all but `chat` and the closed ones."""
        return [p for p in self.processes.values() if p.name != "chat" and p.status != "CLOSED"]

    @property
    def busy(self) -> bool:
        return any(process.turn.locked() for process in self.processes.values())

    def process(self, name: str) -> ProcessState:
        if name not in self.processes:
            raise RefusalError(404, f"Think-process {quote(name)} not found in session '{self.id}'")
        return self.processes[name]

    def live_process(self, name: str) -> ProcessState:
        process = self.process(name)
        process.check_alive()
        return process

    def push(self, type_: str, data: Data) -> None:
        for client in self.clients:
            client.send(type_, data)

    def set_status(self, process: ProcessState, status: str) -> None:
        before, process.status = self.counts, status
        if self.counts != before:
            self.push("process-counts", self.counts)

    def push_progress(self, process: ProcessState, kind: str, detail: Data) -> None:
        data = {
            "processId": process.id,
            "processName": process.name,
            "processTitle": process.title,
            "engine": process.engine,
            "sessionId": self.id,
            "kind": kind,
            kind.lower(): detail,
            "emittedAt": instant(),
        }
        self.push("process-progress", data)

    def push_status(self, process: ProcessState, tag: str, text: str, **more: Any) -> None:
        self.push_progress(process, "STATUS", without_nulls(tag=tag, text=text, **more))

    def append(self, process: ProcessState, role: str, content: str, **more: Any) -> None:
        """Store a chat message. The user's own is pushed only where others are listening."""
        message_id, self.active_at = record_id(), now_ms()
        message = without_nulls(
            thinkProcessId=process.id,
            processName=process.name,
            role=role,
            content=content,
            createdAt=instant(),
            **{"addressedToAgent": True, **more},
        )
        process.messages.append({"messageId": message_id, **message})
        if role != "USER" or len(self.clients) > 1:
            self.push("chat-message-appended", {"chatMessageId": message_id, **message})
