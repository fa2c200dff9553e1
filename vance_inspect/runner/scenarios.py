"""Which faults a drill plants, and where."""

import fnmatch
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import quote
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.runner.places import Places

_FAULTS_AT = {
    "login": ("cut", "outage", "503"),
    "upgrade": ("cut", "503"),
    "bind": ("cut", "503"),
    "registration": ("cut", "503"),
    "steer": ("cut", "503"),
    "first chunk": ("cut", "outage"),
    "tool call": ("cut", "outage"),
    "tool result": ("cut",),
    "steer reply": ("cut", "outage"),
    "transfer": ("cut", "outage"),
}
_AFTER_A_CUT = {
    "cut, then 401": ("upgrade", "401"),
    "cut, then failed bind": ("bind", "503"),
    "cut, then failed registration": ("registration", "503"),
}
_SLOW = {
    "freeze": ("freeze", "70000"),  # The Brain evicts a silent client within 60 s.
    "long outage": ("outage", "60000"),
}
_MIDWAY = ("first chunk", "steer reply", "steer", "registration", "bind")
"""The faults that name no place strike the first of these that the run has."""

_SHORTEST_OUTAGE_SECONDS, _LONGEST_OUTAGE_SECONDS = 3, 30

NAMES = (
    *(f"{fault} at {place}" for place, faults in _FAULTS_AT.items() for fault in faults),
    *_AFTER_A_CUT,
    *_SLOW,
)


@dataclass(frozen=True, slots=True)
class Scenario:
    """The faults of one run."""

    name: str
    faults: tuple[Fault, ...]

    @property
    def seconds(self) -> float:
        """How long its faults last."""
        return sum(each.ms for each in self.faults if each.action in ("outage", "freeze")) / 1000


def choose(patterns: Sequence[str], *, slow: bool) -> dict[str, set[str]]:
    """The names that each pattern matches. With no pattern, `*` stands for all."""
    return {pattern: _matching(pattern, slow=slow) for pattern in patterns or ["*"]}


def _matching(typed: str, *, slow: bool) -> set[str]:
    """A pattern is a whole name, or else a part of a name. It may have wildcards."""
    pattern = " ".join(typed.lower().split())
    if pattern in NAMES:
        return {pattern}
    if not (names := set(fnmatch.filter(NAMES, f"*{pattern}*"))):
        raise InspectError(f"no fault is named {quote(typed)}; there are: {'; '.join(NAMES)}")
    return names if slow else names.difference(_SLOW) or names


def scenarios(places: Places) -> Iterator[Scenario]:
    """Every scenario that is possible with the places of the clean run."""
    for name, place in places.by_name.items():
        # An outage outlasts the turn, so that the client has to fetch the answer.
        seconds = math.ceil(1.5 * place.turn_left_ms / 1000) + 1
        seconds = min(max(seconds, _SHORTEST_OUTAGE_SECONDS), _LONGEST_OUTAGE_SECONDS)
        faults = {
            "cut": Fault("cut", places.first(name)),
            "outage": Fault("outage", places.first(name), str(seconds * 1000)),
            "503": Fault("fail", places.first(name), "503"),
        }
        yield from (Scenario(f"{kind} at {name}", (faults[kind],)) for kind in _FAULTS_AT[name])
    if midway := next((name for name in _MIDWAY if name in places.by_name), None):
        cut = Fault("cut", places.first(midway))
        for name, (step, code) in _AFTER_A_CUT.items():
            if places.by_name[midway].counts[step]:
                yield Scenario(name, (cut, Fault("fail", places.next_after(step, midway), code)))
        for name, (action, ms) in _SLOW.items():
            yield Scenario(name, (Fault(action, places.first(midway), ms),))
