"""The states, moments and races in which probes are sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from vance_inspect.explore.builder import GUEST, PlanBuilder
from vance_inspect.explore.payloads import TOOL, sample_id
from vance_inspect.explore.probes import Probe
from vance_inspect.protocol.compose import register_tools
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.text import quote
from vance_inspect.protocol.traits import Trait
from vance_inspect.replay.plan import Moment, Pause

WORKER = "explore-worker"
MomentName = Literal["steer", "call", "output", "tool"]
MOMENTS: dict[MomentName, str] = {
    "call": "in the model call of",
    "output": "during the output of",
    "tool": "in the tool call of",
    "steer": "right behind",
}
CALL_SECONDS = 0.75
"""So far into a turn, the model should have been called."""
_TOOL_SECONDS = 2
"""A tool call is answered so late, so that probes arrive while it is open."""


@dataclass(frozen=True)
class State:
    name: str
    enter: Callable[[PlanBuilder], int]
    """Returns the connection for the probes."""
    process: str | None = None
    """The probes name this process."""
    needs_guest: bool = False
    ends_session: bool = False
    """Then nothing should change it any more, and all probes can share it."""

    def build(self, plan: PlanBuilder, probes: Sequence[Probe]) -> None:
        connection = self.enter(plan)
        for probe in probes:
            plan.test(connection, probe)


@dataclass(frozen=True)
class DuringTurn:
    prompt: str
    moment: MomentName
    calls_tool: bool = False

    @property
    def name(self) -> str:
        return f"{MOMENTS[self.moment]} {quote(self.prompt)}"

    def build(self, plan: PlanBuilder, probes: Sequence[Probe]) -> None:
        connection, toolkit = bound(plan), plan.toolkit
        if self.calls_tool:
            tools = register_tools({TOOL: "Returns its parameters."})["data"]
            plan.set_up(connection, toolkit.request("registers-tools", **tools))
            plan.answer_tool_after(_TOOL_SECONDS if self.moment == "tool" else 0)
        for probe in probes:
            plan.prepare(connection, probe)
        prompt = toolkit.request("starts-turn").having(Kind.PROMPT, self.prompt)
        if not probes:
            plan.set_up(connection, prompt)
            return
        steer = plan.send(connection, prompt)
        if self.moment == "call":
            plan.wait(connection, steer, Pause(CALL_SECONDS))
        elif self.moment != "steer":
            plan.wait(connection, steer, Moment(steer, self.moment))
        steps = [steer]
        for probe in probes:
            steps.append(plan.send_tested(connection, probe))
            if not probe.has("ends-session"):  # No frame may follow that.
                steps.append(plan.ping(connection))
        for step in steps:
            plan.await_reply(connection, step)
        plan.read_back(connection, probes[-1])


@dataclass(frozen=True)
class Race:
    name: str
    enter: Callable[[PlanBuilder], tuple[int, int]]
    """Returns the connections for the two probes."""
    needs_guest: bool = False

    def build(self, plan: PlanBuilder, probes: Sequence[Probe]) -> None:
        pairs = list(zip(self.enter(plan), probes, strict=True))
        for probe in dict.fromkeys(probes):
            plan.prepare(pairs[0][0], probe)
        steps = [(connection, plan.send_tested(connection, probe)) for connection, probe in pairs]
        for connection, step in steps:
            plan.await_answer(connection, step)
        plan.read_back(*pairs[-1])


Scene = State | DuringTurn | Race


def bound(plan: PlanBuilder) -> int:
    connection = plan.connect()
    plan.set_up(connection, plan.toolkit.request("creates-session"))
    return connection


def _after(*traits: Trait, process: str | None = None) -> Callable[[PlanBuilder], int]:
    def enter(plan: PlanBuilder) -> int:
        connection = bound(plan)
        for trait in traits:
            request = plan.toolkit.request(trait)
            plan.set_up(connection, request.having(Kind.PROCESS, process) if process else request)
        return connection

    return enter


def _beside(first: Callable[[PlanBuilder], int]) -> Callable[[PlanBuilder], int]:
    def enter(plan: PlanBuilder) -> int:
        first(plan)
        return plan.connect()

    return enter


def _after_takeover(plan: PlanBuilder) -> int:
    connection, resume = _beside(bound)(plan), plan.toolkit.resume
    plan.set_up(connection, replace(resume, data=resume.data | {"takeover": True}))
    return connection


def _after_refusal(plan: PlanBuilder) -> int:
    connection = plan.connect()
    refused = plan.toolkit.resume.having(Kind.ID, sample_id("no session"))
    plan.await_answer(connection, plan.send(connection, refused))
    plan.expect_unbound(connection)
    return connection


def _shared(plan: PlanBuilder) -> tuple[int, int]:
    """The owner's connection, and the guest's."""
    owner = bound(plan)
    plan.set_up(owner, plan.toolkit.request("updates-session", allowMultipleClients=True))
    guest = plan.connect(GUEST)
    plan.set_up(guest, plan.toolkit.resume)
    return owner, guest


def _left_behind(leaver: int, trait: Trait) -> Callable[[PlanBuilder], int]:
    """In a shared session, the owner (0) or the guest (1) sends that. The other goes on."""

    def enter(plan: PlanBuilder) -> int:
        connections = _shared(plan)
        plan.set_up(connections[leaver], plan.toolkit.request(trait))
        return connections[1 - leaver]

    return enter


def _stranger(plan: PlanBuilder) -> int:
    bound(plan)
    return plan.connect(GUEST)


def _two_beside_a_free_session(plan: PlanBuilder) -> tuple[int, int]:
    return _after("unbinds")(plan), plan.connect()


def _one_connection(plan: PlanBuilder) -> tuple[int, int]:
    connection = bound(plan)
    return connection, connection


UNBOUND = State("unbound", PlanBuilder.connect)
BOUND = State("bound", bound)
AFTER_UNBIND = State("after an unbind", _after("unbinds"))
AS_GUEST = State("as a guest", lambda plan: _shared(plan)[1], needs_guest=True)


def states(chat: str) -> list[State]:
    """`chat` is the process that every session has."""
    return [
        UNBOUND,
        BOUND,
        AFTER_UNBIND,
        State("after a logout", _beside(_after("ends-session")), ends_session=True),
        State("after a stop", _after("stops-process", process=chat), chat),
        State("after a pause", _after("pauses-process", process=chat), chat),
        State("beside a worker", _after("creates-process", process=WORKER), WORKER),
        State(
            "after a worker's stop",
            _after("creates-process", "stops-process", process=WORKER),
            WORKER,
        ),
        State("after a takeover", _after_takeover),
        State("beside a bound connection", _beside(bound)),
        State("after a refused bind", _after_refusal),
        AS_GUEST,
        State("as a guest who is not invited", _stranger, needs_guest=True),
        State(
            "after the owner's logout",
            _left_behind(0, "ends-session"),
            needs_guest=True,
            ends_session=True,
        ),
        State("after the owner's unbind", _left_behind(0, "unbinds"), needs_guest=True),
        State(
            "after a guest's logout",
            _left_behind(1, "ends-session"),
            needs_guest=True,
            ends_session=True,
        ),
    ]


TWO_BINDS = Race("from two connections at once", _two_beside_a_free_session)
RACES_IN_A_SESSION = (
    Race("back to back", _one_connection),
    Race("from owner and guest at once", _shared, needs_guest=True),
)
