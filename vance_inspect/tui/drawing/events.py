"""One event in the detail pane, in each of its three views."""

from base64 import b64decode
from datetime import datetime
from itertools import islice

from rich.text import Text

from vance_inspect.inspection.describe import label, route, summary
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol import closes, jsontext
from vance_inspect.protocol.blocks import MESSAGES_ENDPOINT, find_blocks, find_blocks_anywhere
from vance_inspect.protocol.envelope import decode
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.protocol.text import byte_size, clip, duration, quote
from vance_inspect.recording.events import LOST, Close, Comment, Frame, Handshake, Headers, Http
from vance_inspect.recording.format import to_record
from vance_inspect.tui.drawing.blocks import draw_blocks
from vance_inspect.tui.drawing.findings import draw_finding, draw_interruption
from vance_inspect.tui.drawing.jsonview import draw_json, is_json
from vance_inspect.tui.drawing.lines import (
    PARTIES,
    Drawing,
    Hint,
    facts,
    heading,
    in_time,
    indented,
    line,
    link,
    prose,
)
from vance_inspect.tui.model.index import MAX_PARSED, Index
from vance_inspect.tui.model.routes import has_failed
from vance_inspect.tui.model.rows import Rows

_ACTIONS = {
    "injected": "Sent by the proxy, not by a peer.",
    "edited": "Edited by you; what arrived is at the end.",
    "dropped": "Dropped by you: it was never delivered.",
    "withheld": "The reply to a frame that you injected. It was not forwarded.",
}
_MAX_LISTS = 50
"""Of blocks, in one webhook."""
_MAX_HEX_BYTES = 64 << 10


def clock_time(at: float) -> str:
    return datetime.fromtimestamp(at / 1000).strftime("%H:%M:%S.%f")[:-3]


def exact_text(entry: Entry) -> str:
    """A text frame as it was sent; any other event as it is recorded."""
    event = entry.event
    if isinstance(event, Frame) and event.text is not None:
        return event.text
    return jsontext.dumps(to_record(event))


def draw_overview(index: Index, entry: Entry) -> Drawing:
    yield from _context(index, entry)
    for finding in entry.findings:
        yield from draw_finding(finding)
        yield line()
    match event := entry.event:
        case Frame():
            yield from _frame(index, entry, event)
        case Handshake():
            yield from _handshake(event)
        case Http():
            yield from _http(entry, event)
        case Close() if event.code != LOST:
            yield line((summary(entry), "strong"))
            sent_by = "From a Brain, this would mean" if event.action else "This means"
            yield line(f"{sent_by}: {closes.meaning(event.code, event.reason)}.")
        case Comment():
            yield from prose(event.text)
            yield line(("On ", "faint"), link(event.event)) if event.event else line()
        case _:
            yield line((f"{label(entry)} ", "strong"), summary(entry))


def draw_structure(_: Index, entry: Entry) -> Drawing:
    text = exact_text(entry)
    # A frame with a type is known to be JSON, which spares parsing a huge one again.
    valid = entry.type is not None or (len(text) <= MAX_PARSED and is_json(text))
    yield from draw_json(text, entry.findings) if valid else prose(text)


def draw_raw(_: Index, entry: Entry) -> Drawing:
    event = entry.event
    if isinstance(event, Frame) and event.base64 is not None:
        yield from _hex(event.base64)
    else:
        yield from prose(exact_text(entry))


def draw_text(text: str) -> Drawing:
    yield from draw_json(text) if is_json(text) else prose(text)


def draw_calls(index: Index, rows: Rows, first: int) -> Drawing:
    yield line((f"{rows.run_size(first):,} REST calls; enter or Z unfolds them", "faint"))
    for number in rows.run(first):
        call = index.entry(number)
        assert isinstance(call.event, Http)
        ms = call.event.duration_ms
        took = (f" {duration(ms) if ms else '':>7}  ", "number")
        yield line(
            link(number), took, (summary(call), "warning" if has_failed(call.event) else "plain")
        )


def draw_chunks(index: Index, rows: Rows, first: int) -> Drawing:
    yield line((f"{rows.run_size(first):,} chunks, joined; z unfolds them", "faint"))
    chunks = []
    for number in rows.run(first):
        chunks.append(index.entry(number).message.text("chunk") or "")
        yield Hint.MAY_PAUSE
    yield from prose("".join(chunks))


