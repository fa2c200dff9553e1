"""Importing frames that were copied from DevTools, or the log of a terminal client such as wscat.

There is no handshake, and often no time or side. What the text does not show stays unknown.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import Side, lookup, traits_of
from vance_inspect.protocol.envelope import CHANNELS, Message, decode
from vance_inspect.protocol.senders import SenderGuess
from vance_inspect.recording.events import Close, Event, Gap
from vance_inspect.recording.imports import TEXT, close_of, frame_of
from vance_inspect.recording.reader import MAX_UNREAD_LINES, Warn

_DAY_MS = 86_400_000
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[\d;?]*+[A-Za-z]|[78])")
_CLOCK = r"(\d\d?):(\d\d):(\d\d(?:\.\d{1,6})?)"
_SENT, _RECEIVED = ">⬆↑▲→", "<⬇↓▼←"
# A terminal client's prompt may stand before the mark of what came in, or before a status.
_LINE = re.compile(
    rf"[ \t]*+(?:\[?{_CLOCK}\]?[ \t]++)?(?P<marks>(?:[{_SENT}{_RECEIVED}]\ufe0f?[ \t]*+)*+)"
    r"(?P<rest>[^\n]*+)\n*+"
)
_COLUMNS = re.compile(rf"(?:\s++\d[\d.,]*+(?: ?[kM]?B)?(?=\s))?\s++{_CLOCK}[ \t]*+(?=\n|\Z)")
"""DevTools' length and time, which follow the data."""
_INDENTED = re.compile(r"([ \t]*+)\{(?:\n\1[ \t][^\n]*+)*+\n\1\}")
_NEXT_FRAME = re.compile(r'[^{"]{0,80}+(?=\{ ?"(?:channel|payload|sessionId)")')
"""What a log or an array puts before a frame."""
_CONNECTED = re.compile(r"Connected (?:\(press|to ws)")
_CLOSED = re.compile(
    r'Disconnected \(code: (\d{4})(?:, reason: "(.*)")?\)|Connection closed: (\d{4})'
)
_CHATTER = re.compile(r"Received p[io]ng \(|/(?:ping|pong|close)\b|error: |\^[CD]|\$ |% |\Z")


@dataclass(slots=True)
class _PastedFrame:
    text: str
    message: Message
    marked: Side | None
    at: float | None


def read_pasted(content: bytes, name: str, warn: Warn) -> Iterator[Event]:
    try:
        text = _TERMINAL_CODES.sub("", content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InspectError(f"{name} is not UTF-8 at line {line}; save it as UTF-8") from None
    items = list(_items(re.sub(r"\r\n?", "\n", text), name, warn))
    frames = [each for each in items if isinstance(each, _PastedFrame)]
    if not any(_is_vancetope(each.message) for each in frames):
        raise InspectError(f"{name} looks like pasted frames, but has no whole one of Vancetope's")
    # In a mail or a ticket, > quotes every line.
    if all(each.marked == "client" for each in frames) and any(
        SenderGuess().of(each.message) == "brain" for each in frames
    ):
        for each in frames:
            each.marked = None
    return _events(
        items,
        _one_sided_transfers(frames),
        next((each.at for each in frames if each.at is not None), 0),
    )


def _is_vancetope(message: Message) -> bool:
    if message.bare:
        return lookup(message.channel, message.type) is not None
    return message.channel in CHANNELS and bool(message.payload)


def _one_sided_transfers(frames: list[_PastedFrame]) -> set[str]:
    """The ids of those with only one end's frames: DevTools can show one direction alone."""
    guess, senders = SenderGuess(), dict[str, set[Side]]()
    for frame in frames:
        message = frame.message
        is_transfer = "transfer" in traits_of(message.channel, message.type)
        if is_transfer and (transfer := message.text("transferId")):
            guessed = guess.of(message)
            senders.setdefault(transfer, set()).add(frame.marked or guessed)
    return {transfer for transfer, sides in senders.items() if len(sides) == 1}


def _events(
    items: list[_PastedFrame | Gap | Close | None], one_sided: set[str], now: float
) -> Iterator[Event]:
    connection, guess, greeted, used = 1, SenderGuess(), False, False
    for item in items:
        frame = item if isinstance(item, _PastedFrame) else None
        greets = frame and "greets" in traits_of(frame.message.channel, frame.message.type)
        if used and (item is None or (greets and greeted)):
            yield Gap(connection, now)  # How it ended was not pasted.
            connection, guess, greeted, used = connection + 1, SenderGuess(), False, False
        if item is None:
            continue
        event: Event
        if isinstance(item, _PastedFrame):
            if item.at is not None:  # The clock has no date, so midnight may have passed.
                now = max(now, item.at + round((now - item.at) / _DAY_MS) * _DAY_MS)
            if item.message.text("transferId") in one_sided:
                yield Gap(connection, now)
            sender = guess.of(item.message)
            event = frame_of(now, item.marked or sender, TEXT, item.text.encode())
        else:
            event = item
        event.at, event.connection = now, connection
        greeted, used = greeted or bool(greets), True
        yield event


def _items(text: str, name: str, warn: Warn) -> Iterator[_PastedFrame | Gap | Close | None]:
    """The text's frames, gaps and closes, with None where a new connection begins."""
    position, number, unread = 0, 1, list[int]()
    while position < len(text) and (line := _LINE.match(text, position)):
        rest, end, mark = line["rest"].rstrip(), line.end(), line["marks"].rstrip(" \t\ufe0f")[-1:]
        marked: Side | None = None if not mark else "client" if mark in _SENT else "brain"
        if _CONNECTED.match(rest):
            yield None
        elif closed := _CLOSED.match(rest):
            yield from close_of(0, int(closed[1] or closed[3]), closed[2] or "")
        elif (lines := _INDENTED.match(text, position)) and (message := decode(lines[0])).root:
            yield _PastedFrame(lines[0].lstrip(), message, marked, None)
            end = lines.end()
        elif spans := list(_objects(rest)):
            columns = _COLUMNS.match(text, line.start("rest") + spans[-1][1])
            for start, stop in spans:
                frame = rest[start:stop]
                yield _PastedFrame(frame, decode(frame), marked, _time(columns or line))
            end = columns.end() if columns else end
        elif marked == "client" and not _CHATTER.match(rest) and not rest.endswith("…"):
            yield _PastedFrame(rest, decode(rest), marked, _time(line))  # The user typed it so.
        elif rest.startswith("{") or '"payload"' in rest or (marked and not _CHATTER.match(rest)):
            unread.append(number)
            if len(unread) > MAX_UNREAD_LINES:
                raise InspectError(f"{name} has over {MAX_UNREAD_LINES:,} damaged lines, the limit")
            yield Gap(0)
        number, position = number + text.count("\n", position, end), end
    if unread:
        more = f", and so were {len(unread) - 1} more" if unread[1:] else ""
        warn(f"{name}: line {unread[0]} is no whole frame and was left out{more}")


def _objects(line: str) -> Iterator[tuple[int, int]]:
    """Where the whole JSON objects on a line are."""
    decoder, end = json.JSONDecoder(parse_constant=int), 0  # NaN is no JSON.
    with suppress(ValueError, RecursionError):
        if line.startswith("{"):
            yield 0, (end := decoder.raw_decode(line)[1])
        while before := _NEXT_FRAME.match(line, end):
            yield before.end(), (end := decoder.raw_decode(line, before.end())[1])


def _time(match: re.Match[str]) -> float | None:
    hours, minutes, seconds = match.group(1, 2, 3)
    return round((int(hours) * 3600 + int(minutes) * 60 + float(seconds)) * 1000) if hours else None
