"""Pairing the connections, requests and pushes of two runs, in linear time."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from vance_inspect.replay.ids import GENERATED
from vance_inspect.replay.traffic import ConnectionLog, Transmission

Item = TypeVar("Item", ConnectionLog, Transmission)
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


def align_connections(
    a: Sequence[ConnectionLog], b: Sequence[ConnectionLog]
) -> Aligned[ConnectionLog]:
    """Clients that run side by side may connect in either order."""

    def requests(connection: ConnectionLog) -> Hashable:
        return connection.hello.profile, *(
            item.label for item in connection.traffic if item.role == "request"
        )

    return align(
        a,
        b,
        lambda connection: (requests(connection), connection.user),
        requests,
        lambda connection: (connection.hello.profile, connection.user, connection.status),
        lambda connection: connection.hello.profile,
        lambda connection: None,
    )


def align_requests(a: Sequence[Transmission], b: Sequence[Transmission]) -> Aligned[Transmission]:
    """By type and order; where one run has more of a type, by what they ask first."""

    def kind(item: Transmission) -> str:
        return GENERATED.sub("ID", item.label)

    surplus: dict[str, int] = defaultdict(int)
    for items, weight in ((a, 1), (b, -1)):
        for item in items:
            surplus[kind(item)] += weight

    def fingerprint(item: Transmission) -> Hashable:
        fields = _FINGERPRINT_FIELDS if surplus[kind(item)] else ()
        return kind(item), *(str(item.message.data.get(name)) for name in fields)

    return align(a, b, fingerprint, kind)
