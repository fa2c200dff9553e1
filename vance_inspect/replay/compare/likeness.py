"""Which connection of one run is which of the other.

Clients that run side by side may connect in either order, so connections are known by what they
do. Among those that are alike, order decides, and where one run has fewer, likeness.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from vance_inspect.replay.compare.connections import ending
from vance_inspect.replay.compare.worksheet import ConnectionPairs, groups
from vance_inspect.replay.traffic import ConnectionLog
from vance_inspect.replay.transcript import Transcript
from vance_inspect.replay.values import without_ids

_MOST_COMPARISONS = 100_000


@dataclass(slots=True, eq=False)
class _Work:
    """What a connection did, as hashes that leave out ids and times."""

    log: ConnectionLog
    requests: int = 0
    """The kinds of the client's requests, in order."""
    asks: int = 0
    """All that the client said on its own, in order."""
    behaviour: int = 0
    """The replies, the kinds of the pushes, and the close."""
    words: int = 0
    """What the pushes said, which includes the model's words."""
    session: str | None = None

    @property
    def began(self) -> float:
        return self.log.traffic[0].at


_Key = Callable[[_Work], Hashable]
_SURE_KEYS: tuple[_Key, ...] = (
    lambda work: (work.asks, work.behaviour, work.words, work.session, work.began),
    lambda work: (work.log.profile, work.log.user, work.asks),
)
"""They pair a group only if both runs have as many in it."""
_KEYS: tuple[_Key, ...] = (
    *_SURE_KEYS,
    lambda work: (work.log.profile, work.log.user, work.requests),
    lambda work: (work.log.profile, work.requests),
    lambda work: (work.log.profile, work.log.user, work.log.status),
    lambda work: work.log.profile,
    lambda work: None,
)
"""Tried in turn, each on what the ones before have left."""


def pair_by_number(a: Transcript, b: Transcript) -> ConnectionPairs:
    return {log: b.connections[n] for n, log in a.connections.items() if n in b.connections}


def pair_by_work(a: Transcript, b: Transcript) -> ConnectionPairs:
    if len(a.connections) == len(b.connections) == 1:
        return dict(zip(a.connections.values(), b.connections.values(), strict=True))
    olds, news = ([_work_of(log) for log in run.connections.values()] for run in (a, b))
    lead_ms = min(work.began for work in olds) - min(work.began for work in news)
    # A replay keeps the recorded numbers, as does an excerpt. Holes in them are the sign of that.
    numbered = any(max(run.connections) != len(run.connections) for run in (a, b))
    pairs: ConnectionPairs = {}
    for key in _KEYS:
        for was, now in groups(olds, news, key):
            if len(was) == len(now) or key not in _SURE_KEYS:
                pairs.update((old.log, new.log) for old, new in _match(was, now, lead_ms, numbered))
        taken = set(pairs.values())
        olds = [work for work in olds if work.log not in pairs]
        news = [work for work in news if work.log not in taken]
    return {log: pairs[log] for log in a.connections.values() if log in pairs}


def _work_of(log: ConnectionLog) -> _Work:
    hello = log.hello
    work = _Work(log, asks=hash((hello.name, hello.version)), behaviour=hash(ending(log)))
    for item in log.traffic:
        work.session = work.session or item.session
        if item.repeats:
            continue
        said = hash((item.kind, without_ids(item.message)))
        if item.role == "request":
            work.requests = hash((work.requests, item.kind))
        if item.role in ("request", "notice"):
            work.asks = hash((work.asks, said))
        elif item.role == "reply":
            work.behaviour += said
        else:  # Added up, as pushes come in any order.
            work.behaviour += hash(item.kind)
            work.words += said
    return work


def _match(
    olds: list[_Work], news: list[_Work], lead_ms: float, numbered: bool
) -> Iterator[tuple[_Work, _Work]]:
    """Pair all of the smaller group with some of the larger, in order."""
    scale = min(len(olds), len(news)) + 1

    def likeness(old: _Work, new: _Work) -> int:
        """Each sign outweighs all later ones together, over all pairs of the group."""
        signs = (
            old.asks == new.asks,
            old.behaviour == new.behaviour,
            old.words == new.words,
            old.session == new.session,
            numbered and old.log.number == new.log.number,
            old.began == new.began,
        )
        score = 0
        for sign in signs:
            score = score * scale + sign
        apart_ms = abs(old.began - new.began - lead_ms)
        return score * scale * 1000 + int(100_000 / (100 + apart_ms))

    if len(olds) >= len(news):
        places = _choose(len(news), len(olds), lambda new, old: likeness(olds[old], news[new]))
        return zip([olds[place] for place in places], news, strict=True)
    places = _choose(len(olds), len(news), lambda old, new: likeness(olds[old], news[new]))
    return zip(olds, [news[place] for place in places], strict=True)


def _choose(few: int, many: int, likeness: Callable[[int, int], int]) -> Iterable[int]:
    """For each of the few, its place among the many, rising, with the most likeness in all."""
    spare = many - few
    if not spare:
        return range(few)
    if few * (spare + 1) > _MOST_COMPARISONS:
        return _choose_greedily(few, many, likeness)
    best, passes = [0] * (spare + 1), bytearray()
    for own in range(few):
        for skipped in range(spare + 1):
            score = best[skipped] + likeness(own, own + skipped)
            passes.append(skipped > 0 and best[skipped - 1] >= score)
            best[skipped] = best[skipped - 1] if passes[-1] else score
    places, skipped = [], spare
    for own in reversed(range(few)):
        while passes[own * (spare + 1) + skipped]:
            skipped -= 1
        places.append(own + skipped)
    return reversed(places)


def _choose_greedily(few: int, many: int, likeness: Callable[[int, int], int]) -> Iterator[int]:
    place = 0
    for own in range(few):
        place = max(
            range(place, min(place + 4, many - few + own + 1)), key=lambda n: likeness(own, n)
        )
        yield place
        place += 1
