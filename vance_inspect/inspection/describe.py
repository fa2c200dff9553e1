"""An entry in a few words. Everything returned here is safe to print."""

from itertools import islice
from typing import Any, Literal

from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.protocol.summary import summarize
from vance_inspect.protocol.text import byte_size, clip, duration, quote
from vance_inspect.recording.events import (
    LOST,
    Close,
    Comment,
    Control,
    Frame,
    Framing,
    Handshake,
    Http,
    faults_of,
)

Party = Side | Literal["proxy"]


def label(entry: Entry) -> str:
    """The message type, with its channel unless that is `session`; or the kind of event."""
    event = entry.event
    if entry.type is not None:
        prefix = "" if entry.channel in ("session", None) else f"{entry.channel}/"
        return clip(prefix + entry.type, 40)
    if isinstance(event, Control):
        return f"control {event.op}"
    return "binary" if isinstance(event, Frame) and event.opcode == 2 else event.kind


def route(entry: Entry) -> tuple[Party, Party] | None:
    """Who sent a frame, a ping or a close, and to whom. None for the other events."""
    if (sender := entry.sender) is None:
        return None
    return "proxy" if entry.action == "injected" else sender, OTHER[sender]


def alteration(entry: Entry) -> str | None:
    """What the user had done to the event: the planted fault, unless the action says as much."""
    if isinstance(entry.event, Frame) and entry.event.deliberate:
        return "deliberate"
    plain = {"hold", "delay", "drop", "edit"}
    if entry.fault is None or (isinstance(entry.event, Frame) and faults_of(entry.event) <= plain):
        return entry.action
    return f"fault: {clip(entry.fault, 40)}"


def summary(entry: Entry) -> str:
    """What the event says, to follow its label."""
    match event := entry.event:
        case Frame():
            return _frame(entry, event)
        case Handshake():
            hello = read_hello(event.url, event.request_headers)
            who = " ".join(filter(None, (hello.user, hello.profile, hello.version)))
            return clip(f"{event.status or 'failed'} {who} {_path(event.url)}", 160)
        case Http():
            outcome = event.status or event.error or "failed"
            return clip(f"{event.method} {clip(_path(event.url), 120)} → {outcome}", 200)
        case Close(code=code, action="injected") if code == LOST:
            return f"{LOST} cut by the proxy"
        case Close(code=code) if code == LOST:
            return f"{LOST} connection lost, {clip(event.reason) or 'no close frame'}"
        case Close():
            return f"{event.code} {quote(event.reason, 125) if event.reason else ''}".rstrip()
        case Framing():
            return clip(event.error, 160)
        case Comment():
            return (f"on #{event.event}: " if event.event else "") + clip(event.text, 200)
    return ""


def excerpt(entry: Entry, path: str | None) -> str:
    """The part of the event that a finding is about: the object that holds `path`, or a summary."""
    event, root = entry.event, entry.message.root
    if not isinstance(event, Frame) or event.text is None:
        return f"{label(entry)} {summary(entry)}".rstrip()
    if path is None or not isinstance(root, dict):
        return quote(entry.message.payload, 160) if entry.type else clip(event.text, 160)
    holder, key = root, ""
    value: Any = root
    for step in path.split("."):
        if isinstance(value, dict):
            holder, key, value = value, step, value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
    keys = list(dict.fromkeys([*islice(holder, 4), *([key] if key in holder else [])]))
    members = [f"{quote(name, 30)}: {_shallow(holder[name])}" for name in keys]
    return "{" + ", ".join(members + ["…"] * (len(holder) > len(keys))) + "}"


def _frame(entry: Entry, frame: Frame) -> str:
    if frame.text is None:
        return byte_size(frame.byte_count) + (" not inspected" if frame.base64 is None else "")
    if entry.type is None:
        return clip(frame.text, 120)
    text = summarize(entry.message, frame.sender)
    if "starts-turn" in entry.traits and entry.message.text("status") == "BLOCKED":
        text += " = waits for the user"
    if entry.total_ms is not None and entry.first_chunk_ms is not None:
        text += f" (first chunk {duration(entry.first_chunk_ms)}, turn {duration(entry.total_ms)})"
    return text


def _path(url: str) -> str:
    return "/" + url.partition("://")[2].partition("/")[2] if "://" in url else url


def _shallow(value: Any) -> str:
    if value and isinstance(value, dict | list):
        return "{…}" if isinstance(value, dict) else "[…]"
    return quote(value, 40)
