"""Putting a HAR's entries and frames on one clock.

An entry's start is a date, which some tools write as local time without its zone. A frame's time
is a number, which some count from their own start.
"""

import math
from datetime import UTC, timedelta
from email.utils import mktime_tz, parsedate_tz
from statistics import median_low

from vance_inspect.protocol.handshake import read_hello
from vance_inspect.recording.har.model import HarEntry, HarMessage

_YEAR_2001 = 1e12
"""In Unix milliseconds. An earlier time counts from some other beginning."""
_ZONE_STEP, _WIDEST_ZONE = 15 * 60_000, 14 * 3_600_000
_HANDSHAKE_MS = 10_000
"""A socket's first frame comes within this time of its start."""
_LONGEST_UPTIME = 1e8
"""Three years, in seconds."""


def start_of(entry: HarEntry) -> float:
    """Unix milliseconds; without a zone, as if in UTC."""
    started = entry.started_date_time
    return round((started if started.tzinfo else started.replace(tzinfo=UTC)).timestamp() * 1000, 3)


def align(entries: list[HarEntry]) -> bool:
    """Correct the times in place. False if a zone is missing and cannot be inferred."""
    zone_is_known = _find_zone(entries)
    relative = [
        (entry, timed)
        for entry in entries
        if (timed := _timed(entry)) and max(each.time for each in timed) < _YEAR_2001
    ]
    for entry, timed in relative:
        if _in_milliseconds(entry, [each.time / 1000 for each in timed]):
            for each in timed:
                each.time /= 1000
    # No frame comes before its socket's start. Sockets on one clock keep their order among them.
    offsets = [start_of(entry) - timed[0].time for entry, timed in relative]
    common = max(offsets, default=0)
    for (_, timed), own in zip(relative, offsets, strict=True):
        for each in timed:
            each.time = round(each.time + (common if common - own < _HANDSHAKE_MS else own), 3)
    return zone_is_known


def _timed(entry: HarEntry) -> list[HarMessage]:
    return [each for each in entry.messages or () if each and each.time]


def _find_zone(entries: list[HarEntry]) -> bool:
    """Shift local times to UTC, by the first frames or a Date header. False without either."""
    zoneless = [entry for entry in entries if entry.started_date_time.tzinfo is None]
    firsts = ((entry, timed[0].time) for entry in zoneless or entries if (timed := _timed(entry)))
    errors = [first - start_of(entry) for entry, first in firsts if first >= _YEAR_2001]
    errors = errors or [date - start_of(e) for e in zoneless if (date := _date_header(e))]
    if errors:
        shift = round(median_low(errors) / _ZONE_STEP) * _ZONE_STEP
    else:  # At least no token that the Brain accepted may seem to have expired.
        shift = int((min([1, *map(_token_time_left, zoneless)]) - 1) // _ZONE_STEP) * _ZONE_STEP
    if abs(shift) > _WIDEST_ZONE:
        return not zoneless
    # Local time may also be marked as UTC by mistake; then every socket is off by that much.
    if zoneless or all(abs(error - shift) < _HANDSHAKE_MS for error in errors):
        for entry in zoneless or entries:
            entry.started_date_time += timedelta(milliseconds=shift)
    return bool(errors) or not zoneless


def _token_time_left(entry: HarEntry) -> float:
    expiry = read_hello(entry.request.url, entry.request.headers).expires_at
    return expiry - start_of(entry) if expiry and _timed(entry) else math.inf


def _date_header(entry: HarEntry) -> float | None:
    headers = entry.response.headers if entry.response else []
    date = next((parsedate_tz(value) for name, value in headers if name.lower() == "date"), None)
    return mktime_tz(date) * 1000.0 if date and 1970 < date[0] < 9000 else None


def _in_milliseconds(entry: HarEntry, written: list[float]) -> bool:
    """Whether times that count from a tool's start are in milliseconds, not in seconds."""
    span, lasted = max(written) - min(written), entry.time or 0
    return (
        max(written) > _LONGEST_UPTIME
        or (len(set(written)) > 2 and all(time.is_integer() for time in written))
        or (lasted >= 1000 and span <= lasted < (span - 60) * 100)
    )
