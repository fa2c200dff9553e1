"""Counts, bytes and latencies by type and by REST route, and traffic over time."""

import math
from array import array
from collections import Counter
from dataclasses import dataclass, field

from vance_inspect.inspection.describe import label
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Comment, Frame, Http
from vance_inspect.tui.model.routes import has_failed, route_of

OTHER_TYPES, OTHER_ROUTES = "(other types)", "(other routes)"
_MAX_TYPES = 1000
_MAX_BUCKETS = 2000


@dataclass(slots=True)
class Tally:
    label: str
    place: int
    count: int = 0
    from_client: int = 0
    from_brain: int = 0
    bytes: int = 0
    failed: int = 0
    """REST calls without a response, or with a status from 400."""
    latencies: Counter[float] = field(default_factory=Counter)
    """Of the answers to this type, to three digits."""

    def percentile(self, percent: float) -> float | None:
        """By nearest rank."""
        rank = math.ceil(self.latencies.total() * percent / 100)
        for latency in sorted(self.latencies):
            if (rank := rank - self.latencies[latency]) <= 0:
                return latency
        return None


class Statistics:
    def __init__(self) -> None:
        self.tallies: list[Tally] = []
        self.places = array("H", [0])
        """By event: the place of its tally."""
        self.routes: dict[str, Tally] = {}
        """By method and route."""
        self.failed_calls = array("I")
        self._by_type: dict[object, Tally] = {}
        self._buckets: Counter[int] = Counter()
        self._bucket_ms = 10

    def add(self, entry: Entry) -> None:
        event = entry.event
        key = label(entry) if entry.type is None else (entry.channel, entry.type)
        tally = self._by_type.get(key) or self._begin(key, entry)
        self.places.append(tally.place)
        tally.count += 1
        sender = entry.sender
        tally.from_client += sender == "client"
        tally.from_brain += sender == "brain"
        if type(event) is Frame:
            tally.bytes += event.byte_count
        elif type(event) is Http:
            if event.duration_ms:
                tally.latencies[_rounded(event.duration_ms)] += 1
            self._add_call(entry.number, event)
        elif type(event) is Comment:
            return  # It may have been written days later.
        if entry.request and entry.latency_ms is not None:
            self.tallies[self.places[entry.request]].latencies[_rounded(entry.latency_ms)] += 1
        self._buckets[int(event.at // self._bucket_ms)] += 1
        while len(self._buckets) > _MAX_BUCKETS:
            self._coarsen()

    def traffic(self, columns: int) -> tuple[list[int], float]:
        """Events in each of at most `columns` equal periods, and a period's milliseconds."""
        if not self._buckets:
            return [], self._bucket_ms
        first, last = min(self._buckets), max(self._buckets)
        step = math.ceil((last - first + 1) / max(columns, 1))
        counts = [0] * ((last - first) // step + 1)
        for bucket, count in self._buckets.items():
            counts[(bucket - first) // step] += count
        return counts, step * self._bucket_ms

    def _add_call(self, number: int, call: Http) -> None:
        name = f"{clip(call.method, 10)} {route_of(call.url)}"
        if name not in self.routes and len(self.routes) >= _MAX_TYPES:
            name = OTHER_ROUTES
        tally = self.routes.setdefault(name, Tally(name, len(self.routes)))
        tally.count += 1
        if has_failed(call):
            tally.failed += 1
            self.failed_calls.append(number)
        if call.duration_ms:
            tally.latencies[_rounded(call.duration_ms)] += 1

    def _begin(self, key: object, entry: Entry) -> Tally:
        name = label(entry)
        if len(self.tallies) >= _MAX_TYPES:
            key = name = OTHER_TYPES
        if key not in self._by_type:
            self._by_type[key] = Tally(name, len(self.tallies))
            self.tallies.append(self._by_type[key])
        return self._by_type[key]

    def _coarsen(self) -> None:
        finer, self._buckets = self._buckets, Counter()
        self._bucket_ms *= 2
        for bucket, count in finer.items():
            self._buckets[bucket // 2] += count


def _rounded(ms: float) -> float:
    return float(f"{ms:.3g}")
