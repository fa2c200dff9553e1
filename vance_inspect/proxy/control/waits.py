"""What the faults keep waiting right now, other than what the user must release."""

import math
from collections.abc import Iterator
from itertools import islice

from vance_inspect.protocol.text import clip
from vance_inspect.proxy.control.messages import FaultWait
from vance_inspect.proxy.core import Proxy
from vance_inspect.proxy.relay import Relay
from vance_inspect.recording.events import Handshake, Http, faults_of

_MAX_REQUESTS = 100


def waits(proxy: Proxy) -> list[FaultWait]:
    found = [wait for each in proxy.websockets.values() for wait in _frames(each.relay)]
    requests = proxy.request_faults
    for request in islice((r for r in requests.waiting.values() if not r.held), _MAX_REQUESTS):
        until = request.until if request.until < math.inf else None
        found.append(
            FaultWait(None, _request_line(request.event), request.fault, request.event.at, until)
        )
    if outage := requests.outage:
        ends = requests.outage_ends
        found.append(FaultWait(None, "every client", outage.label, ends - outage.ms, ends))
    return sorted(found, key=lambda wait: wait.since)


def _request_line(event: Handshake | Http) -> str:
    """Without the query, since the event has not been redacted."""
    if isinstance(event, Handshake):
        return "an upgrade"
    return clip(f"{event.method} /{event.url.partition('?')[0].split('/', 3)[-1]}", 200)


def _frames(relay: Relay) -> Iterator[FaultWait]:
    directions = relay.directions.values()
    for direction in directions:
        head = direction.queue[0] if direction.queue else None
        if head and head.event.fault and head.due < math.inf:
            stopped = directions if "freeze" in faults_of(head.event) else [direction]
            behind = sum(each.waiting for each in stopped) - 1
            subject, since = head.decision.subject, head.event.at
            yield FaultWait(relay.number, subject, head.event.fault, since, head.due, behind)
