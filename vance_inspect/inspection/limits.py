"""The rules' deadlines, which the user can change for a Brain with other timeouts."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import quote

VARIABLE = "VANCE_INSPECT_DEADLINE"
_SHORTEST, _LONGEST = 0.001, 86_400

Changes = Mapping[str, float]
"""The deadlines that differ from the defaults: seconds, by name."""


def _limit(seconds: float, purpose: str) -> float:
    return field(default=seconds, metadata={"for": purpose})


@dataclass(frozen=True, slots=True)
class TimeLimits:
    """In seconds. The defaults fit the shipped Brain and clients."""

    ping: float = _limit(10, "The `pong` to a `ping`")
    request: float = _limit(30, "The answer to a request, or after the turn that it waited for")
    turn: float = _limit(120, "The next frame of a turn")
    control_ping: float = _limit(20, "The pong to a control ping, and the time between pings")
    eviction: float = _limit(40, "The Brain's close when control pongs are missing")
    lease: float = _limit(120, "The next session frame from any participant")
    tool: float = _limit(30, "The result of a client tool")
    daemon_tool: float = _limit(60, "The result of a daemon's tool")
    logout: float = _limit(5, "The Brain's close after `logout`")
    recovery: float = _limit(15, "Each step of a client's recovery from an interruption")

    @classmethod
    def of(cls, changes: Changes) -> "TimeLimits":
        valid = valid_deadlines(changes).items()
        return cls(**{name.replace("-", "_"): seconds for name, seconds in valid})


NAMES = tuple(each.name.replace("_", "-") for each in fields(TimeLimits))
_in_context: ContextVar[Changes | None] = ContextVar("deadlines", default=None)


def in_words(seconds: float) -> str:
    return f"{seconds / 60:g} minutes" if seconds > 60 and not seconds % 60 else f"{seconds:g} s"


def parse_deadlines(settings: Iterable[str]) -> Changes:
    """Each setting is `NAME=SECONDS`, or several of those with commas between."""
    changes = {}
    for setting in filter(str.strip, ",".join(settings).split(",")):
        name, _, number = setting.lower().replace("_", "-").partition("=")
        if (name := name.strip()) not in NAMES:
            raise InspectError(f"there is no deadline {quote(name)}; choose {', '.join(NAMES)}")
        try:
            changes[name] = float(number)
        except ValueError:
            changes[name] = 0
        if not _is_valid(name, changes[name]):
            wanted = f"{name}=SECONDS, from {_SHORTEST} to {_LONGEST}"
            raise InspectError(f"the deadline {quote(setting.strip())} must be {wanted}")
    return changes


def chosen_deadlines(changes: Changes | None = None) -> Changes:
    """Those of `using_deadlines`, or else of the environment, with `changes` on top."""
    if (chosen := _in_context.get()) is None:
        chosen = parse_deadlines([os.environ.get(VARIABLE, "")])
    given = parse_deadlines(f"{name}={seconds}" for name, seconds in (changes or {}).items())
    return {**chosen, **given}


def install_deadlines(changes: Changes) -> None:
    """Apply them to this process, and to the proxy and the loader that it starts."""
    if merged := chosen_deadlines(changes):
        os.environ[VARIABLE] = ",".join(f"{name}={seconds}" for name, seconds in merged.items())


@contextmanager
def using_deadlines(changes: Changes | None) -> Iterator[None]:
    """Apply them to the pipelines that this thread or task creates."""
    token = _in_context.set(chosen_deadlines(changes))
    try:
        yield
    finally:
        _in_context.reset(token)


def valid_deadlines(changes: Changes) -> Changes:
    """For changes from a recording: any that make no sense are ignored."""
    return {name: seconds for name, seconds in changes.items() if _is_valid(name, seconds)}


def _is_valid(name: str, seconds: float) -> bool:
    return name in NAMES and _SHORTEST <= seconds <= _LONGEST
