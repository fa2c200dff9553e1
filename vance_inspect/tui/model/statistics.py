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


@dataclass(slots=True, eq=False)
class Tally:
    label: str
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
        self.types: dict[str, Tally] = {}
        self.by_event = [Tally("")]
        self.routes: dict[str, Tally] = {}
        """By method and route."""
        self.failed_calls = array("I")
        self._buckets: Counter[int] = Counter()
        self._bucket_ms = 10

    def add(self, entry: Entry) -> None:
        event = entry.event
        tally = _tally(self.types, label(entry), OTHER_TYPES)
        self.by_event.append(tally)
        tally.count += 1
        tally.from_client += entry.sender == "client"
        tally.from_brain += entry.sender == "brain"
        if type(event) is Frame:
            tally.bytes += event.byte_count
        elif type(event) is Http:
            if event.duration_ms:
                tally.latencies[_rounded(event.duration_ms)] += 1
            self._add_call(entry.number, event)
        elif type(event) is Comment:
            return  # It may have been written days later.
        if entry.request and entry.latency_ms is not None:
            self.by_event[entry.request].latencies[_rounded(entry.latency_ms)] += 1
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
        tally = _tally(self.routes, f"{clip(call.method, 10)} {route_of(call.url)}", OTHER_ROUTES)
        tally.count += 1
        if has_failed(call):
            tally.failed += 1
            self.failed_calls.append(number)
        if call.duration_ms:
            tally.latencies[_rounded(call.duration_ms)] += 1

    def _coarsen(self) -> None:
        finer, self._buckets = self._buckets, Counter()
        self._bucket_ms *= 2
        for bucket, count in finer.items():
            self._buckets[bucket // 2] += count


def _tally(tallies: dict[str, Tally], name: str, overflow: str) -> Tally:
    if name not in tallies:
        name = name if len(tallies) < _MAX_TYPES else overflow
        tallies.setdefault(name, Tally(name))
    return tallies[name]


def _rounded(ms: float) -> float:
    return float(f"{ms:.3g}")
