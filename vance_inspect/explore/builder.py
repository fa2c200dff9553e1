"""Writes a Plan, step by step, and remembers which probe each step sends."""

from dataclasses import dataclass, field
from itertools import count

from vance_inspect.explore.mutations import MISSING
from vance_inspect.explore.payloads import NEW_PROCESS, SESSION, TOOL, sample_id
from vance_inspect.explore.probes import Probe, to_text
from vance_inspect.explore.toolkit import Toolkit
from vance_inspect.inspection.limits import TimeLimits, chosen_deadlines
from vance_inspect.protocol.catalog import types_with
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.traits import Trait
from vance_inspect.replay.plan import (
    Closed,
    Connect,
    Plan,
    Push,
    Reply,
    Send,
    Step,
    ToolCall,
    Wait,
)
from vance_inspect.replay.traffic import TURN_END

GUEST = "guest"
"""The key of the second user's credentials."""
_READ_BACK: dict[Trait, tuple[Trait, ...]] = {
    "lists-processes": (
        "binds",
        "creates-process",
        "stops-process",
        "pauses-process",
        "resumes-process",
        "starts-turn",
    ),
    "lists-sessions": ("updates-session",),
}
"""By read: the requests whose work it shows."""
SPARE_SECONDS = 1
"""A plan waits so much longer than the rules do."""
_CLOSE_SECONDS = 2
"""Through another pod, a logout does not close the socket."""


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    probes: dict[int, Probe]
    """By step, with those that set the scene and read back."""
    tested: frozenset[int]
    """The steps of the case's own probes."""
    setup: frozenset[int]
    """The steps that must succeed for the scene to be what it should."""

    @property
    def has_turn(self) -> bool:
        """Whether a request waits for a turn's end."""
        return any(probe.prompts and probe.has("starts-turn") for probe in self.probes.values())


@dataclass
class PlanBuilder:
    toolkit: Toolkit
    profile: str
    _steps: list[Step] = field(default_factory=list)
    _calls: list[ToolCall] = field(default_factory=list)
    _probes: dict[int, Probe] = field(default_factory=dict)
    _tested: set[int] = field(default_factory=set)
    _setup: set[int] = field(default_factory=set)
    _sessions: dict[int, str | None] = field(default_factory=dict)
    """By connection: the session that it should be bound to by now."""
    _numbers: "count[int]" = field(default_factory=lambda: count(1))

    def finish(self) -> Experiment:
        plan = Plan(self._steps, self._calls, project=self.toolkit.known.project)
        return Experiment(plan, self._probes, frozenset(self._tested), frozenset(self._setup))

    def connect(self, user: str | None = None) -> int:
        connection = len(self._sessions) + 1
        self._sessions[connection] = None
        self._steps.append(Step(next(self._numbers), connection, Connect(user, self.profile)))
        return connection

    def answer_tool_after(self, seconds: float) -> None:
        self._calls.append(ToolCall(next(self._numbers), TOOL, {"echo": "Hello"}, seconds))

    def set_up(self, connection: int, probe: Probe) -> None:
        self._setup.add(step := self.send(connection, probe, self.toolkit.sample_reply(probe)))
        self.await_answer(connection, step)

    def test(self, connection: int, probe: Probe) -> None:
        """Send a probe, wait for what comes of it, and read back what it may have changed."""
        self.prepare(connection, probe)
        if self._sessions[connection] and not self._was_read(probe):
            self.read_back(connection, probe)
        step = self.send_tested(connection, probe)
        self.await_answer(connection, step)
        if probe.prompts and not probe.has("starts-turn") and not probe.flaw:
            self._await_turn(connection, step)
        self.read_back(connection, probe)

    def prepare(self, connection: int, probe: Probe) -> None:
        """Send the requests that make what the probe names."""
        if probe.has("needs-subscription"):
            self.send(connection, self.toolkit.subscription(probe.channel))
        for name, source in self.toolkit.sources.items():
            if sample_id(name) in probe.values(Kind.ID) and not source.has("binds"):
                self.prepare(connection, source)
                self.set_up(connection, source)

    def read_back(self, connection: int, probe: Probe) -> None:
        for read, writes in _READ_BACK.items():
            if probe.has(*writes):
                self.await_answer(
                    connection, self.send(connection, self.toolkit.full_request(read))
                )

    def send_tested(self, connection: int, probe: Probe) -> int:
        self._tested.add(step := self.send(connection, probe))
        return step

    def send(self, connection: int, probe: Probe, sample: dict[str, str] | None = None) -> int:
        """The next step does not wait for it."""
        step, session = next(self._numbers), self._sessions[connection]
        text = probe.text if probe.text is not None else _frame(probe, session)
        if isinstance(text, str):
            text = text.replace('"{id}"', f'"e{step}"').replace(NEW_PROCESS, f"explore-{step}")
        if probe.has("binds") and not session:
            is_first = sample is not None or SESSION in probe.values(Kind.ID)
            session = self._sessions[connection] = SESSION if is_first else sample_id(str(step))
            sample = (sample or {}) | {"sessionId": session}
        elif probe.has("unbinds", "ends-session"):
            self._sessions[connection] = None
        self._steps.append(Step(step, connection, Send(text, deliberate=True, reply=sample)))
        self._probes[step] = probe
        return step

    def await_answer(self, connection: int, step: int) -> None:
        """Where none is due, a ping behind the frame shows when the Brain has read it."""
        probe = self._probes[step]
        if probe.has("ends-session"):
            self.wait(connection, step, Closed(connection, _CLOSE_SECONDS))
        elif probe.row.reply and probe.text is None:
            self.wait(connection, step, Reply(step))
        else:
            self.await_answer(connection, self.ping(connection))

    def await_reply(self, connection: int, step: int) -> None:
        if self._probes[step].row.reply:
            self.wait(connection, step, Reply(step))

    def expect_unbound(self, connection: int) -> None:
        self._sessions[connection] = None

    def ping(self, connection: int) -> int:
        return self.send(connection, self.toolkit.request("keep-alive"))

    def wait(self, connection: int, step: int, wait: Wait) -> None:
        """Shrinking keeps the wait for as long as it keeps `step`."""
        self._steps.append(Step(next(self._numbers), connection, None, (wait,), part_of=step))

    def _await_turn(self, connection: int, step: int) -> None:
        """For a prompt whose reply comes at once: until the rules would miss its turn."""
        seconds = TimeLimits.of(chosen_deadlines()).request + SPARE_SECONDS
        self.wait(connection, step, Push(types_with("reports-progress")[0], TURN_END, seconds))

    def _was_read(self, probe: Probe) -> bool:
        """Whether the last frame read what the probe may change, so that a change will show."""
        last = next(reversed(self._probes.values()))
        return any(last.has(read) and probe.has(*writes) for read, writes in _READ_BACK.items())


def _frame(probe: Probe, session: str | None) -> str:
    payload = {"id": "{id}"} if probe.row.reply else {}
    payload |= {"type": probe.row.name} | ({} if probe.data is MISSING else {"data": probe.data})
    bound = {"sessionId": session} if session and probe.channel == "session" else {}
    return to_text({"channel": probe.channel, **bound, "payload": payload})
