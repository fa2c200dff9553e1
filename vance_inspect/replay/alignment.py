"""Pairing the connections, requests and pushes of two runs, in linear time."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from vance_inspect.replay.ids import GENERATED
from vance_inspect.replay.steps import Line, Step

Item = TypeVar("Item", Line, Step)
_FINGERPRINT_FIELDS = ("processName", "name", "content", "path", "projectId", "takeover", "command")


@dataclass(slots=True)
class Aligned(Generic[Item]):
    pairs: list[tuple[Item, Item]]
    only_a: list[Item]
    only_b: list[Item]


def align(a: Sequence[Item], b: Sequence[Item], *keys: Callable[[Item], Hashable]) -> Aligned[Item]:
    """Pair items with equal keys in their order, by each key in turn: give the strictest first."""
    partners: dict[Item, Item] = {}
    only_b = list(b)
    for key in keys:
        waiting: dict[Hashable, deque[Item]] = defaultdict(deque)
        for item in only_b:
            waiting[key(item)].append(item)
        for item in a:
            if item not in partners and (candidates := waiting.get(key(item))):
                partners[item] = candidates.popleft()
        taken = set(partners.values())
        only_b = [item for item in only_b if item not in taken]
    pairs = [(item, partners[item]) for item in a if item in partners]
    return Aligned(pairs, [item for item in a if item not in partners], only_b)


def align_lines(a: Sequence[Line], b: Sequence[Line]) -> Aligned[Line]:
    """Clients that run side by side may connect in either order."""

    def requests(line: Line) -> Hashable:
        return line.hello.profile, *(step.label for step in line.steps if step.role == "request")

    return align(
        a,
        b,
        lambda line: (requests(line), line.user),
        requests,
        lambda line: (line.hello.profile, line.user, line.status),
        lambda line: line.hello.profile,
        lambda line: None,
    )


def align_requests(a: Sequence[Step], b: Sequence[Step]) -> Aligned[Step]:
    """By type and order; where one run has more of a type, by what they ask first."""

    def kind(step: Step) -> str:
        return GENERATED.sub("ID", step.label)

    surplus: dict[str, int] = defaultdict(int)
    for steps, weight in ((a, 1), (b, -1)):
        for step in steps:
            surplus[kind(step)] += weight

    def fingerprint(step: Step) -> Hashable:
        fields = _FINGERPRINT_FIELDS if surplus[kind(step)] else ()
        return kind(step), *(str(step.message.data.get(name)) for name in fields)

    return align(a, b, fingerprint, kind)
