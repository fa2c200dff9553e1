"""Which connection of one run is which of the other.

Clients that run side by side may connect in either order, so connections are known by what they
do. Among those that are alike, order decides, and where one run has fewer, likeness.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter

from vance_inspect.replay.compare.pairs import Compared, Row, common

_SURE_KEYS = ("asks, behaviour, words, session, at", "profile, requests, user, asks")
"""They pair a group only if both runs have as many in it."""
_KEYS = (
    *_SURE_KEYS,
    "profile, requests, user",
    "profile, requests",
    "profile, user, status",
    "profile",
    "''",
)
"""Tried in turn, each on what the ones before have left."""
_FEATURES = ("asks", "behaviour", "words", "session", "number", "at")
"""What makes two connections likely to be the same, the weightiest first."""
_WIDTH = 1 + len(_FEATURES)
_MOST_COMPARISONS = 100_000


def pair_by_number(a: Compared, b: Compared) -> None:
    sql = "SELECT number, position FROM connections WHERE kept ORDER BY number"
    for old, new in common(a.query(sql), b.query(sql), 1):
        _pair(a, next(old)[1], b, next(new)[1])


def pair_by_work(a: Compared, b: Compared) -> None:
    if len(a.transcript.connections) == len(b.transcript.connections) == 1:
        first, second = (run.transcript.connections.rows[0].position for run in (a, b))
        _pair(a, first, b, second)
        return
    # A replay keeps the recorded numbers, as does an excerpt. Only holes show that they tell.
    numbered = _has_holes(a) or _has_holes(b)
    starts = _summarise(a), _summarise(b)
    for key in _KEYS:
        width = key.count(",") + 1
        sql = (
            f"SELECT {key}, position, {', '.join(_FEATURES)} FROM summaries"
            f" WHERE NOT peer_of(position) ORDER BY {key}, position"
        )
        for groups in common(a.query(sql), b.query(sql), width):
            old, new = (array("q", chain.from_iterable(r[width:] for r in g)) for g in groups)
            if len(old) == len(new) or key not in _SURE_KEYS:
                for x, y in _match(old, new, starts[0] - starts[1], numbered):
                    _pair(a, old[x * _WIDTH], b, new[y * _WIDTH])


def _pair(a: Compared, old: int, b: Compared, new: int) -> None:
    a.peer[old], b.peer[new] = new, old


def _has_holes(run: Compared) -> bool:
    return bool(next(run.query("SELECT max(number) != count(*) FROM connections WHERE kept"))[0])


def _summarise(run: Compared) -> int:
    """Fill the table `summaries`. Returns when the first connection began."""
    run.query(
        "CREATE TABLE IF NOT EXISTS summaries (position INTEGER PRIMARY KEY,"
        f" profile, user, status, requests, {', '.join(_FEATURES)})"
    )
    rows = run.query(
        "SELECT c.position, profile, ifnull(user, ''), ifnull(status, 0), c.number,"
        " role, by_client, repeats, kind, shape, content, session, at"
        " FROM traffic JOIN connections c ON c.number = connection_number"
        " WHERE traffic.kept ORDER BY c.position, traffic.number"
    )
    summaries = (_summary(log, traffic) for log, traffic in groupby(rows, itemgetter(slice(5))))
    run.transcript.store.insert("summaries", 5 + len(_FEATURES), summaries)
    return int(next(run.query("SELECT min(at) FROM summaries"))[0])


def _summary(log: Row, traffic: Iterable[Row]) -> Row:
    requests = asks = behaviour = words = began = 0
    bound = None
    for row in traffic:
        role, by_client, repeats, kind, shape, content, session, at = row[5:]
        began, bound = began or int(at), bound or session
        if role == "request":
            requests = hash((requests, kind))
        if by_client and role in ("handshake", "request", "notice"):
            asks = hash((asks, kind, content))
        if not repeats:  # Added up, as pushes come in any order.
            behaviour, words = behaviour + hash((kind, shape)), words + content
    return *log[:4], requests, asks, hash(behaviour), hash(words), hash(bound), log[4], began


def _match(
    old: "array[int]", new: "array[int]", lead_ms: int, numbered: bool
) -> Iterator[tuple[int, int]]:
    """Pair all of the smaller group with some of the larger, in order, by their places."""
    in_old, in_new = len(old) // _WIDTH, len(new) // _WIDTH
    scale = min(in_old, in_new) + 1

    def likeness(x: int, y: int) -> int:
        ours, theirs = (g[n * _WIDTH + 1 : (n + 1) * _WIDTH] for g, n in ((old, x), (new, y)))
        score = 0
        for name, was, now in zip(_FEATURES, ours, theirs, strict=True):
            score = score * scale + (was == now and (numbered or name != "number"))
        apart_ms = abs(ours[-1] - theirs[-1] - lead_ms)
        return score * scale * 1000 + 100_000 // (100 + apart_ms)

    if in_old >= in_new:
        return ((x, y) for y, x in enumerate(_choose(in_new, in_old, lambda y, x: likeness(x, y))))
    return enumerate(_choose(in_old, in_new, likeness))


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
    places, skipped = array("I"), spare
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
