"""Pairs each connection of run A with one of run B.

Concurrent clients may connect in either order, so connections are grouped by what they did. A
group is paired in order. If one run has fewer in it, the most similar ones of the other are chosen.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from vance_inspect.replay.compare.connections import ending
from vance_inspect.replay.compare.worksheet import ConnectionPairs, groups
from vance_inspect.replay.traffic import ConnectionLog
from vance_inspect.replay.transcript import Transcript
from vance_inspect.replay.values import without_ids

_MAX_COMPARISONS = 100_000


@dataclass(slots=True, eq=False)
class _Fingerprint:
    """What a connection did, as hashes that leave out ids and times."""

    log: ConnectionLog
    requests: int = 0
    """The kinds of the client's requests, in order."""
    sent: int = 0
    """The client's requests and notices, in order."""
    behaviour: int = 0
    """The replies, the kinds of the pushes, and the close."""
    content: int = 0
    """The values of the pushes, which include the model's text."""
    session: str | None = None

    @property
    def began(self) -> float:
        return self.log.traffic[0].at


_Key = Callable[[_Fingerprint], Hashable]
_SURE_KEYS: tuple[_Key, ...] = (
    lambda each: (each.sent, each.behaviour, each.content, each.session, each.began),
    lambda each: (each.log.profile, each.log.user, each.sent),
)
"""They pair a group only if both runs have as many in it."""
_KEYS: tuple[_Key, ...] = (
    *_SURE_KEYS,
    lambda each: (each.log.profile, each.log.user, each.requests),
    lambda each: (each.log.profile, each.requests),
    lambda each: (each.log.profile, each.log.user, each.log.status),
    lambda each: each.log.profile,
    lambda each: None,
)
"""Tried in turn, each on what the ones before have left."""


def pair_by_number(a: Transcript, b: Transcript) -> ConnectionPairs:
    return {log: b.connections[n] for n, log in a.connections.items() if n in b.connections}


def pair_by_content(a: Transcript, b: Transcript) -> ConnectionPairs:
    if len(a.connections) == len(b.connections) == 1:
        return dict(zip(a.connections.values(), b.connections.values(), strict=True))
    olds, news = ([_fingerprint(log) for log in run.connections.values()] for run in (a, b))
    lead_ms = min(each.began for each in olds) - min(each.began for each in news)
    # A replay keeps the recorded numbers, as does an excerpt. Gaps in the numbers show that.
    numbered = any(max(run.connections) != len(run.connections) for run in (a, b))
    pairs: ConnectionPairs = {}
    for key in _KEYS:
        for was, now in groups(olds, news, key):
            if len(was) == len(now) or key not in _SURE_KEYS:
                pairs.update((old.log, new.log) for old, new in _match(was, now, lead_ms, numbered))
        taken = set(pairs.values())
        olds = [each for each in olds if each.log not in pairs]
        news = [each for each in news if each.log not in taken]
    return {log: pairs[log] for log in a.connections.values() if log in pairs}


def _fingerprint(log: ConnectionLog) -> _Fingerprint:
    hello = log.hello
    result = _Fingerprint(log, sent=hash((hello.name, hello.version)), behaviour=hash(ending(log)))
    for item in log.traffic:
        result.session = result.session or item.session
        if item.repeats:
            continue
        values = hash((item.kind, without_ids(item.message)))
        if item.role == "request":
            result.requests = hash((result.requests, item.kind))
        if item.role in ("request", "notice"):
            result.sent = hash((result.sent, values))
        elif item.role == "reply":
            result.behaviour += values
        else:  # Added up, as pushes come in any order.
            result.behaviour += hash(item.kind)
            result.content += values
    return result


def _match(
    olds: list[_Fingerprint], news: list[_Fingerprint], lead_ms: float, numbered: bool
) -> Iterator[tuple[_Fingerprint, _Fingerprint]]:
    """Pair all of the smaller group with some of the larger, in order."""
    scale = min(len(olds), len(news)) + 1

    def similarity(old: _Fingerprint, new: _Fingerprint) -> int:
        """Each test outweighs all later ones together, over all pairs of the group."""
        tests = (
            old.sent == new.sent,
            old.behaviour == new.behaviour,
            old.content == new.content,
            old.session == new.session,
            numbered and old.log.number == new.log.number,
            old.began == new.began,
        )
        score = 0
        for passed in tests:
            score = score * scale + passed
        apart_ms = abs(old.began - new.began - lead_ms)
        return score * scale * 1000 + int(100_000 / (100 + apart_ms))

    if len(olds) >= len(news):
        places = _choose(len(news), len(olds), lambda new, old: similarity(olds[old], news[new]))
        return zip([olds[place] for place in places], news, strict=True)
    places = _choose(len(olds), len(news), lambda old, new: similarity(olds[old], news[new]))
    return zip(olds, [news[place] for place in places], strict=True)


def _choose(few: int, many: int, similarity: Callable[[int, int], int]) -> Iterable[int]:
    """Choose `few` of `many` places, in rising order, with the highest total similarity.

    By dynamic programming over how many places have been skipped so far.
    """
    spare = many - few
    if not spare:
        return range(few)
    if few * (spare + 1) > _MAX_COMPARISONS:
        return _choose_greedily(few, many, similarity)
    best, passes = [0] * (spare + 1), bytearray()
    for own in range(few):
        for skipped in range(spare + 1):
            score = best[skipped] + similarity(own, own + skipped)
            passes.append(skipped > 0 and best[skipped - 1] >= score)
            best[skipped] = best[skipped - 1] if passes[-1] else score
    places, skipped = [], spare
    for own in reversed(range(few)):
        while passes[own * (spare + 1) + skipped]:
            skipped -= 1
        places.append(own + skipped)
    return reversed(places)


def _choose_greedily(few: int, many: int, similarity: Callable[[int, int], int]) -> Iterator[int]:
    place = 0
    for own in range(few):
        place = max(
            range(place, min(place + 4, many - few + own + 1)), key=lambda n: similarity(own, n)
        )
        yield place
        place += 1
