"""Reading back a HAR that `export` wrote, as the same events that were exported.

The extension of an entry or message is the event's line in a recording, less what the HAR has in
its own fields, plus its `position` among all events. Those of the log are all the other lines.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import orjson

from vance_inspect.errors import InspectError
from vance_inspect.recording.events import Event, Gap
from vance_inspect.recording.format import from_record
from vance_inspect.recording.har.model import EXTENSION, HarEntry, HarResponse, Log
from vance_inspect.recording.har.parsing import validated
from vance_inspect.recording.messages import TEXT
from vance_inspect.recording.reader import check_version


def restore(log: Log, name: str) -> Iterator[Event]:
    assert log.extension is not None
    check_version(log.extension, name)
    try:
        # Through JSON text, to refuse what the line of a recording could not hold.
        records = [orjson.loads(orjson.dumps(record)) for record in _records(log)]
        records.sort(key=itemgetter("position"))
        placed = [(record["position"], from_record(record)) for record in records]
    except (KeyError, TypeError, ValueError) as error:
        raise InspectError(
            f"{name} was changed since it was exported, and its {EXTENSION} keys no longer fit "
            f"({error}). Remove log.{EXTENSION} to read it as any other HAR"
        ) from None
    connections = sorted({event.connection for _, event in placed if event and event.connection})
    expected = 0
    for position, event in placed:
        if position != expected:  # Someone has deleted entries or messages.
            yield from map(Gap, connections)
        expected = position + 1
        if event is not None:
            yield event


def _records(log: Log) -> Iterator[dict[str, Any]]:
    yield from (log.extension or {})["events"]
    for index, written in enumerate(log.entries):
        entry = validated(HarEntry, written, f"log.entries.{index}")
        if entry.extension != {}:  # Empty where an excerpt lacks the handshake.
            yield _exchange(entry) | (entry.extension or {})
        for message in filter(None, entry.messages or ()):
            content = "text" if message.opcode == TEXT else "base64"
            sender = "client" if message.type == "send" else "brain"
            yield {"kind": "frame", "from": sender, content: message.data} | (
                message.extension or {}
            )


def _exchange(entry: HarEntry) -> dict[str, Any]:
    request, response = entry.request, entry.response or HarResponse()
    body = response.content and response.content.text
    return {
        "method": request.method,
        "url": request.url,
        "status": response.status or None,
        "requestHeaders": request.headers,
        "responseHeaders": response.headers,
        "requestBody": request.post_data and request.post_data.text,
        "responseBody": body,
        "body": body,
        "error": response.error,
    }