def _context(index: Index, entry: Entry) -> Drawing:
    event, direction = entry.event, line()
    words = [clock_time(event.at)]
    if connection := index.connections.by_event[entry.number]:
        words.append(clip(f"c{connection.number} {connection.user} {connection.profile}".strip()))
    if isinstance(event, Frame):
        words.append(byte_size(event.byte_count))
        words += [f"held {duration(event.held_ms)}"] if event.held_ms else []
    if way := route(entry):
        source, target = way
        receiver = "both sides" if source == "proxy" and type(event) is Close else PARTIES[target]
        direction = line((f"{PARTIES[source]} → {receiver}", source), "  ")
    yield line(direction, (" · ".join(words), "faint"), _pairing(index, entry))
    if entry.fault:
        yield line((f"◆ Struck by a fault that you planted: {clip(entry.fault, 80)}.", "altered"))
    if entry.action:
        yield line((f"◆ {_ACTIONS[entry.action]}", "altered"))
    if isinstance(event, Frame) and event.deliberate:
        yield line(("◆ Sent on purpose to test the Brain. Only its reaction is judged.", "altered"))
    if interruption := index.connections.interruptions.get(entry.number):
        yield draw_interruption(interruption)
    for comment in index.comments.get(entry.number, ()):
        yield from prose(f"✎ {comment}", "note")


def _pairing(index: Index, entry: Entry) -> Text:
    if reply := index.replies[entry.number]:
        latency = in_time(index.list_row(reply).latency_ms)
        return line((" · answered by ", "faint"), link(reply), (latency, "faint"))
    if entry.request and not entry.answers:
        return line((" · would have answered ", "faint"), link(entry.request))
    if entry.request:
        latency = in_time(entry.latency_ms)
        return line((" · answers ", "faint"), link(entry.request), (latency, "faint"))
    return line((" · ", "faint"), ("no reply", "warning")) if entry.unanswered else line()


def _frame(index: Index, entry: Entry, frame: Frame) -> Drawing:
    if frame.text is None:
        yield from _hex(frame.base64) if frame.base64 is not None else [line(summary(entry))]
        return
    if "carries-blocks" in entry.traits and '"blocks"' in frame.text:
        for path, blocks in find_blocks(entry.message.data):
            yield from draw_blocks(blocks, f"data.{path}", entry.findings)
            yield line()
    yield from (part for part in draw_structure(index, entry) if part is not Hint.SCROLL_HERE)
    if frame.original is not None:
        yield from heading("As it arrived")
        yield from draw_text(frame.original)


def _handshake(event: Handshake) -> Drawing:
    hello = read_hello(event.url, event.request_headers)
    yield line((f"{event.status or 'failed'} ", "strong"), clip(event.url, 2000))
    details = {"error": event.error, "body": event.body, "client": event.client}
    yield from facts((name, clip(value, 2000)) for name, value in details.items() if value)
    yield from heading(f"Token, from the {hello.token_source}" if hello.token else "No token")
    if (expiry := hello.expires_at) is not None:
        left = duration(abs(expiry - event.at))
        fresh = (f"expires {left} after this handshake", "good")
        yield indented(line(fresh if expiry > event.at else (f"expired {left} before", "error")))
    if event.signature_valid is not None:
        yield from facts([("signature", "valid" if event.signature_valid else "not valid")])
    claims = (hello.claims or {}).items()
    yield from facts((clip(name), quote(value, 200)) for name, value in claims)
    yield from _headers("Request", event.request_headers)
    yield from _headers("Response", event.response_headers)


def _http(entry: Entry, event: Http) -> Drawing:
    outcome = f" → {event.status or event.error or 'failed'}{in_time(event.duration_ms or None)}"
    yield line((f"{event.method} ", "strong"), clip(event.url, 2000), (outcome, "strong"))
    for title, body in (("Request", event.request_body), ("Response", event.response_body)):
        if body:
            yield from heading(f"{title} body")
            if MESSAGES_ENDPOINT.match(event.url) and isinstance(root := decode(body).root, dict):
                for path, blocks in find_blocks(root):
                    yield from draw_blocks(blocks, path, entry.findings)
            elif event.webhook and title == "Request":
                for path, blocks in islice(find_blocks_anywhere(decode(body).root), _MAX_LISTS):
                    yield from draw_blocks(blocks, path, entry.findings)
            yield from draw_text(body)
    yield from _headers("Request", event.request_headers)
    yield from _headers("Response", event.response_headers)


def _headers(title: str, headers: Headers) -> Drawing:
    if headers:
        yield from heading(f"{title} headers")
        yield from facts((clip(name), clip(value, 2000)) for name, value in headers)


def _hex(encoded: str) -> Drawing:
    try:
        data = b64decode(encoded[: _MAX_HEX_BYTES // 3 * 4])
    except ValueError:
        yield line(("Its bytes are recorded as invalid base64.", "warning"))
        return
    for start in range(0, len(data), 12):
        row = data[start : start + 12]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        yield line((f"{start:04x}  ", "faint"), (f"{row.hex(' '):37}", "number"), letters)
    if len(encoded) > _MAX_HEX_BYTES // 3 * 4:
        yield line(("… w saves the whole frame", "warning"))
